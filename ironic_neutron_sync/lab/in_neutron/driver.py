"""The simulated switch: an ML2 driver that can finish its work later.

Like networking-generic-switch, it visits the switch of each link inside the
request, and stops at the first that fails. A plug sets the VLAN there and
then, unless the switch was told to take its time or to fail. An unplug resets
the links of the port's old profile, whoever has them now.
"""

import dataclasses
import logging
import threading
import time
from typing import Any

from neutron.db import provisioning_blocks
from neutron_lib import exceptions
import neutron_lib.context
from neutron_lib.plugins import directory
from neutron_lib.plugins.ml2 import api

from ironic_neutron_sync.lab.hardware import flakes
from ironic_neutron_sync.lab.hardware import switch
from ironic_neutron_sync.lab.in_neutron import database_lock
from ironic_neutron_sync.lab.in_neutron import sessions
from ironic_neutron_sync.lab.services import control
from ironic_neutron_sync.lab.services import site

LOG = logging.getLogger(__name__)

_ENTITY = 'lab-switch'
_VIF_TYPE = 'other'


@dataclasses.dataclass(eq=False)
class _Job:
    port: switch.NeutronPort
    network: str
    behaviour: switch.Behaviour
    flake: flakes.Kind | None
    since: float = dataclasses.field(default_factory=time.monotonic)
    building: bool = False
    #: The request has set the VLANs, and only the report is left.
    plugged: bool = False


@dataclasses.dataclass(frozen=True)
class _Draw:
    request: str
    flake: flakes.Kind | None


class SwitchDriver(api.MechanismDriver):
    connectivity = 'l2'

    def initialize(self) -> None:
        self._orders = switch.orders(site.own_root())
        self._orders_seen: list[switch.Order] = []
        # One job for each port. A new binding replaces the old one's job.
        self._jobs: dict[str, _Job] = {}
        self._dice = flakes.Dice(site.own_root())
        # What bind_port drew for a port, until the binding is committed.
        self._rolls: dict[str, _Draw] = {}
        # Bound ports that nothing will finish until they are updated.
        self._abandoned: set[str] = set()
        # A token for each port's present binding. It shows whether the port
        # was unbound while a request for it was at the switch.
        self._bindings: dict[str, object] = {}
        self._switches = sessions.switches()
        self._news = threading.Event()
        threading.Thread(target=self._work, daemon=True).start()

    def bind_port(self, context: Any) -> None:
        port = context.current
        network = context.network.current['name']
        if self._decide(port, network).outcome == 'refuse':
            return
        # Draw once for each request, as Neutron asks a driver that refuses
        # ten times.
        request = context.plugin_context.request_id
        roll = self._rolls.get(port['id'])
        if not roll or roll.request != request:
            roll = _Draw(request, self._roll(port, network))
            self._rolls[port['id']] = roll
        if roll.flake == 'refuse':
            return
        provisioning_blocks.add_provisioning_component(
            context.plugin_context, port['id'], 'port', _ENTITY
        )
        context.set_binding(context.segments_to_bind[0]['id'], _VIF_TYPE, {})

    def update_port_postcommit(self, context: api.PortContext) -> None:
        port, network = context.current, context.network.current['name']
        if not _wired(port):
            self._forget(port['id'])
            if _bound(context.original) and not _bound(port):
                self._unplug(context.original)
        elif not _wired(context.original):
            roll = self._rolls.pop(port['id'], None)
            self._begin(port, network, roll.flake if roll else None)
        elif port['id'] in self._abandoned and port['status'] != 'ACTIVE':
            self._begin(port, network, self._roll(port, network))
        elif (
            port['status'] == context.original['status'] == 'DOWN'
            and port['id'] in self._bindings
            and port['id'] not in self._jobs
        ):
            # When two blocks end together, each can see the other as left,
            # and the port stays DOWN with none. networking-generic-switch
            # reports again on every update of such a port.
            _complete(port['id'])

    def delete_port_postcommit(self, context: api.PortContext) -> None:
        self._forget(context.current['id'])
        self._rolls.pop(context.current['id'], None)
        if _bound(context.current):
            self._unplug(context.current)

    def resume(self) -> None:
        """Take up the bindings that a restart of Neutron interrupted."""
        plugin = directory.get_plugin()
        admin = neutron_lib.context.get_admin_context()
        for port in plugin.get_ports(admin, {'status': ['DOWN', 'BUILD']}):
            if not _wired(port):
                continue
            links = switch.links_of(port)
            if any(self._switches.away(link, port['id']) for link in links):
                self._abandoned.add(port['id'])
                continue
            network = plugin.get_network(admin, port['network_id'])['name']
            behaviour = self._decide(port, network)
            self._queue(_Job(dict(port), network, behaviour, None))

    def _decide(
        self, port: switch.NeutronPort, network: str
    ) -> switch.Behaviour:
        return switch.decide(self._orders.read(), port, network)

    def _roll(
        self, port: switch.NeutronPort, network: str
    ) -> flakes.Kind | None:
        return self._dice.roll(port, switch.links_of(port), network)

    def _forget(self, port: str) -> None:
        self._jobs.pop(port, None)
        self._abandoned.discard(port)
        self._bindings.pop(port, None)

    def _begin(
        self, port: switch.NeutronPort, network: str, flake: flakes.Kind | None
    ) -> None:
        self._jobs.pop(port['id'], None)
        # Until every session has succeeded, an update starts a new attempt.
        self._abandoned.add(port['id'])
        binding = self._bindings.setdefault(port['id'], object())
        # It is too late to refuse a port that is already bound.
        if flake in ('raise', 'refuse'):
            # The rest is Neutron's doing: it deletes a port being created,
            # answers 500 to a new binding, and only logs a later failure.
            raise ConnectionError('The switch failed as asked')
        job = _Job(dict(port), network, self._decide(port, network), flake)
        job.plugged = job.behaviour == switch.Behaviour() and flake != 'error'
        for link in switch.links_of(port):
            with self._switches.session(link, 'plug', port['id']):
                if job.plugged:
                    self._switches.set_vlan(link, network, port['id'])
        if self._bindings.get(port['id']) is binding:
            self._queue(job)

    def _unplug(self, port: switch.NeutronPort) -> None:
        """Neutron only logs a failure here, and answers as if all was well."""
        for link in switch.links_of(port):
            with self._switches.session(link, 'unplug', port['id']):
                self._switches.set_vlan(link, None, port['id'])

    def _queue(self, job: _Job) -> None:
        job.since = time.monotonic()
        self._abandoned.discard(job.port['id'])
        self._jobs[job.port['id']] = job
        self._orders_seen = []
        self._news.set()

    def _work(self) -> None:
        while True:
            self._news.wait(control.TICK if self._jobs else None)
            self._news.clear()
            self._review_holds()
            for job in list(self._jobs.values()):
                try:
                    self._advance(job)
                except exceptions.NeutronException:
                    LOG.exception('Port %s is left as it is', job.port['id'])

    def _review_holds(self) -> None:
        orders = self._orders.read()
        if orders == self._orders_seen:
            return
        self._orders_seen = orders
        for job in list(self._jobs.values()):
            if job.behaviour.outcome == 'held':
                job.behaviour = switch.decide(orders, job.port, job.network)
                job.since = time.monotonic()

    def _advance(self, job: _Job) -> None:
        if job.behaviour.build and not job.building:
            job.building = True
            self._report(job, 'BUILD')
        due = time.monotonic() >= job.since + job.behaviour.delay
        if due and job.behaviour.outcome in ('active', 'error'):
            failed = job.behaviour.outcome == 'error' or job.flake == 'error'
            self._report(job, 'ERROR' if failed else 'ACTIVE')

    def _report(self, job: _Job, status: str) -> None:
        port = job.port['id']
        with database_lock.held():
            if self._jobs.get(port) is not job:
                return
            if status != 'BUILD':
                self._jobs.pop(port, None)
            if status == 'ACTIVE' and not job.plugged:
                for link in switch.links_of(job.port):
                    self._switches.set_vlan(link, job.network, port)
            if status == 'ACTIVE' and job.flake == 'lose':
                self._abandoned.add(port)
            elif status == 'ACTIVE':
                _complete(port)
            else:
                admin = neutron_lib.context.get_admin_context()
                directory.get_plugin().update_port_status(admin, port, status)


def _complete(port: str) -> None:
    admin = neutron_lib.context.get_admin_context()
    provisioning_blocks.provisioning_complete(admin, port, 'port', _ENTITY)


def _bound(port: switch.NeutronPort) -> bool:
    return bool(port['binding:vif_type'] == _VIF_TYPE)


def _wired(port: switch.NeutronPort) -> bool:
    return bool(_bound(port) and port['admin_state_up'])

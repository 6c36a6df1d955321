"""Create one boot port: exactly one, whatever becomes of the answers."""

import contextlib
import ipaddress
import operator
import threading
from typing import Any

from ironic.common import neutron
import openstack.network.v2.port
from oslo_config import cfg
import tenacity

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.compat import seams

# How long to look out for a port whose request got no answer.
_STRAY_WINDOW = 30.0
_STRAY_PAUSE = 0.5

_Port = dict[str, Any]


class Creation:
    """Neutron allows a MAC once on a network, so a late answer cannot double.

    A switch that fails the bind takes the new port with it. Then, or if the
    bind is held back, the port is created unbound. That lets the boot be
    prepared and the node be parked, and its Hold binds it. Having had its DHCP
    options from the start, it still turns ACTIVE only once they are served.
    """

    def __init__(
        self,
        door: doors.Door,
        body: _Port,
        can_boot: threading.Event,
        spare: bool,
    ) -> None:
        self._door = door
        self._conductor, self._task = door.conductor, door.task
        self._retrier = door.retrier
        self._body = body
        self.links = ports.links_in(body['binding:profile'])
        #: Shared by a node's creations; set once it has a port to boot from.
        self._can_boot = can_boot
        #: Set once the node can do without this port.
        self.needless = can_boot if spare else threading.Event()
        self._may_exist = self._may_come_late = False
        self._failed_at = 0.0
        #: How many of the requests were given up.
        self._timeouts = 0
        self._may_go_unbound = door.retrier.retries > 0
        #: Why the port is to be created unbound.
        self._setback: client.RequestFailed | None = None
        self._timeout: client.RequestFailed | None = None
        #: As Neutron has created it.
        self.port: _Port | None = None

    def run(self, hurried: bool, patient: bool) -> tuple[str, needs.Tries]:
        """If ``hurried``, leave an outage or a long wait to a second run."""
        body = self._body
        if body['binding:vnic_type'] == neutron.VNIC_SMARTNIC:
            with seams.stock_client(self._task.context) as stock:
                neutron.wait_for_host_agent(stock, body['binding:host_id'])
        what = f'Creating a port for MAC {body["mac_address"]}'
        try:
            # A port that the node can do without is not worth two timeouts.
            if self._timeout and self.needless.is_set():
                raise self._timeout
            port = self._retrier.call(
                what,
                self._try,
                at_least=retries.stock_tries(),
                needless=self.needless,
                hurried=hurried,
                patient=patient and not hurried,
            )
            self._may_exist = True
            self._retrier.call(what, lambda: self._add_ipv6_addresses(port))
        except Exception as exc:
            if hurried and failures.classify(exc).passes:
                raise
            self._delete_stray()
            raise
        self.port, now = port, self._conductor.clock.now()
        done, setback = needs.Tries(), self._setback
        if setback is None:
            if body.get('fixed_ips') != []:
                self._can_boot.set()
            return port['id'], done.accepted(now)
        return port['id'], retries.after_failure(done, setback, now)

    def _try(self) -> _Port:
        if self._setback is None and (port := self._try_bound()):
            return port
        setback = self._setback
        port = self._find() or self._post(
            {k: v for k, v in self._body.items() if k != 'binding:host_id'}
        )
        # On a routed network the host picks the address, which the boot's
        # preparation may need. There, the whole request is repeated.
        if setback and port.get('ip_allocation') == 'deferred':
            self._delete(port)
            self._setback, self._may_go_unbound = None, False
            raise setback
        return port

    def _try_bound(self) -> _Port | None:
        port = self._find()
        if port is None:
            try:
                return self._post(self._body)
            except client.RequestFailed as exc:
                if not (
                    failures.classify(exc).mendable and self._may_go_unbound
                ):
                    raise
                self._setback = exc
                return None
        if port['status'] == 'ACTIVE' and self._timeouts == 1:
            self._door.created_after_all(ports.Port.from_json(port))
        if port['status'] == 'ACTIVE' or not (
            self._timeout and self._may_go_unbound
        ):
            return port
        # A switch that outlasts a timeout is likely to fail in the end, and
        # Neutron would then delete the port from under the Hold.
        self._delete(port)
        self._setback = self._timeout
        return None

    def _post(self, body: _Port) -> _Port:
        try:
            return self._door.create(body)
        except doors.NotSent:
            raise
        except client.RequestFailed as exc:
            if exc.status == 409 and (earlier := self._find()):
                return earlier
            self._may_exist = True
            self._failed_at = self._conductor.clock.monotonic()
            self._may_come_late |= exc.in_doubt
            self._timeouts += exc.timed_out
            self._timeout = exc if exc.timed_out else None
            raise

    def _find(self) -> _Port | None:
        """The port that an earlier request made after all."""
        if not self._may_exist:
            return None
        keys = 'network_id', 'mac_address', 'device_id', 'device_owner'
        query = {key: self._body[key] for key in keys}
        found = self._conductor.neutron_for_reads().list('ports', query)
        # Skip a port from before a recabling, which names the old link.
        same = (
            port
            for port in found
            if ports.links_in(port.get('binding:profile')) == self.links
        )
        return next(same, None)

    def _delete(self, port: _Port) -> None:
        self._door.remove(
            policy.Write(
                policy.Verb.DELETE,
                ports.Port.from_json(port),
                as_stock=True,
                boot_networks=[port['network_id']],
            )
        )

    def _delete_stray(self) -> None:
        """Remove the port that a failed request made, or makes after all."""
        conductor, clock = self._conductor, self._conductor.clock
        # Wait for a late port only if no boot follows, whose end would delete
        # it.
        late = self._may_come_late and not self.needless.is_set()
        give_up = self._failed_at + _STRAY_WINDOW

        def deleted() -> bool:
            with contextlib.suppress(client.RequestFailed):
                if port := self._find():
                    self._delete(port)
                    return True
            return False

        def in_time() -> bool:
            return clock.monotonic() < give_up and not conductor.stopping

        with conductor.workers.place(self._task.node.uuid) as keep_worker:
            tenacity.Retrying(
                retry=tenacity.retry_if_result(operator.not_),
                stop=lambda _: not (late and in_time() and keep_worker()),
                wait=tenacity.wait_fixed(_STRAY_PAUSE),
                sleep=lambda seconds: clock.wait(threading.Event(), seconds),
                retry_error_callback=lambda _: None,
            )(deleted)

    def _add_ipv6_addresses(self, port: _Port) -> None:
        if cfg.CONF.neutron.dhcpv6_stateful_address_count > 1 and any(
            ipaddress.ip_address(ip['ip_address']).version == 6
            for ip in port['fixed_ips']
        ):
            # Ironic appends to the list that it is given.
            copy = {**port, 'fixed_ips': list(port['fixed_ips'])}
            context = self._task.context
            with seams.stock_client(context) as stock:
                known = openstack.network.v2.port.Port.existing(**copy)
                self._door.stock(
                    lambda: seams.add_ipv6_addresses(context, known, stock)
                )

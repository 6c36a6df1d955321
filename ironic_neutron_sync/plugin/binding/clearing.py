"""Keep a node on one network, by clearing its stale bindings.

This has to precede the new bind, because an unbind resets the switch port.
"""

from collections.abc import Iterator
import contextlib
import functools
import json
from typing import Any

from ironic.common import exception
from ironic.common import states

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import stale
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import redaction
from ironic_neutron_sync.plugin import conductor as conductors
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import occupancy
from ironic_neutron_sync.plugin.binding import patience as patiences
from ironic_neutron_sync.plugin.binding import removal
from ironic_neutron_sync.plugin.compat import protocols

_FIELDS = (
    'id',
    'network_id',
    'mac_address',
    'device_owner',
    'device_id',
    'binding:host_id',
    'binding:vif_type',
    'binding:vnic_type',
    'binding:profile',
)
_BOOT_PHASES = [p for p in needs.STATES if p is not needs.Phase.TENANT]


def clear(
    conductor: conductors.Conductor, task: protocols.Task, phase: needs.Phase
) -> None:
    """Raise NetworkError if a binding that has to go may still be there."""
    settings = conductor.settings_for(task.node)
    ignore = settings.stale_bindings is conf.StaleBindings.IGNORE
    occupancy.mark(task)
    try:
        if not (ignore or settings.mode is conf.Mode.OFF):
            _Clearing(conductor, task, phase).run(settings)
    except (client.RequestFailed, exception.NetworkError) as exc:
        text = (
            f'The node may be on another network than the {phase} one. '
            f'{redaction.redact(str(exc)).rstrip(".")}'
        )
        if settings.mode is conf.Mode.ENFORCE:
            raise exception.NetworkError(text) from None
        telemetry.note(task.node, f'{text}. Going on, as the mode is warn.')
    if task.node.provision_state != states.DEPLOYING:
        occupancy.unmark(task)


class _Clearing:
    def __init__(
        self,
        conductor: conductors.Conductor,
        task: protocols.Task,
        phase: needs.Phase,
    ) -> None:
        self._task = task
        self._phase = phase
        self._reads = conductor.neutron_for_reads()
        self._writes = conductor.neutron_for_writes()
        self._patience = patiences.Patience(conductor, task)

    def run(self, settings: conf.Settings) -> None:
        node, found = self._task.node, self._look()
        for item in found:
            if item.action is stale.Action.NOTE:
                telemetry.note(
                    node,
                    f'Port {_describe(item)} is bound to the node too. It is '
                    'left alone, as an instance may depend on it.',
                )
        doomed = _to_clear(found)
        if doomed and (
            settings.mode is conf.Mode.ENFORCE
            and settings.stale_bindings is conf.StaleBindings.CLEAR
        ):
            for item in doomed:
                self._remove(item)
            doomed = _to_clear(self._look())
        if doomed:
            raise exception.NetworkError(
                f'Port {explain.listing(list(map(_describe, doomed)))} is '
                'still bound to it. Unbind or delete that in Neutron'
            )

    def _look(self) -> list[stale.Stale]:
        what = 'Listing the ports that are bound to the node'
        with _named(what):
            return self._patience.call(what, self._find)

    def _find(self) -> list[stale.Stale]:
        task = self._task
        node = nics.describe(task)
        queries: list[dict[str, Any]] = [{'binding:host_id': node.uuid}]
        if macs := [nic.mac for nic in node.nics if nic.smart_nic_host]:
            queries.append({'mac_address': macs})
        ports = {
            port['id']: _port(port)
            for query in queries
            for port in self._reads.list('ports', {**query, 'fields': _FIELDS})
        }.values()
        # Each name costs a request, which is seldom needed.
        suspects = any(port.owner == stale.BOOT_OWNER for port in ports)
        situation = stale.Situation(
            node=node,
            phase=self._phase,
            occupancy=occupancy.of(task, self._phase),
            instance=task.node.instance_uuid,
            boot_networks=_boot_networks(task) if suspects else (),
        )
        return stale.find(situation, ports)

    def _remove(self, item: stale.Stale) -> None:
        deleting = item.action is stale.Action.DELETE
        verb = 'Deleting' if deleting else 'Unbinding'
        # First, so that the old binding is on record whatever follows.
        telemetry.note(
            self._task.node,
            f'{verb} stale port {_describe(item)}. Its binding was: '
            f'{_binding(item.port)}',
        )
        work = functools.partial(removal.delete, self._writes, item.port.id)
        if not deleting:
            work = functools.partial(
                removal.release, self._writes, item.port.id, item.port.host
            )
        what = f'{verb} stale port {item.port.id}'
        with _named(what):
            self._patience.call(what, work)
        if deleting:
            removal.strike_off(self._task, [item.port.id])


@contextlib.contextmanager
def _named(what: str) -> Iterator[None]:
    try:
        yield
    except client.RequestFailed as exc:
        raise exception.NetworkError(f'{what} failed: {exc}') from None


def _to_clear(found: list[stale.Stale]) -> list[stale.Stale]:
    return [item for item in found if item.action is not stale.Action.NOTE]


def _port(port: dict[str, Any]) -> stale.Port:
    # Neutron checks nothing in a profile.
    profile = port.get('binding:profile') or {}
    links = profile.get('local_link_information')
    return stale.Port(
        id=port['id'],
        network=port['network_id'],
        mac=port['mac_address'],
        owner=port['device_owner'],
        device=port['device_id'],
        host=port.get('binding:host_id') or '',
        vif_type=port.get('binding:vif_type'),
        details=f'vnic_type {port.get("binding:vnic_type")}, profile '
        f'{json.dumps(profile)}',
        links=[
            link
            for link in (links if isinstance(links, list) else ())
            if isinstance(link, dict)
        ],
    )


def _boot_networks(task: protocols.Task) -> list[str]:
    found = []
    for phase in _BOOT_PHASES:
        # Few clouds have all five.
        with contextlib.suppress(exception.InvalidParameterValue):
            lookup = getattr(task.driver.network, f'get_{phase}_network_uuid')
            found.append(lookup(task))
    return found


def _describe(item: stale.Stale) -> str:
    port = item.port
    return explain.plain(
        f'{port.id} (network {port.network}, MAC {port.mac}, device '
        f'{port.device or "none"})',
        400,
    )


def _binding(port: stale.Port) -> str:
    """All that it takes to bind the port again."""
    return explain.plain(f'host {port.host}, {port.details}', 4000)

"""Look whether the ports that Ironic let go of are really gone."""

from collections.abc import Sequence
import contextlib

from oslo_log import log

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import reader
from ironic_neutron_sync.plugin import conductor as conductors
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import removal
from ironic_neutron_sync.plugin.compat import protocols

LOG = log.getLogger(__name__)

_READ_TIMEOUT = 2.0


def delete(
    conductor: conductors.Conductor,
    task: protocols.Task,
    port_ids: Sequence[str],
) -> None:
    """Delete the boot ports that Ironic's own removal has missed.

    It goes by the NICs that have the PXE flag now, and some releases look with
    the caller's token, which may not see ports that the service created.
    """
    if left := _read(conductor, task, port_ids, removal.CLEAN_UP_TIMEOUT):
        removal.delete_all(conductor, task, left)


def check(
    conductor: conductors.Conductor,
    task: protocols.Task,
    port_ids: Sequence[str],
) -> None:
    """Warn of VIFs that are still bound."""
    with contextlib.suppress(conf.BadSetting):
        settings = conductor.settings.for_node(task.node.driver_info)
        if settings.mode is conf.Mode.OFF:
            return
    seen = _read(conductor, task, port_ids)
    hosts = _hosts(task)
    if bound := [
        id_ for id_, port in seen.items() if (port.host or '').lower() in hosts
    ]:
        telemetry.note(
            task.node,
            f'Released port {explain.listing(bound)} is still bound to this '
            "node, so its switch port may still be on that port's network. "
            'Unbind or delete it in Neutron, and check the switch.',
        )


def bound_elsewhere(
    conductor: conductors.Conductor, task: protocols.Task, port_id: str
) -> bool:
    ports = _read(conductor, task, [port_id]).values()
    return any(p.host and p.host.lower() not in _hosts(task) for p in ports)


def _hosts(task: protocols.Task) -> set[str]:
    smart = filter(None, map(nics.smart_nic_host, task.ports))
    return {task.node.uuid, *map(str.lower, smart)}


def _read(
    conductor: conductors.Conductor,
    task: protocols.Task,
    port_ids: Sequence[str],
    timeout: float = _READ_TIMEOUT,
) -> dict[str, rules.Observation]:
    """Once. Nothing here may fail or hold up a teardown."""
    try:
        return reader.read(
            conductor.neutron(timeout), map(rules.canonical_id, port_ids)
        )
    except (client.RequestFailed, ValueError) as exc:
        LOG.warning(
            'Node %(node)s: released ports were not checked: %(reason)s',
            {'node': task.node.uuid, 'reason': exc},
        )
        return {}

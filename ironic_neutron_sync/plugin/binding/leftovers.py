"""Look whether the VIFs that Ironic let go of are really unbound."""

from collections.abc import Sequence

from oslo_log import log

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import reader
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.compat import protocols

LOG = log.getLogger(__name__)

_READ_TIMEOUT = 2.0


def check(
    conductor: process.Conductor,
    task: protocols.Task,
    port_ids: Sequence[str],
) -> None:
    """Warn of VIFs that are still bound."""
    if conductor.mode_for(task.node) is holds.Mode.OFF:
        return
    seen = _read(conductor, task, port_ids)
    hosts = nics.describe(task).hosts
    if bound := [
        id_ for id_, port in seen.items() if (port.host or '').lower() in hosts
    ]:
        telemetry.note(
            task.node,
            f'Released port {explain.listing(bound)} is still bound to this '
            "node, so its switch port may still be on that port's network. "
            'Check the cabling, then unbind or delete it in Neutron.',
        )


def _read(
    conductor: process.Conductor,
    task: protocols.Task,
    port_ids: Sequence[str],
) -> dict[str, rules.Observation]:
    """Once. Nothing here may fail or hold up a teardown."""
    try:
        return reader.read(
            conductor.neutron(_READ_TIMEOUT), map(rules.canonical_id, port_ids)
        )
    except (client.RequestFailed, ValueError) as exc:
        LOG.warning(
            'Node %(node)s: released ports were not checked: %(reason)s',
            {'node': task.node.uuid, 'reason': exc},
        )
        return {}

"""Warn when a port that Ironic let go of is still bound to the node."""

from collections.abc import Sequence
from typing import Any

from oslo_log import log

from ironic_neutron_sync import client
from ironic_neutron_sync import conf
from ironic_neutron_sync import explain
from ironic_neutron_sync import reader
from ironic_neutron_sync import rules
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import runtime
from ironic_neutron_sync.plugin import telemetry

LOG = log.getLogger(__name__)

_READ_TIMEOUT = 2.0


def check(task: Any, port_ids: Sequence[str]) -> None:
    """Read once. Nothing here may fail or hold up a teardown."""
    try:
        mode = runtime.settings().for_node(task.node.driver_info).mode
        if mode is conf.Mode.OFF or not port_ids:
            return
        seen = reader.read(
            runtime.neutron(_READ_TIMEOUT), map(rules.canonical_id, port_ids)
        )
    except (client.RequestFailed, ValueError) as exc:
        LOG.warning(
            'Node %(node)s: released ports were not checked: %(reason)s',
            {'node': task.node.uuid, 'reason': exc},
        )
        return
    hosts = {task.node.uuid, *(nics.binding_host(task, n) for n in task.ports)}
    if bound := [id_ for id_, port in seen.items() if port.host in hosts]:
        telemetry.note(
            task.node,
            f'Released port {explain.listing(bound)} is still bound to this '
            "node, so its switch port may still be on that port's network. "
            'Unbind or delete it in Neutron, and check the switch.',
        )

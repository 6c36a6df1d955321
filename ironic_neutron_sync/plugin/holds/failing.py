"""Leave a node whose Hold has failed off, and without boot ports."""

import contextlib

from ironic.common import exception
from ironic.common import states
from ironic.conductor import utils
from oslo_config import cfg

from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import record
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import removal
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import outcome


def shut(
    conductor: process.Conductor,
    task: protocols.Task,
    phase: needs.Phase,
    failure: outcome.Failure,
) -> None:
    """Ironic's own handling of the error follows this."""
    node = task.node
    record.forget(node)
    # Ironic's handler for a failed step leaves the power as it is.
    at_gate = holds.gate_of(node.deploy_step) is not None
    if at_gate and cfg.CONF.deploy.power_off_after_deploy_failure:
        with contextlib.suppress(exception.IronicException):
            utils.node_power_action(task, states.POWER_OFF)
    if phase is not needs.Phase.TENANT and not failure.neutron_is_down:
        door = doors.Door(conductor, task, phase)
        removal.discard(door, removal.recorded(task, phase))

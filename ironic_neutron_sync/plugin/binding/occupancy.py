"""Tell whether an instance may depend on a node's ports.

Ironic's record does not tell a new deploy from a rebuild; only the task that
starts one knows. So a new deploy leaves a mark until it has passed the
tenant's ports, for its later steps and for a repeat if it fails before that.
Without the mark, a node counts as occupied, which is the safe mistake.
"""

from ironic.common import states

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import stale
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams

_MARK = 'neutron_sync_vacant'


def mark(task: protocols.Task) -> None:
    """Call this early in a deploy. The node's next save stores it."""
    if task.shared or task.node.provision_state != states.DEPLOYING:
        return
    before = seams.previous_state(task)
    if before == states.AVAILABLE:
        task.node.set_driver_internal_info(_MARK, True)
    elif before in (states.ACTIVE, states.ERROR):
        unmark(task)


def passed(task: protocols.Task, phase: needs.Phase) -> None:
    """Call this as the node goes on into a network."""
    if phase is needs.Phase.TENANT:
        unmark(task)


def unmark(task: protocols.Task) -> None:
    task.node.del_driver_internal_info(_MARK)


def of(task: protocols.Task, phase: needs.Phase) -> stale.Occupancy:
    node = task.node
    if phase in (needs.Phase.CLEANING, needs.Phase.INSPECTION) or (
        node.provision_state == states.DEPLOYING
        and _MARK in node.driver_internal_info
    ):
        return stale.Occupancy.VACANT
    if node.provision_state == states.ACTIVE:
        return stale.Occupancy.RUNNING
    return stale.Occupancy.OCCUPIED

"""Tell whether an instance may depend on a node's ports.

Ironic's record does not tell a new deploy from a rebuild; only the task that
starts one knows. So a new deploy leaves a mark until it has passed the
tenant's ports, for its later steps and for a repeat if it fails before that.
Without the mark, a node counts as occupied, which is the safe mistake.

Nor does the record tell a deployed server from an adopted one, whose links
were wired by hand. So that mark then gives way to another, until the undeploy.
"""

from ironic.common import states

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams

_VACANT = 'neutron_sync_vacant'
_TENANTLESS = (states.DELETING, states.CLEANING, states.INSPECTING)
_WITH_INSTANCE = (
    states.ACTIVE,
    states.DELETING,
    states.DEPLOYFAIL,
    states.ERROR,
    states.RESCUE,
)


def mark(task: protocols.Task) -> None:
    """Call this early in an operation. The node's next save stores it."""
    node = task.node
    if task.shared:
        return
    if node.provision_state in _TENANTLESS:
        forget(node)
    elif node.provision_state == states.DEPLOYING:
        before = seams.previous_state(task)
        if before == states.AVAILABLE:
            forget(node)
            node.set_driver_internal_info(_VACANT, True)
        elif before in (states.ACTIVE, states.ERROR):
            node.del_driver_internal_info(_VACANT)


def passed(task: protocols.Task, phase: needs.Phase) -> None:
    """Call this as the node goes on into a network."""
    node = task.node
    if phase is needs.Phase.TENANT and _VACANT in node.driver_internal_info:
        node.del_driver_internal_info(_VACANT)
        node.set_driver_internal_info(stored.DEPLOYED, True)


def forget(node: protocols.IronicNode) -> None:
    node.del_driver_internal_info(_VACANT)
    node.del_driver_internal_info(stored.DEPLOYED)


def had_instance(node: protocols.IronicNode) -> bool:
    """Whether the VIFs on the node's record may have been wired.

    Ask before a door is made, as that removes the marks in an undeploy.
    """
    return (
        node.provision_state in _WITH_INSTANCE
        and _VACANT not in node.driver_internal_info
    )


def of(task: protocols.Task, phase: needs.Phase) -> policy.Occupancy:
    node = task.node
    new_deploy = (
        node.provision_state in (states.DEPLOYING, states.DEPLOYWAIT)
        and _VACANT in node.driver_internal_info
    )
    if (
        phase in (needs.Phase.CLEANING, needs.Phase.INSPECTION)
        or node.provision_state == states.AVAILABLE
        or new_deploy
    ):
        return policy.Occupancy.VACANT
    # A service step, such as reattach_networking, binds with no reboot.
    in_service_step = (
        node.provision_state == states.SERVICING
        and node.service_step
        and node.power_state != states.POWER_OFF
        and phase is needs.Phase.TENANT
    )
    if node.provision_state == states.ACTIVE or in_service_step:
        return policy.Occupancy.RUNNING
    return policy.Occupancy.OCCUPIED

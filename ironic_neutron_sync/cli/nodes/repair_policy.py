"""Decide whether ``audit`` may repair a port, and how.

The rules are the conductor's, in ``model/policy.py``. But a command has no
lock on the node and is not about to rewire it, so it is stricter:

* A node that is locked or in an operation is left alone.
* A node is vacant only if its state shows that nothing runs on it. Any other
  counts as running an instance that has to stay up.
"""

from collections.abc import Collection
from typing import NamedTuple

from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import port_index
from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import stored

#: The states in which no tenant's port should be wired to a node.
TENANTLESS = (
    'available',
    'clean failed',
    'inspect failed',
    *needs.STATES[needs.Phase.CLEANING],
    *needs.STATES[needs.Phase.INSPECTION],
)
# These are vacant only if powered off: a server may be about to be adopted, or
# not torn down yet.
_VACANT_IF_OFF = ('manageable', 'inspect failed', 'error')


class Fix(enums.StrEnum):
    DELETE = 'delete'
    #: Also resets the MAC, if that is the node's.
    UNBIND = 'unbind'
    RESET_MAC = 'reset-mac'
    #: Takes a VIF that Neutron no longer has off the node's record.
    DETACH = 'detach'


class RepairPlan(NamedTuple):
    #: None if a person has to decide.
    fix: Fix | None
    advice: str


_ADVICE = {
    Fix.DELETE: 'Delete the port.',
    Fix.UNBIND: 'Unbind the port.',
    Fix.RESET_MAC: 'Give the port another MAC.',
    Fix.DETACH: 'Detach the VIF.',
}
_LEFT = {
    policy.Rule.OTHER_HOST: (
        'Its host is an earlier enrolment of this machine, or a node of '
        'another Ironic. If the former, unbind or delete it.'
    ),
    policy.Rule.OTHER_LINK: (
        'Unbinding or deleting it would reset a switch port that may serve '
        'another machine: {reason}. Check the cabling first.'
    ),
    policy.Rule.IN_USE: (
        'A running server may depend on it. If none does, unbind or delete it.'
    ),
}
_FOREIGN = (
    'Its device may be a shelved instance, or a node of another Ironic. If '
    'that is gone, give the port another MAC or delete it.'
)


def vacant(node: inventory.ApiNode) -> bool:
    # Ironic does not keep the power state up to date in maintenance.
    off = node.powered_off and not node.maintenance
    idle = off if node.state in _VACANT_IF_OFF else node.state in TENANTLESS
    return idle and not node.instance


def for_missing_vif(node: inventory.ApiNode) -> RepairPlan:
    if reason := _hands_off(node):
        return RepairPlan(None, reason)
    if not vacant(node):
        return RepairPlan(None, 'Detach it, through Nova if Nova attached it.')
    return RepairPlan(Fix.DETACH, _ADVICE[Fix.DETACH])


def for_stray(
    fleet: port_index.PortIndex,
    node: inventory.ApiNode,
    port: ports.Port,
    boot_networks: Collection[str],
) -> RepairPlan:
    if reason := _hands_off(node) or _not_ours(fleet, node, port):
        return RepairPlan(None, reason)
    write, facts = removal(fleet, node, port, boot_networks)
    objection = policy.judge(write, facts)
    attached = fleet.phase_of(node.uuid, port.id) is needs.Phase.TENANT
    if attached and node.state in _VACANT_IF_OFF:
        return RepairPlan(None, 'Detach it, unless the node is to be adopted.')
    if attached and facts.node.flat:
        return RepairPlan(
            None, 'Detach it, unless a deploy is going to use it.'
        )
    if objection:
        advice = _LEFT[objection.rule].format(reason=objection.reason)
        return RepairPlan(None, advice)
    if write.verb is policy.Verb.DELETE:
        fix = Fix.DELETE
    elif port.host:
        fix = Fix.UNBIND
    elif not fleet.has_mac(node.uuid, port):
        return RepairPlan(
            None, 'Delete it, unless somebody means to attach it.'
        )
    elif port.device not in ('', node.uuid):
        return RepairPlan(None, _FOREIGN)
    else:
        fix = Fix.RESET_MAC
    return RepairPlan(fix, _ADVICE[fix])


def removal(
    fleet: port_index.PortIndex,
    node: inventory.ApiNode,
    port: ports.Port,
    boot_networks: Collection[str],
) -> tuple[policy.Write, policy.Facts]:
    """The write that gets a port off a node, and what to judge it by."""
    facts = _facts(fleet, node, port)
    # On a vacant node, a port whose device is the node counts as a boot port.
    # Ironic's API does not show which networks are boot networks.
    signed = vacant(node) and port.device == node.uuid
    networks = [port.network] if signed else boot_networks
    return policy.removal(port, facts, networks), facts


def _hands_off(node: inventory.ApiNode) -> str | None:
    if node.locked or node.in_transition:
        return 'Look again once the operation has ended.'
    if node.lock_hidden:
        return 'These credentials cannot see whether the node is busy.'
    if not node.managed:
        return (
            f'On {node.interface}, the ports are for the operator to manage.'
        )
    return None


def _not_ours(
    fleet: port_index.PortIndex, node: inventory.ApiNode, port: ports.Port
) -> str | None:
    if fleet.is_subport(port):
        return 'It follows the parent port of its trunk, so see to that.'
    if fleet.recorded_elsewhere(node.uuid, port):
        return 'Another node has it on record. Detach it from that one.'
    return None


def _facts(
    fleet: port_index.PortIndex, node: inventory.ApiNode, port: ports.Port
) -> policy.Facts:
    described = node_ports.describe(node, fleet.nics[node.uuid])
    idle, running = policy.Occupancy.VACANT, policy.Occupancy.RUNNING
    return policy.Facts(
        node=described,
        instance=node.instance,
        occupancy=idle if vacant(node) else running,
        claims=fleet.claims(node.uuid, port),
        claims_are_complete=False,
        bound=[
            other
            for other in fleet.claimed[node.uuid]
            if other.host in described.hosts and not fleet.is_subport(other)
        ],
        deployed=stored.DEPLOYED in node.driver_internal_info,
    )

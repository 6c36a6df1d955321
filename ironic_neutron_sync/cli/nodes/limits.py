"""Decide whether ``audit`` may repair a port, and how.

``model/stale.py`` has the limits, which the conductor keeps too. But it holds
the node's lock and is about to rewire it, and a command does neither. So:

* A node that is locked or in an operation is left alone.
* A node is vacant only if its state shows that nothing runs on it. Any other
  counts as running an instance that has to stay up.
* Unbinding resets a switch port, so that must be this node's and no other's.
"""

from collections.abc import Collection
import dataclasses
from typing import NamedTuple

from ironic_neutron_sync.cli.cloud import bindings
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import claims
from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import stale

#: The states in which no tenant's port should be wired to a node.
TENANTLESS = (
    'available',
    'clean failed',
    'inspect failed',
    *needs.STATES[needs.Phase.CLEANING],
    *needs.STATES[needs.Phase.INSPECTION],
)
# A server in these may be running: about to be adopted, or not torn down.
_VACANT_IF_OFF = ('manageable', 'inspect failed', 'error')


class Fix(enums.StrEnum):
    DELETE = 'delete'
    #: Also resets the MAC, if that is the node's.
    UNBIND = 'unbind'
    RESET_MAC = 'reset-mac'
    #: Takes a VIF that Neutron no longer has off the node's record.
    DETACH = 'detach'


class Remedy(NamedTuple):
    #: None if it takes a person to decide.
    fix: Fix | None
    advice: str


_ADVICE = {
    Fix.DELETE: 'Delete the port.',
    Fix.UNBIND: 'Unbind the port.',
    Fix.RESET_MAC: 'Give the port another MAC.',
    Fix.DETACH: 'Detach the VIF.',
}
_IN_USE = (
    'A running server may depend on it. If none does, unbind or delete it.'
)
_FOREIGN = (
    'Its device may be a shelved instance, or a node of another Ironic. If '
    'that is gone, give the port another MAC or delete it.'
)


def managed(node: inventory.Node) -> bool:
    """Whether Ironic binds the node's ports, and not its operator."""
    return node.family in ('neutron', 'flat')


def vacant(node: inventory.Node) -> bool:
    # Ironic does not keep the power state up to date in maintenance.
    off = node.powered_off and not node.maintenance
    idle = off if node.state in _VACANT_IF_OFF else node.state in TENANTLESS
    return idle and not node.instance


def for_missing_vif(node: inventory.Node) -> Remedy:
    if reason := _hands_off(node):
        return Remedy(None, reason)
    if not vacant(node):
        return Remedy(None, 'Detach it, through Nova if Nova attached it.')
    return Remedy(Fix.DETACH, _ADVICE[Fix.DETACH])


def for_stray(
    fleet: claims.Fleet,
    node: inventory.Node,
    port: bindings.Port,
    boot_networks: Collection[str],
) -> Remedy:
    if reason := _hands_off(node) or _not_ours(fleet, node, port):
        return Remedy(None, reason)
    attached = fleet.phase_of(node.uuid, port.id) is needs.Phase.TENANT
    if attached and node.state in _VACANT_IF_OFF:
        return Remedy(None, 'Detach it, unless the node is to be adopted.')
    action = _action(fleet, node, port, boot_networks)
    if action is stale.Action.DELETE:
        fix = Fix.DELETE
    elif action is not stale.Action.UNBIND:
        return Remedy(None, _IN_USE)
    elif port.host:
        fix = Fix.UNBIND
    elif not fleet.has_mac(node.uuid, port):
        return Remedy(None, 'Delete it, unless somebody means to attach it.')
    elif port.device not in ('', node.uuid):
        return Remedy(None, _FOREIGN)
    else:
        fix = Fix.RESET_MAC
    return Remedy(fix, _ADVICE[fix])


def _hands_off(node: inventory.Node) -> str | None:
    if node.locked or node.in_transition:
        return 'Look again once the operation has ended.'
    if node.lock_hidden:
        return 'These credentials cannot see whether the node is busy.'
    if not managed(node):
        return (
            f'On {node.interface}, the ports are for the operator to manage.'
        )
    return None


def _not_ours(
    fleet: claims.Fleet, node: inventory.Node, port: bindings.Port
) -> str | None:
    if fleet.is_subport(port):
        return 'It follows the parent port of its trunk, so see to that.'
    if fleet.recorded_elsewhere(node.uuid, port):
        return 'Another node has it on record. Detach it from that one.'
    if port.host and port.host not in fleet.hosts(node.uuid):
        return (
            'Its host is an earlier enrolment of this machine, or a node of '
            'another Ironic. If the former, unbind or delete it.'
        )
    if port.host and not fleet.own_cables(node.uuid, port):
        return (
            'Unbinding it would reset a switch port that may serve another '
            'machine. Check the cabling first.'
        )
    return None


def _action(
    fleet: claims.Fleet,
    node: inventory.Node,
    port: bindings.Port,
    boot_networks: Collection[str],
) -> stale.Action | None:
    nics, ports = fleet.nics[node.uuid], fleet.claimed[node.uuid]
    situation = stale.Situation(
        node=needs.Node(
            uuid=node.uuid,
            nics=nics,
            flat=node.family == 'flat',
            boots_by_pxe=node.boots_by_pxe,
        ),
        phase=needs.Phase.TENANT,
        occupancy=stale.Occupancy.RUNNING,
        instance=node.instance,
        boot_networks=boot_networks,
    )
    if vacant(node):
        # Ironic's API does not tell its boot networks. But only for a boot
        # port does Ironic give this owner, with the node as the device.
        signed = (port.owner, port.device) == (stale.BOOT_OWNER, node.uuid)
        situation = dataclasses.replace(
            situation,
            phase=needs.Phase.CLEANING,
            occupancy=stale.Occupancy.VACANT,
            boot_networks=[port.network] if signed else boot_networks,
        )
        ports = [_as_if_bound(port, node, nics)]
    elif not any(_carries_instance(fleet, node, other) for other in ports):
        return None
    found = stale.find(situation, ports)
    return next((s.action for s in found if s.port.id == port.id), None)


def _carries_instance(
    fleet: claims.Fleet, node: inventory.Node, port: bindings.Port
) -> bool:
    """Without such a port, a boot port may be a server's only connection."""
    tenants = port.owner != stale.BOOT_OWNER and not fleet.is_subport(port)
    wired = bool(port.links) and port.host in fleet.hosts(node.uuid)
    return tenants and wired and port.observation.status == 'ACTIVE'


def _as_if_bound(
    port: bindings.Port, node: inventory.Node, nics: Collection[inventory.Nic]
) -> bindings.Port:
    """``stale`` skips a port that wires nothing, but one can block a MAC."""
    if port.host and port.links:
        return port
    mac = next((nic.mac for nic in nics if nic.mac), port.mac)
    return dataclasses.replace(port, host=node.uuid, mac=mac, vif_type='other')

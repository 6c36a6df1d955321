"""Which ports have to go before a node is put on a network.

A binding is stale if a driver has bound the port to one of the node's NICs and
the phase does not need it. On a vacant node, so is one that names a NIC's link
but has failed, as any update of the port makes Neutron try again. Clearing the
wrong one cuts a server off, so:

* Trunk subports are left: they follow their parent.
* So is the host-only bind that Ironic makes when a VIF is attached. On
  ``flat`` every bind looks like that one, so every VIF on record is left.
* While the node may have an instance, only boot ports are cleared. An adopted
  node's ports, and any that were bound by hand, are on no record of Ironic's.
* A boot port is never told by its network alone, which tenants can share.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
import dataclasses
import enum
from typing import Any

from ironic_neutron_sync.model import needs

#: The ``device_owner`` of the boot ports that Ironic and the plugin create.
BOOT_OWNER = 'baremetal:none'
_SUBPORT_OWNER = 'trunk:subport'
_NOT_BOUND = (None, 'unbound', 'binding_failed')


class Occupancy(enum.Enum):
    #: Nobody has the node: it is cleaned, inspected or newly deployed.
    VACANT = enum.auto()
    #: It may have an instance, but is about to be rewired and rebooted.
    OCCUPIED = enum.auto()
    #: Its instance stays up, as when a VIF is attached.
    RUNNING = enum.auto()


class Action(enum.Enum):
    DELETE = enum.auto()
    UNBIND = enum.auto()
    NOTE = enum.auto()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Port:
    """A Neutron port, as far as it matters here."""

    id: str
    network: str
    mac: str
    owner: str
    device: str
    host: str
    vif_type: str | None
    links: Sequence[Mapping[str, Any]]
    #: The rest of the binding, for node history.
    details: str = ''


@dataclasses.dataclass(frozen=True)
class Stale:
    port: Port
    nic: needs.Nic
    action: Action


@dataclasses.dataclass(frozen=True, kw_only=True)
class Situation:
    node: needs.Node
    phase: needs.Phase
    occupancy: Occupancy
    instance: str | None
    boot_networks: Collection[str]


def find(situation: Situation, ports: Iterable[Port]) -> list[Stale]:
    node, vacant = situation.node, situation.occupancy is Occupancy.VACANT
    bound = [
        (port, nic)
        for port in ports
        if port.vif_type not in _NOT_BOUND or (vacant and port.links)
        if port.owner != _SUBPORT_OWNER
        if (nic := _nic_of(node, port))
    ]
    return [
        Stale(port, nic, _action(situation, port, nic, bound))
        for port, nic in bound
        if not _belongs(situation, port)
    ]


def vifs(node: needs.Node) -> set[str]:
    """The tenant's ports that Ironic has on record."""
    tenant = needs.Phase.TENANT
    return {nic.vifs[tenant] for nic in node.nics if tenant in nic.vifs}


def _nic_of(node: needs.Node, port: Port) -> needs.Nic | None:
    host = port.host.lower()
    for nic in node.nics:
        same_mac = port.mac.lower() == nic.mac
        # A smart NIC's host may have other ports on the same link.
        if same_mac and host == (nic.smart_nic_host or '').lower() != '':
            return nic
        if host == node.uuid and (same_mac or _same_link(port, nic.links)):
            return nic
    return None


def _same_link(port: Port, links: Sequence[Mapping[str, Any]]) -> bool:
    return any(
        ours.get('port_id') is not None
        and str(theirs.get('port_id')).lower() == str(ours['port_id']).lower()
        and any(
            str(theirs.get(key)).lower() == str(ours[key]).lower()
            for key in ('switch_id', 'switch_info')
            if ours.get(key)
        )
        for theirs in port.links
        for ours in links
    )


def _belongs(situation: Situation, port: Port) -> bool:
    node = situation.node
    if port.id not in vifs(node):
        return False
    return node.flat or not port.links or situation.phase is needs.Phase.TENANT


def _action(
    situation: Situation,
    port: Port,
    nic: needs.Nic,
    bound: Sequence[tuple[Port, needs.Nic]],
) -> Action:
    boot = _is_boot_port(situation, port)
    if situation.occupancy is Occupancy.VACANT:
        return Action.DELETE if boot else Action.UNBIND
    if boot and situation.occupancy is Occupancy.RUNNING:
        # Deleting it resets the switch port, and nothing would bind the
        # instance's port there again. And it may be the only connection.
        links = [*nic.links, *port.links]
        shared = any(
            other is not port and (on is nic or _same_link(other, links))
            for other, on in bound
        )
        wired = any(
            other.links and not _is_boot_port(situation, other)
            for other, _ in bound
        )
        boot = wired and not shared
    return Action.DELETE if boot else Action.NOTE


def _is_boot_port(situation: Situation, port: Port) -> bool:
    node = situation.node
    if port.id in vifs(node) or port.owner != BOOT_OWNER:
        return False
    # An earlier instance's id cannot be known any more.
    ours = situation.occupancy is Occupancy.VACANT or port.device in (
        node.uuid,
        situation.instance,
    )
    return _on_record(node, port) or (
        ours and port.network in situation.boot_networks
    )


def _on_record(node: needs.Node, port: Port) -> bool:
    return any(port.id in nic.vifs.values() for nic in node.nics)

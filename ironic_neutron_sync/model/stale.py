"""Which ports should not be bound to a node that is put on a network.

A binding is stale if a driver has bound the port to the node and the phase
does not need it. On a vacant node, a failed binding to a link also counts, as
any update of the port makes Neutron try again. ``policy`` says which of them
may be cleared. These are never stale:

* a trunk's subports, which follow their parent;
* the host-only bind that Ironic makes when a VIF is attached. On ``flat``
  every bind looks like that one, so no VIF on record is stale there.
"""

from collections.abc import Iterable

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import ports


def find(
    node: needs.Node,
    phase: needs.Phase,
    vacant: bool,
    found: Iterable[ports.Port],
) -> list[ports.Port]:
    return [
        port
        for port in found
        if (port.plugged or (vacant and port.links))
        and port.owner != ports.SUBPORT_OWNER
        and bound_to(node, port)
        and not _belongs(node, phase, port)
    ]


def bound_to(node: needs.Node, port: ports.Port) -> bool:
    # A hypervisor's name can be the UUID of its node, but the ports of its
    # guests have no link. A smart NIC's host may have other ports on the link.
    if port.host == node.uuid:
        return bool(port.links) or port.mac in node.macs
    return any(
        (port.mac, port.host) == (nic.mac, nic.smart_nic_host.lower())
        for nic in node.nics
        if nic.smart_nic_host
    )


def _belongs(node: needs.Node, phase: needs.Phase, port: ports.Port) -> bool:
    return port.id in node.vifs and (
        node.flat or not port.links or phase is needs.Phase.TENANT
    )

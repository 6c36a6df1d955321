"""Decide what is wrong between Ironic's records and Neutron's ports.

A port is judged by whose it is, never by its network, since one network can
serve for provisioning, cleaning and tenants alike.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ironic_neutron_sync import rules
from ironic_neutron_sync import stored
from ironic_neutron_sync.cli import inventory
from ironic_neutron_sync.cli import needs
from ironic_neutron_sync.cli import neutron_api
from ironic_neutron_sync.cli import waiting

#: The ``device_owner`` of the ports that Ironic makes to boot a ramdisk.
BOOT_OWNER = 'baremetal:none'
PORT_FIELDS = (
    'id',
    'mac_address',
    'device_id',
    'device_owner',
    'binding:profile',
    neutron_api.HOST,
)

# In the others, failed ones included, Ironic still has a use for boot ports.
_AT_REST = ('enroll', 'manageable', 'available', 'active')

_Nics = Mapping[str, Sequence[inventory.Nic]]


class Finding(NamedTuple):
    node: str
    problem: str
    port: str
    link: str
    detail: str


def at_rest(node: inventory.Node) -> bool:
    return node.state in _AT_REST and not (node.locked or node.in_transition)


def tenant_ports(
    node: inventory.Node, nics: Sequence[inventory.Nic]
) -> Sequence[rules.Expectation]:
    """The ports of a node at rest that ought to be ACTIVE."""
    # A smart NIC's agent runs only while the node has power.
    live = [n for n in nics if not (n.smart_nic_host and node.powered_off)]
    needed = needs.of(node, live)
    return needed.ports if needed else ()


def not_active(
    node: inventory.Node,
    ports: Iterable[rules.Expectation],
    seen: Mapping[str, rules.Observation],
) -> Iterator[Finding]:
    for port in rules.assess(ports, seen):
        if port.state in (rules.State.PENDING, rules.State.FAILED):
            want = port.expectation
            detail = waiting.diagnosis(port)
            yield Finding(
                node.name, 'not-active', want.port_id, want.label, detail
            )


def strays(
    nodes: Sequence[inventory.Node],
    nics: _Nics,
    ports: Iterable[neutron_api.Port],
) -> Iterator[Finding]:
    """Ports that nodes at rest should not have; give it every node."""
    by_uuid = {node.uuid: node for node in nodes}
    every = [nic for node in nodes for nic in nics[node.uuid]]
    by_mac = {nic.mac: nic for nic in every}
    recorded = {vif: p for nic in every for p, vif in nic.vifs.items()}
    for port in ports:
        nic = by_mac.get(port['mac_address'])
        claims = [port.get(neutron_api.HOST)]
        if port['device_owner'] == BOOT_OWNER:
            # Half made, on a smart NIC, or from an earlier enrolment.
            claims += [port['device_id'], nic and nic.node]
        node = next((by_uuid[c] for c in claims if c in by_uuid), None)
        if node is None or not at_rest(node):
            continue
        if fault := _fault(node, port, recorded.get(port['id'])):
            link = nic.label if nic else ''
            yield Finding(node.name, fault[0], port['id'], link, fault[1])


def _fault(
    node: inventory.Node, port: neutron_api.Port, phase: stored.Phase | None
) -> tuple[str, str] | None:
    if phase is stored.Phase.TENANT:
        # Attaching a VIF binds it to the host early, with no link.
        profile = port.get('binding:profile') or {}
        wired = port.get(neutron_api.HOST) and profile.get(
            'local_link_information'
        )
        if not wired or node.state != 'available':
            return None
    elif phase or port['device_owner'] == BOOT_OWNER:
        return 'left-behind', (
            f'The node is {node.state}, but Neutron still has a '
            f'{phase or "boot"} port for it. Delete the port.'
        )
    elif node.state == 'active':
        # Such as a trunk's subport, which Ironic does not know of.
        return None
    return 'still-bound', (
        f'The node is {node.state}, but the port is bound to it, so the '
        "switch may still be on the port's network. Unbind it with "
        '"openstack port unset --host", or delete it.'
    )

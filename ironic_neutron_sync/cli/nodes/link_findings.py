"""What ``audit`` and ``explain`` say of links, apart from any port."""

from collections.abc import Callable, Iterator, Sequence

from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import link_index
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import port_index
from ironic_neutron_sync.cli.nodes import repair_policy
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import isolation
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import stored

_NO_INSTANCE = ('enroll', 'manageable', *repair_policy.TENANTLESS)
_BY_HAND = 'Check its VLAN on the switch.'
_BY_A_BOOT = (
    "The node's next cleaning or new deploy binds it before the boot. Until "
    'then, only the switch can tell.'
)


def find(fleet: port_index.PortIndex) -> Iterator[findings.Finding]:
    index = link_index.LinkIndex(
        nic for nics in fleet.nics.values() for nic in nics
    )
    for node in fleet.nodes.values():
        nics = fleet.nics[node.uuid]
        yield from shared(node, nics, index, fleet.nodes.get)
        if not (node.locked or node.in_transition):
            yield from unproven(node, nics, fleet.active_on)


def shared(
    node: inventory.ApiNode,
    nics: Sequence[inventory.ApiNic],
    index: link_index.LinkIndex,
    node_of: link_index.NodeOf,
) -> Iterator[findings.Finding]:
    for link, others in index.sharers(node, nics, node_of):
        names = explain.listing([f'{o.name} ({o.state})' for o in others])
        yield findings.Finding(
            node.name,
            'shared-link',
            '',
            explain.place(link),
            f'It is also on the record of {names}. A bind for one node would '
            'cut the other off.',
            'Check the cabling, and correct the local_link_connection that is '
            'wrong.',
            node.uuid,
        )


def unproven(
    node: inventory.ApiNode,
    nics: Sequence[inventory.ApiNic],
    active_on: Callable[[links.Link], set[str]],
) -> Iterator[findings.Finding]:
    """:param active_on: gives the hosts of the ACTIVE ports on a link."""
    described = node_ports.describe(node, nics)
    record = stored.load_tenant_links(node.driver_internal_info)
    empty = node.state in _NO_INSTANCE or repair_policy.vacant(node)
    by_a_boot = _BY_A_BOOT
    if node.state in ('available', 'manageable'):
        by_a_boot += ' To settle it now, clean the node.'
    for entry in isolation.unproven(record, described, not empty):
        # The node has left the link, and its next user's bind is the proof.
        if not entry.nic and active_on(entry.link) - described.hosts:
            continue
        yield findings.Finding(
            node.name,
            findings.UNPROVEN,
            '',
            entry.place,
            f"It may still be on an earlier tenant's network: {entry.reason}.",
            _BY_HAND if entry.hindrance else by_a_boot,
            node.uuid,
        )

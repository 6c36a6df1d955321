"""The record of links that may still be on a tenant's network. Pure.

Neutron answers 200 to an unbind whatever the switch did. Only a later bind,
which replaces the VLAN, proves that the tenant's is gone. So:

1. A link goes on the record before a tenant's port is bound to it, and again
   when one is unbound from it.
2. It comes off when a boot port on it is ACTIVE.
3. A vacant node is not powered on while a link remains that could be proven.
4. A link that cannot be proven stays on the record, with the reason.

The record names no network, as a node's owner can read it.
"""

from collections.abc import Iterable, Sequence
import dataclasses

from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs


class Hindrance(enums.StrEnum):
    """Why a link was not proven when the node last booted. It is stored."""

    MOVED = 'moved'
    SMART_NIC = 'smart-nic'
    NOT_STANDALONE = 'not-standalone'
    OTHER_PHYSNET = 'other-physnet'
    NO_NETWORK = 'no-network'
    SHARED = 'shared'
    DECLINED = 'declined'
    NOT_ENFORCED = 'not-enforced'


_REASONS: dict[str, str] = {
    Hindrance.MOVED: 'no NIC of the node names it any more',
    Hindrance.SMART_NIC: 'its NIC is a smart NIC',
    Hindrance.NOT_STANDALONE: "its NIC's portgroup forbids standalone ports",
    Hindrance.OTHER_PHYSNET: (
        "the boot network is not on its NIC's physical network"
    ),
    Hindrance.NO_NETWORK: 'there is no cleaning or provisioning network',
    Hindrance.SHARED: 'another node is using it',
    Hindrance.DECLINED: 'no trusted mechanism driver took a port on it',
    Hindrance.NOT_ENFORCED: 'the mode is not enforce',
}


@dataclasses.dataclass(frozen=True)
class TenantLink:
    link: links.Link
    #: The UUID of the Ironic port that named it, if any did.
    nic: str | None = None
    #: A ``Hindrance``; empty if no boot has passed the link over.
    hindrance: str = ''

    @property
    def place(self) -> str:
        return explain.place(self.link)

    @property
    def reason(self) -> str:
        """Why it is unproven, as a clause."""
        return _REASONS.get(self.hindrance, 'no bind has followed the unbind')


Record = Sequence[TenantLink]


def follow(record: Record, node: needs.Node) -> list[TenantLink]:
    """The record, given the links that the NICs name now.

    If a NIC's link was changed, the cable may have moved, or only the record
    was corrected. So both links are on the record.
    """
    named = {nic.uuid: nic.links for nic in node.nics}
    found: list[TenantLink] = []
    for entry in record:
        for link in [entry.link, *named.get(entry.nic or '', ())]:
            if links.port(link) and not has(found, link):
                nic = nic_of(node, link)
                kept = entry.hindrance if nic == entry.nic else ''
                same = links.same(link, entry.link)
                why = (kept if same else '') if nic else Hindrance.MOVED
                found.append(TenantLink(link, nic, why))
    return found


def add(
    record: Record, node: needs.Node, used: Iterable[links.Link]
) -> list[TenantLink]:
    """These links have, or have had, a tenant's port."""
    new = [TenantLink(link, nic_of(node, link)) for link in used]
    kept = [e for e in follow(record, node) if not has(new, e.link)]
    return sorted(follow([*kept, *new], node), key=lambda entry: entry.place)


def cross_off(
    record: Record, proven: Sequence[links.Link]
) -> list[TenantLink]:
    return [entry for entry in record if not links.among(entry.link, proven)]


def hindered(
    record: Record, link: links.Link, why: Hindrance
) -> list[TenantLink]:
    return [
        dataclasses.replace(entry, hindrance=why)
        if links.same(entry.link, link)
        else entry
        for entry in record
    ]


def unproven(
    record: Record, node: needs.Node, has_instance: bool
) -> list[TenantLink]:
    """Those that may be on another network than the present tenant's."""
    in_use = tenant_links(node) if has_instance else []
    return cross_off(follow(record, node), in_use)


def tenant_links(node: needs.Node) -> list[links.Link]:
    """The links that the VIFs on the node's record are bound to."""
    carriers = {b.nic for b in needs.needs(node, needs.Phase.TENANT)}
    return [
        link for nic in node.nics if nic.uuid in carriers for link in nic.links
    ]


def has(record: Record, link: links.Link) -> bool:
    return links.among(link, (entry.link for entry in record))


def nic_of(node: needs.Node, link: links.Link) -> str | None:
    ports = (nic for nic in node.nics if not nic.is_portgroup)
    return next((p.uuid for p in ports if links.among(link, p.links)), None)

"""Find the other nodes that name a link, for ``model/policy.py`` to judge."""

import collections
from collections.abc import Callable, Iterable, Iterator, Sequence
import itertools

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import policy

# This many on one link make it a placeholder, so more would change nothing.
_ENOUGH_NICS = 9
# These have two different names, even if one record has none.
_ENOUGH_SWITCHES = 3

_Nics = list[inventory.ApiNic]
#: Gives a node by its UUID, or None if it is gone.
NodeOf = Callable[[str], inventory.ApiNode | None]


class LinkIndex:
    """A look-up takes the same time however many NICs there are."""

    def __init__(self, nics: Iterable[inventory.ApiNic]) -> None:
        self._by_link = collections.defaultdict[tuple[str, str], _Nics](list)
        #: By a switch's id, and then by all that the switch is called.
        self._by_id = collections.defaultdict[
            str, dict[frozenset[str], _Nics]
        ](dict)
        for nic in nics:
            for link in () if nic.is_portgroup else nic.links:
                for key in keys(link):
                    self._by_link[key].append(nic)
                if switch := links.switch_id(link):
                    names = frozenset(links.switch_names(link))
                    self._by_id[switch].setdefault(names, []).append(nic)

    def naming(self, node: str, link: links.Link) -> _Nics:
        """NICs of other nodes that may name a link."""
        found = {
            nic.uuid: nic
            for key in keys(link)
            for nic in _others(node, self._by_link.get(key, ()), _ENOUGH_NICS)
        }
        return list(found.values())

    def claims(
        self,
        node: inventory.ApiNode,
        nics: Sequence[inventory.ApiNic],
        wanted: Sequence[links.Link],
        node_of: NodeOf,
    ) -> list[policy.Claim]:
        """All that ``policy.rivals`` needs for these links."""
        smart = [x for nic in nics if nic.smart_nic_host for x in nic.links]
        found: dict[str, policy.Claim] = {}
        for link in wanted:
            naming = self.naming(node.uuid, link)
            for nic in naming:
                if other := node_of(nic.node):
                    shares = policy.may_share(
                        related=_root(node) == _root(other),
                        smart=bool(nic.smart_nic_host)
                        or links.among(link, smart),
                        family=node.family,
                        other_family=other.family,
                    )
                    found[nic.uuid] = policy.Claim(
                        other.uuid, nic.links[0], other.in_use, shares
                    )
            # These only show whether the switch's id is made up.
            for nic in self._namesakes(node.uuid, link) if naming else ():
                sample = policy.Claim(nic.node, nic.links[0], in_use=False)
                found.setdefault(nic.uuid, sample)
        return list(found.values())

    def sharers(
        self,
        node: inventory.ApiNode,
        nics: Sequence[inventory.ApiNic],
        node_of: NodeOf,
    ) -> Iterator[tuple[links.Link, list[inventory.ApiNode]]]:
        """Each link of a node that others name too, and should not."""
        own = [x for nic in nics if not nic.is_portgroup for x in nic.links]
        if not (claims := self.claims(node, nics, own, node_of)):
            return
        facts = policy.Facts(
            node=node_ports.describe(node, nics),
            instance=node.instance,
            occupancy=policy.Occupancy.RUNNING,
            claims=claims,
        )
        for link in own:
            rivals = (c for c in policy.rivals(link, facts) if not c.shares)
            uuids = dict.fromkeys(claim.node for claim in rivals)
            if others := list(filter(None, map(node_of, uuids))):
                yield link, others

    def _namesakes(self, node: str, link: links.Link) -> _Nics:
        """A NIC on each of a few switches that have the link's switch id."""
        switches = self._by_id.get(links.switch_id(link), {}).values()
        firsts = (nic for nics in switches for nic in _others(node, nics, 1))
        return list(itertools.islice(firsts, _ENOUGH_SWITCHES))


def switch_called(
    text: str, named: Iterable[links.Link], other_names: Iterable[str] = ()
) -> set[str]:
    """All the names and ids of a switch, as a record may have only one."""
    known = {frozenset(links.switch_names(link)): link for link in named}
    name = ''.join(text.lower().split())
    found = [link for names, link in known.items() if name in names]
    if not (found or name in other_names):
        raise failures.CommandError(
            f'No NIC or VIF names a switch "{explain.plain(text)}". Give its '
            'switch_info or its switch_id.'
        )
    real = [x for x in found if not links.id_is_made_up(x, known.values())]
    if any(links.switch_id(x) == name for x in found if x not in real):
        raise failures.CommandError(
            f'Several switches have the id {name}. Give the switch_info.'
        )
    return {name}.union(*map(links.switch_names, real))


def keys(link: links.Link) -> list[tuple[str, str]]:
    """Two records that may be one link have one of these in common."""
    port = links.port(link)
    names = sorted(links.switch_names(link)) or ['']
    return [(port, name) for name in names] if port else []


def _others(
    node: str, nics: Iterable[inventory.ApiNic], most: int
) -> Iterator[inventory.ApiNic]:
    return itertools.islice((n for n in nics if n.node != node), most)


def _root(node: inventory.ApiNode) -> str:
    return node.parent or node.uuid

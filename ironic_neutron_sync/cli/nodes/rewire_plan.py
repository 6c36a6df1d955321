"""Decide which VIFs ``rewire`` binds again, and in what order.

An unbind resets the links in a port's old profile. So servers that have taken
over each other's links form a *batch*: all its VIFs are unbound before any is
bound. Most batches have one server.
"""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
import dataclasses
import functools
import time

from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import door
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import link_index
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import port_index
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import stored

# Seconds after which the NICs of other nodes are listed again.
_INDEX_LIFE = 60.0

_Nics = Sequence[inventory.ApiNic]
_Batch = list[inventory.ApiNode]


@dataclasses.dataclass(eq=False)
class Vif:
    """A VIF to bind again. Its result always says what has been done."""

    node: inventory.ApiNode
    nic: inventory.ApiNic
    #: As it was before the first write.
    port: ports.Port
    facts: policy.Facts
    result: str = 'planned'
    detail: str = ''

    @property
    def host(self) -> str:
        return self.nic.smart_nic_host or self.node.uuid

    @property
    def old_links(self) -> Sequence[links.Link]:
        return self.port.links if self.port.host else ()

    @property
    def links(self) -> list[links.Link]:
        return [*self.old_links, *self.nic.links]

    @property
    def seconds_in_doubt(self) -> float:
        """For how long a killed run's unbind may yet reach the switch."""
        sent = _mark(self.port).get('sent')
        if not isinstance(sent, int | float):
            return 0
        return max(0, policy.LONGEST_WRITE - max(0, time.time() - sent))

    def new_mark(self) -> dict[str, object]:
        """The profile by which a later run finds the VIF, once unbound."""
        held = [x for x in self.facts.held if links.among(x, self.nic.links)]
        old = (x for link in self.old_links for x in links.switch_names(link))
        mark = {
            'local_link_information': held,
            'sent': time.time(),
            'switches': sorted({*old, *_switches_left(self.port)}),
        }
        return {node_ports.REWIRING: mark}

    @property
    def row(self) -> 'RewireRow':
        which = self.node.name, self.port.id, self.nic.label
        return RewireRow(*which, self.result, self.detail)


@dataclasses.dataclass(frozen=True)
class RewireRow:
    node: str
    port: str
    link: str
    result: str
    detail: str


@dataclasses.dataclass
class BatchPlan:
    #: In the order in which they are unbound.
    vifs: list[Vif]
    #: The nodes and VIFs that are left alone.
    left: list[RewireRow]

    @property
    def rows(self) -> list[RewireRow]:
        return [*(vif.row for vif in self.vifs), *self.left]


def unbind(port: ports.Port) -> policy.Write:
    # An operator has asked for it, which counts as it does for stock Ironic.
    return policy.Write(policy.Verb.UNBIND, port, as_stock=True)


def bind(port: ports.Port, to: Sequence[links.Link]) -> policy.Write:
    return policy.Write(policy.Verb.BIND, port, to=to, as_stock=True)


def switch_called(text: str, fleet: port_index.PortIndex) -> set[str]:
    """Also know a switch that only a binding, or a killed run, names."""
    named = (
        link
        for nics in fleet.nics.values()
        for nic in nics
        for link in (*nic.links, *_bound_links(fleet.ports, nic))
    )
    left = (x for port in fleet.ports.values() for x in _switches_left(port))
    return link_index.switch_called(text, named, left)


class Planner:
    """:param switch: its names; empty to take all of a node's VIFs."""

    def __init__(
        self,
        cloud: access.Cloud,
        fleet: port_index.PortIndex,
        sender: door.CommandDoor,
        switch: set[str],
    ) -> None:
        self._cloud, self._fleet, self._door = cloud, fleet, sender
        self._switch = switch
        self._chosen: set[str] = set()
        self._index_by(nic for nics in fleet.nics.values() for nic in nics)

    def on_switch(self) -> _Batch:
        """The switch's nodes, and any that an earlier run has left unbound."""
        fleet = self._fleet
        return [
            node
            for node in fleet.nodes.values()
            if any(self._wants(n, fleet.ports) for n in fleet.nics[node.uuid])
        ]

    def batches(self, nodes: Iterable[inventory.ApiNode]) -> list[_Batch]:
        """Those that are cut off come first."""
        fleet = self._fleet
        batch_of = {node.uuid: [node] for node in nodes}
        self._chosen = set(batch_of)
        for node in [batch[0] for batch in batch_of.values()]:
            for other in self._successors(node) & batch_of.keys():
                if batch_of[other] is not batch_of[node.uuid]:
                    joined = batch_of[node.uuid] + batch_of[other]
                    batch_of.update((each.uuid, joined) for each in joined)
        found = {batch[0].uuid: batch for batch in batch_of.values()}
        return sorted(
            found.values(),
            key=lambda batch: min(
                _health(fleet.nics.get(node.uuid, ()), fleet.ports)
                for node in batch
            ),
        )

    def plan(self, batch: _Batch) -> BatchPlan:
        """By what was read when the command began."""
        fleet = self._fleet
        return self._plan(batch, fleet.nics, fleet.ports, fleet.nodes.get)

    def plan_again(self, batch: _Batch) -> BatchPlan:
        """By what is true now: a whole switch can take an hour."""
        ironic = self._cloud.ironic
        if time.monotonic() - self._indexed > _INDEX_LIFE:
            self._index_by(ironic.every_nic())
        node_of = functools.cache(ironic.node_if_any)
        nodes = list(filter(None, (node_of(node.uuid) for node in batch)))
        nics = ironic.nics(nodes)
        found = self._cloud.neutron.described(
            id_
            for node in nodes
            for id_ in node_ports.describe(node, nics[node.uuid]).vifs
        )
        plan = self._plan(nodes, nics, found, node_of)
        plan.left += [
            RewireRow(node.name, '', '', 'idle', 'The node has been deleted.')
            for node in batch
            if not node_of(node.uuid)
        ]
        return plan

    def _index_by(self, nics: Iterable[inventory.ApiNic]) -> None:
        self._index = link_index.LinkIndex(nics)
        self._indexed = time.monotonic()

    def _wants(
        self, nic: inventory.ApiNic, found: Mapping[str, ports.Port]
    ) -> bool:
        port = _vif_of(found, nic)
        return (
            not self._switch
            or bool(port and node_ports.half_rewired(port))
            or any(
                self._switch & links.switch_names(link)
                for link in (*nic.links, *_bound_links(found, nic))
            )
        )

    def _successors(self, node: inventory.ApiNode) -> set[str]:
        """The nodes that name a link which this one's VIFs have to leave."""
        fleet = self._fleet
        nics = fleet.nics.get(node.uuid, ())
        facts = self._facts(node, nics, fleet.ports, fleet.nodes.get)
        return {
            claim.node
            for nic in nics
            for link in _bound_links(fleet.ports, nic)
            if not links.among(link, facts.node.links)
            for claim in policy.rivals(link, facts)
        }

    def _plan(
        self,
        batch: _Batch,
        nics: Mapping[str, _Nics],
        found: Mapping[str, ports.Port],
        node_of: link_index.NodeOf,
    ) -> BatchPlan:
        plan, every = BatchPlan([], []), []
        for node in batch:
            own = nics.get(node.uuid, ())
            if verdict := _hands_off(node):
                plan.left.append(RewireRow(node.name, '', '', *verdict))
                continue
            facts = self._facts(node, own, found, node_of)
            for nic in _carriers(facts.node, own):
                port = _vif_of(found, nic)
                if not (reason := _obstacle(node, nic, port, facts)) and port:
                    every.append(Vif(node, nic, port, facts))
                elif self._wants(nic, found):
                    which = node.name, nic.vifs[needs.Phase.TENANT], nic.label
                    plan.left.append(RewireRow(*which, 'skipped', reason))
        wanted = [vif for vif in every if self._wants(vif.nic, found)]
        # A VIF that stays on its links is unbound first. Were the command
        # killed, another's unbind could else leave it ACTIVE but cut off.
        plan.vifs = sorted(_with_neighbours(wanted, every), key=_moves)
        told = {row.node for row in plan.rows}
        plan.left += [
            RewireRow(
                node.name, '', '', 'idle', 'It has no VIF to bind there.'
            )
            for node in batch
            if node.name not in told
        ]
        self._judge(plan, batch, node_of)
        return plan

    def _facts(
        self,
        node: inventory.ApiNode,
        nics: _Nics,
        found: Mapping[str, ports.Port],
        node_of: link_index.NodeOf,
    ) -> policy.Facts:
        described, fleet = node_ports.describe(node, nics), self._fleet
        named = [x for n in nics for x in (*n.links, *_bound_links(found, n))]
        held: list[links.Link] = []
        for port in filter(None, (_vif_of(found, nic) for nic in nics)):
            if port.host in described.hosts and port.status == 'ACTIVE':
                held += [
                    x for x in port.links if not self._contested(x, described)
                ]
            else:
                was = ports.links_in(_mark(port))
                held += [x for x in was if not fleet.active_on(x)]
        # Such a host is a node that these credentials cannot see.
        unseen = {
            (host, explain.place(link)): policy.Claim(host, link, in_use=True)
            for link in named
            for host in fleet.active_on(link) - described.hosts
            if host not in fleet.nodes
        }
        claims = self._index.claims(node, nics, named, node_of)
        return policy.Facts(
            node=described,
            instance=node.instance,
            occupancy=policy.Occupancy.RUNNING,
            claims=[*claims, *unseen.values()],
            guarded=True,
            held=held,
            late=stored.load_late(node.driver_internal_info),
        )

    def _contested(self, link: links.Link, node: needs.Node) -> bool:
        """Whether another is ACTIVE there too, and nobody said who has it."""
        others = self._fleet.active_on(link) - node.hosts
        return bool(others if self._switch else others & self._chosen)

    def _judge(
        self, plan: BatchPlan, batch: _Batch, node_of: link_index.NodeOf
    ) -> None:
        """Judge every write. If one may not be sent, none is."""
        running = {node.uuid for node in batch if not _hands_off(node)}
        bound_again = [link for vif in plan.vifs for link in vif.nic.links]

        def gives_way(claim: policy.Claim, own: needs.Node) -> bool:
            # A link with no VIF may be wired by hand, so its node must have
            # been named.
            return (
                claim.node in running
                and not links.among(claim.link, own.links)
                and (links.among(claim.link, bound_again) or not self._switch)
            )

        refusals = {}
        for vif in plan.vifs:
            claims = [
                dataclasses.replace(claim, in_use=False)
                if gives_way(claim, vif.facts.node)
                else claim
                for claim in vif.facts.claims
            ]
            vif.facts = dataclasses.replace(vif.facts, claims=claims)
            vif.detail = _intent(vif)
            for write in unbind(vif.port), bind(vif.port, vif.nic.links):
                if why := self._door.objection(write, vif.facts):
                    refusals[vif] = _refusal(vif, why, plan, node_of)
                    break
            if clash := _clash(vif, plan):
                refusals.setdefault(vif, clash)
        for vif in plan.vifs if refusals else ():
            first = next(iter(refusals)).port.id
            vif.result = 'skipped'
            vif.detail = refusals.get(vif, f'It goes with port {first}.')


def _mark(port: ports.Port) -> Mapping[str, object]:
    mark = None if port.host else port.profile.get(node_ports.REWIRING)
    return mark if isinstance(mark, dict) else {}


def _switches_left(port: ports.Port) -> list[str]:
    """The names and ids of the switches that a killed run took a VIF off."""
    names = _mark(port).get('switches')
    return list(map(str, names)) if isinstance(names, list) else []


def _vif_of(
    found: Mapping[str, ports.Port], nic: inventory.ApiNic
) -> ports.Port | None:
    return found.get(nic.vifs.get(needs.Phase.TENANT, ''))


def _bound_links(
    found: Mapping[str, ports.Port], nic: inventory.ApiNic
) -> Sequence[links.Link]:
    port = _vif_of(found, nic)
    return port.links if port and port.host else ()


def _carriers(node: needs.Node, nics: _Nics) -> Iterator[inventory.ApiNic]:
    """The NICs whose VIFs Ironic binds."""
    bound = {binding.nic for binding in needs.needs(node, needs.Phase.TENANT)}
    return (nic for nic in nics if nic.uuid in bound)


def _health(nics: _Nics, found: Mapping[str, ports.Port]) -> list[bool]:
    """Whether all VIFs are bound, are ACTIVE, and are on their NICs' links."""
    vifs = [(nic, port) for nic in nics if (port := _vif_of(found, nic))]
    return [
        all(port.host for _, port in vifs),
        all(port.status == 'ACTIVE' for _, port in vifs),
        all(findings.same_links(port.links, nic.links) for nic, port in vifs),
    ]


def _moves(vif: Vif) -> bool:
    return not all(links.among(x, vif.nic.links) for x in vif.old_links)


def _with_neighbours(wanted: list[Vif], every: Sequence[Vif]) -> list[Vif]:
    """Add each VIF that has a link in common with one of those wanted."""
    queue = collections.deque(wanted)
    found = list(wanted)
    while queue:
        reached = queue.popleft().links
        for vif in every:
            if vif not in found and any(
                links.among(link, reached) for link in vif.links
            ):
                found.append(vif)
                queue.append(vif)
    return found


def _hands_off(node: inventory.ApiNode) -> tuple[str, str] | None:
    """The result and the reason for a node that is not to be rewired."""
    if not node.in_use:
        return 'idle', f'It is in "{node.state}", so no server runs on it.'
    if node.family != 'neutron':
        return 'skipped', (
            f'On {node.interface}, Ironic sends Neutron no link for a VIF. '
            'Set its switch ports by hand.'
        )
    if node.state in ('enroll', 'manageable'):
        return 'skipped', (
            f'It is in "{node.state}", and is not known to be powered off. If '
            'a server runs on it, set its switch ports by hand.'
        )
    if node.state != 'active':
        return 'skipped', (
            f'It is in "{node.state}", and only active nodes are rewired. '
            'Repeat its operation, or rewire it once it is active.'
        )
    if node.locked:
        return 'skipped', 'Ironic has it locked. Try again in a moment.'
    return None


def _obstacle(
    node: inventory.ApiNode,
    nic: inventory.ApiNic,
    port: ports.Port | None,
    facts: policy.Facts,
) -> str:
    if port is None:
        return 'Neutron does not have the port. Detach the VIF.'
    if port.host not in ('', *facts.node.hosts):
        return f'It is bound to another host, {explain.plain(port.host)}.'
    if not (nic.links and all(map(links.port, nic.links))):
        return 'Its NIC names no switch port. Set local_link_connection.'
    if nic.smart_nic_host and node.powered_off:
        return 'A smart NIC can be bound only while its node has power.'
    return ''


def _intent(vif: Vif) -> str:
    if not vif.old_links:
        return 'It is on no link now.'
    if findings.same_links(vif.old_links, vif.nic.links):
        return ''
    return f'It is on {explain.cabling(None, vif.old_links)} now.'


def _clash(vif: Vif, plan: BatchPlan) -> str:
    """Refuse a move onto a link that the node has another network on."""
    taken = [
        link
        for other in plan.vifs
        if other.node is vif.node and other.port.network != vif.port.network
        for link in other.nic.links
    ]
    for link in vif.nic.links if vif.old_links else ():
        if links.among(link, taken) and not links.among(link, vif.old_links):
            return (
                'Nothing was sent, as another NIC of the node names '
                f'{explain.place(link)} too. Check the cabling, and correct '
                'the record that is wrong.'
            )
    return ''


def _refusal(
    vif: Vif,
    why: policy.Objection,
    plan: BatchPlan,
    node_of: link_index.NodeOf,
) -> str:
    reason, advice = why.reason, 'Try again after that.'
    if why.rule is policy.Rule.OTHER_LINK:
        advice = 'Check the cabling, and correct the record that is wrong.'
    for claim in vif.facts.claims:
        if claim.node in reason and (other := node_of(claim.node)):
            reason = reason.replace(other.uuid, other.name)
            if not links.among(claim.link, vif.facts.node.links):
                nodes = {v.node.uuid: v.node for v in plan.vifs}.values()
                advice = (
                    'If the records are right, rewire them together once all '
                    f'are active: {node_ports.rewire([*nodes, other])}.'
                )
    return f'Nothing was sent, as {reason}. {advice}'

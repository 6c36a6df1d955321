"""Whether a write to a Neutron port may be sent. Pure.

The conductor and the commands ask this before each create, bind, update,
unbind and delete. What a write really changes is a link:

* A create or a bind *plugs* the links that it names. So may any update of a
  bound port, as drivers redo their work until it is ACTIVE.
* An unbind or a delete *resets* the links in the port's old profile, whoever
  has them now. So does a bind of a port that was bound already.

A write is *as stock* if Ironic without the plugin would send it, or delete
the port, at this point. Any other is *our own*. The rules, in order:

1. Whose port is it? Delete only a boot port that Ironic made for this node.
   An owner and a network do not show that, as a tenant can choose both. Our
   own writes never take a port from another host.
2. Whose link is it? No write changes a link that another node in use names
   and this one does not. If both name it, one record is wrong. Then only what
   is as stock is sent, and with the guard on, that only if the
   nodes may share. But a node keeps a link that it *holds*: one that it had
   when its operation began. Our own writes need the link to be this node's:
   one of its NICs names it, or the port is on its record. A MAC proves
   nothing. A link that more than eight NICs name is a placeholder, and
   nobody's.
3. Does it carry a running server? While a node may have an instance, our own
   writes touch only boot ports and its VIFs. While that instance runs, they
   reset only a link on which it is known to have had nothing.
4. May an earlier request still be running? After a timeout it may, and it
   would undo a plug into any other network. Such a plug is queued.
5. Is the switch busy with us? A switch gets one request of a node at a time.
"""

from collections.abc import Collection, Sequence
import dataclasses
import datetime
import enum

from oslo_utils import uuidutils

from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import ports

#: Seconds after which a write that got no answer is taken to be over.
LONGEST_WRITE = 600.0

_MOST_NICS_ON_A_LINK = 8
_IDLE = ('available', 'clean failed')
# A server in these may be running: about to be adopted, or not torn down.
_IDLE_IF_OFF = (
    'enroll',
    'manageable',
    'inspect failed',
    'adopt failed',
    'deploy failed',
    'error',
)

_Links = Sequence[links.Link]


class Verb(enums.StrEnum):
    CREATE = 'create'
    BIND = 'bind'
    UPDATE = 'update'
    UNBIND = 'unbind'
    DELETE = 'delete'


class Occupancy(enum.Enum):
    #: Nobody has the node: it is cleaned, inspected or newly deployed.
    VACANT = enum.auto()
    #: It may have an instance, but is about to be rewired and rebooted.
    OCCUPIED = enum.auto()
    #: Its instance stays up, as when a VIF is attached.
    RUNNING = enum.auto()


@dataclasses.dataclass(frozen=True)
class Write:
    verb: Verb
    #: As Neutron has it now; for a create, as it is going to be.
    port: ports.Port
    _: dataclasses.KW_ONLY
    #: The links that a bind names.
    to: _Links = ()
    as_stock: bool = False
    #: For a delete: the networks that Ironic boots ramdisks on.
    boot_networks: Collection[str] = ()

    @property
    def plugs(self) -> _Links:
        if self.verb in (Verb.CREATE, Verb.UPDATE) and self.port.host:
            return _named(self.port.links)
        return _named(self.to)

    @property
    def resets(self) -> _Links:
        unbinds = self.verb in (Verb.BIND, Verb.UNBIND) and self.port.host
        # networking-baremetal unplugs even for the delete of an unbound port.
        deletes = self.verb is Verb.DELETE
        return _named(self.port.links) if unbinds or deletes else ()

    @property
    def reaches(self) -> _Links:
        return [*self.resets, *self.plugs]


@dataclasses.dataclass(frozen=True)
class Claim:
    """A NIC of another node names a link."""

    node: str
    link: links.Link
    in_use: bool
    #: The two nodes may both bind it, as a parent and its child may.
    shares: bool = False


@dataclasses.dataclass(frozen=True)
class Late:
    """A request got no answer, and may yet change a link."""

    link: links.Link
    #: The network that it would plug the link into; None for a reset.
    network: str | None
    until: datetime.datetime

    def __str__(self) -> str:
        return (
            f'an earlier request for {explain.place(self.link)} got no answer'
        )

    @property
    def warning(self) -> str:
        return f'{self}, and may be running until {self.until:%H:%M:%S} UTC'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Facts:
    node: needs.Node
    instance: str | None
    occupancy: Occupancy
    claims: Sequence[Claim] = ()
    #: The claims were read just now, and of all nodes.
    claims_are_complete: bool = True
    #: ``guard_links`` is in force.
    guarded: bool = False
    #: The links that the node holds.
    held: _Links = ()
    #: The ports that are bound to a running node.
    bound: Sequence[ports.Port] = ()
    #: The plugin saw the instance deployed, so nobody wired it by hand.
    deployed: bool = False
    #: The VIFs that are being attached, and so carry nothing yet.
    attaching: Collection[str] = ()
    late: Sequence[Late] = ()
    #: The links of this node's requests that are under way.
    busy: _Links = ()


class Rule(enum.Enum):
    """Why a write is not sent, in the order of the rules."""

    NOT_OURS = enum.auto()
    OTHER_HOST = enum.auto()
    OTHER_LINK = enum.auto()
    IN_USE = enum.auto()
    LATE = enum.auto()
    BUSY = enum.auto()

    @property
    def queues(self) -> bool:
        """Whether the write may be sent later. If not, it is refused."""
        return self in (Rule.LATE, Rule.BUSY)


@dataclasses.dataclass(frozen=True)
class Objection:
    rule: Rule
    #: A clause about the port, for an operator.
    reason: str
    #: When a late request is taken to be over.
    until: datetime.datetime | None = None


def judge(write: Write, facts: Facts) -> Objection | None:
    """None allows the write."""
    return (
        _whose_port(write, facts)
        or _whose_link(write, facts)
        or _running_server(write, facts)
        or _earlier_request(write, facts)
        or _busy_switch(write, facts)
    )


def removal(
    port: ports.Port,
    facts: Facts,
    boot_networks: Collection[str],
    as_stock: bool = False,
) -> Write:
    """How to get a port off a node: delete a boot port, unbind any other."""
    write = Write(
        Verb.DELETE, port, as_stock=as_stock, boot_networks=boot_networks
    )
    if _made_by_ironic(write, facts):
        return write
    return dataclasses.replace(write, verb=Verb.UNBIND)


def unanswered(write: Write, until: datetime.datetime) -> list[Late]:
    """What a write may yet do, if it gets no answer."""
    return [
        *(Late(link, write.port.network, until) for link in write.plugs),
        *(
            Late(link, None, until)
            for link in write.resets
            if not links.among(link, write.plugs)
        ),
    ]


def in_doubt(
    late: Sequence[Late], own: _Links, networks: Collection[str]
) -> list[Late]:
    """The requests that may leave one of these links off these networks."""
    return [
        each
        for each in late
        if each.network not in networks and links.among(each.link, own)
    ]


def last_reset(late: Sequence[Late], now: datetime.datetime) -> Late | None:
    """The unplug that a boot has to wait for."""
    resets = [e for e in late if e.network is None and now < e.until]
    return max(resets, key=lambda each: each.until, default=None)


def in_use(state: str, powered_off: bool) -> bool:
    """Whether a server or an operation may depend on a node's links."""
    return not (state in _IDLE or (powered_off and state in _IDLE_IF_OFF))


def may_share(
    *, related: bool, smart: bool, family: str, other_family: str
) -> bool:
    """Whether a node may bind a link that another one names.

    :param related: they are parent and child, or siblings.
    :param smart: either NIC is a smart NIC.
    :param family: the node's network interface, or for ours its stock parent.
    """
    return related or smart or (family == 'flat' and other_family != 'neutron')


def rivals(link: links.Link, facts: Facts) -> list[Claim]:
    """The other nodes that name a link, unless it is a placeholder.

    A driver finds a switch by its name or by its id. But many clouds give all
    their switches one made-up id. That must not make a node's own link look
    taken, nor every link look like a placeholder.
    """
    own = sum(
        links.among(link, nic.links)
        for nic in facts.node.nics
        if not nic.is_portgroup
    )
    others = [claim.link for claim in facts.claims]
    by_id = not (own and links.id_is_made_up(link, others))
    for matches in [links.may_be_same, links.same] if by_id else [links.same]:
        found = [claim for claim in facts.claims if matches(link, claim.link)]
        if len(found) + max(own, 1) <= _MOST_NICS_ON_A_LINK:
            return found
    return []


def taken_by(link: links.Link, facts: Facts) -> str | None:
    """The node for whose sake the guard refuses to touch one of our links."""
    found = (claim for claim in users(link, facts) if not claim.shares)
    return next((claim.node for claim in found), None)


def users(link: links.Link, facts: Facts) -> list[Claim]:
    """The other nodes that may depend on a link, and have a right to it."""
    held = links.among(link, facts.held) and links.among(
        link, facts.node.links
    )
    return [
        claim
        for claim in rivals(link, facts)
        if claim.in_use and (claim.shares or not held)
    ]


def _whose_port(write: Write, facts: Facts) -> Objection | None:
    port = write.port
    if write.verb is Verb.DELETE and not _made_by_ironic(write, facts):
        return Objection(Rule.NOT_OURS, 'Ironic did not make it for this node')
    if not write.as_stock and port.host not in ('', *facts.node.hosts):
        host = explain.plain(port.host)
        return Objection(Rule.OTHER_HOST, f'it is bound to {host}')
    return None


def _made_by_ironic(write: Write, facts: Facts) -> bool:
    port, node = write.port, facts.node
    if (
        port.owner != ports.BOOT_OWNER
        or port.id in node.vifs
        or port.subports is not None
    ):
        return False
    if on_record(port, node) or port.description == ports.signature(node.uuid):
        return True
    # Ironic always names a device: the instance, or else the node. An earlier
    # one's id is not known any more, so then go by the MAC where stock does.
    by_mac = write.as_stock and port.mac in node.macs
    ours = port.device in (node.uuid, facts.instance) or (
        by_mac and uuidutils.is_uuid_like(port.device)
    )
    return ours and port.network in write.boot_networks


def _whose_link(write: Write, facts: Facts) -> Objection | None:
    node, port = facts.node, write.port
    plugged_for_it = facts.claims_are_complete and on_record(port, node)
    for link in write.reaches:
        ours, place = links.among(link, node.links), explain.place(link)
        if ours and write.as_stock:
            rival = taken_by(link, facts) if facts.guarded else None
        else:
            rival = next((claim.node for claim in users(link, facts)), None)
        old_link_of_ours = plugged_for_it and link not in write.to
        if rival:
            reason = f'it names {place}, which node {rival} is using'
        elif not (ours or write.as_stock or old_link_of_ours):
            reason = f"it names {place}, which is none of this node's"
        else:
            continue
        return Objection(Rule.OTHER_LINK, reason)
    return None


def _running_server(write: Write, facts: Facts) -> Objection | None:
    port = write.port
    if write.as_stock or facts.occupancy is Occupancy.VACANT:
        return None
    deleting = write.verb is Verb.DELETE
    # An unbound port can give a lease only to a server that was wired by hand.
    if facts.deployed and write.verb is Verb.UPDATE and not port.host:
        return None
    if not (deleting or on_record(port, facts.node)):
        return Objection(Rule.IN_USE, 'an instance may depend on it')
    if facts.occupancy is not Occupancy.RUNNING:
        return None
    others = [other for other in facts.bound if other.id != port.id]
    if deleting and port.host and not any(map(_wires_a_tenant, others)):
        return Objection(Rule.IN_USE, "it may be the server's only connection")
    used = [link for other in others for link in other.links] + [
        link
        for nic in facts.node.nics
        if nic.vifs.get(needs.Phase.TENANT) not in (None, *facts.attaching)
        for link in nic.links
    ]
    for link in write.resets:
        if not facts.deployed or links.among(link, used):
            reason = f'the running server may depend on {explain.place(link)}'
            return Objection(Rule.IN_USE, reason)
    return None


def _wires_a_tenant(port: ports.Port) -> bool:
    tenants = port.owner not in (ports.BOOT_OWNER, ports.SUBPORT_OWNER)
    return tenants and bool(port.links) and port.status == 'ACTIVE'


def _earlier_request(write: Write, facts: Facts) -> Objection | None:
    if found := in_doubt(facts.late, write.plugs, [write.port.network]):
        late = max(found, key=lambda each: each.until)
        reason = f'{late}, and could undo it until {late.until:%H:%M:%S} UTC'
        return Objection(Rule.LATE, reason, late.until)
    return None


def _busy_switch(write: Write, facts: Facts) -> Objection | None:
    if links.share_a_switch(write.reaches, facts.busy):
        return Objection(Rule.BUSY, 'its switch is busy with another request')
    return None


def _named(found: _Links) -> _Links:
    """A NIC may have an empty link, which no switch can act on."""
    return [link for link in found if any(link.values())]


def on_record(port: ports.Port, node: needs.Node) -> bool:
    recorded = (id_ for nic in node.nics for id_ in nic.vifs.values())
    return port.id in map(str.lower, recorded)

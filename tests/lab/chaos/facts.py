"""What a run did and saw, for the verdict to judge."""

from collections.abc import Collection, Mapping, Sequence
import dataclasses
import math

from ironic_neutron_sync.lab import journal
from tests.lab.chaos import plan


@dataclasses.dataclass(frozen=True)
class Refusal:
    """A call that Ironic's API answered with an error."""

    began: float
    ended: float
    error: str


@dataclasses.dataclass(kw_only=True, eq=False)
class Operation:
    node: str
    kind: plan.Kind
    #: The networks that it should boot the node on, in order.
    boots: tuple[str, ...]
    began: float
    ended: float = 0.0
    #: The VIFs that it should wire or, for a detach, unwire.
    vifs: tuple[str, ...] = ()
    refusals: list[Refusal] = dataclasses.field(default_factory=list)
    #: The provision state in which it failed.
    failed: str | None = None
    error: str = ''
    stuck: bool = False
    #: The links that the node is cabled to.
    links: Sequence[str] = ()
    #: The plan has made it unsafe to go on, and cut the node's timeout.
    may_fail: bool = False
    #: Its error blames an earlier request that got no answer.
    held_back: bool = False
    #: The live server whose link one of the node's NICs names by mistake.
    rival: str | None = None


@dataclasses.dataclass
class Connection:
    """For so long, a running server needs a link to carry a network."""

    node: str
    link: str
    network: str
    began: float
    #: None for a node that the run works on.
    bystander: plan.Server | None = None
    ended: float = math.inf


@dataclasses.dataclass(frozen=True)
class Strike:
    """An outage that took place."""

    outage: plan.Outage
    began: float
    ended: float
    #: The nodes that were parked, and depended on what went away.
    parked: frozenset[str] = frozenset()
    #: The nodes that a killed conductor had locked, in a state such as
    #: "deploying", which Ironic cannot resume.
    mid_step: frozenset[str] = frozenset()
    #: The nodes that it had locked, in any state.
    locked: frozenset[str] = frozenset()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Facts:
    operations: Sequence[Operation]
    records: Sequence[journal.LabRecord]
    strikes: Sequence[Strike] = ()
    #: The time and text of each entry in each node's history.
    history: Mapping[str, Sequence[tuple[float, str]]] = dataclasses.field(
        default_factory=dict
    )
    #: Every port that Neutron's API listed at the end.
    ports: Sequence[Mapping[str, object]] = ()
    #: When the stage was set, and the first operation could begin.
    began: float = 0.0
    connections: Sequence[Connection] = ()
    #: The ports that name a link which a bystander has now.
    left_behind: Collection[str] = ()
    #: The tenants' own ports on the boot networks.
    own_ports: Collection[str] = ()
    #: The nodes that cannot be given a last boot, as their links are unsafe.
    retired: Collection[str] = ()

"""Decide what one Neutron read means for a wait.

No I/O, threads or Ironic. The rules:

* A verdict rests on one complete read of all the wait's ports. Nothing is
  remembered between reads, so a port that was ready earlier does not count.
* A port is ready only when it is ACTIVE on the expected host.
* What the read does not show is unknown, and unknown is never ready.
"""

from collections.abc import Iterable, Mapping, Sequence
import dataclasses
import enum
import uuid

from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import kinds


class Goal(enums.StrEnum):
    """What a port, or another resource, has to become."""

    #: Bound, enabled and ACTIVE.
    ACTIVE = 'active'
    #: DOWN, or deleted.
    DOWN = 'down'
    #: No longer listed by Neutron.
    DELETED = 'deleted'


class Need(enums.StrEnum):
    """How much a wait depends on a port."""

    #: The wait fails if this port does.
    REQUIRED = 'required'
    #: One of the ports marked so has to get there.
    ANY = 'any'
    #: Waited for until the deadline, but never fails the wait.
    OPTIONAL = 'optional'


class Stake(enums.StrEnum):
    """Why a boot port is no spare, although another may boot the node."""

    #: Its link has carried a tenant, and only this bind proves that over.
    ISOLATION = 'isolation'
    #: The tenant's ports will need its link, after the disk is written.
    DEPLOY = 'deploy'


class State(enums.StrEnum):
    """Where a port stands."""

    READY = 'ready'
    PENDING = 'pending'
    #: Cannot reach its goal, for a cause that its expectation tolerates.
    SKIPPED = 'skipped'
    FAILED = 'failed'


class Cause(enums.StrEnum):
    """Why a port is not ready."""

    #: Its status is not yet the wanted one.
    NOT_YET = 'not_yet'
    #: Neutron could not be read.
    UNREAD = 'unread'
    #: Neutron hides the ``binding:*`` fields from these credentials.
    HIDDEN = 'hidden'
    BINDING_FAILED = 'binding_failed'
    ERROR = 'error'
    DELETED = 'deleted'
    #: Bound to another host, or to none.
    OTHER_HOST = 'other_host'
    #: ``admin_state_up`` is false.
    DISABLED = 'disabled'
    #: The request to bind it failed. Only the conductor knows this.
    REFUSED = 'refused'
    #: It is ACTIVE, and a subport of its trunk is not yet.
    SUBPORT_DOWN = 'subport_down'
    #: A subport of its trunk is in ERROR.
    SUBPORT_ERROR = 'subport_error'
    #: None of the expected mechanism drivers has bound it.
    UNTRUSTED = 'untrusted'
    #: Neutron has no extension for this kind of resource.
    UNSUPPORTED = 'unsupported'
    #: The conductor's OVN proof does not hold yet.
    UNPROVEN = 'unproven'
    #: That proof cannot come to hold.
    DISPROVEN = 'disproven'


class Trigger(enums.StrEnum):
    """What made the waiter read."""

    START = 'start'
    EVENT = 'event'
    POLL = 'poll'


class Verdict(enum.Enum):
    PENDING = enum.auto()
    PASSED = enum.auto()
    FAILED = enum.auto()
    TIMED_OUT = enum.auto()


def canonical_id(port_id: str, noun: str = 'port') -> str:
    """Spell a UUID the way Neutron does, or raise ValueError."""
    try:
        return str(uuid.UUID(str(port_id).strip().lower()))
    except ValueError:
        raise ValueError(f'{noun} id {port_id!r} is not a UUID') from None


def _names(given: Iterable[str] | str) -> frozenset[str]:
    names = given.split(',') if isinstance(given, str) else given
    return frozenset(name.strip().lower() for name in names) - {''}


@dataclasses.dataclass(frozen=True, slots=True)
class Expectation:
    """One port of a wait, or another resource."""

    #: Its UUID in Neutron, whatever its kind.
    port_id: str
    #: The ``binding:host_id`` it must be ACTIVE on; None accepts any.
    host: str | None = None
    _: dataclasses.KW_ONLY
    goal: Goal = Goal.ACTIVE
    need: Need = Need.REQUIRED
    #: Causes that skip the port instead of failing it.
    skip: frozenset[Cause] = frozenset()
    #: Shown beside the id in messages, such as a MAC and a switch port.
    label: str = ''
    kind: kinds.Kind = kinds.Kind.PORT
    #: For a trunk's parent, its enabled subports must be ACTIVE too.
    subports: bool = False
    #: If there are any, one of these mechanism drivers must have bound it.
    drivers: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        kind = kinds.parse(self.kind)
        for field, value in (
            ('kind', kind),
            ('port_id', canonical_id(self.port_id, kind)),
            ('goal', Goal(self.goal.strip().lower())),
            ('need', Need(self.need.strip().lower())),
            ('drivers', _names(self.drivers)),
        ):
            object.__setattr__(self, field, value)
        for_ports = self.host is not None or self.subports or self.drivers
        if for_ports and kind is not kinds.Kind.PORT:
            raise ValueError(f'a {kind} has no host, subports or drivers')
        if self.goal is Goal.DOWN and not kinds.TRAITS[kind].down:
            raise ValueError(f'Neutron never reports a {kind} as down')

    @property
    def key(self) -> str:
        """:meta private:"""
        return kinds.key(self.kind, self.port_id)


@dataclasses.dataclass(frozen=True, slots=True)
class Observation:
    """What Neutron said of a port, or of another resource."""

    status: str
    admin_state_up: bool
    #: Empty when unbound; None when Neutron hides the binding.
    host: str | None
    vif_type: str | None
    #: The mechanism drivers that bound the port.
    drivers: tuple[str, ...] = ()
    #: For an ACTIVE parent of a trunk, the id and the status of each enabled
    #: subport that is not ACTIVE.
    late_subports: tuple[tuple[str, str], ...] = ()
    #: Seconds for which the read went on after Neutron had said this.
    age: float = dataclasses.field(default=0.0, compare=False, repr=False)


#: Stands in a read for a resource of a kind that this Neutron does not have.
UNSUPPORTED = Observation('unknown', True, None, None)


@dataclasses.dataclass(frozen=True, slots=True)
class PortReport:
    """One port, as the latest read found it."""

    expectation: Expectation
    state: State
    #: None when the port is ready.
    cause: Cause | None
    #: None when the port is gone or could not be read.
    observation: Observation | None
    #: What became of a refused request, or what the OVN proof has found.
    detail: str = ''
    #: If it is set, the wait cannot pass without this port.
    #:
    #: :meta private:
    stake: Stake | None = dataclasses.field(default=None, repr=False)


@dataclasses.dataclass(frozen=True, slots=True)
class Report:
    """A whole wait, as the latest read found it."""

    #: In the order of the expectations.
    ports: tuple[PortReport, ...]
    #: Seconds since the wait began.
    elapsed: float
    trigger: Trigger


_UNKNOWN = frozenset(
    {Cause.NOT_YET, Cause.UNREAD, Cause.HIDDEN, Cause.SUBPORT_DOWN}
)
#: With these, no driver that counts has taken the port.
DECLINED = frozenset({Cause.BINDING_FAILED, Cause.UNTRUSTED})
#: The states in which a port holds nothing up.
GOOD = frozenset({State.READY, State.SKIPPED})


def assess(
    expectations: Iterable[Expectation],
    read: Mapping[str, Observation] | None,
) -> tuple[PortReport, ...]:
    """Judge each port by a complete read, or by None for a failed one."""
    if read is None:
        return tuple(
            PortReport(want, State.PENDING, Cause.UNREAD, None)
            for want in expectations
        )
    return tuple(_judge(want, read.get(want.key)) for want in expectations)


def decide(ports: Sequence[PortReport], *, expired: bool) -> Verdict:
    """Judge a wait; ``expired`` says that this was its last read."""
    required = {
        p.state
        for p in ports
        if p.expectation.need is Need.REQUIRED or p.stake
    }
    choices = {p.state for p in ports if p.expectation.need is Need.ANY}
    if State.FAILED in required or choices == {State.FAILED}:
        return Verdict.FAILED
    if not expired and any(p.state is State.PENDING for p in ports):
        return Verdict.PENDING
    unread = any(p.cause is Cause.UNREAD for p in ports)
    if not unread and required <= GOOD and (not choices or choices & GOOD):
        return Verdict.PASSED
    return Verdict.TIMED_OUT


def settled(ports: Iterable[PortReport]) -> int:
    """How many of the ports need no further read."""
    return sum(port.state is not State.PENDING for port in ports)


def _judge(want: Expectation, seen: Observation | None) -> PortReport:
    causes = _obstacles(want, seen)
    if not causes:
        return PortReport(want, State.READY, None, seen)
    if causes[0] in _UNKNOWN:
        return PortReport(want, State.PENDING, causes[0], seen)
    for cause in causes:
        if cause in want.skip:
            return PortReport(want, State.SKIPPED, cause, seen)
    return PortReport(want, State.FAILED, causes[0], seen)


def _obstacles(want: Expectation, seen: Observation | None) -> list[Cause]:
    if seen is None:
        return [Cause.DELETED] if want.goal is Goal.ACTIVE else []
    if seen is UNSUPPORTED:
        return [Cause.UNSUPPORTED]
    if want.goal is Goal.DELETED:
        return [Cause.NOT_YET]
    traits = kinds.TRAITS[want.kind]
    if want.goal is Goal.DOWN:
        if seen.status in traits.failed:
            return [Cause.ERROR]
        return [] if seen.status in traits.down else [Cause.NOT_YET]
    if seen.host is None and (want.host is not None or want.drivers):
        return [Cause.HIDDEN]
    host = (seen.host or '').lower()
    if want.host is not None and host != want.host.strip().lower():
        return [Cause.OTHER_HOST]
    faults = {
        Cause.BINDING_FAILED: seen.vif_type == 'binding_failed',
        Cause.ERROR: seen.status in traits.failed,
        Cause.DISABLED: traits.can_be_disabled and not seen.admin_state_up,
        Cause.UNTRUSTED: _untrusted(want, seen),
    }
    if any(faults.values()):
        return [cause for cause, present in faults.items() if present]
    # ACTIVE on a port that no driver holds is left over from another binding.
    must_be_bound = want.host is not None or want.drivers
    stale = must_be_bound and seen.vif_type == 'unbound'
    if stale or seen.status not in traits.ready:
        return [Cause.NOT_YET]
    if not (want.subports and seen.late_subports):
        return []
    failed = any(status in traits.failed for _, status in seen.late_subports)
    return [Cause.SUBPORT_ERROR if failed else Cause.SUBPORT_DOWN]


def _untrusted(want: Expectation, seen: Observation) -> bool:
    return (
        bool(want.drivers)
        and seen.vif_type not in ('unbound', 'binding_failed')
        and want.drivers.isdisjoint(name.lower() for name in seen.drivers)
    )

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


class Goal(enum.StrEnum):
    """What a port has to become."""

    #: Bound, enabled and ACTIVE.
    ACTIVE = 'active'
    #: DOWN, or deleted.
    DOWN = 'down'
    #: No longer listed by Neutron.
    DELETED = 'deleted'


class Need(enum.StrEnum):
    """How much a wait depends on a port."""

    #: The wait fails if this port does.
    REQUIRED = 'required'
    #: One of the ports marked so has to get there.
    ANY = 'any'
    #: Waited for until the deadline, but never fails the wait.
    OPTIONAL = 'optional'


class State(enum.StrEnum):
    """Where a port stands."""

    READY = 'ready'
    PENDING = 'pending'
    #: Cannot reach its goal, for a cause that its expectation tolerates.
    SKIPPED = 'skipped'
    FAILED = 'failed'


class Cause(enum.StrEnum):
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


class Trigger(enum.StrEnum):
    """What made the waiter read."""

    START = 'start'
    EVENT = 'event'
    POLL = 'poll'


class Verdict(enum.Enum):
    PENDING = enum.auto()
    PASSED = enum.auto()
    FAILED = enum.auto()
    TIMED_OUT = enum.auto()


def canonical_id(port_id: str) -> str:
    """Spell a UUID the way Neutron does, or raise ValueError."""
    try:
        return str(uuid.UUID(str(port_id).strip().lower()))
    except ValueError:
        raise ValueError(f'port id {port_id!r} is not a UUID') from None


@dataclasses.dataclass(frozen=True, slots=True)
class Expectation:
    """One port of a wait."""

    #: The Neutron port's UUID.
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

    def __post_init__(self) -> None:
        object.__setattr__(self, 'port_id', canonical_id(self.port_id))
        object.__setattr__(self, 'goal', Goal(self.goal.strip().lower()))
        object.__setattr__(self, 'need', Need(self.need.strip().lower()))


@dataclasses.dataclass(frozen=True, slots=True)
class Observation:
    """What Neutron said of a port."""

    status: str
    admin_state_up: bool
    #: Empty when unbound; None when Neutron hides the binding.
    host: str | None
    vif_type: str | None
    #: The mechanism drivers that bound the port.
    drivers: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, slots=True)
class PortReport:
    """One port, as the latest read found it."""

    expectation: Expectation
    state: State
    #: None when the port is ready.
    cause: Cause | None
    #: None when the port is gone or could not be read.
    observation: Observation | None


@dataclasses.dataclass(frozen=True, slots=True)
class Report:
    """A whole wait, as the latest read found it."""

    #: In the order of the expectations.
    ports: tuple[PortReport, ...]
    #: Seconds since the wait began.
    elapsed: float
    trigger: Trigger


_UNKNOWN = frozenset({Cause.NOT_YET, Cause.UNREAD, Cause.HIDDEN})
_GOOD = frozenset({State.READY, State.SKIPPED})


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
    return tuple(_judge(want, read.get(want.port_id)) for want in expectations)


def decide(ports: Sequence[PortReport], *, expired: bool) -> Verdict:
    """Judge a wait; ``expired`` says that this was its last read."""
    required = {p.state for p in ports if p.expectation.need is Need.REQUIRED}
    choices = {p.state for p in ports if p.expectation.need is Need.ANY}
    if State.FAILED in required or choices == {State.FAILED}:
        return Verdict.FAILED
    if not expired and any(p.state is State.PENDING for p in ports):
        return Verdict.PENDING
    unread = any(p.cause is Cause.UNREAD for p in ports)
    if not unread and required <= _GOOD and (not choices or choices & _GOOD):
        return Verdict.PASSED
    return Verdict.TIMED_OUT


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
    if want.goal is Goal.DELETED:
        return [Cause.NOT_YET]
    if want.goal is Goal.DOWN:
        if seen.status == 'ERROR':
            return [Cause.ERROR]
        return [] if seen.status == 'DOWN' else [Cause.NOT_YET]
    if want.host is not None:
        if seen.host is None:
            return [Cause.HIDDEN]
        if seen.host.lower() != want.host.strip().lower():
            return [Cause.OTHER_HOST]
    faults = {
        Cause.BINDING_FAILED: seen.vif_type == 'binding_failed',
        Cause.ERROR: seen.status == 'ERROR',
        Cause.DISABLED: not seen.admin_state_up,
    }
    if any(faults.values()):
        return [cause for cause, present in faults.items() if present]
    # ACTIVE on a port that no driver holds is left over from another binding.
    stale = want.host is not None and seen.vif_type == 'unbound'
    return [] if seen.status == 'ACTIVE' and not stale else [Cause.NOT_YET]

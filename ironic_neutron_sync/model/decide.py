"""The state machine of a Hold.

A Hold is saved in the node's record, and passes through these stages::

    binding --> bound --> parked --> (gone)
                  |-------> passed --> (gone)
                  +------------------> (gone)

binding
    Saved before the first request to Neutron. Boot ports have no id yet.
bound
    The requests have returned. The deadline runs from before them. The node
    is locked: either the hook is waiting in place, or it has left the wait to
    the operation's *threshold*, which is a gate or the final power-on. Any
    other power-on that the operation attempts meanwhile waits in place.
parked
    The first read at the threshold decided nothing. The node is off and
    unlocked, and nothing but the controller takes it any further.
passed
    A wait in place is over, but the boot interface has yet to write its DHCP
    options, which are compared with the Hold's. The power-on removes it, after
    a wait in place for OVN if the ports were given new ones.

While a Hold is bound or parked, ``decide`` says what follows. Its rules:

1. Only a read decides. An event, a timer and the periodic task can ask for a
   read or a decision, and contribute nothing to either.
2. The read must be fresh, for failing as much as for going on. A node that
   queued for its lock or a thread is read again.
3. A failed read is unknown. It never proceeds, and fails only at the deadline.
4. A needed port that has failed for good fails the Hold at once. One that is
   merely late fails it at the first read that was sent after the deadline.
5. Once the needed ports are ready, the others get the grace period, but no
   time beyond the deadline.
6. The Hold's delay then counts from the last port that became ready. It may
   overrun the deadline, as Ironic's own ``port_setup_delay`` follows its wait,
   and a failed read is borne for as long.
7. Until the deadline, what a request may cure is mended, on a fresh read too.
   After a rebind, only later reads count. A boot port is not bound again while
   the node can do without it, since stock Ironic would not be held up by it.
   Where the policy forbids the unbind, a rebind is only an update.

   =============================== ============= =============================
   Seen                            Remedy        When
   =============================== ============= =============================
   The bind got 500; the port is   Unbind, bind  After 1, 2, 4 ... s, as often
   ``binding_failed`` or in ERROR                as the Hold's retries allow
   The bind got no answer, and the The same      At the same gaps, but without
   port is not bound                             using up a retry
   Bound, and still DOWN           Empty update  After 30, 60, 120 ... s
   Another 4xx; the port is gone,  None
   disabled or on another host
   =============================== ============= =============================

8. A port is ready only if each of the Hold's proofs holds for it. What OVN
   shows must be as fresh as Neutron's answer, and Neutron is read once more
   after it. A restart starts its proof again, so from the first read it gets
   the Hold's whole time, up to 90 seconds, whatever the deadline.

Everything here is pure: the caller brings the Hold, the reads and the time.
"""

import dataclasses
import datetime
import enum
import zlib

from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots

_CURABLE = (rules.Cause.REFUSED, rules.Cause.BINDING_FAILED, rules.Cause.ERROR)
_LONGEST_REBIND_GAP = 32
_FIRST_NUDGE = 30
# Gaps are stretched by up to this share, so that nodes which failed together
# do not come back together. With a nudge's giving way, that is within a fifth.
_JITTER = 0.19
# The waiter stops polling ports that are ACTIVE, so while only OVN is missing
# Neutron is read this often.
_WHILE_UNPROVEN = datetime.timedelta(seconds=10)
# Two rounds take nearly this long if Neutron has to make the increments.
_PROOF_TIME = datetime.timedelta(seconds=90)


@dataclasses.dataclass(frozen=True)
class KeepWaiting:
    #: When a read is due whatever happens; None leaves it to polling.
    until: datetime.datetime | None = None


class Remedy(enum.Enum):
    REBIND = enum.auto()
    NUDGE = enum.auto()


# A read of its own for each nudge would use up the time that polling has, so
# the next poll gets a while to find a nudge due.
_LEFT_TO_POLLING = {
    Remedy.REBIND: datetime.timedelta(),
    Remedy.NUDGE: datetime.timedelta(seconds=10),
}


@dataclasses.dataclass(frozen=True)
class Repair:
    binding: needs.Binding
    port: rules.PortReport
    remedy: Remedy
    due: datetime.datetime

    @property
    def port_id(self) -> str:
        return self.port.expectation.port_id


@dataclasses.dataclass(frozen=True)
class Mend:
    repairs: tuple[Repair, ...]

    @property
    def only_nudges(self) -> bool:
        return all(repair.remedy is Remedy.NUDGE for repair in self.repairs)


@dataclasses.dataclass(frozen=True)
class Ready:
    report: rules.Report


@dataclasses.dataclass(frozen=True)
class Failed:
    error: errors.WaitError


Undecided = KeepWaiting | Mend
Decision = Undecided | Ready | Failed


def decide(
    hold: holds.Hold, seen: snapshots.Seen | None, now: datetime.datetime
) -> Decision:
    if seen is None:
        return KeepWaiting()
    decision = _on_read(hold, seen)
    times = [seen.read.answered - _age(seen.read)]
    if seen.evidence and isinstance(decision, Ready) and _on_ovn(hold, seen):
        times.append(seen.evidence.answered)
    # A clock that was set back makes a read look younger than it is.
    fresh = all(time <= now < time + snapshots.FRESH for time in times)
    return (
        decision
        if fresh or isinstance(decision, KeepWaiting)
        else KeepWaiting(now)
    )


def _age(read: snapshots.Read) -> datetime.timedelta:
    """How old the Hold's oldest port was when the read ended.

    Ports are read last, so other resources count only in a Hold with no port.
    Otherwise a slow Neutron could never give it a fresh read.
    """
    ages: dict[bool, list[float]] = {True: [], False: []}
    for port in read.ports:
        if port.observation:
            is_port = port.expectation.kind is kinds.Kind.PORT
            ages[is_port].append(port.observation.age)
    oldest = max(ages[True], default=min(ages[False], default=0.0))
    return datetime.timedelta(seconds=oldest)


def _on_read(hold: holds.Hold, seen: snapshots.Seen) -> Decision:
    read = seen.read
    elapsed = (read.answered - (hold.since or read.answered)).total_seconds()
    report = rules.Report(read.ports, max(0.0, elapsed), seen.woken_by)
    repairs = _repairs(hold, read)
    curable = [r.port for r in repairs if r.remedy is Remedy.REBIND]
    ports = [
        dataclasses.replace(port, state=rules.State.PENDING)
        if port in curable
        else port
        for port in read.ports
    ]
    times = [
        min(r.due + _LEFT_TO_POLLING[r.remedy], hold.deadline) for r in repairs
    ]
    unproven = any(port.cause is rules.Cause.UNPROVEN for port in read.ports)
    if unproven and read.answered < hold.deadline:
        times.append(min(read.answered + _WHILE_UNPROVEN, hold.deadline))
    if snapshots.enough(read.ports):
        times.append(_due(hold, seen))
        if read.answered >= times[-1]:
            return Ready(report)
    elif rules.decide(ports, expired=False) is rules.Verdict.FAILED:
        return Failed(errors.PortFailed(report))
    elif read.outage is not None:
        if seen.enough_since and read.answered < hold.deadline + _delay(hold):
            return KeepWaiting(read.answered + snapshots.FRESH)
        return Failed(type(read.outage)(report, read.outage.detail))
    elif unproven and read.answered >= hold.deadline:
        whole = hold.deadline - (hold.since or hold.deadline)
        times.append(seen.first + min(whole, _PROOF_TIME))
        if read.answered >= times[-1]:
            return Failed(errors.WaitTimeout(report))
    elif read.last:
        return Failed(errors.WaitTimeout(report))
    due = tuple(repair for repair in repairs if repair.due <= read.answered)
    return Mend(due) if due else KeepWaiting(min(times, default=None))


def _repairs(hold: holds.Hold, read: snapshots.Read) -> list[Repair]:
    """What may still be tried, now or later."""
    if hold.retries is None or read.answered >= hold.deadline:
        return []
    stretch = 1 + _JITTER * zlib.crc32(hold.attempt.encode()) / 2**32
    found = []
    for binding, port in zip(hold.bindings, read.ports, strict=True):
        done = binding.tries
        curable = port.state is rules.State.FAILED and port.cause in _CURABLE
        allowed = done.count <= hold.retries and not done.final
        if curable and allowed and _missed(binding, hold, read):
            remedy = Remedy.REBIND
            doublings = max(0, done.count - 1) + done.lost
            gap = min(2**doublings, _LONGEST_REBIND_GAP)
        elif port.cause is rules.Cause.NOT_YET:
            remedy, gap = (
                Remedy.NUDGE,
                _FIRST_NUDGE * 2 ** min(done.nudges, 16),
            )
        else:
            continue
        last = done.last or hold.since or read.answered
        due = last + datetime.timedelta(seconds=gap * stretch)
        found.append(Repair(binding, port, remedy, due))
    return found


def _missed(
    binding: needs.Binding, hold: holds.Hold, read: snapshots.Read
) -> bool:
    """Whether the node needs this port, as no other is ready or on its way."""
    if binding.need is not rules.Need.ANY:
        return binding.need is rules.Need.REQUIRED
    return all(
        port.state is rules.State.FAILED
        or (port.state is rules.State.PENDING and other.tries.nudges)
        for other, port in zip(hold.bindings, read.ports, strict=True)
        if other.need is rules.Need.ANY
    )


def _on_ovn(hold: holds.Hold, seen: snapshots.Seen) -> bool:
    """Whether a port counts as ready on the strength of the evidence."""
    return any(
        binding.ovn and port.state is not rules.State.PENDING
        for binding, port in zip(hold.bindings, seen.read.ports, strict=True)
    )


def _delay(hold: holds.Hold) -> datetime.timedelta:
    return datetime.timedelta(seconds=hold.delay)


def _due(hold: holds.Hold, seen: snapshots.Seen) -> datetime.datetime:
    """When a node whose needed ports are ready may go on."""
    enough_since = seen.enough_since or seen.read.answered
    # A spare port that comes and goes must not put the boot off for ever.
    settled = min(seen.gained, max(hold.deadline, enough_since))
    due = settled + _delay(hold)
    if all(port.state is not rules.State.PENDING for port in seen.read.ports):
        return due
    if hold.grace is None:
        return max(due, hold.deadline)
    grace = datetime.timedelta(seconds=hold.grace)
    return max(due, min(enough_since + grace, hold.deadline))

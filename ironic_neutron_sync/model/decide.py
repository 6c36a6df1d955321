"""Judge what has been read for a Hold: wait, mend, go on or fail.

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
   Where the policy forbids the unbind, a rebind is only an update. A patient
   Hold goes on past its retries, once a minute, unless every driver declines.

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
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots

_Ports = tuple[rules.PortReport, ...]

_CURABLE = (rules.Cause.REFUSED, rules.Cause.BINDING_FAILED, rules.Cause.ERROR)
_LONGEST_REBIND_GAP = 32
#: Seconds between tries at a switch, once the retries are used up.
PATIENT_GAP = 60
_FIRST_NUDGE = 30
# Gaps are stretched by up to this share, so that nodes which failed together
# do not come back together.
_JITTER = 0.2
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


# How long the next poll gets to find a repair due. Without that, each nudge
# would cost Neutron a read of its own.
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


@dataclasses.dataclass(frozen=True)
class Ready:
    report: rules.Report


@dataclasses.dataclass(frozen=True)
class Failed:
    error: errors.WaitError


Decision = KeepWaiting | Mend | Ready | Failed


def decide(
    hold: holds.Hold,
    progress: snapshots.Progress | None,
    now: datetime.datetime,
) -> Decision:
    if progress is None or progress.outdated:
        return KeepWaiting()
    decision = _on_snapshot(hold, progress)
    put_off = progress.not_before is not None and now < progress.not_before
    if put_off and isinstance(decision, Ready | KeepWaiting):
        return KeepWaiting(progress.not_before)
    if isinstance(decision, KeepWaiting):
        return decision
    times = [progress.taken]
    on_ovn = isinstance(decision, Ready) and _on_ovn(hold, progress)
    if on_ovn and progress.evidence:
        times.append(progress.evidence.answered)
    # A clock that was set back makes a read look younger than it is.
    fresh = all(time <= now < time + snapshots.FRESH for time in times)
    return decision if fresh else KeepWaiting(now)


def missed_a_rebind(hold: holds.Hold, progress: snapshots.Progress) -> bool:
    """Whether the deadline passed unwatched, with a rebind still to try."""
    return (
        hold.since < hold.deadline <= progress.first
        and not progress.outdated
        and any(
            repair.remedy is Remedy.REBIND and repair.due < hold.deadline
            for repair in _repairs(hold, progress.ports)
        )
    )


def _on_snapshot(hold: holds.Hold, progress: snapshots.Progress) -> Decision:
    snapshot, answered = progress.snapshot, progress.answered
    elapsed = max(0.0, (answered - hold.since).total_seconds())
    report = rules.Report(progress.ports, elapsed, progress.woken_by)
    in_time = answered < hold.deadline
    repairs = _repairs(hold, progress.ports) if in_time else []
    curable = [r.port for r in repairs if r.remedy is Remedy.REBIND]
    ports = [
        dataclasses.replace(port, state=rules.State.PENDING)
        if port in curable
        else port
        for port in progress.ports
    ]
    times = [
        min(r.due + _LEFT_TO_POLLING[r.remedy], hold.deadline) for r in repairs
    ]
    unproven = any(port.cause is rules.Cause.UNPROVEN for port in ports)
    if unproven and in_time:
        times.append(min(answered + _WHILE_UNPROVEN, hold.deadline))
    if snapshots.enough(progress.ports):
        # A declined link gets its retries before its proof is given up.
        if not any(r.binding.stake and r.port in curable for r in repairs):
            times.append(_due(hold, progress))
            if answered >= times[-1]:
                return Ready(report)
    elif rules.decide(ports, expired=False) is rules.Verdict.FAILED:
        return Failed(errors.PortFailed(report))
    elif snapshot.last and snapshot.failure:
        if progress.enough_since and answered < hold.deadline + _delay(hold):
            return KeepWaiting(answered + snapshots.FRESH)
        return Failed(
            errors.unanswered(report, snapshot.failure, snapshot.refused)
        )
    elif unproven and not in_time:
        times.append(progress.first + min(hold.allowance, _PROOF_TIME))
        if answered >= times[-1]:
            return Failed(errors.WaitTimeout(report))
    elif snapshot.last:
        return Failed(errors.WaitTimeout(report))
    due = tuple(repair for repair in repairs if repair.due <= answered)
    return Mend(due) if due else KeepWaiting(min(times, default=None))


def _repairs(hold: holds.Hold, ports: _Ports) -> list[Repair]:
    """What may still be tried, now or later."""
    if hold.retries is None:
        return []
    stretch = 1 + _JITTER * zlib.crc32(hold.attempt.encode()) / 2**32
    found = []
    for binding, port in zip(hold.bindings, ports, strict=True):
        done = binding.tries
        curable = port.state is rules.State.FAILED and port.cause in _CURABLE
        used_up = done.count > hold.retries
        patient = hold.patient and port.cause not in rules.DECLINED
        held_back = done.owed and (done.last or hold.since) > hold.deadline
        allowed = (patient or not used_up) and not (done.final or held_back)
        proves = binding.stake is rules.Stake.ISOLATION
        needed = proves or port.stake or _node_depends_on(binding, hold, ports)
        if curable and allowed and needed:
            remedy = Remedy.REBIND
            doublings = max(0, done.count - 1) + done.lost
            gap = min(2**doublings, _LONGEST_REBIND_GAP)
            gap = PATIENT_GAP if used_up else gap
        elif port.cause is rules.Cause.NOT_YET:
            remedy, gap = (
                Remedy.NUDGE,
                _FIRST_NUDGE * 2 ** min(done.nudges, 16),
            )
        else:
            continue
        last = done.last or hold.since
        due = last + datetime.timedelta(seconds=gap * stretch)
        found.append(Repair(binding, port, remedy, due))
    return found


def _node_depends_on(
    binding: needs.Binding, hold: holds.Hold, ports: _Ports
) -> bool:
    """Whether the node needs this port, as no other is ready or on its way."""
    if binding.need is not rules.Need.ANY:
        return binding.need is rules.Need.REQUIRED
    return all(
        port.state is rules.State.FAILED
        or (port.state is rules.State.PENDING and other.tries.nudges)
        for other, port in zip(hold.bindings, ports, strict=True)
        if other.need is rules.Need.ANY
    )


def _on_ovn(hold: holds.Hold, progress: snapshots.Progress) -> bool:
    """Whether a port counts as ready on the strength of the evidence."""
    return any(
        binding.ovn and port.state is not rules.State.PENDING
        for binding, port in zip(hold.bindings, progress.ports, strict=True)
    )


def _delay(hold: holds.Hold) -> datetime.timedelta:
    return datetime.timedelta(seconds=hold.delay)


def _due(hold: holds.Hold, progress: snapshots.Progress) -> datetime.datetime:
    """When a node whose needed ports are ready may go on."""
    enough_since = progress.enough_since or progress.answered
    # A spare port that comes and goes must not put the boot off for ever.
    settled = min(progress.gained, max(hold.deadline, enough_since))
    due = settled + _delay(hold)
    if all(port.state is not rules.State.PENDING for port in progress.ports):
        return due
    if hold.grace is None:
        return max(due, hold.deadline)
    grace = datetime.timedelta(seconds=hold.grace)
    return max(due, min(enough_since + grace, hold.deadline))

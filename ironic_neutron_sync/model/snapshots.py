"""What Neutron and OVN have answered, and what that adds up to for a Hold."""

from collections.abc import Iterable, Mapping
import dataclasses
import datetime

from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules

#: Ironic must be told to go on within 2 s of the read. Half of that is kept
#: for the database writes between the decision and the telling.
FRESH = datetime.timedelta(seconds=1)

_SUBPORTS = (rules.Cause.SUBPORT_DOWN, rules.Cause.SUBPORT_ERROR)
_NEVER_READ = proofs.ProofResult(
    rules.State.PENDING,
    'OVN has not been read; is [neutron_sync]ovn_nb_connection set on this '
    'conductor?',
    unknown=True,
)
_SILENT = proofs.ProofResult(
    rules.State.PENDING, "OVN's databases have gone silent", unknown=True
)

_Ports = tuple[rules.PortReport, ...]
_Reached = Mapping[tuple[str, proofs.Proof], datetime.datetime]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Snapshot:
    """One attempt to read all of a wait's ports. It has no verdict."""

    #: By ``Expectation.key``; None if the read failed.
    observations: Mapping[str, rules.Observation] | None
    trigger: rules.Trigger
    #: Seconds by which its oldest answer came before its last.
    age: float = 0.0
    #: It was sent after the deadline, and no other follows.
    last: bool = False
    #: Why the read failed, and whether the credentials were refused.
    failure: str = ''
    refused: bool = False
    #: Seconds that Neutron took.
    took: float = 0.0


@dataclasses.dataclass(frozen=True)
class Evidence:
    """One read of OVN, by port."""

    findings: Mapping[str, proofs.ProofResult]
    answered: datetime.datetime


@dataclasses.dataclass(frozen=True, kw_only=True)
class Progress:
    """The latest snapshot, judged, and the little that is kept of others.

    Losing this, as in a restart, only starts the grace period, the delay and
    the OVN proof again.
    """

    snapshot: Snapshot
    answered: datetime.datetime
    evidence: Evidence | None = None
    #: The ports as Neutron and their requests show them, and with OVN too.
    by_neutron: _Ports
    ports: _Ports = ()
    ready: frozenset[str] = frozenset()
    #: Since when every answer has shown the needed ports ready.
    enough_since: datetime.datetime | None = None
    #: When a port last became ready, and what had prompted that read.
    gained: datetime.datetime
    woken_by: rules.Trigger
    #: When the first read was answered.
    first: datetime.datetime
    #: Since when each proof has held for each port.
    reached: _Reached = dataclasses.field(default_factory=dict)
    #: A port was bound again since the snapshot, so it decides nothing.
    outdated: bool = False
    #: The node is put off until then.
    not_before: datetime.datetime | None = None

    @property
    def taken(self) -> datetime.datetime:
        """The time of the oldest answer in the snapshot."""
        return self.answered - datetime.timedelta(seconds=self.snapshot.age)


def age_of(
    wanted: Iterable[rules.Expectation],
    observations: Mapping[str, rules.Observation],
) -> float:
    """How old the oldest port's answer was when the read ended.

    Ports are read last, so other resources count only in a wait with no port.
    Otherwise a slow Neutron could never give it a fresh read.
    """
    ages: dict[bool, list[float]] = {True: [], False: []}
    for want in wanted:
        if found := observations.get(want.key):
            ages[want.kind is kinds.Kind.PORT].append(found.age)
    return max(ages[True], default=min(ages[False], default=0.0))


def add_snapshot(
    hold: holds.Hold,
    progress: Progress | None,
    snapshot: Snapshot,
    now: datetime.datetime,
    evidence: Evidence | None = None,
) -> Progress:
    """Judge each port by a snapshot that has just arrived."""
    assessed = rules.assess(hold.ports, snapshot.observations)
    by_neutron = tuple(map(with_request, hold.bindings, assessed))
    progress = progress or Progress(
        snapshot=snapshot,
        answered=now,
        by_neutron=by_neutron,
        gained=now,
        woken_by=snapshot.trigger,
        first=now,
    )
    progress = dataclasses.replace(
        progress,
        snapshot=snapshot,
        answered=now,
        by_neutron=by_neutron,
        outdated=False,
    )
    return add_evidence(hold, progress, evidence)


def add_evidence(
    hold: holds.Hold, progress: Progress, evidence: Evidence | None
) -> Progress:
    """Let OVN's latest answer take readiness away from the ports."""
    now = max(progress.answered, (evidence or progress).answered)
    by_neutron = progress.by_neutron
    findings = {
        port.expectation.port_id: _finding(port, evidence, now)
        for binding, port in zip(hold.bindings, by_neutron, strict=True)
        if binding.ovn
    }
    progress = dataclasses.replace(
        progress, ports=_with(findings, by_neutron), evidence=evidence
    )
    if progress.snapshot.observations is None:
        return progress
    # A port that was ready stays so while OVN is silent, for the timers only.
    # So the delay does not start again.
    known = {
        port_id: found
        for port_id, found in findings.items()
        if not (found.unknown and port_id in progress.ready)
    }
    ports = _with(known, by_neutron)
    ready = frozenset(
        p.expectation.port_id for p in ports if p.state in rules.GOOD
    )
    gain = bool(ready - progress.ready)
    return dataclasses.replace(
        progress,
        ready=ready,
        enough_since=(progress.enough_since or now) if enough(ports) else None,
        gained=now if gain else progress.gained,
        woken_by=progress.snapshot.trigger if gain else progress.woken_by,
        reached={
            key: progress.reached.get(key, now)
            for key in _held(by_neutron, ready)
        },
    )


def enough(ports: _Ports) -> bool:
    """Whether the node could boot, if it waited for nothing else."""
    return rules.decide(ports, expired=True) is rules.Verdict.PASSED


def with_request(
    binding: needs.Binding, port: rules.PortReport
) -> rules.PortReport:
    """Judge a port also by the request to bind it, and by its stake."""
    port = _with_refusal(binding, port)
    settled = port.state in rules.GOOD or port.cause in rules.DECLINED
    if settled or not binding.stake:
        return port
    return dataclasses.replace(port, stake=binding.stake)


def _with_refusal(
    binding: needs.Binding, port: rules.PortReport
) -> rules.PortReport:
    """A refused port can look ready: Ironic binds a VIF to the host early."""
    done, seen = binding.tries, port.observation
    if seen is None or port.cause is rules.Cause.HIDDEN:
        return port
    if port.cause is rules.Cause.OTHER_HOST and seen.host:
        return port
    if not (done.owed or (done.lost and not seen.host)):
        return port
    return rules.PortReport(
        port.expectation,
        rules.State.FAILED,
        rules.Cause.REFUSED,
        seen,
        done.failure,
    )


def _finding(
    port: rules.PortReport, evidence: Evidence | None, now: datetime.datetime
) -> proofs.ProofResult:
    if evidence is None:
        return _NEVER_READ
    found = evidence.findings[port.expectation.port_id]
    fresh = now < evidence.answered + FRESH
    return found if fresh or found.state is rules.State.PENDING else _SILENT


def _with(findings: Mapping[str, proofs.ProofResult], ports: _Ports) -> _Ports:
    return tuple(
        proofs.apply(port, found)
        if (found := findings.get(port.expectation.port_id))
        else port
        for port in ports
    )


def _held(
    by_neutron: _Ports, ready: frozenset[str]
) -> list[tuple[str, proofs.Proof]]:
    held = []
    for port in by_neutron:
        port_id = port.expectation.port_id
        if port.state in rules.GOOD or port.cause in _SUBPORTS:
            held.append((port_id, proofs.Proof.PORT_STATUS))
        if port.state in rules.GOOD:
            held.append((port_id, proofs.Proof.SUBPORTS))
        if port_id in ready:
            held.append((port_id, proofs.Proof.OVN))
    return held

"""What has been read for a Hold, from Neutron and for its further proofs."""

from collections.abc import Mapping
import dataclasses
import datetime

from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules

#: Ironic must be told to go on within 2 s of the read. Half of that is kept
#: for the database writes between the decision and the telling.
FRESH = datetime.timedelta(seconds=1)

_GOOD = (rules.State.READY, rules.State.SKIPPED)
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
class Read:
    """One attempt to read all of a Hold's ports."""

    ports: _Ports
    answered: datetime.datetime
    trigger: rules.Trigger
    #: It was sent after the deadline.
    last: bool = False
    #: Why a last read failed, if it did.
    outage: errors.NeutronUnavailable | None = None


@dataclasses.dataclass(frozen=True)
class Evidence:
    """One read of OVN, by port."""

    findings: Mapping[str, proofs.ProofResult]
    answered: datetime.datetime


@dataclasses.dataclass(frozen=True, kw_only=True)
class Seen:
    """The latest reads, and the little that is kept of earlier ones.

    Losing this, as in a restart, only starts the grace period, the delay and
    the OVN proof again.
    """

    #: Its ports are judged by their requests and by the evidence too.
    read: Read
    evidence: Evidence | None = None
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


def see(
    hold: holds.Hold,
    seen: Seen | None,
    read: Read,
    evidence: Evidence | None = None,
) -> Seen:
    """Add to what has been seen; one of the two reads is new."""
    now = max(read.answered, (evidence or read).answered)
    by_neutron = tuple(map(with_request, hold.bindings, read.ports))
    findings = {
        port.expectation.port_id: _finding(port, evidence, now)
        for binding, port in zip(hold.bindings, by_neutron, strict=True)
        if binding.ovn
    }
    read = dataclasses.replace(read, ports=_with(findings, by_neutron))
    seen = dataclasses.replace(
        seen or Seen(read=read, gained=now, woken_by=read.trigger, first=now),
        read=read,
        evidence=evidence,
    )
    if any(port.cause is rules.Cause.UNREAD for port in read.ports):
        return seen
    # Silence opens no gate, but neither does it start the delay again.
    known = {
        port_id: found
        for port_id, found in findings.items()
        if not (found.unknown and port_id in seen.ready)
    }
    ports = _with(known, by_neutron)
    ready = frozenset(p.expectation.port_id for p in ports if p.state in _GOOD)
    gain = bool(ready - seen.ready)
    return dataclasses.replace(
        seen,
        ready=ready,
        enough_since=(seen.enough_since or now) if enough(ports) else None,
        gained=now if gain else seen.gained,
        woken_by=read.trigger if gain else seen.woken_by,
        reached={
            key: seen.reached.get(key, now) for key in _held(by_neutron, ready)
        },
    )


def enough(ports: _Ports) -> bool:
    """Whether the node could boot, if it waited for nothing else."""
    return rules.decide(ports, expired=True) is rules.Verdict.PASSED


def with_request(
    binding: needs.Binding, port: rules.PortReport
) -> rules.PortReport:
    """Judge a port also by what became of the request to bind it.

    A refused port can look ready: Ironic binds a VIF to the bare host early.
    """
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
        if port.state in _GOOD or port.cause in _SUBPORTS:
            held.append((port_id, proofs.Proof.PORT_STATUS))
        if port.state in _GOOD:
            held.append((port_id, proofs.Proof.SUBPORTS))
        if port_id in ready:
            held.append((port_id, proofs.Proof.OVN))
    return held

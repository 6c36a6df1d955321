"""Work out from a Hold and its reads where the time went."""

from collections.abc import Iterable
import datetime

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.model import summary

_Proof = proofs.Proof
_Time = datetime.datetime


def summarize(
    hold: holds.Hold,
    progress: snapshots.Progress | None,
    outcome: summary.Outcome,
    left_out: Iterable[needs.Nic],
    now: _Time,
) -> summary.Summary:
    began = hold.began or hold.since
    bound = now if hold.stage is holds.Stage.BINDING else hold.since
    reads = progress.ports if progress else [None] * len(hold.bindings)
    ports = [
        _port(binding, read, _active_at(binding, progress) or now, began)
        for binding, read in zip(hold.bindings, reads, strict=True)
    ]
    ports += map(_left_out, left_out)
    active = _enough_active_at(hold, progress)
    # A further proof cannot be seen to hold before the status is seen.
    read_active = active and _last(progress, _Proof.PORT_STATUS)
    return summary.Summary(
        attempt=hold.attempt,
        phase=hold.phase,
        operation=hold.operation,
        outcome=outcome,
        cause=_cause(progress)
        or next((p.cause for p in ports if _lost(p)), None),
        began=began,
        total=_seconds(began, now),
        bind=_seconds(began, bound),
        active=None if active is None else _seconds(bound, active),
        proofs={
            proof: _seconds(read_active, _last(progress, proof) or now)
            for proof in (_Proof.SUBPORTS, _Proof.OVN)
            if read_active and proof in hold.required_proofs
        },
        ports=tuple(ports),
    )


def _port(
    binding: needs.Binding,
    read: rules.PortReport | None,
    ended: _Time,
    began: _Time,
) -> summary.PortTiming:
    state, cause = rules.State.PENDING, None
    if read:
        state, cause = read.state, read.cause
    elif binding.tries.owed:
        state, cause = rules.State.FAILED, rules.Cause.REFUSED
    drivers = read.observation.drivers if read and read.observation else ()
    return summary.PortTiming(
        id=binding.port,
        label=binding.label,
        switches=binding.switches,
        driver=explain.plain(', '.join(drivers)),
        state=state,
        cause=cause,
        tries=binding.tries.count + binding.tries.lost,
        seconds=_seconds(began, ended),
    )


def _left_out(nic: needs.Nic) -> summary.PortTiming:
    return summary.PortTiming(
        id=None,
        label=nic.label,
        switches=nic.switches,
        driver='',
        state=rules.State.FAILED,
        cause=rules.Cause.REFUSED,
        tries=1,
        seconds=0.0,
    )


def _active_at(
    binding: needs.Binding, progress: snapshots.Progress | None
) -> _Time | None:
    if progress is None or binding.port is None:
        return None
    at = progress.reached.get(
        (rules.canonical_id(binding.port), _Proof.PORT_STATUS)
    )
    # The first read follows the slowest of the node's requests, and the boot's
    # preparation. Neither is the doing of this port's switch.
    return binding.tries.last or at if at == progress.first else at


def _enough_active_at(
    hold: holds.Hold, progress: snapshots.Progress | None
) -> _Time | None:
    """When the last port was ACTIVE, unless one that is needed never was."""
    times = [(b.need, _active_at(b, progress)) for b in hold.bindings]
    bootable = [at for need, at in times if need is rules.Need.ANY]
    if (rules.Need.REQUIRED, None) in times or (
        bootable and not any(bootable)
    ):
        return None
    return max((at for _, at in times if at), default=None)


def _last(progress: snapshots.Progress | None, proof: _Proof) -> _Time | None:
    reached = progress.reached.items() if progress else ()
    return max((at for (_, p), at in reached if p is proof), default=None)


def _cause(progress: snapshots.Progress | None) -> str | None:
    if progress is None:
        return None
    report = rules.Report(progress.ports, 0.0, progress.woken_by)
    return next((port.cause for port in explain.culprits(report)), None)


def _lost(port: summary.PortTiming) -> bool:
    return port.state == rules.State.FAILED


def _seconds(start: _Time, end: _Time) -> float:
    return round(max(0.0, (end - start).total_seconds()), 2)

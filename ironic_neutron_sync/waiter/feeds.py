"""Keep one Hold supplied with the reads that its decision needs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent import futures
import datetime
import functools
import threading
from typing import Protocol

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.waiter import clocks

_Future = futures.Future[rules.Report]


class Reads(Protocol):
    """The part of the waiter that is used here."""

    def watch(
        self,
        expectations: Iterable[rules.Expectation],
        timeout: float,
        *,
        on_progress: Callable[[rules.Report], object] | None = None,
    ) -> _Future: ...


class Prover(Protocol):
    """Reads a proof in batches, until the returned function is called."""

    def watch(
        self,
        port_ids: Sequence[str],
        options: frozenset[holds.DhcpOption],
        on_read: Callable[[Mapping[str, proofs.ProofResult]], object],
    ) -> Callable[[], None]: ...


class Observer:
    """The waiter does the batching and pacing; its verdicts are not used."""

    def __init__(
        self,
        waiter: Reads,
        clock: clocks.Clock,
        hold: holds.Hold,
        ovn: Prover | None = None,
    ) -> None:
        self.hold = hold
        #: Called after each read, on the waiter's or the prover's thread.
        self.on_read: Callable[[], object] | None = None
        #: The node is put off until then, and needs no read sooner.
        self.not_before: datetime.datetime | None = None
        self._waiter = waiter
        self._clock = clock
        self._lock = threading.RLock()
        self._ovn = ovn
        self._stop_proving: Callable[[], None] | None = None
        self._read: snapshots.Read | None = None
        self._evidence: snapshots.Evidence | None = None
        self._seen: snapshots.Seen | None = None
        #: Counts the calls of ``discard_reads``; and its value at ``_seen``.
        self._era = self._seen_in = 0
        self._future: _Future | None = None
        self._asked = False
        self._closed = False
        self._news = threading.Event()

    @property
    def seen(self) -> snapshots.Seen | None:
        return self._seen

    @property
    def reading(self) -> bool:
        """Whether a read has been asked for and is still to come."""
        return self._asked

    def peek(self) -> decide.Decision:
        """Decide on what has been seen, and ask for nothing."""
        with self._lock:
            seen = self._seen if self._seen_in == self._era else None
            now = self._clock.now()
            decision = decide.decide(self.hold, seen, now)
        early = self.not_before is not None and now < self.not_before
        if early and isinstance(decision, decide.Ready | decide.KeepWaiting):
            return decide.KeepWaiting(self.not_before)
        return decision

    def advance(self) -> decide.Decision:
        """Decide, and see to it that the read a Wait is for will come."""
        with self._lock:
            self._news.clear()
            decision = self.peek()
            if isinstance(decision, decide.KeepWaiting) and self._owes_read(
                decision
            ):
                self._ask()
            return decision

    def decide_afresh(self, patience: float) -> decide.Decision:
        """The same, but wait some seconds for a read that is on its way."""
        with self._lock:
            decision = self.advance()
            if not (isinstance(decision, decide.KeepWaiting) and self._asked):
                return decision
        self.pause(patience)
        return self.advance()

    def pause(self, seconds: float) -> None:
        """Sleep until there is a read that ``advance`` has not seen."""
        self._clock.wait(self._news, seconds)

    def discard_reads(self) -> None:
        """Decide nothing more on reads so far, or on one under way."""
        with self._lock:
            self._era += 1
            self._cancel()
            self._future, self._asked = None, False
            self._read = self._evidence = None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._cancel()

    def _cancel(self) -> None:
        if self._future is not None:
            self._future.cancel()
        if self._stop_proving is not None:
            self._stop_proving()
            self._stop_proving = None

    def _owes_read(self, wait: decide.KeepWaiting) -> bool:
        if self._asked or self._closed:
            return False
        if wait.until is None:
            return self._future is None
        return wait.until <= self._clock.now()

    def _ask(self) -> None:
        """A new wait is read at once, and then polled until the deadline."""
        if self._future is not None:
            self._future.cancel()
        self._future = self._waiter.watch(
            self.hold.ports,
            self.hold.remaining(self._clock.now()),
            on_progress=functools.partial(self._take, self._era),
        )
        self._asked = True
        self._future.add_done_callback(
            functools.partial(self._take_last, self._era)
        )
        ports = zip(self.hold.bindings, self.hold.ports, strict=True)
        served = [port.port_id for binding, port in ports if binding.ovn]
        if served and self._ovn and self._stop_proving is None:
            self._stop_proving = self._ovn.watch(
                served,
                self.hold.options,
                functools.partial(self._take_findings, self._era),
            )

    def _take_findings(
        self, era: int, findings: Mapping[str, proofs.ProofResult]
    ) -> None:
        with self._lock:
            if era != self._era:
                return
            self._evidence = snapshots.Evidence(findings, self._clock.now())
            if self._read is None:
                return
            self._see(self._read)
            # Whoever waits for a read of Neutron is woken by that read.
            if self._asked:
                return
            self._news.set()
        if self.on_read is not None:
            self.on_read()

    def _see(self, read: snapshots.Read) -> None:
        self._read, self._seen_in = read, self._era
        self._seen = snapshots.see(self.hold, self._seen, read, self._evidence)

    def _take_last(self, era: int, future: _Future) -> None:
        if future.cancelled():
            return
        error = future.exception()
        if isinstance(error, errors.WaitError):
            self._take(era, error.report, future, error)
        else:
            self._take(era, future.result(), future)

    def _take(
        self,
        era: int,
        report: rules.Report,
        ended: _Future | None = None,
        error: errors.WaitError | None = None,
    ) -> None:
        outage = (
            error if isinstance(error, errors.NeutronUnavailable) else None
        )
        now = self._clock.now()
        timed_out = bool(outage) or isinstance(error, errors.WaitTimeout)
        read = snapshots.Read(
            ports=report.ports,
            answered=now,
            trigger=report.trigger,
            last=timed_out or (bool(ended) and now >= self.hold.deadline),
            outage=outage,
        )
        with self._lock:
            if era != self._era:
                return
            self._see(read)
            self._asked = False
            if ended is self._future:
                self._future = None
            self._news.set()
        if self.on_read is not None:
            self.on_read()

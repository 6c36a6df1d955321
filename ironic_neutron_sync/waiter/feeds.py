"""Keep one Hold supplied with the snapshots that its decision needs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
import dataclasses
import datetime
import functools
import math
import threading
from typing import Protocol

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.waiter import clocks
from ironic_neutron_sync.waiter import waits

#: The longest that anybody waits for one read.
LONGEST_READ = 64.0


class Poller(Protocol):
    """Reads Neutron in batches."""

    def follow(
        self,
        expectations: Iterable[rules.Expectation],
        timeout: float,
        listener: waits.Listener,
    ) -> waits.Wait: ...

    def stop(self, wait: waits.Wait) -> bool: ...


class ProofSource(Protocol):
    """Reads a proof in batches, until the returned function is called."""

    def watch(
        self,
        port_ids: Sequence[str],
        options: frozenset[holds.DhcpOption],
        on_read: Callable[[Mapping[str, proofs.ProofResult]], object],
    ) -> Callable[[], None]: ...


class Feed:
    """It asks ``decide`` only whether a read or a wake-up is due."""

    def __init__(
        self,
        poller: Poller,
        clock: clocks.Clock,
        hold: holds.Hold,
        ovn: ProofSource | None = None,
    ) -> None:
        self.hold = hold
        self.progress: snapshots.Progress | None = None
        #: Called after each read, on the poller's or the proof's thread.
        self.on_read: Callable[[], object] | None = None
        #: A read has been asked for and is still to come.
        self.reading = False
        #: How often Neutron took longer than ``locked_timeout``.
        self.misses = 0
        self._poller, self._clock, self._ovn = poller, clock, ovn
        self._lock = threading.RLock()
        self._wait: waits.Wait | None = None
        self._stop_proving: Callable[[], None] | None = None
        self._evidence: snapshots.Evidence | None = None
        #: Counts the calls of ``discard_reads``.
        self._era = 0
        self._closed = False
        self._news = threading.Event()
        self._epoch = clocks.epoch(clock)
        # A Hold from the future was saved before the clock stepped back.
        if (now := clock.now()) < hold.since - clocks.LEAST_STEP:
            tries = (b.tries.last or hold.since for b in hold.bindings)
            self._epoch += max(hold.since, *tries) - now

    @property
    def locked_timeout(self) -> float:
        """Seconds that a request may keep a parked node locked.

        It is short while Neutron is quick, so that a hang parks the node
        again. It grows for a slow Neutron, so that the node still goes on.
        """
        took = self.progress.snapshot.took if self.progress else 0.0
        seconds = min(2.0 * math.pow(4, min(self.misses, 3)), LONGEST_READ)
        while seconds < min(2 * took, LONGEST_READ):
            seconds *= 2
        return seconds

    def clock_step(self) -> datetime.timedelta | None:
        """How far the clock has stepped since the Hold's times were set."""
        return clocks.step_since(self._clock, self._epoch)

    def follow_clock(self, step: datetime.timedelta) -> None:
        with self._lock:
            self._epoch += step
            self.discard_reads()
            self.progress = None

    def put_off(self, until: datetime.datetime) -> None:
        with self._lock:
            if progress := self.progress:
                self.progress = dataclasses.replace(progress, not_before=until)

    def peek(self) -> decide.Decision:
        """What the snapshots so far would decide. It asks for nothing."""
        with self._lock:
            return decide.decide(self.hold, self.progress, self._clock.now())

    def advance(self) -> decide.Decision:
        """The same, but see to it that a read which is due will come."""
        with self._lock:
            self._news.clear()
            decision = self.peek()
            if isinstance(decision, decide.KeepWaiting) and self._owes_read(
                decision.until
            ):
                self._ask()
            return decision

    def refresh(self, seconds: float) -> bool:
        """Wait for a read that is due; False if it has not come in time."""
        with self._lock:
            waiting = isinstance(self.advance(), decide.KeepWaiting)
            if not (waiting and self.reading):
                return True
        self.pause(seconds)
        return not self.reading

    def pause(self, seconds: float) -> None:
        """Sleep until there is a read that ``advance`` has not seen."""
        self._clock.wait(self._news, seconds)

    def discard_reads(self) -> None:
        """Decide nothing more on reads so far, or on one under way."""
        with self._lock:
            self._stop()
            if self.progress:
                self.progress = dataclasses.replace(
                    self.progress, outdated=True
                )
            self._evidence = None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def _stop(self) -> None:
        self._era += 1
        if self._wait is not None:
            self._poller.stop(self._wait)
        if self._stop_proving is not None:
            self._stop_proving()
        self._wait = self._stop_proving = None
        self.reading = False

    def _owes_read(self, due: datetime.datetime | None) -> bool:
        if self.reading or self._closed:
            return False
        return due <= self._clock.now() if due else self._wait is None

    def _ask(self) -> None:
        """A new wait is read at once, and then polled until the deadline."""
        if self._wait is not None:
            self._poller.stop(self._wait)
        hold = self.hold
        self._wait = self._poller.follow(
            hold.ports, hold.remaining(self._clock.now()), self._take_snapshot
        )
        self.reading = True
        ports = zip(hold.bindings, hold.ports, strict=True)
        served = [port.port_id for binding, port in ports if binding.ovn]
        if served and self._ovn and self._stop_proving is None:
            take = functools.partial(self._take_evidence, self._era)
            self._stop_proving = self._ovn.watch(served, hold.options, take)

    def _take_snapshot(
        self, wait: waits.Wait, snapshot: snapshots.Snapshot
    ) -> int:
        with self._lock:
            if wait is not self._wait:
                return 0
            self.progress = snapshots.add_snapshot(
                self.hold,
                self.progress,
                snapshot,
                self._clock.now(),
                self._evidence,
            )
            ports = self.progress.by_neutron
            verdict = rules.decide(ports, expired=snapshot.last)
            # From here on, only a repair, a timer or OVN can change anything.
            if verdict is not rules.Verdict.PENDING:
                self._poller.stop(wait)
                self._wait = None
            self.reading = False
            self._news.set()
        if self.on_read is not None:
            self.on_read()
        return rules.settled(ports)

    def _take_evidence(
        self, era: int, findings: Mapping[str, proofs.ProofResult]
    ) -> None:
        with self._lock:
            if era != self._era:
                return
            self._evidence = snapshots.Evidence(findings, self._clock.now())
            if self.progress is None or self.progress.outdated:
                return
            self.progress = snapshots.add_evidence(
                self.hold, self.progress, self._evidence
            )
            # Whoever waits for a read of Neutron is woken by that read.
            if self.reading:
                return
            self._news.set()
        if self.on_read is not None:
            self.on_read()

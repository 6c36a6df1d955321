"""Read the ports of many waits in batches, and give each its snapshots.

This is the poller without its threads. It judges nothing. Its rules:

1. A read is applied only to the waits that were chosen before it was sent,
   so it is always younger than they are. It is not applied to a wait that has
   had the answer to a later one.
2. A failed or stalled read is no wait's last before its deadline.
3. The first read sent after the deadline is the last, unless it may have
   failed for another wait's sake.
4. A wait that is past its deadline does not outlast Neutron's silence by more
   than a read should take.

Only ``perform`` blocks. All else, callbacks included, happens in ``step``.
"""

import collections
from collections.abc import Callable, Iterable, Mapping
import logging
import math
import random
import threading
from typing import TypeVar

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.waiter import pacing
from ironic_neutron_sync.waiter import schedule
from ironic_neutron_sync.waiter import traffic
from ironic_neutron_sync.waiter import waits

LOG = logging.getLogger(__name__)

_T = TypeVar('_T')
Seen = Mapping[str, rules.Observation]


class Engine:
    """``dispatch`` has a read performed elsewhere; by default, in ``step``."""

    def __init__(
        self,
        read: Callable[[Iterable[str]], Seen],
        clock: Callable[[], float],
        poll_interval: float,
        on_read_error: Callable[[str], object] | None = None,
        *,
        dispatch: Callable[[waits.Read], object] | None = None,
        draw: pacing.Random = random.random,
    ) -> None:
        self._read = read
        self.clock = clock
        self._on_read_error = on_read_error
        self._dispatch = dispatch or self.perform
        self._failing = False
        self._lock = threading.Lock()
        self._ended: collections.deque[
            tuple[waits.Read, Seen | BaseException, float]
        ] = collections.deque()
        self.schedule = schedule.Schedule(poll_interval, clock(), draw)

    def follow(
        self,
        expectations: Iterable[rules.Expectation],
        timeout: float,
        listener: waits.Listener,
    ) -> waits.Wait:
        """Read some ports at once, and then poll them until ``stop``."""
        with self._lock:
            now = self.clock()
            wait = waits.Wait(
                tuple(expectations), listener, now, now + timeout, read_at=now
            )
            self.schedule.add(wait)
        return wait

    def stop(self, wait: waits.Wait) -> bool:
        """Take a wait off the schedule; False if that was done already."""
        with self._lock:
            return self.schedule.remove(wait)

    def poke(self, port_ids: Iterable[str]) -> bool:
        with self._lock:
            return self.schedule.poke(port_ids)

    def step(self) -> float:
        """Do what is due, with at most one read; return seconds to sleep."""
        self._collect()
        now = self.clock()
        self._pass_over_stalled(now)
        give_up = self._end_unanswered(now)
        with self._lock:
            now = self.clock()
            deadline = self.schedule.deadlines.advance(now)
            if not self.schedule:
                return math.inf
            due = self.schedule.next_read()
            if due > now:
                stall = self.schedule.traffic.next_stall()
                return max(0.0, min(due, deadline, stall, give_up) - now)
            read = self.schedule.take(now)
        self._dispatch(read)
        self._collect()
        return 0.0

    def perform(self, read: waits.Read) -> None:
        """Ask Neutron, on any thread, and leave the result for ``step``."""
        result: Seen | BaseException
        try:
            result = self._read(read.port_ids)
        except BaseException as exc:  # noqa: BLE001 (step raises it)
            result = exc
        self._ended.append((read, result, self.clock()))

    def _collect(self) -> None:
        while self._ended:
            read, result, now = self._ended.popleft()
            with self._lock:
                self.schedule.traffic.ended(read)
            try:
                self._take_result(read, result, now)
            except BaseException:
                with self._lock:
                    self.schedule.retry(read.waits)
                raise

    def _take_result(
        self, read: waits.Read, result: Seen | BaseException, now: float
    ) -> None:
        if isinstance(result, client.RequestFailed):
            self._take_failure(read, result, now)
        elif isinstance(result, BaseException):
            bug = client.RequestFailed('an internal error; see the log')
            self._take_failure(read, bug, now)
            raise result
        else:
            self._take_answer(read, result, now)

    def _take_answer(self, read: waits.Read, seen: Seen, now: float) -> None:
        with self._lock:
            self.schedule.answered(read, now)
        if self._failing:
            LOG.info('Neutron can be read again.')
            self._failing = False
        for wait, trigger in read.waits.items():
            if wait.answered < read.number:
                wait.answered, wait.failure = read.number, None
                last = read.started >= wait.deadline
                self._apply(wait, trigger, seen, last, now - read.started)

    def _take_failure(
        self, read: waits.Read, failure: client.RequestFailed, now: float
    ) -> None:
        general = failure.refused or (
            failure.transient and not failure.timed_out
        )
        if not read.stalled:
            self._log(read, failure)
            with self._lock:
                if general:
                    self.schedule.failed(read, now)
                else:
                    self.schedule.spoiled(read, now, failure.timed_out)
        notify(self._on_read_error, str(failure))
        conclusive = general or len(read.waits) == 1
        for wait, trigger in read.waits.items():
            if wait.answered < read.number:
                wait.failure = failure
                last = conclusive and read.started >= wait.deadline
                self._apply(wait, trigger, None, last)

    def _pass_over_stalled(self, now: float) -> None:
        while True:
            with self._lock:
                if not (read := self.schedule.traffic.take_stalled(now)):
                    return
                self.schedule.spoiled(read, now, slow=True)
            silence = _silence(now - read.started)
            self._log(read, silence)
            for wait, trigger in read.waits.items():
                if wait.sent != read.number:
                    continue
                wait.failure = silence
                if trigger is rules.Trigger.EVENT:
                    wait.trigger = trigger
                if len(read.waits) == 1 and (
                    self.schedule.deadlines.out_of_time(wait, read.started)
                ):
                    self._apply(wait, trigger, None, last=True)

    def _end_unanswered(self, now: float) -> float:
        """Apply rule 4, and return when it may apply next."""
        with self._lock:
            reads, deadlines = self.schedule.traffic, self.schedule.deadlines
            deadlines.advance(now)
            overtime = reads.stall_after + traffic.RIGHT_OF_WAY
            since = max(deadlines.earliest(), reads.answered_at)
            if now < since + overtime:
                return since + overtime
            late = deadlines.all_out_of_time(max(since, now - overtime))
        for wait in late:
            wait.failure = wait.failure or _silence(overtime)
            self._apply(wait, wait.trigger, None, last=True)
        return now

    def _log(self, read: waits.Read, failure: client.RequestFailed) -> None:
        wait, *others = read.waits
        if not read.apart and not self._failing:
            LOG.warning('Neutron cannot be read; retrying: %s', failure)
            self._failing = True
        elif not (others or self._failing or wait.singled_out):
            # Neutron answers for other ports, so these are what is wrong.
            ports = explain.listing(read.port_ids)
            LOG.warning('Port %s cannot be read; retrying: %s', ports, failure)
            wait.singled_out = True

    def _apply(
        self,
        wait: waits.Wait,
        trigger: rules.Trigger,
        seen: Seen | None,
        last: bool,
        took: float = 0.0,
    ) -> None:
        if wait not in self.schedule:
            return
        failure = wait.failure if seen is None else None
        snapshot = snapshots.Snapshot(
            observations=seen,
            trigger=trigger,
            age=snapshots.age_of(wait.expectations, seen or {}),
            last=last,
            failure=str(failure or ''),
            refused=bool(failure and failure.refused),
            took=took,
        )
        settled = notify(wait.listener, wait, snapshot) or 0
        if last:
            self.stop(wait)
            return
        with self._lock:
            now = self.clock()
            if seen is not None:
                self.schedule.requeue(wait, now, hurry=settled > wait.settled)
                wait.settled = max(settled, wait.settled)
            # A retry, or a look for held-back events, owes its timing to the
            # event before it.
            follows_up = seen is None or now < wait.eager_until
            if follows_up and trigger is rules.Trigger.EVENT:
                wait.trigger = trigger


def _silence(seconds: float) -> client.RequestFailed:
    return client.RequestFailed(f'no answer within {seconds:.0f} s')


def notify(callback: Callable[..., _T] | None, *values: object) -> _T | None:
    """One caller's bug must not reach the other waits."""
    try:
        return callback(*values) if callback else None
    except Exception:
        LOG.exception('A callback of the port waiter failed.')
        return None

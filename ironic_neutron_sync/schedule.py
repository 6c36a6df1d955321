"""Choose which waits to read next, and when.

In order of precedence:

1. A wait whose deadline has come gets its last read, whatever the pace.
2. A new or poked wait is urgent.
3. A wait that has just seen some of its ports settle is read eagerly. Neutron
   sends one event at once and holds the next back for two seconds, so the
   events for a node's other ports would come late.
4. Any other wait is polled, the longest unread first.

No operation costs more with more waits, beyond the heap of deadlines. The
caller passes the time and does the locking.
"""

import collections
from collections.abc import Callable, Iterable
from concurrent import futures
import dataclasses
import heapq
import itertools
import math

from ironic_neutron_sync import pacing
from ironic_neutron_sync import reader
from ironic_neutron_sync import rules

_EAGER_EVERY = 0.1
_EAGER_FOR = 2.5
# Overdue waits that ride along with an urgent read, so that a stream of
# events cannot starve polling.
_RIDERS = 4


@dataclasses.dataclass(eq=False, slots=True)
class Wait:
    expectations: tuple[rules.Expectation, ...]
    future: futures.Future[rules.Report]
    on_progress: Callable[[rules.Report], object] | None
    started: float
    deadline: float
    read_at: float
    eager_until: float = -math.inf
    trigger: rules.Trigger = rules.Trigger.START
    settled: int = 0

    def __lt__(self, other: 'Wait') -> bool:
        return self.deadline < other.deadline


_Queue = collections.OrderedDict[Wait, None]


class Schedule:
    def __init__(self, poll_interval: float, now: float) -> None:
        self.poll_interval = poll_interval
        self.pacer = pacing.Pacer(now)
        self._all: _Queue = collections.OrderedDict()
        self._eager: _Queue = collections.OrderedDict()
        self._urgent: _Queue = collections.OrderedDict()
        self._deadlines: list[Wait] = []
        self._by_port: dict[str, list[Wait]] = {}

    def __len__(self) -> int:
        return len(self._all)

    def waits(self) -> list[Wait]:
        return list(self._all)

    def add(self, wait: Wait) -> None:
        self._all[wait] = self._urgent[wait] = None
        heapq.heappush(self._deadlines, wait)
        for port_id in {want.port_id for want in wait.expectations}:
            self._by_port.setdefault(port_id, []).append(wait)

    def remove(self, wait: Wait) -> bool:
        """Forget a wait; False if that was done already."""
        if wait not in self._all:
            return False
        for queue in (self._all, self._eager, self._urgent):
            queue.pop(wait, None)
        for port_id in {want.port_id for want in wait.expectations}:
            self._by_port[port_id].remove(wait)
            if not self._by_port[port_id]:
                del self._by_port[port_id]
        if len(self._deadlines) > 2 * len(self._all):
            self._deadlines = list(self._all)
            heapq.heapify(self._deadlines)
        return True

    def poke(self, port_ids: Iterable[str]) -> bool:
        """Make the waits on these ports urgent; False if there are none."""
        waits = [w for id_ in port_ids for w in self._by_port.get(id_, ())]
        for wait in waits:
            wait.trigger = rules.Trigger.EVENT
            self._urgent[wait] = None
        return bool(waits)

    def retry(self, wait: Wait) -> None:
        """Read a wait again as soon as the back-off allows."""
        if wait in self._all:
            self._urgent[wait] = None

    def hurry(self, wait: Wait, now: float) -> None:
        """Read a wait eagerly for a while."""
        if wait in self._all:
            wait.eager_until = now + _EAGER_FOR
            self._eager[wait] = None

    def next_read(self) -> float:
        """When ``take`` has something to give; infinite with no waits."""
        if not self._all:
            return math.inf
        while self._deadlines and self._deadlines[0] not in self._all:
            heapq.heappop(self._deadlines)
        due = min(
            _due(self._all, self.poll_interval),
            _due(self._eager, _EAGER_EVERY),
        )
        return min(
            self._deadlines[0].deadline if self._deadlines else math.inf,
            self.pacer.next_urgent() if self._urgent else math.inf,
            max(due, self.pacer.next_poll()),
        )

    def take(self, now: float) -> dict[Wait, rules.Trigger]:
        """The waits to read now, each with the reason."""
        batch = _Batch()
        while self._deadlines and batch.room > 0:
            if self._deadlines[0].deadline > now:
                break
            if (wait := heapq.heappop(self._deadlines)) in self._all:
                batch.add(wait)
        batch.fill(self._urgent)
        most = _RIDERS if now < self.pacer.next_poll() else None
        batch.fill(_unread(self._eager, _EAGER_EVERY, now, most))
        if _due(self._all, self.poll_interval) <= now:
            # Taking the half-due ones too makes the waits fall into step.
            batch.fill(_unread(self._all, self.poll_interval / 2, now, most))
        return {wait: self._mark_read(wait, now) for wait in batch.waits}

    def _mark_read(self, wait: Wait, now: float) -> rules.Trigger:
        trigger = wait.trigger
        wait.read_at = now
        wait.trigger = rules.Trigger.POLL
        self._all.move_to_end(wait)
        self._urgent.pop(wait, None)
        self._eager.pop(wait, None)
        if now < wait.eager_until:
            self._eager[wait] = None
        return trigger


class _Batch:
    def __init__(self) -> None:
        self.waits: dict[Wait, None] = {}
        self.room = reader.BATCH_SIZE

    def add(self, wait: Wait) -> None:
        if wait not in self.waits:
            self.waits[wait] = None
            self.room -= len(wait.expectations)

    def fill(self, waits: Iterable[Wait]) -> None:
        for wait in waits:
            # A wait that fits no batch would otherwise block its queue.
            size = len(wait.expectations)
            if self.room <= 0 or self.room < size <= reader.BATCH_SIZE:
                break
            self.add(wait)


def _unread(
    queue: _Queue, seconds: float, now: float, most: int | None
) -> Iterable[Wait]:
    old = itertools.takewhile(lambda w: w.read_at + seconds <= now, queue)
    return itertools.islice(old, most)


def _due(queue: _Queue, interval: float) -> float:
    return next(iter(queue)).read_at + interval if queue else math.inf

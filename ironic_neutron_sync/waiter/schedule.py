"""Choose which waits to read next, and when.

In order of precedence:

1. A wait whose deadline has come gets its last read, whatever the pace.
2. A new or poked wait is urgent.
3. A wait that has just seen some of its ports settle is read eagerly. Neutron
   sends one event at once and holds the next back for two seconds, so the
   events for a node's other ports would come late.
4. Any other wait is polled, the longest unread first.

Reads go one at a time, which is what gathers waits into batches. But a last
or urgent read does not queue for long behind a slow one, and suspects are
read beside the rest.

While Neutron answers, no operation costs more with more waits, beyond the
heap of deadlines. The caller passes the time and does the locking.
"""

import collections
from collections.abc import Iterable
import itertools
import math

from ironic_neutron_sync.model import rules
from ironic_neutron_sync.waiter import deadlines
from ironic_neutron_sync.waiter import pacing
from ironic_neutron_sync.waiter import suspects
from ironic_neutron_sync.waiter import traffic
from ironic_neutron_sync.waiter.waits import Read
from ironic_neutron_sync.waiter.waits import Wait

_EAGER_EVERY = 0.1
_EAGER_FOR = 2.5
# Waits due for a poll that ride along with an urgent read, so that a stream
# of events cannot starve polling.
_RIDERS = 4

_Queue = collections.OrderedDict[Wait, None]


class Schedule:
    def __init__(
        self, poll_interval: float, now: float, random: pacing.Random
    ) -> None:
        self.poll_interval = poll_interval
        self._all: dict[Wait, None] = {}
        self._by_port: dict[str, list[Wait]] = {}
        # A wait leaves these queues while it is being read, or is a suspect.
        self._polled: _Queue = collections.OrderedDict()
        self._eager: _Queue = collections.OrderedDict()
        self._urgent: _Queue = collections.OrderedDict()
        self.traffic = traffic.Traffic()
        self.deadlines = deadlines.Deadlines(self._all)
        self._suspects = suspects.Suspects(random)
        self._pacer = pacing.Pacer(now)
        self._backoff = pacing.Backoff(random)
        self._size = pacing.BatchSize()
        self._numbers = itertools.count(1)

    def __len__(self) -> int:
        return len(self._all)

    def __contains__(self, wait: Wait) -> bool:
        return wait in self._all

    def add(self, wait: Wait) -> None:
        self._all[wait] = self._urgent[wait] = None
        self.deadlines.add(wait)
        for port_id in {want.port_id for want in wait.expectations}:
            self._by_port.setdefault(port_id, []).append(wait)

    def remove(self, wait: Wait) -> bool:
        """Forget a wait; False if that was done already."""
        if wait not in self._all:
            return False
        del self._all[wait]
        self._dequeue(wait)
        self._suspects.clear(wait)
        self.deadlines.remove(wait)
        for port_id in {want.port_id for want in wait.expectations}:
            self._by_port[port_id].remove(wait)
            if not self._by_port[port_id]:
                del self._by_port[port_id]
        return True

    def poke(self, port_ids: Iterable[str]) -> bool:
        """Make the waits on these ports urgent; False if there are none."""
        waits = [w for id_ in port_ids for w in self._by_port.get(id_, ())]
        for wait in waits:
            wait.trigger = rules.Trigger.EVENT
            if wait not in self._suspects:
                self._urgent[wait] = None
        return bool(waits)

    def requeue(self, wait: Wait, now: float, hurry: bool) -> None:
        """Go on polling a wait that was answered, eagerly if in a hurry."""
        if wait not in self._all:
            return
        if wait in self._suspects and wait.trigger is rules.Trigger.EVENT:
            self._urgent[wait] = None
        self._suspects.clear(wait)
        self._polled[wait] = None
        if hurry:
            wait.eager_until = now + _EAGER_FOR
        if wait.read_at < wait.eager_until:
            self._eager[wait] = None

    def retry(self, waits: Iterable[Wait]) -> None:
        """Read these again as soon as the back-off allows."""
        for wait in waits:
            if wait in self._all:
                self._suspects.clear(wait)
                self._urgent[wait] = None
                self.deadlines.read_again(wait)

    def answered(self, read: Read, now: float) -> None:
        self.traffic.answered(read, now)
        self._backoff.reset()
        self._suspects.backoff.reset()
        if not read.stalled:
            self._pacer.charge(read.started, now)
            self._size.succeeded(len(read.port_ids), now - read.started)

    def failed(self, read: Read, now: float) -> None:
        """Neutron is away, or refuses us whatever we ask."""
        self._backoff.failed(now)
        if read.apart:
            self._suspects.backoff.failed(now)
        self.retry(self._awaiting(read))

    def spoiled(self, read: Read, now: float, slow: bool) -> None:
        """The read's size or one of its ports may be what is wrong."""
        (self._suspects.backoff if read.apart else self._backoff).failed(now)
        if slow:
            self._size.too_slow(len(read.port_ids))
        waits = self._awaiting(read)
        for wait in waits:
            self._dequeue(wait)
            self.deadlines.read_again(wait)
        self._suspects.add(waits, now)

    def next_read(self) -> float:
        """When ``take`` has something to give, unless a read ends first."""
        if self.deadlines.unread:
            latest = max(map(self.traffic.latest_start, (False, True)))
            return latest + traffic.RIGHT_OF_WAY
        return min(self._next_together(), self._next_apart())

    def take(self, now: float) -> Read:
        """The read to send now; ``next_read`` must have come."""
        first = next(iter(self.deadlines.unread), None)
        if first is not None and first in self._suspects:
            waits = self._suspects.take_with(first)
        elif first is not None or self._next_together() <= now:
            waits = self._batch(now)
        else:
            waits = self._suspects.take(now)
        triggers = {wait: wait.trigger for wait in waits}
        apart = waits[0] in self._suspects
        read = Read(next(self._numbers), triggers, now, apart)
        for wait in waits:
            wait.read_at, wait.sent = now, read.number
            wait.trigger = rules.Trigger.POLL
            self._dequeue(wait)
            self.deadlines.unread.pop(wait, None)
        self.traffic.sent(read)
        return read

    def _next_together(self) -> float:
        urgent = max(
            self._pacer.next_urgent() if self._urgent else math.inf,
            self.traffic.latest_start(apart=False) + traffic.RIGHT_OF_WAY,
        )
        due = min(
            _due(self._polled, self.poll_interval),
            _due(self._eager, _EAGER_EVERY),
        )
        poll = max(due, self._next_poll())
        return max(min(urgent, poll), self._backoff.until)

    def _next_poll(self) -> float:
        busy = self.traffic.busy(apart=False)
        return math.inf if busy else self._pacer.next_poll()

    def _next_apart(self) -> float:
        if self.traffic.busy(apart=True):
            return math.inf
        return max(self._suspects.next_read(), self._pacer.next_urgent())

    def _batch(self, now: float) -> list[Wait]:
        batch = _Batch(self._size.ports)
        batch.fill(w for w in self.deadlines.unread if w not in self._suspects)
        batch.fill(self._urgent)
        most = _RIDERS if now < self._next_poll() else None
        batch.fill(_unread(self._eager, _EAGER_EVERY, now, most))
        if _due(self._polled, self.poll_interval) <= now:
            # Take the waits that are half due too, so that they share later
            # reads.
            age = self.poll_interval / 2
            batch.fill(_unread(self._polled, age, now, most))
        return list(batch.waits)

    def _awaiting(self, read: Read) -> list[Wait]:
        """The waits for which no other read has been sent since."""
        return [
            wait
            for wait in read.waits
            if wait in self._all and wait.sent == read.number
        ]

    def _dequeue(self, wait: Wait) -> None:
        for queue in (self._polled, self._eager, self._urgent):
            queue.pop(wait, None)


class _Batch:
    def __init__(self, ports: int) -> None:
        self.waits: dict[Wait, None] = {}
        self._room = self._ports = ports

    def fill(self, waits: Iterable[Wait]) -> None:
        for wait in waits:
            # A wait that fits no batch would otherwise block its queue.
            size = len(wait.expectations)
            if self._room <= 0 or self._room < size <= self._ports:
                break
            if wait not in self.waits:
                self.waits[wait] = None
                self._room -= size


def _unread(
    queue: _Queue, seconds: float, now: float, most: int | None
) -> Iterable[Wait]:
    old = itertools.takewhile(lambda w: w.read_at + seconds <= now, queue)
    return itertools.islice(old, most)


def _due(queue: _Queue, interval: float) -> float:
    return next(iter(queue)).read_at + interval if queue else math.inf

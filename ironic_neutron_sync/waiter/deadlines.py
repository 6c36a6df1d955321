"""Which waits are owed their last read, and which are past waiting for it."""

from collections.abc import Collection
import heapq
import math

from ironic_neutron_sync.waiter import waits

# A wait with no time at all asks for one read, however slow Neutron is.
_ONE_READ = 30.0


class Deadlines:
    def __init__(self, live: Collection[waits.Wait]) -> None:
        #: The overdue waits whose last read has yet to be sent.
        self.unread: dict[waits.Wait, None] = {}
        self._live = live
        self._heap: list[waits.Wait] = []
        #: Each overdue wait, and from when it may end without an answer.
        self._overdue: dict[waits.Wait, float] = {}

    def add(self, wait: waits.Wait) -> None:
        heapq.heappush(self._heap, wait)

    def remove(self, wait: waits.Wait) -> None:
        self.unread.pop(wait, None)
        self._overdue.pop(wait, None)
        if len(self._heap) > 2 * len(self._live):
            self._heap = [each for each in self._heap if each in self._live]
            heapq.heapify(self._heap)

    def advance(self, now: float) -> float:
        """Note the deadlines that have come, and return the next."""
        while self._heap:
            wait = self._heap[0]
            if wait in self._live:
                if wait.deadline > now:
                    return wait.deadline
                extra = _ONE_READ if wait.deadline == wait.started else 0.0
                self._overdue[wait] = now + extra
                self.unread[wait] = None
            heapq.heappop(self._heap)
        return math.inf

    def read_again(self, wait: waits.Wait) -> None:
        if wait in self._overdue:
            self.unread[wait] = None

    def earliest(self) -> float:
        """Since when a wait has been out of time."""
        return min(self._overdue.values(), default=math.inf)

    def out_of_time(self, wait: waits.Wait, at: float) -> bool:
        return self._overdue.get(wait, math.inf) <= at

    def all_out_of_time(self, at: float) -> list[waits.Wait]:
        return [wait for wait, since in self._overdue.items() if since <= at]

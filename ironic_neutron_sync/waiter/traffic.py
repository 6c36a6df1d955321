"""Keep track of the reads under way, and of how long an answer should take.

A read that takes twice as long as the last ones did has *stalled*. Nothing
waits for it any more, but it is not cut off: if Neutron has merely become
slow, its answer still counts, and sets what is expected of the next.
"""

import math

from ironic_neutron_sync.waiter import waits

#: Seconds for which a read under way holds up an urgent one.
RIGHT_OF_WAY = 1.0
_EARLIEST_STALL = 2.0
_LATEST_STALL = 60.0


class Traffic:
    def __init__(self) -> None:
        #: Seconds after which a read has stalled.
        self.stall_after = _EARLIEST_STALL
        self.answered_at = -math.inf
        self._newest_answered = 0
        self._under_way: list[waits.Read] = []

    def sent(self, read: waits.Read) -> None:
        self._under_way.append(read)

    def ended(self, read: waits.Read) -> None:
        if not read.stalled:
            self._under_way.remove(read)

    def answered(self, read: waits.Read, now: float) -> None:
        self.answered_at = max(self.answered_at, now)
        if not self.overtaken(read):
            self._newest_answered = read.number
            wanted = max(2 * (now - read.started), self.stall_after / 2)
            self.stall_after = min(max(wanted, _EARLIEST_STALL), _LATEST_STALL)

    def overtaken(self, read: waits.Read) -> bool:
        """A later read has been answered, so this one is not typical."""
        return read.number < self._newest_answered

    def latest_start(self, apart: bool) -> float:
        """Of the reads under way of one kind; minus infinity with none."""
        starts = (r.started for r in self._under_way if r.apart == apart)
        return max(starts, default=-math.inf)

    def busy(self, apart: bool) -> bool:
        return any(read.apart == apart for read in self._under_way)

    def next_stall(self) -> float:
        oldest = self._under_way[0].started if self._under_way else math.inf
        return oldest + self.stall_after

    def take_stalled(self, now: float) -> waits.Read | None:
        if now < self.next_stall():
            return None
        read = self._under_way.pop(0)
        read.stalled = True
        return read

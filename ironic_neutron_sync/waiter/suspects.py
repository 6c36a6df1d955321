"""Find the wait that spoils a read, by halving.

A read that gets an error or takes too long may owe that to one of its ports.
Its waits become suspects, and are read in two groups, apart from all others.
A group that is answered is cleared; one that fails is halved again. A wait
that fails by itself stays a suspect, with a back-off of its own.

If the fault is Neutron's, every group fails. So the groups also share a
back-off, which any answer resets.
"""

from collections.abc import Sequence
import dataclasses
import math

from ironic_neutron_sync.waiter import pacing
from ironic_neutron_sync.waiter import waits


@dataclasses.dataclass(eq=False)
class _Group:
    members: dict[waits.Wait, None]
    backoff: pacing.Backoff


class Suspects:
    def __init__(self, random: pacing.Random) -> None:
        self.backoff = pacing.Backoff(random)
        self._random = random
        self._group_of: dict[waits.Wait, _Group] = {}
        #: The groups that are not being read.
        self._queue: dict[_Group, None] = {}

    def __contains__(self, wait: waits.Wait) -> bool:
        return wait in self._group_of

    def add(self, failed: Sequence[waits.Wait], now: float) -> None:
        """Take the waits of one read."""
        if len(failed) == 1:
            group = self._group_of.get(failed[0])
            backoff = group.backoff if group else pacing.Backoff(self._random)
            backoff.failed(now)
            self._form(failed, backoff)
        elif failed:
            middle = len(failed) // 2
            for half in failed[:middle], failed[middle:]:
                self._form(half, pacing.Backoff(self._random))

    def clear(self, wait: waits.Wait) -> None:
        if group := self._group_of.pop(wait, None):
            del group.members[wait]
            if not group.members:
                self._queue.pop(group, None)

    def next_read(self) -> float:
        due = min((g.backoff.until for g in self._queue), default=math.inf)
        return max(due, self.backoff.until)

    def take(self, now: float) -> list[waits.Wait]:
        """Of the groups that are due, the one that has failed least."""
        due = (group for group in self._queue if group.backoff.until <= now)
        group = min(due, key=lambda group: group.backoff.pause)
        return self.take_with(next(iter(group.members)))

    def take_with(self, wait: waits.Wait) -> list[waits.Wait]:
        """A suspect's group, due or not."""
        group = self._group_of[wait]
        self._queue.pop(group, None)
        return list(group.members)

    def _form(
        self, members: Sequence[waits.Wait], backoff: pacing.Backoff
    ) -> None:
        group = _Group(dict.fromkeys(members), backoff)
        for wait in members:
            self.clear(wait)
            self._group_of[wait] = group
        self._queue[group] = None

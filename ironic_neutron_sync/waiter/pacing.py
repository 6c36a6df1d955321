"""How often to read, and how much at a time.

Time spent reading is paid from a credit that refills at ``SHARE`` seconds a
second. A slow Neutron is therefore read less often, with no setting to tune.
Polling leaves most of the credit untouched, so an event is answered at once
even while polling is being held back.
"""

from collections.abc import Callable
import math

from ironic_neutron_sync.neutron import reader

#: Returns a number from 0 to 1, as ``random.random`` does.
Random = Callable[[], float]

SHARE = 0.2
_FULL = 1.0
_KEPT_FOR_EVENTS = 0.75
# Limit the pause after a stalled read, which says little about the next.
_LONGEST_PAUSE = 10.0

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 5.0

# Below this, a request's own cost outweighs that of its ports.
_SMALLEST_BATCH = 8
_QUICK = 0.5


class Pacer:
    def __init__(self, now: float) -> None:
        self._credit = _FULL
        self._as_of = now

    def charge(self, started: float, finished: float) -> None:
        # Count only once the time in which two reads were under way.
        started = min(max(started, self._as_of), finished)
        credit = min(_FULL, self._credit + (started - self._as_of) * SHARE)
        credit -= (finished - started) * (1 - SHARE)
        self._credit = max(credit, _KEPT_FOR_EVENTS - _LONGEST_PAUSE * SHARE)
        self._as_of = finished

    def next_urgent(self) -> float:
        """When a new or poked wait may be read."""
        return self._when_credit_is(0.0)

    def next_poll(self) -> float:
        """When a wait may be read just because it is due."""
        return self._when_credit_is(_KEPT_FOR_EVENTS)

    def _when_credit_is(self, wanted: float) -> float:
        return self._as_of + (wanted - self._credit) / SHARE


class Backoff:
    """A pause that doubles with each failure in a row.

    An outage begins for all conductors at once. Up to half of each pause is
    left out at random, so that they do not all come back at once too.
    """

    def __init__(self, random: Random) -> None:
        self.until = -math.inf
        self.pause = 0.0
        self._random = random

    def failed(self, now: float) -> None:
        self.pause = min(self.pause * 2 or _FIRST_BACKOFF, _LONGEST_BACKOFF)
        self.until = now + self.pause * (1 - self._random() / 2)

    def reset(self) -> None:
        self.until, self.pause = -math.inf, 0.0


class BatchSize:
    """Halves when a batch is too slow, and grows while full ones succeed."""

    def __init__(self) -> None:
        self.ports = reader.BATCH_SIZE

    def too_slow(self, ports: int) -> None:
        if ports > _SMALLEST_BATCH:
            self.ports = min(self.ports, max(_SMALLEST_BATCH, ports // 2))

    def succeeded(self, ports: int, seconds: float) -> None:
        if 2 * ports > self.ports:
            more = self.ports if seconds < _QUICK else self.ports // 8
            self.ports = min(self.ports + more, reader.BATCH_SIZE)

"""Keep the waiter's reads to a share of the time, and back off on errors.

Time spent reading is paid from a credit that refills at ``SHARE`` seconds a
second. A slow Neutron is therefore read less often, with no setting to tune.
Polling leaves most of the credit untouched, so an event is answered at once
even while polling is being held back.
"""

SHARE = 0.2
_FULL = 1.0
_KEPT_FOR_EVENTS = 0.75
_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 5.0
# One read that stalled says little about the next, so its debt is limited.
_LONGEST_PAUSE = 10.0


class Pacer:
    def __init__(self, now: float) -> None:
        self._credit = _FULL
        self._as_of = now
        self._backoff = 0.0
        self._retry_at = now

    def succeeded(self, started: float, finished: float) -> None:
        credit = min(_FULL, self._credit + (started - self._as_of) * SHARE)
        credit -= (finished - started) * (1 - SHARE)
        self._credit = max(credit, _KEPT_FOR_EVENTS - _LONGEST_PAUSE * SHARE)
        self._as_of = self._retry_at = finished
        self._backoff = 0.0

    def failed(self, finished: float) -> None:
        self._backoff = min(
            self._backoff * 2 or _FIRST_BACKOFF, _LONGEST_BACKOFF
        )
        self._retry_at = finished + self._backoff

    def next_urgent(self) -> float:
        """When a new or poked wait may be read."""
        return self._when_credit_is(0.0)

    def next_poll(self) -> float:
        """When a wait may be read just because it is due."""
        return self._when_credit_is(_KEPT_FOR_EVENTS)

    def _when_credit_is(self, wanted: float) -> float:
        refilled = self._as_of + (wanted - self._credit) / SHARE
        return max(refilled, self._retry_at)

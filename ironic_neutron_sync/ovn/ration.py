"""How often nb_cfg may be incremented.

Every chassis and every Neutron process works on each increment. A node that
boots alone gets its two at once. The more nodes wait, the longer each
increment is put off, since the more of them will share it.
"""

BURST = 3
#: The seconds that earn one increment: so many a waiting node, up to a limit.
SECONDS_EACH = 0.5
LONGEST = 10.0


class Ration:
    def __init__(self) -> None:
        self._saved = float(BURST)
        self._since: float | None = None
        self._interval = SECONDS_EACH

    def earn(self, now: float, waiting: int) -> None:
        """Count the time so far, and set the rate from now on."""
        if self._since is not None:
            earned = (now - self._since) / self._interval
            self._saved = min(self._saved + earned, BURST)
        self._since = now
        self._interval = min(SECONDS_EACH * max(waiting, 1), LONGEST)

    @property
    def available(self) -> bool:
        return self._saved >= 1

    def take(self) -> None:
        self._saved -= 1

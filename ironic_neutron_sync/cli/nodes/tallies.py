"""Count holds by switch, phase and cause, and rank them."""

import collections
from collections.abc import Iterator
import dataclasses
import math
import statistics
from typing import NamedTuple

from ironic_neutron_sync.cli.nodes import past
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import summary

GROUPS = ('switch', 'phase', 'cause')

# Seconds that a failure weighs in the ranking. Ranked by failures alone, a
# switch that failed once in a thousand would hide one that is always slow.
_FAILURE = 600
# Somebody did these to the port, or they are the doing of Neutron or OVN.
_NOT_THE_SWITCH = (
    rules.Cause.DELETED,
    rules.Cause.DISABLED,
    rules.Cause.OTHER_HOST,
    rules.Cause.HIDDEN,
    rules.Cause.UNREAD,
    rules.Cause.UNPROVEN,
    rules.Cause.DISPROVEN,
)
_NO_SWITCH = '(none)'


class Line(NamedTuple):
    by: str
    name: str
    holds: int
    #: In seconds, both.
    median: float
    p95: float
    retries: int
    degraded: int
    failures: int


@dataclasses.dataclass
class _Tally:
    seconds: list[float] = dataclasses.field(default_factory=list)
    retries: int = 0
    degraded: int = 0
    failures: int = 0

    @property
    def cost(self) -> float:
        return sum(self.seconds) + _FAILURE * self.failures


class Tallies:
    """Keeps a number or two of each hold, whatever the size of the fleet."""

    def __init__(self) -> None:
        self._groups: dict[str, dict[str, _Tally]] = {
            by: collections.defaultdict(_Tally) for by in GROUPS
        }

    def add(self, hold: summary.Summary) -> None:
        whole = hold, list(hold.ports), hold.total, True
        self._count('phase', hold.phase, *whole)
        if hold.outcome is not summary.Outcome.PASSED:
            cause = ': '.join(filter(None, (hold.outcome, hold.cause)))
            self._count('cause', cause, *whole)
        blamed = [
            p for p in past.blamed(hold) if p.cause not in _NOT_THE_SWITCH
        ]
        for switch, ports in _by_switch(hold).items():
            seconds = max(port.seconds for port in ports)
            guilty = any(port in blamed for port in ports)
            self._count('switch', switch, hold, ports, seconds, guilty)

    def lines(self, by: str) -> Iterator[Line]:
        """Worst first: by the mean cost of a hold, and causes by their sum."""

        def rank(item: tuple[str, _Tally]) -> tuple[float, str]:
            name, tally = item
            shares = 1 if by == 'cause' else len(tally.seconds)
            return -tally.cost / shares, name

        for name, tally in sorted(self._groups[by].items(), key=rank):
            seconds = sorted(tally.seconds)
            yield Line(
                by,
                name,
                len(seconds),
                round(statistics.median(seconds), 1),
                round(seconds[math.ceil(0.95 * len(seconds)) - 1], 1),
                tally.retries,
                tally.degraded,
                tally.failures,
            )

    def _count(
        self,
        by: str,
        name: str,
        hold: summary.Summary,
        ports: list[summary.PortTiming],
        seconds: float,
        guilty: bool,
    ) -> None:
        tally = self._groups[by][str(name)]
        tally.seconds.append(seconds)
        tally.retries += sum(max(0, port.tries - 1) for port in ports)
        if guilty:
            tally.degraded += hold.outcome is summary.Outcome.DEGRADED
            tally.failures += hold.outcome not in past.WENT_ON


def _by_switch(hold: summary.Summary) -> dict[str, list[summary.PortTiming]]:
    found = collections.defaultdict(list)
    # What a custom step names may be a router, and on no switch at all.
    unknown = [] if hold.phase is needs.Phase.REQUESTED else [_NO_SWITCH]
    for port in hold.ports:
        for switch in set(port.switches) or unknown:
            found[switch].append(port)
    return found

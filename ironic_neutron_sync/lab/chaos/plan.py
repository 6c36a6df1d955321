"""What a seed decides. The timing of the services is theirs."""

from collections.abc import Iterator
import dataclasses
import enum
import itertools
import math
import random

PHASES = ('provisioning', 'tenant')
#: Seconds that the switch takes over a port.
SWITCH_DELAYS = (0.0, 1.5, 4.0, 9.0)

_LARGEST_ROUND = 25
_STOP = (2, 6)
# Longer than the waiter gives a read.
_HANG = (12, 18)


class Outage(enum.StrEnum):
    NEUTRON_STOPPED = 'Neutron stopped'
    NEUTRON_HUNG = 'Neutron hung'
    RESTART = 'kill -9, restart'
    TAKEOVER = 'kill -9, takeover'


@dataclasses.dataclass(frozen=True)
class Deploy:
    nics: int
    delays: dict[str, float]
    #: Held at the round's gate until the outage has begun.
    target: bool


@dataclasses.dataclass(frozen=True)
class Round:
    deploys: list[Deploy]
    outage: Outage
    gate: str
    #: How long Neutron is kept away.
    seconds: float


def rounds(deploys: int, seed: int) -> list[Round]:
    """Every outage occurs, given as many deploys as there are outages."""
    rng = random.Random(seed)
    count = max(min(deploys, len(Outage)), math.ceil(deploys / _LARGEST_ROUND))
    sizes = [len(range(index, deploys, count)) for index in range(count)]
    return [
        Round(
            [_deploy(rng, target=index % 3 == 0) for index in range(size)],
            outage,
            # No other conductor may take the provisioning gate over.
            'tenant' if outage is Outage.TAKEOVER else rng.choice(PHASES),
            rng.uniform(*(_HANG if outage is Outage.NEUTRON_HUNG else _STOP)),
        )
        for size, outage in zip(sizes, _shuffled(rng), strict=False)
    ]


def _shuffled(rng: random.Random) -> Iterator[Outage]:
    decks = (rng.sample(list(Outage), len(Outage)) for _ in itertools.count())
    return itertools.chain.from_iterable(decks)


def _deploy(rng: random.Random, target: bool) -> Deploy:
    delays = {phase: rng.choice(SWITCH_DELAYS) for phase in PHASES}
    return Deploy(2 if rng.random() < 0.1 else 1, delays, target)

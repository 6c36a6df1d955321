"""Statistics, and the rows of the table."""

import bisect
from collections.abc import Iterable, Mapping
import dataclasses
import math
import statistics
from typing import Any

#: What a measure found, as JSON values. Times are in seconds.
Samples = Mapping[str, Any]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Row:
    measure: str
    stock: str = '-'
    ours: str
    target: str = '-'
    #: None where there is no target.
    met: bool | None = None


def median(samples: Iterable[Samples], key: str) -> float:
    return float(statistics.median(sample[key] for sample in samples))


def peak(moments: Iterable[float]) -> int:
    """The most that fall in any one second."""
    ordered = sorted(moments)
    return max(
        (
            bisect.bisect_left(ordered, moment + 1) - index
            for index, moment in enumerate(ordered)
        ),
        default=0,
    )


def duration(seconds: float) -> str:
    for unit, size in (('s', 1.0), ('ms', 1e-3)):
        if abs(seconds) >= 0.9995 * size:
            return f'{seconds / size:.3g} {unit}'
    return f'{seconds * 1e6:.3g} us'


def times(factor: float) -> str:
    """Rounded down, so that a miss never reads as the target."""
    return f'{math.floor(factor * 10) / 10:.1f}x'

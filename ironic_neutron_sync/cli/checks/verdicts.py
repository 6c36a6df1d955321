"""The outcome of one of ``check``'s checks."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class CheckVerdict(NamedTuple):
    result: str
    detail: str
    remedy: str = ''


Verdicts = Iterator[CheckVerdict]
#: Each check's name and verdicts. A check runs when its verdicts are read,
#: which is before the next is asked for.
Check = tuple[str, Iterable[CheckVerdict]]
Checks = Iterator[Check]


def ok(detail: str) -> CheckVerdict:
    return CheckVerdict('pass', detail)


def warn(detail: str, remedy: str) -> CheckVerdict:
    """For a setting that works, but badly or not as one would expect."""
    return CheckVerdict('warn', detail, remedy)


def fail(detail: str, remedy: str) -> CheckVerdict:
    return CheckVerdict('fail', detail, remedy)

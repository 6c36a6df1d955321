"""The outcome of one of ``check``'s checks."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Verdict(NamedTuple):
    result: str
    detail: str
    remedy: str = ''


Verdicts = Iterator[Verdict]
#: Each check's name and verdicts. A check runs when its verdicts are read,
#: which is before the next is asked for.
Check = tuple[str, Iterable[Verdict]]
Checks = Iterator[Check]


def ok(detail: str) -> Verdict:
    return Verdict('pass', detail)


def warn(detail: str, remedy: str) -> Verdict:
    """It works, but less well than it could, or not as the file suggests."""
    return Verdict('warn', detail, remedy)


def fail(detail: str, remedy: str) -> Verdict:
    return Verdict('fail', detail, remedy)

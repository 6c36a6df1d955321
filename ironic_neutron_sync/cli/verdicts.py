"""The outcome of one of ``check``'s checks."""

from typing import NamedTuple


class Verdict(NamedTuple):
    result: str
    detail: str
    remedy: str = ''


def ok(detail: str) -> Verdict:
    return Verdict('pass', detail)


def warn(detail: str, remedy: str) -> Verdict:
    """It works, but less well than it could, or not as the file suggests."""
    return Verdict('warn', detail, remedy)


def fail(detail: str, remedy: str) -> Verdict:
    return Verdict('fail', detail, remedy)

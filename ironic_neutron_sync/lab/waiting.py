"""Waiting on conditions rather than on time."""

from collections.abc import Callable
import time
from typing import TypeVar

T = TypeVar('T')

TIMEOUT = 120.0


class LabError(Exception):
    """The lab could not do what was asked of it."""


def until(
    condition: Callable[[], T | None],
    what: str,
    *,
    timeout: float = TIMEOUT,
    check: Callable[[], None] = lambda: None,
    explain: Callable[[], str] = str,
) -> T:
    """Return the first true result of condition.

    check raises when there is no point in waiting any longer.
    """
    started = time.monotonic()
    while not (result := condition()):
        check()
        waited = time.monotonic() - started
        if waited > timeout:
            raise LabError(f'Waited {timeout:g} s for {what}. {explain()}')
        # Most conditions are API calls, which compete with the work awaited.
        time.sleep(min(0.03 + waited / 10, 0.25))
    return result

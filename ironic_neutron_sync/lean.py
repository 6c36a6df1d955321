"""A future of half the usual size.

A standard one spends 1.3 KB on a condition variable, which is most of what a
wait costs, and which is needed only if a thread blocks on the result.
"""

from concurrent import futures
import threading
from typing import Any


def future() -> futures.Future[Any]:
    made: futures.Future[Any] = futures.Future()
    made._condition = _LazyCondition()  # type: ignore[assignment]
    return made


class _LazyCondition:
    """A lock that grows a condition variable when one is waited on."""

    __slots__ = ('_lock', '_real')

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._real: threading.Condition | None = None

    def acquire(self) -> bool:
        return self._lock.acquire()

    def release(self, *exc_info: object) -> None:
        self._lock.release()

    __enter__ = acquire
    __exit__ = release

    def wait(self, timeout: float | None = None) -> bool:
        self._real = self._real or threading.Condition(self._lock)
        return self._real.wait(timeout)

    def notify_all(self) -> None:
        if self._real:
            self._real.notify_all()

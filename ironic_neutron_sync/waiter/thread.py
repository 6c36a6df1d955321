"""The public waiter: the engine, and the threads that drive it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
import contextlib
import functools
import logging
import math
import threading
import time
from typing import TypeVar
import weakref

import openstack.connection
from typing_extensions import Self

from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import reader
from ironic_neutron_sync.waiter import engine
from ironic_neutron_sync.waiter import judge
from ironic_neutron_sync.waiter import waits

LOG = logging.getLogger(__name__)

#: Seconds. It can be long, as no wait depends on a request being given up.
READ_TIMEOUT = 120.0

_PAUSE_AFTER_BUG = 1.0

_T = TypeVar('_T')


class Waiter:
    """Serves any number of waits with one thread and batched reads.

    The thread exists only while there are waits. All methods may be called
    from any thread. Callbacks run on the waiter's, so they must not block.
    Each request is made on a passing thread, so one that hangs stalls nothing.

    :param connection: supplies the credentials and Neutron's address.
    :param poll_interval: seconds between reads of a wait.
    :param read_timeout: seconds after which one HTTP request is given up,
        even if its answer is still arriving.
    :param on_read_error: called with the reason for each failed read.
    """

    def __init__(
        self,
        connection: openstack.connection.Connection,
        *,
        poll_interval: float = 1.0,
        read_timeout: float = READ_TIMEOUT,
        on_read_error: Callable[[str], object] | None = None,
    ) -> None:
        neutron = client.Client(
            connection, _seconds('read_timeout', read_timeout), keep_alive=True
        )
        self._engine = engine.Engine(
            functools.partial(reader.read, neutron),
            time.monotonic,
            _seconds('poll_interval', poll_interval),
            on_read_error,
            dispatch=self._dispatch,
        )
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self._closed = False
        self._futures = weakref.WeakSet[futures.Future[rules.Report]]()

    @property
    def poll_interval(self) -> float:
        """Seconds between reads; a change applies to running waits too."""
        return self._engine.schedule.poll_interval

    @poll_interval.setter
    def poll_interval(self, value: float) -> None:
        self._engine.schedule.poll_interval = _seconds('poll_interval', value)
        self._wake.set()

    @property
    def pending(self) -> int:
        """The number of waits in progress."""
        return len(self._engine.schedule)

    def watch(
        self,
        expectations: Iterable[rules.Expectation | str],
        timeout: float,
        *,
        on_progress: Callable[[rules.Report], object] | None = None,
    ) -> futures.Future[rules.Report]:
        """Start a wait. Call it after the bind request has returned.

        The future holds a :class:`Report` or a :class:`WaitError`.
        Cancelling it ends the wait.

        :param expectations: the ports and other resources; a bare id means a
            port that is ACTIVE on any host.
        :param timeout: seconds until the last read; 0 reads once.
        :param on_progress: called after each read that decides nothing.
        """
        wanted = [
            want
            if isinstance(want, rules.Expectation)
            else rules.Expectation(want)
            for want in _several(expectations)
        ]
        timeout = _seconds('timeout', timeout, zero=True)
        with self._adding():
            future = judge.watch(self._engine, wanted, timeout, on_progress)
            self._futures.add(future)
        return future

    def follow(
        self,
        expectations: Iterable[rules.Expectation],
        timeout: float,
        listener: waits.Listener,
    ) -> waits.Wait:
        """Snapshots with no verdict, for a Hold.

        :meta private:
        """
        with self._adding():
            return self._engine.follow(expectations, timeout, listener)

    def stop(self, wait: waits.Wait) -> bool:
        """:meta private:"""
        return self._engine.stop(wait)

    def wait(
        self, expectations: Iterable[rules.Expectation | str], timeout: float
    ) -> rules.Report:
        """Block until a wait passes, or raise a :class:`WaitError`."""
        future = self.watch(expectations, timeout)
        try:
            return future.result()
        finally:
            future.cancel()

    def poke(self, port_ids: Iterable[str]) -> None:
        """Have these resources read now. Ids that no wait has are ignored."""
        ids = []
        for port_id in _several(port_ids):
            with contextlib.suppress(ValueError):
                ids.append(rules.canonical_id(port_id))
        if self._engine.poke(ids):
            self._wake.set()

    def close(self) -> None:
        """Cancel every wait. A read under way is not waited for."""
        with self._lock:
            self._closed = True
        for future in list(self._futures):
            future.cancel()
        self._wake.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _adding(self) -> Iterator[None]:
        """See that a thread will serve the wait that the block adds."""
        with self._lock:
            if self._closed:
                raise RuntimeError('the waiter is closed')
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(
                    target=self._run, name='neutron-sync-waiter', daemon=True
                )
                self._thread.start()
            yield
        self._wake.set()

    def _dispatch(self, read: waits.Read) -> None:
        def perform() -> None:
            self._engine.perform(read)
            self._wake.set()

        # Not a pool's thread, which the interpreter would wait for at exit.
        threading.Thread(
            target=perform, name='neutron-sync-read', daemon=True
        ).start()

    def _run(self) -> None:
        while True:
            self._wake.clear()
            with self._lock:
                if not self.pending:
                    self._thread = None
                    return
            try:
                delay = self._engine.step()
            except BaseException:  # Every wait would hang with this thread.
                LOG.exception('The port waiter failed and is carrying on.')
                delay = _PAUSE_AFTER_BUG
            if math.isfinite(delay):
                self._wake.wait(min(delay, threading.TIMEOUT_MAX))


def _several(items: Iterable[_T]) -> Iterable[_T | str]:
    # Wrap a lone id, which would otherwise be iterated by character.
    return [items] if isinstance(items, str) else items


def _seconds(name: str, value: float, zero: bool = False) -> float:
    with contextlib.suppress(TypeError, ValueError):
        seconds = float(value)
        if 0 < seconds < math.inf or (zero and seconds == 0):
            return seconds
    raise ValueError(
        f'{name} must be a positive number of seconds, not {value!r}'
    )

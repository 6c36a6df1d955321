"""The parked nodes that this process is going to wake.

The database is the truth, and all of this can be lost: ``adoption`` rebuilds
it. A wake-up is checked under the node's lock, so a stale one does nothing.
"""

import dataclasses
import functools
import threading
import time
from typing import Any

import futurist
from ironic.common import exception
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync import stored
from ironic_neutron_sync.plugin import resume
from ironic_neutron_sync.plugin import runtime
from ironic_neutron_sync.plugin import seams
from ironic_neutron_sync.plugin import waits

LOG = log.getLogger(__name__)

_FIRST_RETRY = 0.02
_LONGEST_RETRY = 1.0

#: A node's UUID, and its wait's attempt id.
Key = tuple[str, str | None]


@dataclasses.dataclass(eq=False)
class _Entry:
    key: Key
    context: Any
    judge: resume.Judge
    future: waits.Pending | None
    since: float = dataclasses.field(default_factory=time.monotonic)
    retry_in: float = _FIRST_RETRY


class Lot:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[Key, _Entry] = {}
        # Taking a lock waits on the database, which the waiter must not do.
        self._resumer = futurist.ThreadPoolExecutor(max_workers=1)
        # Nodes released together must not fill the pool: other operations
        # need it, and one that has grown to its limit refuses all work.
        self._workers = threading.Semaphore(
            max(1, cfg.CONF.conductor.workers_pool_size // 4)
        )

    def __contains__(self, key: Key) -> bool:
        return key in self._entries

    def hold(
        self,
        node_uuid: str,
        wait: stored.StoredWait,
        context: Any,
        future: waits.Pending,
        earlier: float = 0.0,
    ) -> None:
        """Wake a node when its wait ends."""
        judge = functools.partial(
            waits.conclude, phase=wait.phase, future=future, earlier=earlier
        )
        entry = _Entry((node_uuid, wait.attempt), context, judge, future)
        self._put(entry)
        future.add_done_callback(lambda _: self._wake(entry))

    def wake(self, key: Key, context: Any, judge: resume.Judge) -> None:
        """Wake a node now, in place of whatever it was waiting for."""
        entry = _Entry(key, context, judge, None)
        self._put(entry)
        self._wake(entry)

    def keep_only(self, keys: set[Key], older_than: float) -> None:
        with self._lock:
            entries = list(self._entries.values())
        for entry in entries:
            if entry.key not in keys and entry.since < older_than:
                self._drop(entry)

    def _put(self, entry: _Entry) -> None:
        with self._lock:
            previous = self._entries.get(entry.key)
            self._entries[entry.key] = entry
        if previous is not None:
            self._drop(previous)

    def _drop(self, entry: _Entry) -> None:
        with self._lock:
            if self._entries.get(entry.key) is entry:
                del self._entries[entry.key]
        if entry.future is not None:
            entry.future.cancel()

    def _wake(self, entry: _Entry) -> None:
        if self._entries.get(entry.key) is entry:
            self._resumer.submit(self._resume, entry)

    def _resume(self, entry: _Entry) -> None:
        node_uuid, attempt = entry.key
        self._workers.acquire()
        started = False
        try:
            manager = runtime.manager()
            if manager is None:
                return self._retry(entry)
            current = self._entries.get(entry.key) is entry
            if current and not seams.stopping(manager):
                started = resume.start(
                    manager,
                    entry.context,
                    node_uuid,
                    attempt,
                    entry.judge,
                    self._workers.release,
                )
        except exception.NodeLocked:
            return self._retry(entry)
        except exception.NoFreeConductorWorker:
            # The nodes queued behind this one would be refused as well.
            time.sleep(_FIRST_RETRY * 5)
            return self._wake(entry)
        except Exception:  # The periodic task finds the node again.
            LOG.exception('Node %s could not be resumed yet.', node_uuid)
        finally:
            if not started:
                self._workers.release()
        self._drop(entry)

    def _retry(self, entry: _Entry) -> None:
        timer = threading.Timer(entry.retry_in, self._wake, [entry])
        timer.daemon = True
        timer.start()
        entry.retry_in = min(entry.retry_in * 2, _LONGEST_RETRY)


_lot: Lot | None = None
_lot_lock = threading.Lock()


def lot() -> Lot:
    global _lot
    with _lot_lock:
        if _lot is None:
            _lot = Lot()
        return _lot

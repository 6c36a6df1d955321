"""Pass ids to something slow without waiting for it, in bounded memory."""

from collections.abc import Callable, Iterable
import contextlib
import itertools
import threading
import time

from oslo_log import log

LOG = log.getLogger(__name__)

#: Ids beyond this many are dropped; polling finds their ports.
CAPACITY = 10_000


class Outbox:
    """Sends at once when idle, and merges what arrives in the meantime.

    It has a thread only while it has work.
    """

    def __init__(
        self, name: str, send: Callable[[list[str]], object], gap: float = 0.0
    ) -> None:
        self._name = name
        self._send = send
        self._gap = gap
        self._lock = threading.Lock()
        self._ids: set[str] = set()
        self._busy = False
        self._failing = False

    def offer(self, ids: Iterable[str]) -> None:
        with self._lock:
            self._ids.update(itertools.islice(ids, CAPACITY - len(self._ids)))
            if not self._ids or self._busy:
                return
            # If no thread can be started, the ids are sent with the next
            # batch.
            with contextlib.suppress(RuntimeError):
                threading.Thread(
                    target=self._drain, name='neutron-sync-outbox', daemon=True
                ).start()
                self._busy = True

    def _drain(self) -> None:
        while ids := self._take():
            try:
                self._send(ids)
            except Exception as exc:  # noqa: BLE001 (each transport has its own)
                if not self._failing:
                    LOG.warning(
                        'Neutron events are not reaching %(name)s, where '
                        'polling stands in for them: %(error)s',
                        {'name': self._name, 'error': type(exc).__name__},
                    )
                self._failing = True
            else:
                self._failing = False
            time.sleep(self._gap)

    def _take(self) -> list[str]:
        with self._lock:
            ids, self._ids = list(self._ids), set()
            self._busy = bool(ids)
            return ids

"""Keep the plugin's waits from filling Ironic's pool of workers.

A pool that has once been full refuses all work until the conductor restarts.
So waits that stock Ironic would not make share a quarter of it.
"""

import collections
from collections.abc import Callable, Iterator
import contextlib
import threading

from oslo_config import cfg

FULL = "a quarter of the conductor's workers are waiting for Neutron already"


class Quota:
    """Counts nodes, as a node has one worker however many threads it uses."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: collections.Counter[str] = collections.Counter()

    @contextlib.contextmanager
    def place(self, node_uuid: str) -> Iterator[Callable[[], bool]]:
        """Yield a function that asks for a place, to keep for the block."""
        held = False

        def take() -> bool:
            nonlocal held
            with self._lock:
                holders = self._holders
                size = max(1, cfg.CONF.conductor.workers_pool_size // 4)
                room = node_uuid in holders or len(holders) < size
                if room and not held:
                    holders[node_uuid] += 1
                    held = True
                return held

        try:
            yield take
        finally:
            with self._lock:
                self._holders -= collections.Counter({node_uuid: held})

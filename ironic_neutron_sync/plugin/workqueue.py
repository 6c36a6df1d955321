"""Run a job for each node that needs one, on the plugin's own threads.

They are not Ironic's workers, because many nodes that are released together
would fill its pool, and a pool that has once been full refuses work for good.
"""

from collections.abc import Callable
import math
import threading

from oslo_log import log

from ironic_neutron_sync.waiter import clocks

LOG = log.getLogger(__name__)

#: After this many seconds a job is taken to be waiting for a BMC, and no
#: longer counts against the burst.
SLOW = 2.0
# On a conductor that is computing flat out every job is slow, and to start
# more makes each slower still. So most of such time does not count.
_DISCOUNT = 0.8

Job = Callable[[], object]


class Queue:
    """What to start, and when. A node has one entry and runs one job at most.

    :param size: how many jobs may run. A quarter of that may be started in a
        burst, so that they do not starve the conductor of CPU.
    """

    def __init__(self, clock: clocks.Clock, size: int) -> None:
        self._clock = clock
        self._size = size
        self._burst = max(1, size // 4)
        self._lock = threading.RLock()
        self._queued: dict[str, tuple[float, Job]] = {}
        #: When each running job began, less the discount until then.
        self._started: dict[str, float] = {}
        self._discounted = 0.0
        self._sampled = clock.monotonic(), clock.cpu()

    def add(self, node_uuid: str, job: Job, after: float = 0.0) -> None:
        """Queue a job. If the node has one, the earlier of the two stays."""
        with self._lock:
            due = self._clock.monotonic() + after
            if due < self._queued.get(node_uuid, (math.inf,))[0]:
                self._queued[node_uuid] = due, job

    def discard(self, node_uuid: str) -> None:
        """For a node's running job: drop the one that is queued behind it."""
        with self._lock:
            self._queued.pop(node_uuid, None)

    def next_start(self) -> float:
        """When ``take`` may have a job, unless one is added or ends first."""
        with self._lock:
            node_uuid = self._first()
            if node_uuid is None or len(self._started) >= self._size:
                return math.inf
            starts = sorted(self._started.values())
            full = len(starts) >= self._burst
            room = starts[-self._burst] + SLOW if full else -math.inf
            return max(room + self._discount(), self._queued[node_uuid][0])

    def take(self) -> tuple[str, Job] | None:
        """A job to start now; report its end with ``done``."""
        with self._lock:
            now = self._clock.monotonic()
            node_uuid = self._first()
            if node_uuid is None or self.next_start() > now:
                return None
            self._started[node_uuid] = now - self._discounted
            return node_uuid, self._queued.pop(node_uuid)[1]

    def done(self, node_uuid: str) -> None:
        with self._lock:
            del self._started[node_uuid]

    def _discount(self) -> float:
        then, cpu_then = self._sampled
        self._sampled = now, cpu = self._clock.monotonic(), self._clock.cpu()
        self._discounted += _DISCOUNT * min(cpu - cpu_then, now - then)
        return self._discounted

    def _first(self) -> str | None:
        idle = (uuid for uuid in self._queued if uuid not in self._started)
        return min(idle, key=lambda uuid: self._queued[uuid][0], default=None)


class ThreadedQueue(Queue):
    """A queue that runs its jobs. It has threads only while it has work."""

    def __init__(self, clock: clocks.Clock, size: int) -> None:
        super().__init__(clock, size)
        self._changed = threading.Condition(self._lock)
        self._dispatching = False

    def add(self, node_uuid: str, job: Job, after: float = 0.0) -> None:
        with self._lock:
            before = self._queued.get(node_uuid)
            super().add(node_uuid, job, after)
            # Each read of a waiting node asks for its timer again.
            if self._queued[node_uuid] is not before:
                self._changed.notify()
            if not self._dispatching:
                _start(self._dispatch)
                self._dispatching = True

    def done(self, node_uuid: str) -> None:
        with self._lock:
            super().done(node_uuid)
            self._changed.notify()

    def _dispatch(self) -> None:
        with self._lock:
            while self._queued:
                if taken := self.take():
                    self._launch(*taken)
                else:
                    delay = self.next_start() - self._clock.monotonic()
                    self._changed.wait(min(delay, threading.TIMEOUT_MAX))
            self._dispatching = False

    def _launch(self, node_uuid: str, job: Job) -> None:
        def run() -> None:
            try:
                job()
            finally:
                self.done(node_uuid)

        try:
            _start(run)
        except RuntimeError as exc:
            LOG.warning('No thread can resume node %s yet: %s', node_uuid, exc)
            self.done(node_uuid)
            self.add(node_uuid, job, SLOW)


def _start(target: Job) -> None:
    # A stopping conductor waits for its locks, and so for these threads.
    threading.Thread(target=target, name='neutron-sync', daemon=True).start()

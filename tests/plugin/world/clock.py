import contextlib
import datetime
import heapq
import itertools
import math
import threading

# Ironic cannot parse its own timestamps if they have no fraction.
START = datetime.datetime(
    2026, 1, 1, microsecond=123457, tzinfo=datetime.timezone.utc
)


class Clock:
    """Time passes only while something waits."""

    def __init__(self):
        self.seconds = self.computed = self._stepped = 0.0
        #: Does what goes on beside a blocked worker; returns its next delay.
        self.background = lambda: math.inf
        self._planned = []
        self._order = itertools.count()
        # Threads that wait side by side take turns, so their times add up.
        self._turn = threading.RLock()

    def now(self):
        return START + datetime.timedelta(seconds=self.seconds + self._stepped)

    def step(self, seconds):
        """Set the wall clock forward or back."""
        self._stepped += seconds

    def utcnow(self, with_timezone=False):
        return self.now() if with_timezone else self.now().replace(tzinfo=None)

    def monotonic(self):
        return self.seconds

    def cpu(self):
        return self.computed

    def later(self, seconds, action):
        entry = self.seconds + seconds, next(self._order), action
        heapq.heappush(self._planned, entry)

    def wait(self, event, seconds):
        self.advance(seconds, event.is_set)

    def sleep(self, seconds):
        self.advance(seconds)

    def advance(self, seconds, done=lambda: False, work=lambda: math.inf):
        # The main thread is blocked for as long as any other is at work.
        main = threading.current_thread() is threading.main_thread()
        with contextlib.nullcontext() if main else self._turn:
            self._advance(self.seconds + seconds, done, work)

    def _advance(self, end, done, work):
        for _ in range(100_000):
            while self._planned and self._planned[0][0] <= self.seconds:
                heapq.heappop(self._planned)[2]()
            delay = min(self.background(), work())
            if done() or (delay > 0 and self.seconds >= end):
                return
            planned = self._planned[0][0] if self._planned else math.inf
            if delay > 0:
                target = min(end, planned, self.seconds + delay)
                self.seconds = max(target, self.seconds + 1e-6)
        raise AssertionError('something is spinning')

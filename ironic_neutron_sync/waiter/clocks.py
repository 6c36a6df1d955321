"""Time, as an object that a test can replace."""

import datetime
import threading
import time

#: A smaller difference between the two clocks is not a step.
LEAST_STEP = datetime.timedelta(seconds=2)


class Clock:
    def now(self) -> datetime.datetime:
        """For what is stored, and so has to hold on another conductor."""
        return datetime.datetime.now(datetime.timezone.utc)

    def monotonic(self) -> float:
        return time.monotonic()

    def cpu(self) -> float:
        """The seconds for which this process has been computing."""
        return time.process_time()

    def wait(self, event: threading.Event, seconds: float) -> None:
        """Return when the event is set or the seconds have passed."""
        event.wait(seconds)


def epoch(clock: Clock) -> datetime.datetime:
    """What the wall clock would have shown at the monotonic one's zero.

    A thread that stalls between the two readings gets a later time, so this
    takes the earliest of several.
    """

    def read() -> datetime.datetime:
        uptime = datetime.timedelta(seconds=clock.monotonic())
        return clock.now() - uptime

    return min(read() for _ in range(3))


def step_since(
    clock: Clock, earlier: datetime.datetime
) -> datetime.timedelta | None:
    """How far the wall clock has stepped since ``epoch`` gave that time."""
    step = epoch(clock) - earlier
    return step if abs(step) >= LEAST_STEP else None

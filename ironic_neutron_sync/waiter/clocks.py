"""Time, as an object that a test can replace."""

import datetime
import threading
import time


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

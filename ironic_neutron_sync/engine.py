"""Turn reads into the outcomes of waits, one step at a time.

This is the waiter without its thread. A read is applied only to the waits
that were chosen before it was sent, so it is always younger than they are.
"""

from collections.abc import Callable, Iterable, Mapping
from concurrent import futures
import logging
import threading

from ironic_neutron_sync import client
from ironic_neutron_sync import errors
from ironic_neutron_sync import lean
from ironic_neutron_sync import rules
from ironic_neutron_sync import schedule

LOG = logging.getLogger(__name__)

Read = Callable[[Iterable[str]], Mapping[str, rules.Observation]]
Progress = Callable[[rules.Report], object]


class Engine:
    def __init__(
        self,
        read: Read,
        clock: Callable[[], float],
        poll_interval: float,
        on_read_error: Callable[[str], object] | None = None,
    ) -> None:
        self._read = read
        self._clock = clock
        self._on_read_error = on_read_error
        self._failing = False
        self._lock = threading.Lock()
        self.schedule = schedule.Schedule(poll_interval, clock())

    def watch(
        self,
        expectations: Iterable[rules.Expectation],
        timeout: float,
        on_progress: Progress | None = None,
    ) -> futures.Future[rules.Report]:
        future: futures.Future[rules.Report] = lean.future()
        wanted = tuple(expectations)
        if not wanted:
            future.set_result(rules.Report((), 0.0, rules.Trigger.START))
            return future
        with self._lock:
            now = self._clock()
            wait = schedule.Wait(
                wanted, future, on_progress, now, now + timeout, read_at=now
            )
            self.schedule.add(wait)
        future.add_done_callback(lambda _: self._claim(wait))
        return future

    def poke(self, port_ids: Iterable[str]) -> bool:
        with self._lock:
            return self.schedule.poke(port_ids)

    def cancel_all(self) -> None:
        with self._lock:
            waits = self.schedule.waits()
        for wait in waits:
            wait.future.cancel()

    def step(self) -> float:
        """Make one read if one is due; return the seconds to sleep."""
        with self._lock:
            started = self._clock()
            delay = self.schedule.next_read() - started
            if delay > 0:
                return delay
            batch = self.schedule.take(started)
        try:
            self._serve(batch, started)
        except BaseException:
            with self._lock:
                for wait in batch:
                    self.schedule.retry(wait)
            raise
        return 0.0

    def _serve(
        self, batch: Mapping[schedule.Wait, rules.Trigger], started: float
    ) -> None:
        seen = None
        failure = client.RequestFailed('an internal error; see the log')
        try:
            seen = self._read(
                want.port_id for wait in batch for want in wait.expectations
            )
        except client.RequestFailed as exc:
            failure = exc
        finally:
            self._record(started, failure if seen is None else None)
            for wait, trigger in batch.items():
                self._apply(wait, trigger, seen, failure)

    def _record(
        self, started: float, failure: client.RequestFailed | None
    ) -> None:
        with self._lock:
            if failure is None:
                self.schedule.pacer.succeeded(started, self._clock())
            else:
                self.schedule.pacer.failed(self._clock())
        if failure is None and self._failing:
            LOG.info('Neutron can be read again.')
        elif failure is not None and not self._failing:
            LOG.warning('Neutron cannot be read; retrying: %s', failure)
        self._failing = failure is not None
        if failure is not None:
            _notify(self._on_read_error, str(failure))

    def _apply(
        self,
        wait: schedule.Wait,
        trigger: rules.Trigger,
        seen: Mapping[str, rules.Observation] | None,
        failure: client.RequestFailed,
    ) -> None:
        ports = rules.assess(wait.expectations, seen)
        report = rules.Report(ports, self._clock() - wait.started, trigger)
        verdict = rules.decide(ports, expired=wait.read_at >= wait.deadline)
        if verdict is rules.Verdict.PENDING:
            self._reschedule(wait, report, failed=seen is None)
            _notify(wait.on_progress, report)
        elif not self._claim(wait):
            return
        elif verdict is rules.Verdict.PASSED:
            wait.future.set_result(report)
        elif verdict is rules.Verdict.FAILED:
            wait.future.set_exception(errors.PortFailed(report))
        elif seen is not None:
            wait.future.set_exception(errors.WaitTimeout(report))
        else:
            wait.future.set_exception(_unavailable(report, failure))

    def _reschedule(
        self, wait: schedule.Wait, report: rules.Report, failed: bool
    ) -> None:
        settled = sum(p.state is not rules.State.PENDING for p in report.ports)
        with self._lock:
            if failed:
                self.schedule.retry(wait)
            elif settled > wait.settled:
                wait.settled = settled
                self.schedule.hurry(wait, self._clock())
            # A retry, or a look for held-back events, owes its timing to the
            # event before it.
            follows_up = failed or self._clock() < wait.eager_until
            if follows_up and report.trigger is rules.Trigger.EVENT:
                wait.trigger = report.trigger

    def _claim(self, wait: schedule.Wait) -> bool:
        """Take a wait off the schedule; True if it is ours to complete."""
        with self._lock:
            removed = self.schedule.remove(wait)
        return removed and wait.future.set_running_or_notify_cancel()


def _unavailable(
    report: rules.Report, failure: client.RequestFailed
) -> errors.NeutronUnavailable:
    if failure.refused:
        return errors.NotAuthorized(report, str(failure))
    return errors.NeutronUnavailable(report, str(failure))


def _notify(callback: Callable[..., object] | None, argument: object) -> None:
    if callback is None:
        return
    try:
        callback(argument)
    except Exception:  # One caller's bug must not reach the other waits.
        LOG.exception('A callback of the port waiter failed.')

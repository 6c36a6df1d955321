"""Turn the snapshots of one of the public ``Waiter``'s waits into a future."""

from collections.abc import Callable, Iterable
from concurrent import futures

from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.waiter import engine
from ironic_neutron_sync.waiter import waits


def watch(
    poller: engine.Engine,
    expectations: Iterable[rules.Expectation],
    timeout: float,
    on_progress: Callable[[rules.Report], object] | None = None,
) -> futures.Future[rules.Report]:
    future: futures.Future[rules.Report] = futures.Future()
    wanted = tuple(expectations)
    if not wanted:
        future.set_result(rules.Report((), 0.0, rules.Trigger.START))
        return future

    def judge(wait: waits.Wait, snapshot: snapshots.Snapshot) -> int:
        ports = rules.assess(wanted, snapshot.observations)
        elapsed = poller.clock() - wait.started
        report = rules.Report(ports, elapsed, snapshot.trigger)
        verdict = rules.decide(ports, expired=snapshot.last)
        if verdict is rules.Verdict.PENDING:
            engine.notify(on_progress, report)
        elif poller.stop(wait) and future.set_running_or_notify_cancel():
            if verdict is rules.Verdict.PASSED:
                future.set_result(report)
            else:
                future.set_exception(_error(verdict, report, snapshot))
        return rules.settled(ports)

    wait = poller.follow(wanted, timeout, judge)
    # Whoever waits for a cancelled future has to be told.
    future.add_done_callback(
        lambda _: poller.stop(wait) and future.set_running_or_notify_cancel()
    )
    return future


def _error(
    verdict: rules.Verdict, report: rules.Report, snapshot: snapshots.Snapshot
) -> errors.WaitError:
    if verdict is rules.Verdict.FAILED:
        return errors.PortFailed(report)
    if snapshot.failure:
        return errors.unanswered(report, snapshot.failure, snapshot.refused)
    return errors.WaitTimeout(report)

"""Wait in place, and turn the end of any wait into Ironic's terms."""

from collections.abc import Sequence
from concurrent import futures
import dataclasses
import logging
import time
from typing import Any

from ironic.common import exception

from ironic_neutron_sync import conf
from ironic_neutron_sync import errors
from ironic_neutron_sync import explain
from ironic_neutron_sync import rules
from ironic_neutron_sync.plugin import runtime
from ironic_neutron_sync.plugin import seams
from ironic_neutron_sync.plugin import telemetry

# A stopping conductor joins its workers, so a wait in place would hold it up.
_SHUTDOWN_GRACE = 10.0

_OUTCOMES = {
    errors.PortFailed: 'port_failed',
    errors.WaitTimeout: 'timed_out',
    errors.NeutronUnavailable: 'neutron_unavailable',
    errors.NotAuthorized: 'not_authorized',
}

Pending = futures.Future[rules.Report]


def in_place(
    task: Any,
    phase: str,
    ports: Sequence[rules.Expectation],
    timeout: float | None = None,
) -> rules.Report | None:
    """Hold this worker until the ports are ready, as the node's mode says."""
    settings = runtime.settings_for(task.node)
    if settings.mode is conf.Mode.OFF or not ports:
        return None
    future = runtime.waiter().watch(
        ports, settings.timeout if timeout is None else timeout
    )
    return block(task, phase, future)


def block(task: Any, phase: str, future: Pending) -> rules.Report | None:
    give_up = None
    while not futures.wait([future], timeout=1).done:
        if give_up is None and _told_to_stop():
            give_up = time.monotonic() + _SHUTDOWN_GRACE
        if give_up and time.monotonic() >= give_up and future.cancel():
            fail(
                task,
                f'The conductor was stopped before the {phase} ports were '
                'ready. Repeat the operation.',
            )
            return None
    return conclude(task, phase, future)


def conclude(
    task: Any, phase: str, future: Pending, earlier: float = 0.0
) -> rules.Report | None:
    """Record how a wait ended, and raise NetworkError if that is fatal.

    :param earlier: seconds waited before this process took the wait over.
    """
    try:
        report = _shift(future.result(), earlier)
    except errors.WaitError as exc:
        report = _shift(exc.report, earlier)
        telemetry.wait_ended(phase, _OUTCOMES[type(exc)], report)
        error = exc
    else:
        _note_passed(task, phase, report)
        return report
    # Outside the handler, as oslo.log would append the error to each line.
    fail(task, errors.describe(error, _subject(phase), report.elapsed), error)
    return None


def _subject(phase: str) -> str:
    return f'{phase.capitalize()} port'


def _note_passed(task: Any, phase: str, report: rules.Report) -> None:
    telemetry.wait_ended(phase, 'passed', report)
    ready = sum(port.state is rules.State.READY for port in report.ports)
    text = (
        f'{ready} of {len(report.ports)} {phase} ports ready after '
        f'{report.elapsed:.1f} s (woken by {report.trigger}).'
    )
    if notes := explain.notes(report, _subject(phase)):
        text = f'{text} Going on without the others. {notes}'
    telemetry.note(task.node, text, logging.WARNING if notes else logging.INFO)


def fail(task: Any, text: str, cause: Exception | None = None) -> None:
    """Raise NetworkError, or only take note if the node's mode is lenient."""
    mode = runtime.settings_for(task.node).mode
    if mode is conf.Mode.ENFORCE:
        telemetry.failure(task.node, text)
        # Ironic adds a full stop of its own to the error of a step.
        raise exception.NetworkError(text.removesuffix('.')) from cause
    telemetry.note(task.node, f'{text} Going on, as the mode is {mode}.')


def neutron_is_down(error: Exception) -> bool:
    """Whether cleaning up after this error could only hang or fail."""
    return isinstance(error.__cause__, errors.NeutronUnavailable)


def _told_to_stop() -> bool:
    manager = runtime.manager()
    return bool(manager) and seams.stopping(manager) and not seams.draining()


def _shift(report: rules.Report, seconds: float) -> rules.Report:
    return dataclasses.replace(report, elapsed=report.elapsed + seconds)

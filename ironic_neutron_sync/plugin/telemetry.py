"""Tell operators what happened: the log, node history and metrics."""

import dataclasses
import functools
import logging
import time
from typing import Any

from ironic.common import metrics_utils
from ironic.conductor import utils as conductor_utils
from oslo_log import log

from ironic_neutron_sync import releases
from ironic_neutron_sync import rules

LOG = log.getLogger(__name__)

# ironic-prometheus-exporter drops what is outside Ironic's own prefixes.
_PREFIX = 'ironic.drivers.modules.neutron_sync'
_EVENT_TYPE = 'neutron-sync'


@dataclasses.dataclass
class EventHint:
    """Notices that gates open by polling and no event ever comes."""

    AFTER = 5
    EVERY = 3600.0

    heard_event: bool = False
    polled: int = 0
    quiet_until: float = 0.0

    def due_after_poll(self, now: float) -> bool:
        self.polled += 1
        early = self.polled < self.AFTER or now < self.quiet_until
        if self.heard_event or early:
            return False
        self.quiet_until = now + self.EVERY
        return True


hint = EventHint()


def note(node: Any, text: str, level: int = logging.WARNING) -> None:
    """One log line and one entry in node history."""
    LOG.log(
        level, 'Node %(node)s: %(text)s', {'node': node.uuid, 'text': text}
    )
    # error=True would set last_error, which turns fast track off mid-deploy.
    conductor_utils.node_history_record(
        node, event=text, event_type=_EVENT_TYPE, error=False
    )


def failure(node: Any, text: str) -> None:
    """One log line; Ironic puts the error that is raised into history."""
    LOG.error('Node %(node)s: %(text)s', {'node': node.uuid, 'text': text})


def wait_ended(phase: str, outcome: str, report: rules.Report) -> None:
    metrics = _metrics()
    metrics.send_timer(_name(f'wait_time.{phase}'), report.elapsed * 1000)
    metrics.send_counter(_name(f'outcome.{outcome}'), 1)
    if outcome != 'passed':
        return
    metrics.send_counter(_name(f'woken_by.{report.trigger}'), 1)
    if (
        report.trigger is rules.Trigger.POLL
        and hint.due_after_poll(time.monotonic())
        and releases.installed() >= releases.FIRST_WITH_MIDDLEWARE
    ):
        LOG.warning(
            'Waits keep ending by polling, and no event from Neutron has '
            'reached this conductor. That is safe but slower. Check [api]'
            'middleware in ironic.conf and [ironic]enable_notifications in '
            'neutron.conf, or run "ironic-neutron-sync check".'
        )


def read_failed(reason: str) -> None:
    _metrics().send_counter(_name('neutron_errors'), 1)


def waits_in_progress(count: int) -> None:
    _metrics().send_gauge(_name('waits_in_progress'), count)


def _name(name: str) -> Any:
    return _metrics().get_metric_name(name)


@functools.cache
def _metrics() -> Any:
    return metrics_utils.get_metrics_logger(_PREFIX)

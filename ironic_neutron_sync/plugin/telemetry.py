"""Tell operators what happened: the log, node history and metrics."""

import dataclasses
import functools
import logging
from typing import Any

from ironic.conductor import utils
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.neutron import redaction
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams

LOG = log.getLogger(__name__)

# ironic-prometheus-exporter drops what is outside Ironic's own prefixes.
_PREFIX = 'ironic.drivers.modules.neutron_sync'
_EVENT_TYPE = 'neutron-sync'
_LONGEST = 8000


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


def safe(text: str) -> str:
    """A text may quote one of Ironic's errors, with the SDK's URL in it."""
    return explain.plain(redaction.redact(text), _LONGEST)


def inform(node: protocols.IronicNode, text: str) -> None:
    """One log line, for what is routine."""
    _log(node, text, logging.INFO)


def note(
    node: protocols.IronicNode, text: str, level: int = logging.WARNING
) -> None:
    """One log line and one entry in node history."""
    _log(node, text, level)
    _add_to_history(node, safe(text), _EVENT_TYPE)


def failure(node: protocols.IronicNode, text: str) -> None:
    """One log line; Ironic puts the error that is raised into history."""
    _log(node, text, logging.ERROR)


def hold_ended(
    node: protocols.IronicNode, found: summary.Summary, lead: str
) -> None:
    """:param lead: sentences to put before the one on its times."""
    text = f'{lead} {summary.sentence(found)}'.lstrip()
    _log(node, text, logging.WARNING if found.note else logging.INFO)
    _add_to_history(node, summary.event(found, lead), summary.EVENT_TYPE)
    _metrics().send_counter(_name(f'outcome.{found.outcome}'), 1)
    _time(f'hold_time.{found.phase}', found.total)
    _time(f'bind_time.{found.phase}', found.bind)
    if found.active is not None:
        _time(f'active_time.{found.phase}', found.active)
    proofs_held(found)


def proofs_held(found: summary.Summary) -> None:
    for proof, seconds in found.proofs.items():
        _time(f'proof_time.{proof}', seconds)


def powered_on(node: protocols.IronicNode, found: summary.PowerOn) -> None:
    inform(node, summary.sentence(found))
    _time(f'power_on_time.{found.phase}', found.seconds)


def boot_ended(
    node: protocols.IronicNode, found: boot_summary.BootSummary
) -> None:
    booted = found.outcome is boot_summary.BootOutcome.BOOTED
    level = logging.INFO if booted else logging.WARNING
    _log(node, boot_summary.sentence(found), level)
    _add_to_history(node, boot_summary.event(found), boot_summary.EVENT_TYPE)
    # The exporter would drop "boot." from the name.
    _metrics().send_counter(_name(f'boots.{found.outcome}'), 1)
    if found.script_after is not None:
        _time(f'script_time.{found.phase}', found.script_after)
    if found.agent_after is not None:
        _time(f'agent_time.{found.phase}', found.agent_after)


def boots_in_progress(count: int) -> None:
    _metrics().send_gauge(_name('boots_in_progress'), count)


def bound_again() -> None:
    _metrics().send_counter(_name('bind_retries'), 1)


def ovn_failed(reason: str) -> None:
    _metrics().send_counter(_name('ovn_errors'), 1)


def woken(trigger: rules.Trigger, hint: EventHint, now: float) -> None:
    _metrics().send_counter(_name(f'woken_by.{trigger}'), 1)
    if (
        trigger is rules.Trigger.POLL
        and hint.due_after_poll(now)
        and 'neutron-sync' in getattr(cfg.CONF.api, 'middleware', ())
    ):
        LOG.warning(
            'Waits keep ending by polling, and no event from Neutron has '
            'reached this conductor, although [api]middleware is set. That is '
            'safe but slower. Run "ironic-neutron-sync check" with '
            "Neutron's files, to try its notifier."
        )


def read_failed(reason: str) -> None:
    _metrics().send_counter(_name('neutron_errors'), 1)


def waits_in_progress(count: int) -> None:
    _metrics().send_gauge(_name('waits_in_progress'), count)


def _log(node: protocols.IronicNode, text: str, level: int) -> None:
    values = {'node': node.uuid, 'text': safe(text)}
    LOG.log(level, 'Node %(node)s: %(text)s', values)


def _add_to_history(node: protocols.IronicNode, text: str, kind: str) -> None:
    # error=True would set last_error, which turns fast track off mid-deploy.
    utils.node_history_record(node, event=text, event_type=kind, error=False)


def _time(name: str, seconds: float) -> None:
    _metrics().send_timer(_name(name), seconds * 1000)


def _name(name: str) -> Any:
    return _metrics().get_metric_name(name)


@functools.cache
def _metrics() -> Any:
    return seams.metrics_logger(_PREFIX)

"""Tell operators how a Hold ended, and turn that into Ironic's terms."""

import dataclasses
import logging

from ironic.common import exception

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.model import tenant_text
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin import tenant_view
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import timing
from ironic_neutron_sync.waiter import feeds

_OUTCOMES = {
    errors.PortFailed: summary.Outcome.PORT_FAILED,
    errors.OtherNetwork: summary.Outcome.PORT_FAILED,
    errors.WaitTimeout: summary.Outcome.TIMED_OUT,
    errors.NeutronUnavailable: summary.Outcome.NEUTRON_UNAVAILABLE,
    errors.NotAuthorized: summary.Outcome.NOT_AUTHORIZED,
}


@dataclasses.dataclass(frozen=True)
class Failure:
    """The operation must not go on."""

    text: str
    #: Cleaning up in Neutron could only hang or fail.
    neutron_is_down: bool = False
    #: Stands for the text where a tenant would read it.
    short: str = tenant_text.INTERRUPTED
    #: The deciding read showed a port bound to another server.
    port_taken: bool = False

    def exception(self, node: protocols.IronicNode) -> Exception:
        # Ironic adds a full stop of its own to the error of a step.
        whole = self.text.removesuffix('.')
        return tenant_view.error(
            exception.NetworkError, node, whole, self.short
        )


#: A report if the ports are ready; None if the node goes on without one.
Outcome = rules.Report | Failure | None


def conclude(
    conductor: process.Conductor,
    task: protocols.Task,
    observer: feeds.Observer,
    decision: decide.Ready | decide.Failed,
) -> Outcome:
    node, hold, phase = task.node, observer.hold, observer.hold.phase
    timing.ended(conductor, task, hold, _name(hold, decision), observer.seen)
    subject = f'{phase.capitalize()} port'
    if isinstance(decision, decide.Ready):
        _passed(conductor, node, phase, subject, decision.report)
        return decision.report
    error = decision.error
    telemetry.wait_ended(phase, error.report)
    text = errors.describe(error, subject) + _tries(hold, error.report)
    down = isinstance(error, errors.NeutronUnavailable)
    short = tenant_text.of_wait(error, phase)
    taken = any(map(_taken, error.report.ports))
    return by_mode(conductor, node, Failure(text, down, short, taken))


def interrupted(
    conductor: process.Conductor,
    task: protocols.Task,
    observer: feeds.Observer,
) -> None:
    """Account for a Hold that ends with no decision."""
    name = summary.Outcome.INTERRUPTED
    timing.ended(conductor, task, observer.hold, name, observer.seen)


def by_mode(
    conductor: process.Conductor, node: protocols.IronicNode, failure: Failure
) -> Failure | None:
    """Uphold a failure, or only take note if the node's mode is lenient."""
    mode = conductor.settings_for(node).mode
    if mode is holds.Mode.ENFORCE:
        telemetry.failure(node, failure.text)
        return failure
    telemetry.note(node, f'{failure.text} Going on, as the mode is {mode}.')
    return None


def switched_off(
    node: protocols.IronicNode, hold: holds.Hold
) -> Failure | None:
    """Stop waiting. A refused bind fails the operation in this mode too."""
    # An unanswered bind may have left its port unbound, and no read follows.
    owed = [b for b in hold.bindings if b.tries.owed or b.tries.lost]
    bootable = [b for b in hold.bindings if b.need is rules.Need.ANY]
    for binding in owed:
        if binding.need is rules.Need.REQUIRED or (
            binding in bootable and all(b in owed for b in bootable)
        ):
            failure = Failure(
                f'{hold.phase.capitalize()} port {binding.port} could not be '
                f'bound ({explain.plain(binding.tries.failure, 300)}), and is '
                'not tried again, as the mode is off.',
                short=tenant_text.NOT_SET_UP,
            )
            telemetry.failure(node, failure.text)
            return failure
    telemetry.note(node, 'No longer waiting, as the mode is off.')
    return None


def _name(
    hold: holds.Hold, decision: decide.Ready | decide.Failed
) -> summary.Outcome:
    if isinstance(decision, decide.Failed):
        return _OUTCOMES[type(decision.error)]
    found = {port.state for port in decision.report.ports}
    if hold.left_out or found & {rules.State.PENDING, rules.State.FAILED}:
        return summary.Outcome.DEGRADED
    return summary.Outcome.PASSED


def _taken(port: rules.PortReport) -> bool:
    seen = port.observation
    return port.cause is rules.Cause.OTHER_HOST and bool(seen and seen.host)


def _tries(hold: holds.Hold, report: rules.Report) -> str:
    """How often the ports that did not get there were bound."""
    most = max(
        (
            binding.tries.count
            for binding, port in zip(hold.bindings, report.ports, strict=True)
            if port.state is not rules.State.READY
        ),
        default=0,
    )
    return f' Tried {most} times.' if most > 1 else ''


def _passed(
    conductor: process.Conductor,
    node: protocols.IronicNode,
    phase: needs.Phase,
    subject: str,
    report: rules.Report,
) -> None:
    found = [port.state for port in report.ports]
    others = any(p.expectation.kind != kinds.Kind.PORT for p in report.ports)
    what = 'resources' if others else 'ports'
    telemetry.wait_ended(phase, report)
    telemetry.woken(
        report.trigger, conductor.hint, conductor.clock.monotonic()
    )
    text = (
        f'{found.count(rules.State.READY)} of {len(found)} {phase} {what} '
        f'ready after {report.elapsed:.1f} s (woken by {report.trigger}).'
    )
    if notes := explain.notes(report, subject):
        text = f'{text} Going on without the others. {notes}'
    if caveats := explain.caveats(report, subject):
        text = f'{text} {caveats}'
    level = logging.WARNING if notes or caveats else logging.INFO
    telemetry.note(node, text, level)

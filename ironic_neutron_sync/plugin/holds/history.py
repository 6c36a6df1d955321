"""Put the end of each Hold into history, the log and the metrics."""

import dataclasses

from ironic_neutron_sync.model import effects
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.model import timing
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin import tenant_view
from ironic_neutron_sync.plugin.compat import protocols


def record(
    conductor: process.Conductor,
    task: protocols.Task,
    ended: effects.RecordEnd,
) -> None:
    """Write one row, which is all that a healthy Hold writes."""
    node, hold, report = task.node, ended.hold, ended.report
    known = nics.describe(task).nics if hold.left_out else ()
    left_out = [nic for nic in known if nic.uuid in hold.left_out]
    found = timing.summarize(
        hold, ended.progress, ended.outcome, left_out, conductor.clock.now()
    )
    lead = telemetry.safe(ended.note)
    found = dataclasses.replace(found, note=lead, instance=node.instance_uuid)
    if failure := ended.failure:
        told = tenant_view.wording(node, failure.text, failure.short)
        found = dataclasses.replace(
            found,
            error=telemetry.safe(failure.text),
            reported=telemetry.safe(told).rstrip('.') if ended.upheld else '',
        )
    if report:
        note = telemetry.safe(_reservations(hold, report))
        found = dataclasses.replace(found, woken_by=report.trigger, note=note)
        lead = f'{_ready(hold, report)} {note}'.rstrip()
        telemetry.woken(
            report.trigger, conductor.hint, conductor.clock.monotonic()
        )
    earlier = conductor.last_holds.get(task)
    if report and earlier and earlier.attempt == hold.attempt:
        # The Hold is counted already; this was its wait for late options.
        (telemetry.note if found.note else telemetry.inform)(node, lead)
        telemetry.proofs_held(found)
        return
    telemetry.hold_ended(node, found, lead)
    conductor.last_holds[task] = found


def powered_on(conductor: process.Conductor, task: protocols.Task) -> None:
    """After any node's power-on: time it, if this task has held it back."""
    if found := conductor.last_holds.pop(task, None):
        seconds = (conductor.clock.now() - found.began).total_seconds()
        telemetry.powered_on(
            task.node,
            summary.PowerOn(
                attempt=found.attempt,
                phase=found.phase,
                seconds=round(seconds, 2),
            ),
        )


def _ready(hold: holds.Hold, report: rules.Report) -> str:
    ready = sum(port.state is rules.State.READY for port in report.ports)
    others = any(p.expectation.kind != kinds.Kind.PORT for p in report.ports)
    return (
        f'{ready} of {len(report.ports)} {hold.phase} '
        f'{"resources" if others else "ports"} ready after '
        f'{report.elapsed:.1f} s.'
    )


def _reservations(hold: holds.Hold, report: rules.Report) -> str:
    """The ports that the node goes without, and what is not proven."""
    if missing := explain.notes(report, hold.subject):
        missing = f'Going on without the others. {missing}'
    return f'{missing} {explain.caveats(report, hold.subject)}'.strip()

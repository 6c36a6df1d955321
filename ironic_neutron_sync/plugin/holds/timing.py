"""Put the times of each Hold into history, the log and the metrics."""

from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.model import timing
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.compat import protocols


def ended(
    conductor: process.Conductor,
    task: protocols.Task,
    hold: holds.Hold,
    outcome: summary.Outcome,
    seen: snapshots.Seen | None = None,
) -> None:
    # Loading the NICs takes queries, and the node is waiting for its power-on.
    known = nics.describe(task).nics if hold.left_out else ()
    left_out = [nic for nic in known if nic.uuid in hold.left_out]
    now = conductor.clock.now()
    found = timing.summarize(hold, seen, outcome, left_out, now)
    earlier = conductor.last_holds.get(task)
    passed = outcome in (summary.Outcome.PASSED, summary.Outcome.DEGRADED)
    if passed and earlier and earlier.attempt == hold.attempt:
        # The Hold is counted already; this was its wait for late options.
        return telemetry.proofs_held(found)
    telemetry.hold_ended(task.node, found)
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

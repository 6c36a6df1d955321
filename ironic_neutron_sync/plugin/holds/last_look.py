"""Before a node goes on: is it on its own network, and on no other?"""

from collections.abc import Sequence
import datetime

from ironic.common import exception
from ironic.common import states

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import clearing
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import occupancy
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.waiter import feeds

# Seconds to wait for the ports to be read again, if the look was slow.
_REREAD = 60.0
_AFTER_OUTAGE = datetime.timedelta(seconds=2)


def confirm(
    conductor: process.Conductor,
    task: protocols.Task,
    observer: feeds.Observer,
    decision: decide.Ready,
) -> decide.Decision:
    """Clear what was bound during the wait, and decide again."""
    hold = observer.hold
    running = occupancy.of(task, hold.phase) is policy.Occupancy.RUNNING
    if running or hold.phase is needs.Phase.REQUESTED:
        return decision
    door = doors.Door(conductor, task, hold.phase)
    try:
        late = clearing.clear_again(door, [p.port_id for p in hold.ports])
    except exception.NetworkError as exc:
        now = conductor.clock.now()
        if retries.is_outage(exc) and hold.remaining(now):
            observer.discard_reads()
            return decide.KeepWaiting(now + _AFTER_OUTAGE)
        text = clearing.problem(hold.phase, exc)
        return decide.Failed(errors.OtherNetwork(decision.report, text))
    return _doubt(conductor, task, observer, decision, late) or (
        observer.decide_afresh(_REREAD)
    )


def _doubt(
    conductor: process.Conductor,
    task: protocols.Task,
    observer: feeds.Observer,
    decision: decide.Ready,
    late: Sequence[policy.Late],
) -> decide.Decision | None:
    """Waiting sees a late unplug through, but undoes no late plug."""
    if not late:
        return None
    hold, node = observer.hold, task.node
    tenant = hold.phase is needs.Phase.TENANT
    deploying = node.provision_state in (states.DEPLOYING, states.DEPLOYWAIT)
    plug = next((each for each in late if each.network), None)
    reset = policy.last_reset(late, conductor.clock.now())
    cause = plug if tenant and plug else reset
    # A server that returns from a servicing or a rescue is not kept off.
    if cause is None or (tenant and not deploying):
        telemetry.note(node, f'Going on, although {_running(late[0])}.')
        return None
    if cause is plug or cause.until > hold.deadline:
        text = clearing.problem(hold.phase, f'Cause: {_running(cause)}')
        return decide.Failed(errors.OtherNetwork(decision.report, text))
    telemetry.note(node, f'The boot waits, as {_running(cause)}.')
    observer.not_before = cause.until
    return decide.KeepWaiting(cause.until)


def _running(late: policy.Late) -> str:
    return f'{late}, and may be running until {late.until:%H:%M:%S} UTC'

"""Bind a Hold's ports again, or nudge them, as ``decide`` asks."""

from collections.abc import Sequence

from ironic.common import exception
from oslo_log import log

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import boot_request
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import retries

LOG = log.getLogger(__name__)


def send(
    door: doors.Door, due: Sequence[decide.Repair]
) -> dict[str, needs.Tries]:
    """Send each request once, and return the ports' tries."""
    for repair in due:
        if repair.remedy is decide.Remedy.REBIND:
            telemetry.bound_again()
    outcomes = door.each(
        lambda repair: _request(door, repair),
        due,
        lambda repair: door.facts.node.links_of(str(repair.binding.port)),
    )
    now = door.conductor.clock.now()
    return {
        repair.port_id: retries.after_failure(repair.binding.tries, error, now)
        if (error := outcome.exception())
        else outcome.result()
        for repair, outcome in zip(due, outcomes, strict=True)
    }


def _request(door: doors.Door, repair: decide.Repair) -> needs.Tries:
    before, clock = repair.binding.tries, door.conductor.clock
    if repair.remedy is decide.Remedy.NUDGE:
        try:
            door.update(repair.port_id, {})
        except client.RequestFailed as exc:
            LOG.warning('Port %s was not updated: %s', repair.port_id, exc)
        return before.nudged(clock.now())
    unbound = False
    try:
        unbound = _unbind(door, repair)
        _bind(door, repair.binding)
    except Exception as exc:
        if failures.classify(exc).kind is failures.FailureKind.BUG:
            raise
        # A proof needs a bind that was answered.
        owed = not unbound or bool(repair.binding.stake)
        return retries.after_failure(before, exc, clock.now(), owed)
    return before.accepted(clock.now())


def _unbind(door: doors.Door, repair: decide.Repair) -> bool:
    """Return False if the port stays bound, for a running server's sake.

    An update of a bound port gets 200 even if the switch fails again, so only
    a new bind gets an answer that tells. Without it the status has to tell,
    and an ACTIVE that was there before proves nothing.
    """
    try:
        door.unbind(repair.port_id)
    except doors.NotSent as exc:
        seen = repair.port.observation
        active = seen is not None and seen.status == 'ACTIVE'
        if exc.rule is not policy.Rule.IN_USE or active:
            raise
        return False
    return True


def _bind(door: doors.Door, binding: needs.Binding) -> None:
    task, port_id = door.task, str(binding.port)
    if needs.kept_as(door.facts.node.flat, door.phase) is needs.Phase.TENANT:
        door.stock(lambda: task.driver.network.bind_vif(task, port_id))
        return
    nic = next((nic for nic in task.ports if nic.uuid == binding.nic), None)
    if nic is None:
        raise exception.PortNotFound(port=binding.nic)
    door.update(port_id, boot_request.binding(task, nic))

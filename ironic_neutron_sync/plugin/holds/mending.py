"""Make the repairs that ``decide`` asks for. The caller holds the lock."""

from collections.abc import Mapping
import dataclasses

from ironic.common import exception
from ironic.common import states
from oslo_log import log

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import record
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import boot_request
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.waiter import feeds

LOG = log.getLogger(__name__)


def mend(
    conductor: process.Conductor,
    task: protocols.Task,
    observer: feeds.Observer,
    decision: decide.Mend,
) -> None:
    """Send each request once. After a rebind, only later reads count."""
    hold, node, repairs = observer.hold, task.node, decision.repairs
    for repair in repairs:
        telemetry.note(node, _announcement(hold, repair))
        if repair.remedy is decide.Remedy.REBIND:
            telemetry.bound_again()
    # A port that a crash leaves unbound must not pass for somebody's doing.
    now = conductor.clock.now()
    if interrupted := {
        repair.port_id: repair.binding.tries.refused(now, needs.INTERRUPTED)
        for repair in repairs
        if repair.remedy is decide.Remedy.REBIND
    }:
        observer.discard_reads()
        record.save(node, _with_tries(hold, interrupted))
    # On an active node, a Hold is that of a VIF attach.
    active = node.provision_state == states.ACTIVE
    attaching = [str(b.port) for b in hold.bindings] if active else []
    door = doors.Door(conductor, task, hold.phase, attaching)
    outcomes = door.each(
        lambda repair: _request(door, repair),
        repairs,
        lambda repair: door.facts.node.links_of(str(repair.binding.port)),
    )
    observer.hold = _with_tries(
        hold,
        {
            repair.port_id: outcome.result()
            for repair, outcome in zip(repairs, outcomes, strict=True)
        },
    )
    record.save(node, observer.hold)


def _announcement(hold: holds.Hold, repair: decide.Repair) -> str:
    port = repair.port
    subject = (
        f'{hold.phase.capitalize()} port {explain.name(port.expectation)} '
        f'{explain.condition(port)}'
    )
    if repair.remedy is decide.Remedy.NUDGE:
        return (
            f'{subject}. Sending an empty update, in case Neutron lost track.'
        )
    done, allowed = repair.binding.tries.count, (hold.retries or 0) + 1
    counted = f' That was try {done} of {allowed}.' if done else ''
    return f'{subject}.{counted} Binding it again.'


def _with_tries(
    hold: holds.Hold, changed: Mapping[str, needs.Tries]
) -> holds.Hold:
    bindings = tuple(
        dataclasses.replace(b, tries=changed.get(want.port_id, b.tries))
        for b, want in zip(hold.bindings, hold.ports, strict=True)
    )
    return dataclasses.replace(hold, bindings=bindings)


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
    except Exception as exc:  # noqa: BLE001 (it becomes the Hold's failure)
        return retries.after_failure(before, exc, clock.now(), not unbound)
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
    else:
        door.update(port_id, boot_request.binding(task, _nic(task, binding)))


def _nic(task: protocols.Task, binding: needs.Binding) -> protocols.IronicPort:
    for port in task.ports:
        if port.uuid == binding.nic:
            return port
    raise exception.PortNotFound(port=binding.nic)

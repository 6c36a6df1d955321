"""Turn what Ironic does with a locked node into the events of its Hold."""

from collections.abc import Iterable, Iterator, Mapping
import contextlib
import dataclasses
import datetime
import functools

from ironic.common import exception
from ironic.common import states
from ironic.conductor import utils
from oslo_config import cfg
from oslo_utils import uuidutils

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import events
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import isolation
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import tenant_view
from ironic_neutron_sync.plugin.binding import boot_ports
from ironic_neutron_sync.plugin.binding import dhcp
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import guard
from ironic_neutron_sync.plugin.binding import handover
from ironic_neutron_sync.plugin.binding import occupancy
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import conditions
from ironic_neutron_sync.plugin.holds import lookout
from ironic_neutron_sync.plugin.holds import operations
from ironic_neutron_sync.plugin.holds import parking
from ironic_neutron_sync.plugin.holds import record
from ironic_neutron_sync.plugin.holds import runner

_Task = protocols.Task


def new_hold(
    conductor: process.Conductor,
    task: _Task,
    phase: needs.Phase,
    wanted: Iterable[needs.Binding],
    operation: str = holds.IN_PLACE,
    timeout: float | None = None,
) -> holds.Hold:
    """A Hold that starts now, by default with the node's timeout."""
    settings = conductor.settings_for(task.node)
    now = conductor.clock.now()
    seconds = settings.timeout if timeout is None else timeout
    bindings = tuple(wanted)
    if phase is not needs.Phase.REQUESTED:
        bindings = as_configured(settings, bindings)
    try:
        needs.expectations(bindings)
    except ValueError as exc:
        raise exception.NetworkError(f'Neutron {exc}') from None
    off = settings.mode is holds.Mode.OFF
    latest = conductor.latest.get(task)
    return holds.Hold(
        attempt=uuidutils.generate_uuid(),
        operation=operation,
        owner=conductor.host,
        phase=phase,
        stage=holds.Stage.BINDING,
        bindings=bindings,
        since=now,
        deadline=now + datetime.timedelta(seconds=seconds),
        grace=settings.grace_period,
        retries=0 if off else settings.bind_retries,
        boot=latest.boot if latest else None,
    )


def as_configured(
    settings: conf.Settings, wanted: Iterable[needs.Binding]
) -> tuple[needs.Binding, ...]:
    """A node's own ports, with the proofs that the options ask of them."""
    return tuple(
        dataclasses.replace(
            binding,
            subports=settings.wait_for_subports,
            drivers=settings.trusted_drivers,
        )
        for binding in wanted
    )


def send(
    conductor: process.Conductor,
    task: _Task,
    hold: holds.Hold | None,
    event: events.Event,
    threshold: operations.Operation | None = None,
) -> runner.Runner:
    """Run an event to its end; raise NetworkError if it fails the Hold."""
    run = runner.Runner(conductor, task, hold, threshold=threshold)
    run.send(event)
    if run.parked and run.feed:
        parking.watch(conductor, task.node.uuid, run.feed, task.context)
    if run.script:
        lookout.watch(conductor, task.node.uuid, run.script, parking.enqueue)
    run.raise_failure()
    return run


def drop(conductor: process.Conductor, task: _Task) -> None:
    """The node's ports are going, or are no longer the plugin's to watch."""
    if stored.KEY in task.node.driver_internal_info:
        send(conductor, task, record.find(task.node), events.Dropped())


# A network hook


@contextlib.contextmanager
def binding(
    door: doors.Door, wanted: Iterable[needs.Binding]
) -> Iterator[holds.Hold]:
    """Save a Hold before the block sends its requests; then call ``bound``."""
    conductor, task, phase = door.conductor, door.task, door.phase
    settings = conductor.settings_for(task.node)
    off = settings.mode is holds.Mode.OFF
    operation = holds.IN_PLACE if off else operations.choose(task, phase)
    left = max(0.0, settings.timeout - door.retrier.spent)
    hold = new_hold(conductor, task, phase, wanted, operation, left)
    # Nova can take a new deploy that fails early to another node. Any other
    # failure throws work away, or needs a person.
    vacant = door.facts.occupancy is policy.Occupancy.VACANT
    early = vacant and conditions.is_first_hold_of_deploy(task, phase)
    hold = dataclasses.replace(hold, patient=bool(hold.retries) and not early)
    send(conductor, task, record.find(task.node), events.BindStarted(hold))
    try:
        yield hold
    except Exception as exc:
        outage = failures.classify(exc).passes
        failure = errors.HoldFailure(
            str(exc),
            tenant_view.short_text(task, exc) or str(exc),
            neutron_is_down=outage,
        )
        refused = exc.nics if isinstance(exc, boot_ports.NoBootPort) else ()
        failed = events.BindFailed(failure=failure, refused=frozenset(refused))
        send(conductor, task, hold, failed)
        raise


def bound(
    door: doors.Door,
    hold: holds.Hold,
    tried: Mapping[str, needs.Tries],
    created: boot_ports.Created | None = None,
) -> None:
    """The requests have returned: wait, unless a threshold is going to."""
    conductor, task = door.conductor, door.task
    settings, node = conductor.settings_for(task.node), nics.describe(task)
    wanted = as_configured(settings, needs.needs(node, hold.phase))
    if created:
        wanted = handover.with_stakes(door, wanted, created.proof_only)
    event = events.BindReturned(
        node=node,
        bindings=tuple(
            dataclasses.replace(binding, tries=tried[str(binding.port)])
            for binding in wanted
        ),
    )
    if created:
        event = dataclasses.replace(
            event,
            dhcp=created.options,
            unserved=created.unserved,
            left_out=created.left_out,
        )
    # Any other VIF's options come later, and ``options_written`` sees them.
    if settings.ovn and (event.dhcp or not created):
        options = event.dhcp or dhcp.of_volume_boot(task)
        event = dataclasses.replace(event, to_prove=options)
    send(conductor, task, hold, event)


def prove_links(
    conductor: process.Conductor, task: _Task, at_gate: bool
) -> bool:
    """Bind the links that neither a boot port nor a VIF is going to prove.

    :returns: whether the node is parked. If not, the ports are gone again.
    """
    phase = needs.Phase.PROVISIONING
    if stored.TENANT_LINKS not in task.node.driver_internal_info:
        return False
    door = doors.Door(conductor, task, phase)
    if not (networks := handover.to_borrow(door, again=at_gate)):
        return False
    guard.check(door, isolation.tenant_links(door.facts.node))
    chosen = [nic for nic in task.ports if nic.uuid in networks]
    wanted = needs.planned(nics.describe(task, chosen), phase)
    with binding(door, wanted) as hold:
        created = boot_ports.borrow(door, networks)
    bound(door, hold, created.tried, created)
    if operation := operations.ALL.get(hold.operation):
        event = events.GateReached(phase=phase, operation=operation.name)
        found = record.find(task.node)
        if send(conductor, task, found, event, operation).parked:
            return True
    task.driver.network.remove_borrowed_ports(task)
    return False


# The boot interface


def options_written(
    conductor: process.Conductor, task: _Task, options: dhcp.Options
) -> patches.DhcpReview:
    """Compare what the boot interface is about to write with the Hold."""
    node, written = nics.describe(task), dhcp.comparable(options)
    phase, found = needs.current_phase(node), record.find(task.node)
    door = doors.Door(conductor, task, phase or needs.Phase.TENANT)
    update = functools.partial(dhcp.send, door)
    current = (
        found is not None
        and found.stage in (holds.Stage.BOUND, holds.Stage.PASSED)
        and found.phase is phase
        and _has_current_ports(task, found)
    )
    hold = found if current else _rebuilt_for_vifs(conductor, task, node)
    if hold is None:
        return patches.DhcpReview(update)
    if current:
        door.retrier.limit(hold.allowance.total_seconds())
    settings = conductor.settings_for(task.node)
    unserved = {}
    if settings.mode is not holds.Mode.OFF and _on_vifs(node, hold.phase):
        pxe = {nic.uuid for nic in node.nics if nic.pxe_enabled}
        vifs = [str(b.port) for b in hold.bindings if b.nic in pxe]
        unserved = dhcp.unserved_vifs(conductor, vifs)
    event = events.OptionsWritten(
        node=node,
        options=written,
        standing=events.Standing.CURRENT
        if current
        else events.Standing.LEFTOVER,
        rebuilt=None if current else hold,
        unserved=unserved,
        ovn=bool(settings.ovn),
        bind_follows=bool(settings.ovn and dhcp.of_volume_boot(task)),
        delay=cfg.CONF.neutron.port_setup_delay,
    )
    send(conductor, task, found, event)
    served = hold.ports if hold.serves(written) else ()
    return patches.DhcpReview(
        update,
        up_to_date=[port.port_id for port in served],
        delay_taken=hold.stage is holds.Stage.BOUND,
    )


def _rebuilt_for_vifs(
    conductor: process.Conductor, task: _Task, node: needs.Node
) -> holds.Hold | None:
    """A Hold for VIFs that were waited for in place, if a boot follows."""
    if task.shared or task.node.provision_state not in retries.WORKING:
        return None
    # A boot from volume has no provisioning ports.
    for phase in needs.current_phase(node), needs.Phase.TENANT:
        if phase and (wanted := needs.needs(node, phase)):
            # A reboot in mid-operation gives boot ports what they have.
            if not _on_vifs(node, phase):
                return None
            hold = new_hold(conductor, task, phase, wanted)
            earlier = conductor.last_holds.get(task) or hold
            return dataclasses.replace(hold, attempt=earlier.attempt)
    return None


def _on_vifs(node: needs.Node, phase: needs.Phase) -> bool:
    return needs.kept_as(node.flat, phase) is needs.Phase.TENANT


# Thresholds


def gate(
    conductor: process.Conductor, task: _Task, phase: needs.Phase
) -> str | None:
    """The body of a gate's deploy step."""
    node, found = task.node, record.find(task.node)
    operation = operations.led_to_gate(task, phase)
    rebuilt = None
    if operation and operation.can_park(task):
        # Ironic still has it as on if the agent has powered it off, and its
        # power sync would make that true.
        node.power_state = states.POWER_OFF
        rebuilt = _rebuilt(conductor, task, operation, operation.power)
    event = events.GateReached(
        phase=phase,
        operation=operation.name if operation else None,
        rebuilt=rebuilt,
        resumed_by_ironic=bool(
            node.driver_internal_info.get('steps_validated')
            and found
            and found.operation in operations.ALL
        ),
    )
    run = send(conductor, task, found, event, operation)
    if run.parked:
        return str(states.DEPLOYWAIT)
    occupancy.passed(task, phase)
    if run.power_owed:
        utils.node_power_action(task, run.power_owed)
    return None


def before_the_switch(task: _Task) -> None:
    """As a deploy leaves the provisioning network: record that it is off.

    Ironic still has it as on if the agent has powered it off. Should the
    conductor die before the gate, Ironic's power sync would make that true.
    """
    node, name = task.node, operations.TenantGate.name
    if (
        node.power_state != states.POWER_OFF
        and operations.choose(task, needs.Phase.TENANT) == name
    ):
        node.power_state = states.POWER_OFF
        node.save()


def power_on(
    conductor: process.Conductor, task: _Task, request: patches.PowerRequest
) -> bool:
    """Before any node's power-on: True if it is recorded instead of made."""
    node = task.node
    if request.for_child and record.is_parked(node):
        # Stock Ironic would hold the parent's lock, to the same effect.
        raise exception.NodeLocked(
            f'Parent node {node.uuid} is waiting for its Neutron ports.'
        )
    if getattr(task.driver.network, 'name', None) not in conf.INTERFACES:
        # Stock hooks do not remove what an aborted, gated operation has left.
        if not record.is_parked(node):
            drop(conductor, task)
        occupancy.forget(node)
        return False
    found, ends = record.find(node), operations.ALL.get(request.ends or '')
    hold = found if found and found.stage is not holds.Stage.BOOTING else None
    rebuilt = None
    if ends and not hold and operations.choose(task, ends.phase) == ends.name:
        hold = rebuilt = _rebuilt(conductor, task, ends)
    if not hold:
        return False
    event = events.PowerOnRequested(
        action=request.action,
        standing=_standing(task, hold),
        ends=request.ends,
        gate_follows=isinstance(ends, operations.Gated),
        rebuilt=rebuilt,
        timeout=conductor.settings_for(node).timeout if hold.owes_ovn else 0,
    )
    threshold = ends if request.ends == hold.operation else None
    run = send(conductor, task, found, event, threshold)
    return run.parked or run.power_withheld


def _standing(task: _Task, hold: holds.Hold) -> events.Standing:
    node, operation = task.node, operations.ALL.get(hold.operation)
    if hold.stage is holds.Stage.PASSED:
        at_work = node.provision_state in retries.WORKING
    else:
        at_work = bool(operation and node.provision_state == operation.working)
    if not at_work:
        return events.Standing.IDLE
    outlived = operation and operation.outlived(node, hold)
    if outlived or not _has_current_ports(task, hold):
        return events.Standing.LEFTOVER
    return events.Standing.CURRENT


def _has_current_ports(task: _Task, hold: holds.Hold) -> bool:
    """Whether the Hold's ports are still on the NICs' records.

    Ironic does not know our key, so an abort can leave a Hold behind. Boot
    ports are new for each operation, which tells such a Hold from a live one.
    """
    current = needs.needs(nics.describe(task), hold.phase)
    held = {binding.port for binding in hold.bindings}
    return not held.isdisjoint(binding.port for binding in current)


def _rebuilt(
    conductor: process.Conductor,
    task: _Task,
    operation: operations.Operation,
    power: str | None = None,
) -> holds.Hold | None:
    """Rebuild a missing Hold, so that the ports are still checked."""
    node = nics.describe(task)
    if not (wanted := needs.needs(node, operation.phase)):
        return None
    if operation.phase.is_boot:
        door = doors.Door(conductor, task, operation.phase)
        wanted = handover.with_stakes(door, wanted)
    hold = new_hold(conductor, task, operation.phase, wanted, operation.name)
    if conductor.settings.ovn and dhcp.through_neutron(task):
        known = dhcp.of_volume_boot(task)
        if known or operation.netboots:
            hold = hold.with_ovn(node, known)
    # What became of its requests is lost too, so none is repeated.
    return dataclasses.replace(hold, retries=None, power=power)

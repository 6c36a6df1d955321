"""The waits that hooks leave for later: at a gate, or at a power-on."""

import dataclasses
import logging
import types

from ironic.common import exception
from ironic.common import states
from ironic.conductor import utils

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import record
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import dhcp
from ironic_neutron_sync.plugin.binding import occupancy
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.holds import controller
from ironic_neutron_sync.plugin.holds import holding
from ironic_neutron_sync.plugin.holds import operations
from ironic_neutron_sync.plugin.holds import parked

# How long a worker waits for the first read, to spare a needless parking.
_FIRST_READ = 2.0


def gate(
    conductor: process.Conductor, task: protocols.Task, phase: needs.Phase
) -> str | None:
    """The body of a gate's deploy step."""
    node = task.node
    hold = record.find(node)
    if hold and _sent_back(node, hold, phase):
        operations.ALL[hold.operation].park(node)
        return str(states.DEPLOYWAIT)
    still_needed = hold and hold.owes_ovn and phase is needs.Phase.PROVISIONING
    hold = _left_to_gate(conductor, task, phase, hold)
    if hold is None:
        occupancy.passed(task, phase)
        if not still_needed:
            record.forget(node)
        return None
    # Ironic still has it as on if the agent has powered it off, and its power
    # sync would make that true.
    if operations.ALL[hold.operation].can_park(task):
        node.power_state = states.POWER_OFF
    if _parks(conductor, task, hold):
        return str(states.DEPLOYWAIT)
    occupancy.passed(task, phase)
    if hold.power:
        utils.node_power_action(task, hold.power)
    return None


def custom_step(
    conductor: process.Conductor, task: protocols.Task, hold: holds.Hold
) -> str | None:
    """Park another package's deploy step, unless one read decides."""
    node = task.node
    hold = dataclasses.replace(
        hold,
        operation=operations.CustomStep.name,
        step=holds.step_of(node.deploy_step, node.driver_internal_info),
    )
    return str(states.DEPLOYWAIT) if _parks(conductor, task, hold) else None


def before_the_switch(task: protocols.Task) -> None:
    """As a deploy leaves the provisioning network: record that it is off.

    Ironic still has it as on if the agent has powered it off. Should the
    conductor die before the gate, Ironic's power sync would make that true.
    """
    node, gate = task.node, operations.ALL[operations.TenantGate.name]
    if (
        node.power_state != states.POWER_OFF
        and operations.choose(task, gate.phase) == gate.name
    ):
        node.power_state = states.POWER_OFF
        node.save()


def withhold_power(
    conductor: process.Conductor,
    task: protocols.Task,
    verb: str,
    caller: types.CodeType,
) -> bool:
    """Before any node's power-on: True if it is recorded instead of made."""
    node = task.node
    if caller is seams.parent_power_on() and parked.is_parked(node):
        # Stock Ironic would hold the parent's lock, to the same effect.
        raise exception.NodeLocked(
            f'Parent node {node.uuid} is waiting for its Neutron ports.'
        )
    if getattr(task.driver.network, 'name', None) not in conf.INTERFACES:
        # Stock hooks do not remove what an aborted, gated operation has left.
        if not parked.is_parked(node):
            record.drop(node)
        occupancy.forget(node)
        return False
    hold = record.find(node) or _lost_before(conductor, task, caller)
    if hold is None:
        return False
    operation = operations.ALL.get(hold.operation)
    if hold.stage is holds.Stage.PASSED:
        record.drop(node)
        if (
            hold.owes_ovn
            and node.provision_state in retries.WORKING
            and record.names_current_ports(task, hold)
        ):
            holding.prove_late_options(conductor, task, hold)
    if operation is None or node.provision_state != operation.working:
        return False
    if operation.outlived(node, hold) or not record.names_current_ports(
        task, hold
    ):
        record.drop(node)
        return False
    if (
        hold.stage is not holds.Stage.BOUND
        or caller is not operation.final_caller()
    ):
        holding.finish(conductor, task, conductor.observe(hold))
        return False
    hold = dataclasses.replace(hold, power=verb)
    if isinstance(operation, operations.Gated):
        record.save(node, hold)
        return True
    return _parks(conductor, task, hold)


def _sent_back(
    node: protocols.IronicNode, hold: holds.Hold, phase: needs.Phase
) -> bool:
    """Whether something other than the controller has resumed a parked node.

    Any ``continue_node_deploy`` does that, as from a Redfish periodic task
    that finds an earlier deploy's RAID job. It also marks the steps as
    validated. The Hold of an aborted deploy is gone before that mark can be
    set, because the first gate and the hooks remove it.
    """
    return (
        hold.stage is holds.Stage.PARKED
        and hold.phase is phase
        and hold.operation in operations.ALL
        and bool(node.driver_internal_info.get('steps_validated'))
    )


def _left_to_gate(
    conductor: process.Conductor,
    task: protocols.Task,
    phase: needs.Phase,
    found: holds.Hold | None,
) -> holds.Hold | None:
    """The Hold that this gate has to decide, if there is or should be one."""
    for operation in operations.ALL.values():
        if not (
            isinstance(operation, operations.Gated)
            and operation.phase is phase
            and operation.led_here(task)
        ):
            continue
        if (
            found
            and found.operation == operation.name
            and found.stage is holds.Stage.BOUND
        ):
            return found
        waited = found and found.stage is holds.Stage.PASSED
        off = conductor.settings_for(task.node).mode is holds.Mode.OFF
        if (
            waited
            or not operation.can_park(task)
            or (off and not operation.power)
        ):
            return None
        if hold := _made_anew(conductor, task, operation):
            return dataclasses.replace(hold, power=operation.power)
    return None


def _lost_before(
    conductor: process.Conductor,
    task: protocols.Task,
    caller: types.CodeType,
) -> holds.Hold | None:
    """The Hold that this power-on should have found, if any."""
    for operation in operations.ALL.values():
        if (
            caller is operation.final_caller()
            and conductor.settings_for(task.node).mode is not holds.Mode.OFF
            and operations.choose(task, operation.phase) == operation.name
        ):
            return _made_anew(conductor, task, operation)
    return None


def _made_anew(
    conductor: process.Conductor,
    task: protocols.Task,
    operation: operations.Operation,
) -> holds.Hold | None:
    """A hook's lost record is no reason to take its ports for ready."""
    phase = operation.phase
    if not (wanted := needs.needs(nics.describe(task), phase)):
        return None
    hold = holding.new(conductor, task, phase, wanted, operation.name)
    if conductor.settings.ovn and dhcp.through_neutron(task):
        known = dhcp.of_volume_boot(task)
        if known or operation.netboots:
            hold = holding.with_ovn(task, hold, known)
    # What became of its requests is lost too, so none is repeated.
    return dataclasses.replace(hold, stage=holds.Stage.BOUND, retries=None)


def _parks(
    conductor: process.Conductor, task: protocols.Task, hold: holds.Hold
) -> bool:
    """Park the node, unless one read decides; raise if that fails it."""
    node = task.node
    operation = operations.ALL[hold.operation]
    hold = dataclasses.replace(hold, stage=holds.Stage.PARKED)
    if hold.since and any(b.tries.owed or b.ovn for b in hold.bindings):
        # The boot's preparation, with its downloads, has put off the retry or
        # the proof.
        deadline = conductor.clock.now() + (hold.deadline - hold.since)
        hold = dataclasses.replace(hold, deadline=deadline)
    observer = conductor.observe(hold)
    decision = observer.decide_afresh(_FIRST_READ)
    # The last look puts a node off for an unanswered unplug.
    late = stored.load_late(node.driver_internal_info)
    may_wait = isinstance(decision, decide.Undecided) or (
        isinstance(decision, decide.Ready)
        and policy.last_reset(late, conductor.clock.now())
    )
    if not (may_wait and operation.can_park(task)):
        holding.finish(conductor, task, observer)
        return False
    controller.Controller(conductor).watch(node.uuid, observer, task.context)
    record.put(node, hold)
    operation.park(node)
    ports = explain.names(hold.ports, f'{hold.phase} port')
    telemetry.note(
        node,
        f'Waiting until {hold.deadline:%Y-%m-%d %H:%M:%S} UTC at most for '
        f'{ports}.',
        logging.INFO,
    )
    return True

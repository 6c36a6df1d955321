"""One adapter for each kind of operation that is parked, or boots a node.

To add one, subclass ``Operation`` and list it in ``ALL``, ``BOOTS`` or both.
Its name is stored in Holds, so it must never change.
"""

import abc
from typing import ClassVar

from ironic.common import states
from ironic.conductor import deployments
from ironic.conductor import utils
from ironic.drivers.modules import agent
from ironic.drivers.modules import agent_base
from ironic.drivers.modules import deploy_utils
from ironic.drivers.modules import inspect_utils
from ironic.drivers.modules import ramdisk
from ironic.drivers.modules.ansible import deploy
from ironic.drivers.modules.inspector import interface

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.holds import conditions

_Task = protocols.Task


class Operation(abc.ABC):
    name: ClassVar[str]
    phase: ClassVar[needs.Phase]
    #: The provision state in which it binds, and the one in which it parks.
    working: ClassVar[str]
    waiting: ClassVar[str]
    #: Any conductor can go on with it, as it has no boot files to serve.
    portable: ClassVar[bool] = False
    #: Another conductor can make the boot files again, with ``start_over``.
    restartable: ClassVar[bool] = True
    #: The node has to stay off while it is parked.
    keeps_off: ClassVar[bool] = True
    #: The node is going to boot a ramdisk, not its disk.
    netboots: ClassVar[bool] = True
    #: What its power-on boots, if that is followed.
    boot_kind: ClassVar[boots.BootKind | None] = None

    @abc.abstractmethod
    def reaches_threshold(self, task: _Task) -> bool:
        """In the hook: whether we are sure to be asked before the power-on."""

    def can_park(self, task: _Task) -> bool:
        """Whether the node is off, and will boot as prepared however late."""
        return (
            conditions.stays_off(task)
            and conditions.boot_keeps(task)
            # Ironic boots such a node if asked to, but a parked one is paused.
            and not task.node.maintenance
        )

    def last_function(self) -> object:
        """Ironic's function that ends the preparation with a power-on."""
        return None

    def in_waiting_state(self, node: protocols.NodeRow) -> bool:
        """Whether the node is where this operation would have parked it."""
        return node.provision_state == self.waiting

    def outlived(self, node: protocols.NodeRow, hold: holds.Hold) -> bool:
        """Whether the node has started afresh since the Hold was made."""
        return False

    def park(self, node: protocols.IronicNode) -> None:
        """Mark the node, which Ironic then moves to the waiting state."""
        return

    def resume(self, task: _Task) -> None:
        """Take the node back to the working state, and save it."""
        task.process_event('resume', target_state=_manual(task))

    def go_on(self, task: _Task, power: str | None) -> None:
        # The two changes of state also restart Ironic's callback timeouts,
        # which have been running while the node was parked.
        utils.node_power_action(task, power)
        task.process_event('wait', target_state=_manual(task))

    def begins_boot(self, task: _Task, bound: needs.Phase | None) -> bool:
        """At a power-on in the working state: whether it is for this boot.

        :param bound: the network that this task has last wired the node to.
        """
        return bound is self.phase

    def can_start_over(self, task: _Task) -> bool:
        """Whether ``start_over`` would only prepare the same boot again."""
        return self.reaches_threshold(task)

    def start_over(self, task: _Task) -> None:
        """Prepare the boot again, on this conductor."""
        raise NotImplementedError

    @abc.abstractmethod
    def fail(self, task: _Task, reason: str) -> None:
        """Fail the operation as Ironic would have, had the hook raised."""


class Cleaning(Operation):
    name = 'cleaning'
    phase = needs.Phase.CLEANING
    working, waiting = states.CLEANING, states.CLEANWAIT
    boot_kind = boots.BootKind.AGENT

    def reaches_threshold(self, task: _Task) -> bool:
        return not task.node.clean_step and seams.is_stock(
            task.driver.deploy, agent_base.AgentBaseMixin, 'prepare_cleaning'
        )

    def last_function(self) -> object:
        return deploy_utils.prepare_inband_cleaning

    def in_waiting_state(self, node: protocols.NodeRow) -> bool:
        # Once a step has begun, a reboot could cut an erase short.
        return super().in_waiting_state(node) and not node.clean_step

    def begins_boot(self, task: _Task, bound: needs.Phase | None) -> bool:
        return bound is self.phase and not task.node.clean_step

    def start_over(self, task: _Task) -> None:
        # With no agent on record this cannot fast-track, and so has to wait.
        utils.wipe_token_and_url(task)
        task.driver.deploy.prepare_cleaning(task)
        task.process_event('wait', target_state=_manual(task))

    def fail(self, task: _Task, reason: str) -> None:
        utils.cleaning_error_handler(
            task,
            f'Failed to prepare node {task.node.uuid} for cleaning: {reason}',
        )


class Inspection(Operation):
    name = 'inspection'
    phase = needs.Phase.INSPECTION
    working, waiting = states.INSPECTING, states.INSPECTWAIT
    boot_kind = boots.BootKind.INSPECTION

    def reaches_threshold(self, task: _Task) -> bool:
        return seams.inspects_as_stock(task.driver.inspect)

    def last_function(self) -> object:
        return seams.inspection_power_on()

    def outlived(self, node: protocols.NodeRow, hold: holds.Hold) -> bool:
        return hold.is_of_earlier_inspection(node.inspection_started_at)

    def start_over(self, task: _Task) -> None:
        utils.wipe_token_and_url(task)
        task.driver.inspect.inspect_hardware(task)
        task.process_event('wait')

    def fail(self, task: _Task, reason: str) -> None:
        # Tear down directly, as the node's inspect interface may have changed.
        inspect_utils.clear_lookup_addresses(task.node)
        interface.tear_down_managed_boot(task)
        utils.wipe_token_and_url(task)
        utils.node_history_record(
            task.node,
            event=f'Failed to inspect hardware: {reason}',
            event_type=states.INTROSPECTION,
            error=True,
        )
        task.process_event('fail')


class Rescue(Operation):
    """It waits in place, as Ironic's own code makes its power-on."""

    name = 'rescue'
    phase = needs.Phase.RESCUING
    working, waiting = states.RESCUING, states.RESCUEWAIT
    boot_kind = boots.BootKind.AGENT

    def reaches_threshold(self, task: _Task) -> bool:
        return False

    def can_start_over(self, task: _Task) -> bool:
        return seams.is_stock(task.driver.rescue, agent.AgentRescue, 'rescue')

    def start_over(self, task: _Task) -> None:
        task.driver.rescue.rescue(task)
        task.process_event('wait')

    def fail(self, task: _Task, reason: str) -> None:
        utils.rescuing_error_handler(task, f'Failed to rescue: {reason}')


class Servicing(Operation):
    """It waits in place, as a rescue does."""

    name = 'servicing'
    phase = needs.Phase.SERVICING
    working, waiting = states.SERVICING, states.SERVICEWAIT
    boot_kind = boots.BootKind.AGENT

    def reaches_threshold(self, task: _Task) -> bool:
        return False

    def in_waiting_state(self, node: protocols.NodeRow) -> bool:
        return super().in_waiting_state(node) and not node.service_step

    def begins_boot(self, task: _Task, bound: needs.Phase | None) -> bool:
        return bound is self.phase and not task.node.service_step

    def can_start_over(self, task: _Task) -> bool:
        return seams.is_stock(
            task.driver.deploy, agent_base.AgentBaseMixin, 'prepare_service'
        )

    def start_over(self, task: _Task) -> None:
        task.driver.deploy.prepare_service(task)
        task.process_event('wait')

    def fail(self, task: _Task, reason: str) -> None:
        utils.servicing_error_handler(
            task,
            f'Failed to prepare node {task.node.uuid} for service: {reason}',
        )


class Deploying(Operation):
    working, waiting = states.DEPLOYING, states.DEPLOYWAIT

    def fail(self, task: _Task, reason: str) -> None:
        step = task.node.deploy_step or {}
        utils.deploying_error_handler(
            task,
            f'Deploy step {step.get("interface")}.{step.get("step")} failed: '
            f'{reason.rstrip(".")}.',
        )


class AgentBoot(Deploying):
    """The step that boots a deploy's agent. Only a repeat binds in it."""

    name = 'agent-boot'
    phase = needs.Phase.PROVISIONING
    boot_kind = boots.BootKind.AGENT

    def reaches_threshold(self, task: _Task) -> bool:
        # A conductor that died has left its step, but a new deploy lists none.
        return (
            bool(conditions.step_names(task))
            and self._at_its_step(task.node)
            and self.can_start_over(task)
        )

    def in_waiting_state(self, node: protocols.NodeRow) -> bool:
        return super().in_waiting_state(node) and self._at_its_step(node)

    def begins_boot(self, task: _Task, bound: needs.Phase | None) -> bool:
        by_agent = agent.CustomAgentDeploy, deploy.AnsibleDeploy
        return self._at_its_step(task.node) and isinstance(
            task.driver.deploy, by_agent
        )

    def can_start_over(self, task: _Task) -> bool:
        return seams.is_stock(
            task.driver.deploy, agent.CustomAgentDeploy, 'deploy'
        )

    def start_over(self, task: _Task) -> None:
        # Not all of prepare(), which needs the user's token for the image.
        with utils.power_state_for_network_configuration(task):
            task.driver.network.add_provisioning_network(task)
        if task.driver.deploy.should_manage_boot(task):
            deploy_utils.prepare_agent_boot(task)
        with patches.ending(self.name):
            utils.node_power_action(task, states.REBOOT)
        task.process_event('wait')

    def _at_its_step(self, node: protocols.NodeRow) -> bool:
        step = node.deploy_step or {}
        return step.get('interface') == step.get('step') == 'deploy'


class Gated(Deploying):
    """A deploy, which parks at a step."""

    #: What the gate has to replay, if the Hold was lost on the way to it.
    power: ClassVar[str | None] = None

    @abc.abstractmethod
    def led_here(self, task: _Task) -> bool:
        """At the gate: whether this operation's hook has just run."""

    def in_waiting_state(self, node: protocols.NodeRow) -> bool:
        at_gate = holds.gate_of(node.deploy_step) is self.phase
        return super().in_waiting_state(node) and at_gate

    def park(self, node: protocols.IronicNode) -> None:
        # Ironic saves the node as soon as the step has returned.
        seams.stay_at_step(node)

    def resume(self, task: _Task) -> None:
        seams.leave_step(task.node)
        task.process_event('resume')

    def go_on(self, task: _Task, power: str | None) -> None:
        if power:
            utils.node_power_action(task, power)
        # Not continue_node_deploy: that would fix the list of steps before
        # the agent has booted and offered its own.
        deployments.do_next_deploy_step(task, conditions.step_index(task) + 1)


class ProvisioningGate(Gated):
    name = 'provisioning-gate'
    phase = needs.Phase.PROVISIONING
    # No other conductor has the user's token and config drive.
    restartable = False

    def reaches_threshold(self, task: _Task) -> bool:
        # With no steps listed yet, this is prepare(), not somebody's step.
        return (
            not task.node.driver_internal_info.get('deploy_steps')
            and self.led_here(task)
            and conditions.step_allowed('network.wait_for_provisioning_ports')
        )

    def led_here(self, task: _Task) -> bool:
        by_agent = isinstance(task.driver.deploy, agent.CustomAgentDeploy)
        return by_agent and task.driver.storage.should_write_image(task)

    def park(self, node: protocols.IronicNode) -> None:
        # The agent has yet to boot and offer its steps.
        node.del_driver_internal_info('steps_validated')
        super().park(node)


class IsolationGate(Gated):
    """A deploy with no boot phase borrows a boot network, to prove links."""

    name = 'isolation-gate'
    phase = needs.Phase.PROVISIONING
    portable = True
    netboots = False

    def reaches_threshold(self, task: _Task) -> bool:
        # A conductor that died has left its step, but a new deploy lists none.
        listed = task.node.driver_internal_info.get('deploy_steps')
        at_gate = holds.gate_of(task.node.deploy_step) is self.phase
        return bool(listed) and at_gate

    def led_here(self, task: _Task) -> bool:
        return False

    def can_park(self, task: _Task) -> bool:
        return conditions.stays_off(task) and not task.node.maintenance

    def go_on(self, task: _Task, power: str | None) -> None:
        task.driver.network.remove_borrowed_ports(task)
        super().go_on(task, power)


class TenantGate(Gated):
    name = 'tenant-gate'
    phase = needs.Phase.TENANT
    portable = True
    netboots = False

    def reaches_threshold(self, task: _Task) -> bool:
        return self._binds_then_gate(task, 0)

    def led_here(self, task: _Task) -> bool:
        return self._binds_then_gate(task, -1)

    def can_park(self, task: _Task) -> bool:
        return conditions.stays_off(task, conditions.agent_powered_off(task))

    def _binds_then_gate(self, task: _Task, offset: int) -> bool:
        # An override of the step might power the node on itself.
        step = 'switch_to_tenant_network'
        return conditions.precedes_tenant_gate(
            task, step, offset
        ) and seams.is_stock(
            task.driver.deploy, agent_base.AgentOobStepsMixin, step
        )


class RamdiskDeploy(Gated):
    """Its one step binds and powers on, so the gate replays the power-on."""

    name = 'ramdisk-deploy'
    phase = needs.Phase.TENANT
    power = states.POWER_ON

    def reaches_threshold(self, task: _Task) -> bool:
        return self._binds_then_gate(task, 0)

    def led_here(self, task: _Task) -> bool:
        return self._binds_then_gate(task, -1)

    def last_function(self) -> object:
        return ramdisk.RamdiskDeploy.deploy

    def start_over(self, task: _Task) -> None:
        deployments.do_next_deploy_step(task, conditions.step_index(task) - 1)

    def _binds_then_gate(self, task: _Task, offset: int) -> bool:
        return conditions.precedes_tenant_gate(
            task, 'deploy', offset
        ) and seams.is_stock(
            task.driver.deploy, ramdisk.RamdiskDeploy, 'deploy'
        )


class InstanceBoot(Gated):
    """An instance that boots by script is waited for at a step of its own."""

    name = 'instance-boot'
    phase = needs.Phase.TENANT
    keeps_off = False
    boot_kind = boots.BootKind.INSTANCE

    def reaches_threshold(self, task: _Task) -> bool:
        return False

    def led_here(self, task: _Task) -> bool:
        return False

    def in_waiting_state(self, node: protocols.NodeRow) -> bool:
        at_step = holds.is_boot_step(node.deploy_step)
        return node.provision_state == self.waiting and at_step

    def begins_boot(self, task: _Task, bound: needs.Phase | None) -> bool:
        ahead = conditions.step_names(task)[conditions.step_index(task) :]
        return ('network', holds.BOOT_STEP) in ahead

    def can_start_over(self, task: _Task) -> bool:
        """Not if any other step has run since the bind."""
        name = conditions.step_names(task)[self._binding_step(task)]
        if name == ('deploy', 'deploy'):
            stock = ramdisk.RamdiskDeploy
            return seams.is_stock(task.driver.deploy, stock, 'deploy')
        return name == ('deploy', 'switch_to_tenant_network') and (
            seams.is_stock(
                task.driver.deploy,
                agent_base.AgentOobStepsMixin,
                'switch_to_tenant_network',
                'boot_instance',
            )
        )

    def start_over(self, task: _Task) -> None:
        # The step of a ramdisk deploy does this itself.
        if not isinstance(task.driver.deploy, ramdisk.RamdiskDeploy):
            task.driver.boot.prepare_instance(task)
        deployments.do_next_deploy_step(task, self._binding_step(task))

    def _binding_step(self, task: _Task) -> int:
        """The last step so far that is more than a gate or a power-on."""
        harmless = (
            ('network', 'wait_for_tenant_ports'),
            ('deploy', 'boot_instance'),
        )
        done = conditions.step_names(task)[: conditions.step_index(task)]
        others = (i for i, name in enumerate(done) if name not in harmless)
        return max(others, default=0)


class CustomStep(Gated):
    """Another package's step, which asks for it through the Python API."""

    name = 'custom-step'
    phase = needs.Phase.REQUESTED
    restartable = False
    keeps_off = False

    def reaches_threshold(self, task: _Task) -> bool:
        return False

    def led_here(self, task: _Task) -> bool:
        return False

    def can_park(self, task: _Task) -> bool:
        node = task.node
        return (
            node.provision_state == self.working
            and bool(node.deploy_step)
            and not task.shared
            and not node.maintenance
            # Only the plugin's interfaces have the task that resumes parked
            # nodes.
            and getattr(task.driver.network, 'name', None) in conf.INTERFACES
            and (
                node.power_state == states.POWER_ON
                or conditions.boot_keeps(task)
            )
        )

    def go_on(self, task: _Task, power: str | None) -> None:
        # Ironic puts off the abort of a step that is not abortable.
        if (task.node.deploy_step or {}).get('abort_after'):
            deployments.continue_node_deploy(task)
        else:
            super().go_on(task, power)

    def in_waiting_state(self, node: protocols.NodeRow) -> bool:
        info = node.driver_internal_info
        data = info.get(stored.KEY)
        return (
            node.provision_state == self.waiting
            and isinstance(data, dict)
            and data.get('step') == holds.step_of(node.deploy_step, info)
        )


CUSTOM = CustomStep()
#: Those that can be parked.
ALL: dict[str, Operation] = {
    operation.name: operation
    for operation in (
        Cleaning(),
        Inspection(),
        ProvisioningGate(),
        IsolationGate(),
        TenantGate(),
        RamdiskDeploy(),
        CUSTOM,
        AgentBoot(),
    )
}
#: Those whose boot is followed.
BOOTS: dict[str, Operation] = {
    operation.name: operation
    for operation in (InstanceBoot(), *ALL.values(), Rescue(), Servicing())
    if operation.boot_kind
}


def named(name: str) -> Operation:
    return ALL.get(name) or BOOTS[name]


def booted_by(task: _Task, bound: needs.Phase | None) -> Operation | None:
    """At a power-on: the operation whose boot it begins, if any."""
    state = task.node.provision_state
    at_work = (each for each in BOOTS.values() if each.working == state)
    return next((o for o in at_work if o.begins_boot(task, bound)), None)


def may_repeat(task: _Task, hold: holds.Hold) -> bool:
    """Whether a silent node may be powered off, and booted again."""
    operation = BOOTS[hold.operation]
    return (
        operation.in_waiting_state(task.node)
        and getattr(task.driver.network, 'name', None) in conf.INTERFACES
        and not seams.never_powered_off(task.node)
        and conditions.can_power_on(task)
        and operation.can_start_over(task)
        and not conditions.powers_a_child(task)
    )


def choose(task: _Task, phase: needs.Phase) -> str:
    """The operation to which a hook can leave its wait, or ``IN_PLACE``."""
    for operation in ALL.values():
        if (
            operation.phase is phase
            and operation.working == task.node.provision_state
            and operation.reaches_threshold(task)
            and operation.can_park(task)
        ):
            return operation.name
    return holds.IN_PLACE


def led_to_gate(task: _Task, phase: needs.Phase) -> Gated | None:
    """At a gate: the operation whose hook has just run, if any has."""
    gated = (each for each in ALL.values() if isinstance(each, Gated))
    return next(
        (o for o in gated if o.phase is phase and o.led_here(task)), None
    )


def _manual(task: _Task) -> str | None:
    """A change of state forgets that a cleaning is manual, unless told."""
    target = task.node.target_provision_state
    return target if target == states.MANAGEABLE else None

"""Take a parked node's lock, and have a worker go on with its deploy."""

from collections.abc import Callable
import contextlib
from typing import Any

from ironic.common import async_steps
from ironic.common import exception
from ironic.common import states
from ironic.conductor import deployments
from ironic.conductor import task_manager
from ironic.conductor import utils as conductor_utils
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync import stored
from ironic_neutron_sync.plugin import boot_ports
from ironic_neutron_sync.plugin import seams
from ironic_neutron_sync.plugin import waits

LOG = log.getLogger(__name__)

#: Returns if the deploy may go on, and raises an IronicException if not.
Judge = Callable[[Any], object]


def is_parked(node: Any) -> bool:
    return (
        node.provision_state == states.DEPLOYWAIT
        and stored.gate_of(node.deploy_step) is not None
    )


def is_paused(node: Any) -> bool:
    """Maintenance pauses a deploy, unless it is set to abort it."""
    allowed = cfg.CONF.conductor.allow_provisioning_in_maintenance
    return bool(node.maintenance and allowed)


def attempt_of(node: Any) -> str | None:
    """The id of a node's stored wait; None if that cannot be read."""
    with contextlib.suppress(stored.Unreadable):
        return stored.load(node.driver_internal_info).attempt
    return None


def start(
    manager: Any,
    context: Any,
    node_uuid: str,
    attempt: str | None,
    judge: Judge,
    on_done: Callable[[], object],
) -> bool:
    """Hand a node to a worker; False if this wake-up no longer applies.

    NodeLocked and NoFreeConductorWorker leave the node untouched, because
    its state only changes on the worker.
    """

    def spawn(*args: Any) -> Any:
        worker = seams.spawn_worker(manager, *args)
        worker.add_done_callback(lambda _: on_done())
        return worker

    with task_manager.acquire(
        context, node_uuid, retry=False, purpose='resuming after Neutron'
    ) as task:
        node = task.node
        if is_paused(node) or not is_parked(node):
            return False
        if attempt_of(node) != attempt:
            return False
        task.spawn_after(spawn, _go_on, task, judge)
    return True


def power_at_gate(task: Any, phase: stored.Phase) -> str | None:
    """A node's power state, from the BMC only where that matters.

    By default, one IPMI command delays the next by five seconds. Ironic's
    record will do at the provisioning gate: ``prepare()`` has just set it, and
    the deploy step reboots a node that was powered on by other means.
    """
    if phase is stored.Phase.TENANT:
        return _ask_bmc(task)
    recorded: str | None = task.node.power_state
    return recorded


def _ask_bmc(task: Any) -> str | None:
    """What the BMC says, or Ironic's record if the BMC does not answer."""
    state: str | None = task.node.power_state
    with contextlib.suppress(exception.IronicException):
        state = task.driver.power.get_power_state(task)
    return state


def keep_shut(task: Any, phase: stored.Phase, error: Exception) -> None:
    """Leave a node whose gate has failed off, and without boot ports."""
    node = task.node
    if cfg.CONF.deploy.power_off_after_deploy_failure:
        with contextlib.suppress(exception.IronicException):
            if not node.disable_power_off:
                conductor_utils.node_power_action(task, states.POWER_OFF)
    else:
        # A stale "on" would be made true by Ironic's power sync.
        node.power_state = _ask_bmc(task)
    if phase is not stored.Phase.TENANT:
        boot_ports.discard(task, phase, error)


def _go_on(task: Any, judge: Judge) -> None:
    task.context.ensure_thread_contain_context()
    task.node.del_driver_internal_info(stored.KEY)
    task.node.del_driver_internal_info(async_steps.SKIP_CURRENT_DEPLOY_STEP)
    try:
        task.process_event('resume')
    except Exception:
        # If this escaped, Ironic would save the node as deploying with nobody
        # at work on it. As it is, the periodic task finds it still parked.
        LOG.exception('Node %s could not be resumed yet.', task.node.uuid)
        return
    guarded = conductor_utils.fail_on_error(
        conductor_utils.deploying_error_handler,
        'Unexpected error after waiting for Neutron',
        traceback=True,
    )
    guarded(_pass_gate)(task, judge)


def _pass_gate(task: Any, judge: Judge) -> None:
    node = task.node
    step = node.deploy_step['step']
    try:
        _check_undisturbed(task, stored.GATES[step])
        judge(task)
    except exception.IronicException as exc:
        keep_shut(task, stored.GATES[step], exc)
        conductor_utils.deploying_error_handler(
            task, f'Deploy step network.{step} failed: {str(exc).rstrip(".")}.'
        )
        return
    # Not continue_node_deploy: that would fix the list of steps before the
    # agent has booted and offered its own.
    index = node.driver_internal_info['deploy_step_index']
    deployments.do_next_deploy_step(task, index + 1)


def _check_undisturbed(task: Any, phase: stored.Phase) -> None:
    if task.node.maintenance:
        raise exception.NodeInMaintenance(op='deploy', node=task.node.uuid)
    if power_at_gate(task, phase) != states.POWER_ON:
        return
    conductor_utils.node_power_action(task, states.POWER_OFF)
    waits.fail(
        task,
        f'The node was powered on while it waited for its {phase} ports, so '
        'it may have booted without its network. It was powered off again.',
    )

"""The deploy steps at which a node waits with no worker and no lock.

A hook may put its wait off to a gate only where the gate is sure to run
before the node is powered on. The wait travels with the task, so a gate
never acts on anything that an earlier deploy left behind.
"""

from collections.abc import Sequence
import datetime
import logging
import threading
from typing import Any
import weakref

from ironic.common import exception
from ironic.common import states
from ironic.conductor import utils as conductor_utils
from ironic.drivers.modules import agent
from ironic.drivers.modules import agent_base
from ironic.drivers.modules import deploy_utils
from oslo_config import cfg
from oslo_utils import timeutils
from oslo_utils import uuidutils

from ironic_neutron_sync import conf
from ironic_neutron_sync import explain
from ironic_neutron_sync import rules
from ironic_neutron_sync import stored
from ironic_neutron_sync.plugin import parking
from ironic_neutron_sync.plugin import resume
from ironic_neutron_sync.plugin import runtime
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin import waits

#: The highest priority that a deploy template can hold.
FIRST = 2**31 - 1
#: Just after ``switch_to_tenant_network``.
AFTER_SWITCH = 29

# How long a worker waits for the first read, to spare a needless parking.
_FIRST_READ = 2.0

_Ports = Sequence[rules.Expectation]
_put_off: weakref.WeakKeyDictionary[Any, dict[stored.Phase, _Ports]] = (
    weakref.WeakKeyDictionary()
)


def put_off(task: Any, phase: stored.Phase, ports: _Ports) -> bool:
    """Leave a wait to its gate; False where that would not be safe."""
    if (
        task.node.provision_state != states.DEPLOYING
        # Smart NICs have power only during the hook.
        or task.driver.network.need_power_on(task)
        # That periodic task powers on nodes in DEPLOYWAIT.
        or cfg.CONF.pxe.boot_retry_timeout
        or not _gate_follows(task, phase)
    ):
        return False
    _put_off.setdefault(task, {})[phase] = ports
    return True


def first_priority(task: Any) -> int:
    """A priority that no step of this deploy exceeds."""
    asked = task.node.driver_internal_info.get('user_deploy_steps') or ()
    return int(max([FIRST, *(step['priority'] for step in asked)]))


def run(task: Any, phase: stored.Phase) -> str | None:
    """The body of a gate's deploy step."""
    if _sent_back(task.node):
        return _stay_parked(task.node, phase)
    forget(task.node)
    ports = _put_off.get(task, {}).pop(phase, None)
    settings = runtime.settings_for(task.node)
    if not ports or settings.mode is conf.Mode.OFF:
        return None
    wait = stored.StoredWait(
        uuidutils.generate_uuid(),
        phase,
        tuple(ports),
        timeutils.utcnow(with_timezone=True)
        + datetime.timedelta(seconds=settings.timeout),
    )
    future = _watch_until_read(ports, settings.timeout)
    try:
        # Only a node that is off is parked, so that a power-on stands out.
        if (
            not future.done()
            and resume.power_at_gate(task, phase) == states.POWER_OFF
            and not future.done()  # A BMC can take longer than a switch.
        ):
            return _park(task, wait, future)
        waits.block(task, phase, future)
    except exception.IronicException as exc:
        future.cancel()
        resume.keep_shut(task, phase, exc)
        raise
    return None


def forget(node: Any) -> None:
    """Ironic does not know our key, so an abort leaves it behind."""
    if stored.KEY in node.driver_internal_info:
        node.del_driver_internal_info(stored.KEY)
        node.save()


def _sent_back(node: Any) -> bool:
    """Whether something else has resumed the parked node.

    Any ``continue_node_deploy`` does that, as from a Redfish periodic task
    that finds an earlier deploy's RAID job. It also marks the steps as
    validated. An earlier deploy's key is gone before that mark can be set:
    the first gate and the hooks forget it.
    """
    info = node.driver_internal_info
    return stored.KEY in info and bool(info.get('steps_validated'))


def _stay_parked(node: Any, phase: stored.Phase) -> str:
    if phase is stored.Phase.PROVISIONING:
        # The agent has yet to boot and offer its steps.
        node.del_driver_internal_info('steps_validated')
    # With these, a heartbeat leaves the node alone, and any other resume runs
    # the gate again instead of passing it. This also saves the node.
    deploy_utils.set_async_step_flags(
        node, polling=True, skip_current_step=False, step_type='deploy'
    )
    return str(states.DEPLOYWAIT)


def _gate_follows(task: Any, phase: stored.Phase) -> bool:
    info = task.node.driver_internal_info
    deploy = task.driver.deploy
    steps = info.get('deploy_steps')
    if phase is stored.Phase.PROVISIONING:
        # The option came with Ironic 32.1 and 35.1.
        banned = getattr(cfg.CONF.api, 'disallow_deploy_steps', None) or ()
        return (
            not steps  # So this is prepare(), not somebody's step.
            and isinstance(deploy, agent.CustomAgentDeploy)
            and 'network.wait_for_provisioning_ports' not in banned
            and not conductor_utils.is_fast_track(task)
        )
    if phase is not stored.Phase.TENANT or not steps:
        return False
    index = info.get('deploy_step_index') or 0
    names = [(s['interface'], s['step']) for s in steps[index : index + 2]]
    # An override of the step might power the node on itself.
    stock_step = agent_base.AgentOobStepsMixin.switch_to_tenant_network
    return (
        names
        == [
            ('deploy', 'switch_to_tenant_network'),
            ('network', 'wait_for_tenant_ports'),
        ]
        and getattr(type(deploy), stock_step.__name__, None) is stock_step
    )


def _watch_until_read(ports: _Ports, timeout: float) -> waits.Pending:
    read = threading.Event()
    future = runtime.waiter().watch(
        ports, timeout, on_progress=lambda _: read.set()
    )
    future.add_done_callback(lambda _: read.set())
    read.wait(_FIRST_READ)
    return future


def _park(task: Any, wait: stored.StoredWait, future: waits.Pending) -> str:
    node = task.node
    # Ironic still has it as on if the agent has powered it off.
    node.power_state = states.POWER_OFF
    node.set_driver_internal_info(stored.KEY, wait.dump())
    result = _stay_parked(node, wait.phase)
    ports = explain.listing([explain.name(port) for port in wait.ports])
    telemetry.note(
        node,
        f'Waiting until {wait.deadline:%Y-%m-%d %H:%M:%S} UTC at most for '
        f'{wait.phase} port {ports}.',
        logging.INFO,
    )
    parking.lot().hold(node.uuid, wait, task.context, future)
    return result

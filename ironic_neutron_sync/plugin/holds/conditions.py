"""The facts about a node that decide how it waits.

None of them asks the BMC: by default one IPMI command delays the next by five
seconds.
"""

from ironic.common import states
from ironic.conductor import utils
from ironic.db import api
from ironic.drivers.modules import agent
from ironic.drivers.modules import deploy_utils
from ironic.drivers.modules.ansible import deploy
from oslo_config import cfg
from oslo_utils import strutils

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams


def stays_off(task: protocols.Task, known_off: bool = False) -> bool:
    """Whether the node is off, and Ironic would leave it so."""
    return (
        (known_off or task.node.power_state == states.POWER_OFF)
        and not seams.never_powered_off(task.node)
        # Smart NICs have power only during the hook.
        and not task.driver.network.need_power_on(task)
    )


def boot_keeps(task: protocols.Task) -> bool:
    """Whether a boot that is prepared now can be started much later."""
    node = task.node
    # Whatever the record says of its power, Ironic asks the BMC about such a
    # node, and makes no power action if it is on.
    has_agent = node.driver_internal_info.get('agent_url')
    if has_agent and utils.fast_track_able(task):
        return False
    if 'ipmitool' not in node.get_interface('management'):
        return True
    # Unless told not to, a BMC forgets its boot device after 60 seconds.
    told = node.driver_info.get('ipmi_disable_boot_timeout')
    default = cfg.CONF.ipmi.disable_boot_timeout
    return strutils.bool_from_string(default if told is None else told)


def agent_powered_off(task: protocols.Task) -> bool:
    """Whether the step before the tenant's bind has left the node off.

    Ironic's record still says "on" if the agent did that itself. The ``agent``
    power interface cannot power a node on, and so reboots it instead. What
    another package's version of the step does is not known.
    """
    if not any(
        seams.is_stock(task.driver.deploy, stock, 'tear_down_agent')
        for stock in (agent.CustomAgentDeploy, deploy.AnsibleDeploy)
    ):
        return False
    steps = [
        ('deploy', 'tear_down_agent'),
        ('deploy', 'switch_to_tenant_network'),
    ]
    # Look one and two steps back: this is asked in the second of those steps,
    # and again at the gate.
    near = _two_steps(task, -1), _two_steps(task, -2)
    return steps in near and can_power_on(task)


def cleaning_up_servicing(task: protocols.Task) -> bool:
    # A servicing that ends well rebinds in SERVICING, as at times does
    # Ironic's error handler.
    if task.node.provision_state == states.SERVICING:
        return patches.is_cleaning_up(task)
    return task.node.provision_state in seams.SERVICING_STATES


def precedes_tenant_gate(task: protocols.Task, step: str, offset: int) -> bool:
    """Whether ``step`` is ``offset`` from here, with the gate next."""
    return _two_steps(task, offset) == [
        ('deploy', step),
        ('network', 'wait_for_tenant_ports'),
    ]


def has_no_boot_phase(task: protocols.Task) -> bool:
    """Whether a deploy goes straight to the tenant's network."""
    ramdisk = task.node.get_interface('deploy') == 'ramdisk'
    return ramdisk or not task.driver.storage.should_write_image(task)


def instance_netboots(task: protocols.Task) -> bool:
    """Whether the instance is a ramdisk, or is on an iSCSI volume."""
    return task.node.get_interface('deploy') == 'ramdisk' or (
        has_no_boot_phase(task) and deploy_utils.is_iscsi_boot(task)
    )


def needs_no_agent(task: protocols.Task) -> bool:
    """Whether the operation that a node waits in has booted no agent."""
    state, info = task.node.provision_state, task.node.driver_internal_info
    if state == states.DEPLOYWAIT:
        return has_no_boot_phase(task)
    key = {
        states.CLEANWAIT: 'cleaning_disable_ramdisk',
        states.SERVICEWAIT: 'service_disable_ramdisk',
    }.get(state)
    return bool(key and info.get(key))


def can_power_on(task: protocols.Task) -> bool:
    return states.POWER_ON in task.driver.power.get_supported_power_states(
        task
    )


def powers_a_child(task: protocols.Task) -> bool:
    """Whether a child node is on, and would go off with this one."""
    children = api.get_instance().get_nodeinfo_list(
        columns=('power_state', 'driver_info'),
        filters={'parent_node': task.node.uuid},
    )
    return any(
        power == states.POWER_ON
        and not (info or {}).get('has_dedicated_power_supply')
        for power, info in children
    )


def is_first_hold_of_deploy(task: protocols.Task, phase: needs.Phase) -> bool:
    node = task.node
    if node.provision_state != states.DEPLOYING:
        return False
    # On older releases, anaconda installs on the tenant's network.
    step = (node.deploy_step or {}).get('step')
    resumed = seams.previous_state(task) == states.DEPLOYWAIT
    installs_there = step == 'deploy' and not resumed
    return phase.is_boot or installs_there or has_no_boot_phase(task)


def step_allowed(name: str) -> bool:
    # The option came with Ironic 32.1 and 35.1.
    banned = getattr(cfg.CONF.api, 'disallow_deploy_steps', None) or ()
    return name not in banned


def step_index(task: protocols.Task) -> int:
    return int(task.node.driver_internal_info.get('deploy_step_index') or 0)


def step_names(task: protocols.Task) -> list[tuple[str, str]]:
    """The interface and the name of each of the deploy's steps."""
    steps = task.node.driver_internal_info.get('deploy_steps') or []
    return [(step['interface'], step['step']) for step in steps]


def _two_steps(task: protocols.Task, offset: int) -> list[tuple[str, str]]:
    """Two steps in a row, starting ``offset`` from the present one."""
    first = step_index(task) + offset
    return step_names(task)[first : first + 2] if first >= 0 else []

"""All that the plugin uses of Ironic, by name, to be checked at start-up.

It has only strings, so that it can say what is missing before an import
fails. A test holds it against the plugin's source.
"""

import dataclasses
import inspect
import pkgutil

from ironic_neutron_sync import releases


@dataclasses.dataclass(frozen=True)
class Seam:
    #: As ``module:attribute``.
    name: str
    #: Parameters that are passed to it by name.
    takes: tuple[str, ...] = ()
    #: Names that its code has to use. Without them a patch or a hook of ours
    #: would never be reached, and nodes would boot ungated.
    uses: tuple[str, ...] = ()
    #: The value that a constant has to have.
    equals: str | None = None


#: Keys of ``driver_internal_info``, for a deploy step that waits.
POLLING = 'deployment_polling'
SKIP_STEP = 'skip_current_deploy_step'
_KEYS = {'DEPLOYMENT_POLLING': POLLING, 'SKIP_CURRENT_DEPLOY_STEP': SKIP_STEP}

_POWERS = ('node_power_action',)
_UPDATES = ('update_neutron_port',)
_HOOKS = (
    'add_cleaning_network add_inspection_network add_provisioning_network '
    'add_rescuing_network add_servicing_network configure_tenant_networks '
    'remove_cleaning_network remove_inspection_network '
    'remove_provisioning_network remove_rescuing_network '
    'remove_servicing_network unconfigure_tenant_networks '
    'get_cleaning_network_uuid get_current_vif get_inspection_network_uuid '
    'get_node_network_data get_provisioning_network_uuid '
    'get_rescuing_network_uuid get_servicing_network_uuid need_power_on '
    'validate_inspection vif_attach vif_detach'
)
_AGENT_BASE = 'drivers.modules.agent_base:'
_INSPECT = 'drivers.modules.inspector.agent:AgentInspect.'

#: Under ``ironic.``: an owner, and the names that only have to be there.
_NAMES = {
    'common.context:': 'get_admin_context',
    'common.dhcp_factory:': 'DHCPFactory',
    'common.driver_factory:': 'hardware_types _attach_interfaces_to_driver',
    'common.exception:': (
        'FailedToUpdateDHCPOptOnPort InstanceRescueFailure '
        'InvalidParameterValue IronicException NetworkError NodeInMaintenance '
        'NodeLocked NodeNotFound PortNotFound'
    ),
    'common.keystone:': 'get_auth get_session',
    'common.neutron:': (
        'VNIC_BAREMETAL VNIC_SMARTNIC is_smartnic_port '
        'wait_for_host_agent wait_for_port_status '
        '_add_ip_addresses_for_ipv6_stateful _verify_security_groups'
    ),
    'common.pxe_utils:': 'DHCP_CLIENT_ID',
    'common.rpc:': 'GLOBAL_MANAGER',
    'common.states:': (
        'ACTIVE AVAILABLE CLEANING CLEANWAIT DELETING DEPLOYFAIL DEPLOYHOLD '
        'DEPLOYING DEPLOYWAIT ERROR INSPECTING INSPECTWAIT INTROSPECTION '
        'MANAGEABLE POWER_OFF POWER_ON REBOOT RESCUE RESCUEWAIT RESCUING '
        'SERVICEFAIL SERVICEHOLD SERVICEWAIT SERVICING SOFT_REBOOT UNRESCUING'
    ),
    'conductor.base_manager:BaseConductorManager.': (
        '_mapped_to_this_conductor'
    ),
    'conductor.deployments:': 'continue_node_deploy do_next_deploy_step',
    'conductor.rpcapi:ConductorAPI.': 'object_class_action_versions',
    'conductor.steps:': (
        'DEPLOYING_INTERFACE_PRIORITY set_node_deployment_steps'
    ),
    'conductor.task_manager:': 'acquire',
    'conductor.utils:': (
        'fast_track_able power_state_for_network_configuration '
        'remove_node_rescue_password wipe_token_and_url'
    ),
    'db.api:': 'get_instance',
    'db.api:Connection.': (
        'count_nodes_in_provision_state get_conductor_list get_nodeinfo_list '
        'get_online_conductors list_conductor_hardware_interfaces'
    ),
    'db.sqlalchemy.models:': 'Node Port',
    'dhcp.neutron:': 'time NeutronDHCPApi.update_port_dhcp_opts',
    'drivers.base:': 'NetworkInterface deploy_step',
    'drivers.modules.agent:': (
        'AgentRescue.rescue CustomAgentDeploy.should_manage_boot '
        'CustomAgentDeploy.tear_down_agent'
    ),
    'drivers.modules.ansible.deploy:': 'AnsibleDeploy.tear_down_agent',
    _AGENT_BASE: (
        'AgentBaseMixin.prepare_cleaning AgentBaseMixin.prepare_service '
        'AgentOobStepsMixin.boot_instance '
        'AgentOobStepsMixin.switch_to_tenant_network'
    ),
    f'{_AGENT_BASE}HeartbeatMixin._heartbeat_': (
        'clean_wait deploy_wait rescue_wait service_wait'
    ),
    'drivers.modules.deploy_utils:': 'is_iscsi_boot prepare_agent_boot',
    'drivers.modules.inspect_utils:': 'clear_lookup_addresses',
    _INSPECT: 'inspect_hardware _start_managed_inspection',
    'drivers.modules.inspector.interface:': 'tear_down_managed_boot',
    'drivers.modules.network.flat:FlatNetwork.': _HOOKS,
    'drivers.modules.network.neutron:NeutronNetwork.': _HOOKS,
    'drivers.modules.pxe_base:': 'PXEBaseMixin _should_retry_boot',
    'objects.base:': 'IronicObject IronicObjectRegistry',
}

_TAKES = {
    'common.neutron:get_client': ('context', 'auth_from_config'),
    'common.neutron:update_neutron_port': ('context', 'port_id', 'attrs'),
    'common.neutron:validate_port_info': ('node', 'port'),
    'common.pxe_utils:dhcp_options_for_instance': (
        'ipxe_enabled',
        'ip_version',
        'http_boot_enabled',
    ),
    'common.pxe_utils:get_pxe_config_file_path': ('ipxe_enabled',),
    'conductor.task_manager:TaskManager.process_event': ('event', 'callback'),
    'conductor.rpcapi:ConductorAPI._prepare_call': ('topic', 'version'),
    **{
        f'conductor.utils:{kind}_error_handler': ('task',)
        for kind in ('cleaning', 'deploying', 'rescuing', 'servicing')
    },
    'drivers.modules.inspector.interface:inspection_error_handler': ('task',),
    'conductor.utils:node_history_record': ('event', 'event_type', 'error'),
    'conductor.utils:node_power_action': ('task', 'new_state'),
    'conductor.utils:_can_skip_state_change': ('task', 'new_state'),
    'dhcp.neutron:NeutronDHCPApi.update_dhcp_opts': (
        'task',
        'options',
        'vifs',
    ),
}

_USES = {
    'common.driver_factory:build_driver_for_task': (
        '_attach_interfaces_to_driver',
    ),
    'common.neutron:unbind_neutron_port': _UPDATES,
    'drivers.modules.network.common:plug_port_to_tenant_network': _UPDATES,
    'conductor.base_manager:BaseConductorManager.__init__': ('_shutdown',),
    'conductor.base_manager:BaseConductorManager._fail_if_in_state': (
        'process_event',
    ),
    'drivers.modules.pxe_base:PXEBaseMixin._check_boot_status': (
        '_should_retry_boot',
    ),
    'conductor.steps:_get_deployment_steps': ('DEPLOYING_INTERFACE_PRIORITY',),
    'conductor.task_manager:TaskManager.__init__': ('_prev_provision_state',),
    'drivers.modules.deploy_utils:prepare_inband_cleaning': _POWERS,
    'drivers.modules.ramdisk:RamdiskDeploy.deploy': _POWERS,
}


def seams(quirks: releases.Quirks) -> list[Seam]:
    """What a release with these quirks has to have."""
    names = [o + name for o, some in _NAMES.items() for name in some.split()]
    uses = {**_USES, _INSPECT + quirks.inspection_power_on: _POWERS}
    if quirks.eventlet:
        uses['conductor.rpc_service:RPCService._handle_drain'] = ('draining',)
    else:
        names.append('conductor.rpc_service:DRAIN')
    if quirks.vtep_in_profile:
        names.append('common.neutron:is_ovn_vtep_port')
    keys = _KEYS if quirks.async_steps else {}
    return [
        Seam(f'{quirks.metrics}:get_metrics_logger'),
        *(Seam(f'ironic.{name}') for name in names),
        *(Seam(f'ironic.{n}', takes=some) for n, some in _TAKES.items()),
        *(Seam(f'ironic.{n}', uses=some) for n, some in uses.items()),
        *(
            Seam(f'ironic.common.async_steps:{name}', equals=value)
            for name, value in keys.items()
        ),
    ]


def verify() -> None:
    """Refuse to start on an Ironic that is too old, or lacks a seam."""
    faults = dict.fromkeys(map(_fault, seams(releases.installed())))
    if found := ', '.join(filter(None, faults)):
        raise releases.UnsupportedIronic(
            f'ironic-neutron-sync cannot run on Ironic {releases.version()}, '
            f'in which these are missing or changed: {found}. Install a '
            'release of the plugin that supports this Ironic, or take the '
            'plugin out of ironic.conf.'
        )


def _fault(seam: Seam) -> str | None:
    name = seam.name.replace(':', '.')
    try:
        found = pkgutil.resolve_name(seam.name)
    except ImportError as exc:
        return f'{seam.name.partition(":")[0]} ({exc})'
    except AttributeError:
        return name
    if seam.equals not in (None, found):
        return name
    if not (seam.takes or seam.uses):
        return None
    if not callable(found):
        return name
    code = getattr(inspect.unwrap(found), '__code__', None)
    parameters = inspect.signature(found).parameters
    lacks = [n for n in seam.takes if n not in parameters]
    lacks += [n for n in seam.uses if not code or n not in code.co_names]
    return f'{name} (no {" or ".join(lacks)} in it)' if lacks else None

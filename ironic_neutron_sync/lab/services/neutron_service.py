"""Neutron's configuration, command and networks."""

import pathlib

import openstack.connection

from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.services import process
from ironic_neutron_sync.lab.services import site

SERVER = 'ironic_neutron_sync.lab.in_neutron.server'

_ML2: settings.Options = {
    'ml2': {
        'type_drivers': 'vlan,flat',
        'tenant_network_types': 'vlan',
        'extension_drivers': 'port_security',
        'mechanism_drivers': 'lab-recorder,lab-switch',
    },
    'ml2_type_vlan': {
        'network_vlan_ranges': f'{settings.PHYSICAL_NETWORK}:100:199'
    },
}


def api(
    where: site.Site, python: str, module: str, config: pathlib.Path
) -> process.Service:
    return where.service(
        'neutron',
        python,
        '-m',
        module,
        ready=lambda: site.answers(where.url('neutron')),
        LAB_NEUTRON_PORT=str(where.port('neutron')),
        OS_NEUTRON_CONFIG_DIR=str(config.parent),
        OS_NEUTRON_CONFIG_FILES=config.name,
    )


def options(
    where: site.Site, wanted: settings.LabSettings
) -> list[settings.Options]:
    state = where.directory('neutron')
    service: settings.Options = {
        'DEFAULT': {
            'host': 'lab-neutron',
            'state_path': state,
            'core_plugin': 'ml2',
            'transport_url': 'fake://',
            'rpc_workers': 0,
            'dhcp_agent_notification': False,
            'notify_nova_on_port_status_changes': False,
            'notify_nova_on_port_data_changes': False,
        },
        'ironic': {'enable_notifications': wanted.notifier},
        'oslo_concurrency': {'lock_path': state},
        'quotas': {
            'quota_driver': 'neutron.db.quota.driver_null.DbQuotaDriverNull'
        },
    }
    return [service, _ML2]


def create_networks(cloud: openstack.connection.Connection) -> dict[str, str]:
    """Create each network with a subnet, and return their ids by name."""
    networks = {}
    for index, name in enumerate(settings.NETWORKS):
        networks[name] = cloud.network.create_network(name=name).id
        cloud.network.create_subnet(
            name=name,
            network_id=networks[name],
            ip_version=4,
            cidr=f'10.{index + 1}.0.0/20',
        )
    return networks

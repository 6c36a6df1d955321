"""Ironic's configuration and commands."""

import functools
import pathlib
import subprocess

from keystoneauth1 import exceptions
from keystoneauth1 import session

from ironic_neutron_sync import releases
from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.lab.services import process
from ironic_neutron_sync.lab.services import site


@functools.cache
def version(python: str) -> str:
    """The version of the Ironic that an interpreter has."""
    code = 'import importlib.metadata as m; print(m.version("ironic"))'
    try:
        return subprocess.check_output(
            [python, '-c', code], stderr=subprocess.DEVNULL, text=True
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        raise waiting.LabError(
            f'Cannot find Ironic with {python}. Install the [lab] extra.'
        ) from None


def release(python: str) -> int:
    """The major version of the Ironic that an interpreter has."""
    return int(version(python).partition('.')[0])


def command(
    python: str, module: str, config: pathlib.Path
) -> tuple[str | pathlib.Path, ...]:
    """The command line of one of Ironic's commands."""
    package = releases.quirks_of(version(python)).commands
    # Import subprocess first. Otherwise, when the simulated ipmitool refuses
    # Ironic's probes, eventlet 0.35 raises a CalledProcessError that nobody
    # catches.
    code = (
        f'import subprocess; from {package} import {module}; '
        f'exit({module}.main())'
    )
    return python, '-c', code, '--config-file', config


def create_schema(where: site.Site, python: str, config: pathlib.Path) -> None:
    dbsync = command(python, 'dbsync', config)
    where.service('ironic-dbsync', *dbsync, 'create_schema').run()


def api(
    where: site.Site,
    python: str,
    config: pathlib.Path,
    client: session.Session,
    *,
    with_conductor: bool,
) -> process.Service:
    return where.service(
        'ironic',
        *command(python, 'singleprocess' if with_conductor else 'api', config),
        ready=lambda: _has_drivers(client, where.url('ironic')),
    )


def _has_drivers(client: session.Session, url: str) -> bool:
    try:
        answer = client.get(f'{url}/v1/drivers', timeout=5)
    except exceptions.ClientException:
        return False
    return bool(answer.json()['drivers'])


def options(where: site.Site) -> list[settings.Options]:
    return [_service(where), _INTERFACES, paths(where), _SIMULATION]


def plugin_options(ironic_release: int) -> settings.Options:
    interfaces = 'neutron-sync,flat-sync,neutron,flat,noop'
    return {
        'DEFAULT': {
            'enabled_network_interfaces': interfaces,
            'default_network_interface': 'neutron-sync',
        },
        'api': {'middleware': 'neutron-sync'} if ironic_release >= 35 else {},
    }


def _service(where: site.Site) -> settings.Options:
    rpc = {'host_ip': site.HOST, 'port': where.port('ironic-rpc')}
    return {
        'DEFAULT': {
            'host': 'lab-conductor',
            'my_ip': site.HOST,
            'rpc_transport': 'none',
            # Otherwise a busy host makes the conductor refuse work.
            'minimum_required_memory': 0,
        },
        'api': {
            'host_ip': site.HOST,
            'port': where.port('ironic'),
            'api_workers': 1,
        },
        'json_rpc': rpc,
        # Ironic 32's single process talks to itself over JSON-RPC.
        'local_rpc': rpc | {'use_ssl': False},
        'conductor': {
            'automated_clean': False,
            'node_history': True,
        },
        'dhcp': {'dhcp_provider': 'neutron'},
        # By name, so that Ironic can start before the networks exist.
        'neutron': {
            f'{name}_network': name for name in settings.BOOT_NETWORKS
        },
    }


_INTERFACES: settings.Options = {
    'DEFAULT': {
        'enabled_hardware_types': 'ipmi,redfish',
        'enabled_bios_interfaces': 'no-bios',
        'enabled_boot_interfaces': 'ipxe,pxe,redfish-virtual-media',
        'enabled_deploy_interfaces': 'direct,custom-agent,ramdisk',
        'enabled_firmware_interfaces': 'no-firmware',
        'enabled_inspect_interfaces': 'agent,no-inspect',
        'enabled_management_interfaces': 'ipmitool,redfish',
        'enabled_network_interfaces': 'neutron,flat,noop',
        'enabled_power_interfaces': 'ipmitool,redfish',
        'enabled_raid_interfaces': 'no-raid',
        'enabled_rescue_interfaces': 'agent,no-rescue',
        'enabled_storage_interfaces': 'noop,external',
        'enabled_vendor_interfaces': 'no-vendor',
        'default_boot_interface': 'ipxe',
        'default_deploy_interface': 'direct',
        'default_inspect_interface': 'agent',
        'default_network_interface': 'neutron',
        'default_rescue_interface': 'agent',
    }
}

_SIMULATION: settings.Options = {
    # Convert no images: they are dummies, and qemu-img may be missing.
    'DEFAULT': {'force_raw_images': False},
    'conductor': {'disable_deep_image_inspection': True},
    'agent': {
        'require_tls': False,
        'stream_raw_images': False,
        'deploy_logs_collect': 'never',
        'post_deploy_get_power_state_retry_interval': 1,
        'neutron_agent_status_retry_interval': 1,
    },
    'neutron': {'allow_disabling_power_off': True},
    # The simulated ramdisk does not know which NIC it booted from.
    'inspector': {'update_pxe_enabled': False},
}


def paths(where: site.Site, conductor: str = '') -> settings.Options:
    """Each conductor of a cluster has boot files and caches of its own."""
    state = where.directory(f'ironic/{conductor}')
    return {
        'DEFAULT': {'state_path': state, 'tempdir': where.directory('tmp')},
        'oslo_concurrency': {'lock_path': state},
        'agent': {
            'certificates_path': state / 'certificates',
            'deploy_logs_local_path': where.logs,
        },
        'conductor': {'file_url_allowed_paths': where.directory('images')},
        'deploy': {
            'http_root': where.directory(f'http/{conductor}'),
            'http_url': f'{where.url("agents")}/{conductor}'.rstrip('/'),
            'iso_master_path': state / 'master-isos',
        },
        'pxe': {
            'images_path': state / 'images',
            'tftp_root': where.directory(f'tftp/{conductor}'),
            'instance_master_path': state / 'master-images',
            'tftp_master_path': state / 'master-tftp',
        },
    }

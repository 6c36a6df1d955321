"""The DHCP options that boot ports are created with.

Neutron holds a new port DOWN until its DHCP agents have served it, but gives
no sign when options are changed later. So ACTIVE proves that the boot file is
served only if the request that created the port carried it.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ironic.common import dhcp_factory
from ironic.common import exception
from ironic.common import pxe_utils
from ironic.common import states
import ironic.dhcp.neutron
from ironic.drivers.modules import deploy_utils
from ironic.drivers.modules import pxe_base
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.compat import protocols

LOG = log.getLogger(__name__)

Options = list[dict[str, Any]]
Subnet = dict[str, Any]

_SUBNET = ('ip_version', 'enable_dhcp')
_GLANCE = 2.0
_BEFORE_A_VOLUME_BOOT = (
    'prepare_instance_boot',
    'switch_to_tenant_network',
    'wait_for_tenant_ports',
    # A lost boot is prepared again in this one.
    holds.BOOT_STEP,
)


def through_neutron(task: protocols.Task) -> bool:
    """Whether the node gets its boot file from Neutron's DHCP."""
    provider = dhcp_factory.DHCPFactory().provider
    return isinstance(task.driver.boot, pxe_base.PXEBaseMixin) and isinstance(
        provider, ironic.dhcp.neutron.NeutronDHCPApi
    )


def of_volume_boot(task: protocols.Task) -> frozenset[holds.DhcpOption]:
    """The options of a deploy from a volume, in the steps that end it.

    Only such a deploy writes them before it binds the VIFs.
    """
    if (
        task.node.provision_state == states.DEPLOYING
        and task.node.get_interface('deploy') not in ('ramdisk', 'anaconda')
        and nics.describe(task).deploy_step in _BEFORE_A_VOLUME_BOOT
        and through_neutron(task)
        and deploy_utils.is_iscsi_boot(task)
    ):
        both = [{'ip_version': 4}, {'ip_version': 6}]
        return comparable(boot_options(task, both))
    return frozenset()


def subnets(
    task: protocols.Task,
    phase: needs.Phase,
    neutron: client.Client,
    network: str,
) -> list[Subnet]:
    """A boot network's subnets, if the node is going to boot by their DHCP."""
    if not (
        through_neutron(task)
        and (cfg.CONF.agent.manage_agent_boot or phase == 'inspection')
    ):
        return []
    return neutron.list('subnets', {'network_id': network, 'fields': _SUBNET})


def boot_options(task: protocols.Task, known: list[Subnet]) -> Options:
    """What the boot interface is going to write."""
    boot = task.driver.boot
    return [
        option
        for family in sorted({subnet['ip_version'] for subnet in known})
        for option in pxe_utils.dhcp_options_for_instance(
            task,
            ipxe_enabled=boot.ipxe_enabled,
            ip_version=family,
            http_boot_enabled=boot.http_boot_enabled,
        )
    ]


def unserved(
    ports: Iterable[Mapping[str, Any]], known: list[Subnet]
) -> dict[str, str]:
    """The ports that will get no lease, each with the reason."""
    off = {subnet['id'] for subnet in known if not subnet['enable_dhcp']}
    found = {}
    for port in ports:
        if port.get('ip_allocation') == 'deferred' and not port['fixed_ips']:
            continue  # A bind that is still to be mended will give it one.
        if not port['fixed_ips']:
            found[port['id']] = 'has no address'
        elif all(ip['subnet_id'] in off for ip in port['fixed_ips']):
            found[port['id']] = 'is on a subnet with DHCP disabled'
    return found


def unserved_vifs(
    conductor: process.Conductor, vifs: list[str]
) -> dict[str, str]:
    """The same for a tenant's ports. A boot is not held up to find it out."""
    api = conductor.neutron(_GLANCE)
    try:
        query = {'id': vifs, 'fields': ('fixed_ips', 'ip_allocation')}
        ports = api.list('ports', query, **client.ONCE)
        ids = {ip['subnet_id'] for port in ports for ip in port['fixed_ips']}
        query = {'id': sorted(ids), 'fields': _SUBNET}
        return unserved(ports, api.list('subnets', query, **client.ONCE))
    except client.RequestFailed as exc:
        LOG.warning('The addresses of port %s were not read: %s', vifs, exc)
        return {}


def send(door: doors.Door, port_id: str, update: Callable[[], object]) -> None:
    try:
        door.retrier.call(
            f'Setting the DHCP options of port {port_id}',
            lambda: door.stock(update),
        )
    except exception.NetworkError as exc:
        # With this error Ironic goes on, if another port has its options.
        raise exception.FailedToUpdateDHCPOptOnPort(str(exc)) from None


def comparable(options: Options) -> frozenset[holds.DhcpOption]:
    return frozenset(
        (o['opt_name'], o['opt_value'], o.get('ip_version', 4))
        for o in options
    )

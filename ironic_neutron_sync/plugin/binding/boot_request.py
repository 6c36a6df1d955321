"""The one request that creates, addresses and binds a boot port."""

from typing import Any

from ironic.common import neutron
from ironic.common import pxe_utils

from ironic_neutron_sync.model import ports
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin.binding import dhcp
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams


def body(
    task: protocols.Task,
    nic: protocols.IronicPort,
    network: str,
    security_groups: list[str],
    boot_options: dhcp.Options,
    addressed: bool,
) -> dict[str, Any]:
    """The port that stock Ironic ends up with after its three requests."""
    port: dict[str, Any] = {
        'network_id': network,
        'admin_state_up': True,
        'mac_address': nic.address,
        'device_id': task.node.instance_uuid or task.node.uuid,
        # Neutron holds a port for the DHCP agent only if it has an owner.
        'device_owner': ports.BOOT_OWNER,
        'description': ports.signature(task.node.uuid),
        **binding(task, nic),
    }
    if security_groups:
        port['security_groups'] = security_groups
    if not addressed:
        port['fixed_ips'] = []
    options = list(boot_options) if addressed else []
    if client_id := nic.extra.get('client-id'):
        options.append(
            {'opt_name': pxe_utils.DHCP_CLIENT_ID, 'opt_value': client_id}
        )
    if options:
        port['extra_dhcp_opts'] = options
    return port


def binding(task: protocols.Task, nic: protocols.IronicPort) -> dict[str, Any]:
    smart = neutron.is_smartnic_port(nic)
    return {
        'binding:host_id': nics.smart_nic_host(nic) or task.node.uuid,
        'binding:vnic_type': (
            neutron.VNIC_SMARTNIC if smart else neutron.VNIC_BAREMETAL
        ),
        'binding:profile': {
            'local_link_information': [nic.local_link_connection],
            **seams.profile_extras(nic),
        },
    }

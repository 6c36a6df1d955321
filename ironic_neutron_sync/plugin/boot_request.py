"""The one request that creates, addresses and binds a boot port."""

from typing import Any

from ironic.common import neutron
from ironic.common import pxe_utils

from ironic_neutron_sync.plugin import dhcp
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import seams


def body(
    task: Any,
    nic: Any,
    network: str,
    security_groups: list[str],
    boot_options: dhcp.Options,
) -> dict[str, Any]:
    """The port that stock Ironic ends up with after its three requests."""
    smart = neutron.is_smartnic_port(nic)
    port = {
        'network_id': network,
        'admin_state_up': True,
        'mac_address': nic.address,
        'device_id': task.node.instance_uuid or task.node.uuid,
        # Neutron holds a port for the DHCP agent only if it has an owner.
        'device_owner': 'baremetal:none',
        'binding:host_id': nics.binding_host(task, nic),
        'binding:vnic_type': (
            neutron.VNIC_SMARTNIC if smart else neutron.VNIC_BAREMETAL
        ),
        'binding:profile': {
            'local_link_information': [nic.local_link_connection],
            **seams.profile_extras(nic),
        },
    }
    if security_groups:
        port['security_groups'] = security_groups
    if not nic.pxe_enabled:
        port['fixed_ips'] = []
    options = list(boot_options) if nic.pxe_enabled else []
    if client_id := nic.extra.get('client-id'):
        options.append(
            {'opt_name': pxe_utils.DHCP_CLIENT_ID, 'opt_value': client_id}
        )
    if options:
        port['extra_dhcp_opts'] = options
    return port

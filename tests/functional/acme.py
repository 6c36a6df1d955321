"""A vendor's hardware type, which runs inside the lab's Ironic."""

import custom_step
from ironic.common import dhcp_factory
from ironic.drivers import ipmi
from ironic.drivers.modules import ipxe
from ironic.drivers.modules import noop
from ironic.drivers.modules.network import neutron


class OwnBootFile(ipxe.iPXEBoot):
    def prepare_ramdisk(self, task, ramdisk_params):
        super().prepare_ramdisk(task, ramdisk_params)
        option = {'opt_name': '67', 'opt_value': 'acme.efi', 'ip_version': 4}
        dhcp_factory.DHCPFactory().update_dhcp(task, [option])


class Acme(ipmi.IPMIHardware):
    supported_boot_interfaces = (ipxe.iPXEBoot, OwnBootFile)
    supported_vendor_interfaces = (noop.NoVendor, custom_step.Steps)

    @property
    def supported_network_interfaces(self):
        return [neutron.NeutronNetwork]

"""The component that puts guests, their switch and their gateway in a lab."""

from collections.abc import Iterator
import contextlib
import ipaddress
import itertools
import os
import sys
from typing import Any

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import settings
from tests.lab.dhcp import firmware
from tests.lab.dhcp import tier
from tests.lab.netboot import gateway
from tests.lab.netboot import guest
from tests.lab.netboot import image
from tests.lab.netboot import needs
from tests.lab.netboot import top_of_rack
from tests.lab.ovn import namespaces
from tests.lab.ovn import tier as ovn

#: The networks on which a guest can boot.
NETWORKS = ('cleaning', 'tenant')

_CONDUCTOR = '192.0.2.2'


class Rack(labs.Component):
    """Needs a lab with ``generic_switches=1``, whose device it replaces.

    No guest gets an address before ``start_dhcp_agent()`` or ``cable_to()``.
    """

    def prepare(self, lab: labs.Lab) -> None:
        needs.check()
        # Ironic then finds the real one.
        (lab.site.directory('bin') / 'ipmitool').unlink()
        self._lab = lab
        self._taps = (f'guest{number}' for number in itertools.count(1))
        self._images = image.build(lab.site)
        self.switch = top_of_rack.TopOfRack(lab.site)
        # Before Ironic, which probes it at its start.
        self._gateway = self._start_gateway()

    def ironic_options(self) -> settings.Options:
        return {
            # The rest of the lab shortens these.
            'agent': {
                'neutron_agent_status_retry_interval': None,
                'post_deploy_get_power_state_retry_interval': None,
            },
            'deploy': {'http_url': gateway.URL},
            'pxe': {
                'tftp_server': gateway.ADDRESS,
                # A busy host fails the kernel's check of its timer.
                'kernel_append_params': 'console=ttyS0 quiet no_timer_check',
            },
        }

    def neutron_options(self) -> settings.Options:
        return self.switch.device_options()

    def _start_gateway(self) -> int:
        service = self._lab.site.service(
            'gateway',
            *('unshare', '--net', sys.executable, '-m', gateway.__name__),
            ready=lambda: 'Ready' in service.output(),
        )
        service.start()
        # The conductor's own way to it, on no VLAN.
        here, there, name = os.getpid(), service.pid, f'http{service.pid}'
        peer = ('peer', 'name', name, 'netns', there)
        namespaces.ip(here, 'link', 'add', name, 'type', 'veth', *peer)
        for pid, address in ((here, _CONDUCTOR), (there, gateway.ADDRESS)):
            namespaces.ip(pid, 'addr', 'add', f'{address}/30', 'dev', name)
            namespaces.ip(pid, 'link', 'set', name, 'up')
        return there

    def await_ready(self) -> None:
        pid = self._gateway
        for name in NETWORKS:
            self.switch.cable(name, pid, self.vlan(name))
            subnet = self._lab.cloud.network.find_subnet(name)
            length = ipaddress.ip_network(subnet.cidr).prefixlen
            for address in (f'{subnet.gateway_ip}/{length}', gateway.ADDRESS):
                namespaces.ip(pid, 'addr', 'add', address, 'dev', name)

    def vlan(self, network: str) -> int:
        found = self._lab.cloud.network.find_network(network)
        return int(found.provider_segmentation_id)

    def start_dhcp_agent(self) -> None:
        """Serve NETWORKS, in a lab with what the DHCP tier asks for."""
        networks = {name: self._lab.networks[name] for name in NETWORKS}
        tier.start_agent(self._lab, networks, self.switch.pid)
        for name, network in networks.items():
            self.switch.add_port(firmware.wire(network), self.vlan(name))

    def cable_to(self, network: ovn.Ovn) -> None:
        """Trunk every VLAN to OVN's chassis, which then serve DHCP."""
        network.switch.cable(self.switch.pid, 'uplink')
        self.switch.add_port('uplink')

    def enroll(self, **fields: Any) -> guest.Guest:
        """Add a guest, whose node is on its way to ``manageable``."""
        tap = next(self._taps)
        link = {
            'switch_id': '02:00:00:00:00:01',
            'switch_info': top_of_rack.NAME,
            'port_id': tap,
        }
        deploy = {f'deploy_{part}': url for part, url in self._images.items()}
        node = self._lab.enroll(
            [labs.NicSpec(fields={'local_link_connection': link})],
            state='enroll',
            driver_info=deploy | guest.IPMI | fields.pop('driver_info', {}),
            instance_info=self._images,
            properties={'capabilities': 'boot_mode:bios'},
            **fields,
        )
        # The simulated agent may speak only for a guest that has booted.
        self._lab.machine(node).pause_agent()
        self._lab.machine(node).leave_fetch_to_guest()
        added = guest.Guest(self._lab, node, self.switch, tap)
        node.provision('manage')
        return added

    @contextlib.contextmanager
    def long_self_test(self) -> Iterator[None]:
        """Keep guests that are powered on from asking for DHCP just yet."""
        flag = guest.self_test(self._lab.site.root)
        flag.touch()
        try:
            yield
        finally:
            flag.unlink()

"""The drivers with which Neutron's DHCP agent runs in the lab."""

import os
import subprocess
import time
from typing import Any

from neutron.agent.linux import dhcp
from neutron.agent.linux import interface

from tests.lab.dhcp import firmware


class SlowDnsmasq(dhcp.Dnsmasq):
    """An agent under load: each change reaches dnsmasq late, but in order."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # It would need iptables. VethDriver sees to the checksums.
        self.device_manager.fill_dhcp_udp_checksums = lambda namespace: None

    def reload_allocations(self) -> None:
        time.sleep(float(os.environ['LAB_RELOAD_DELAY']))
        super().reload_allocations()


class VethDriver(interface.LinuxInterfaceDriver):
    """Cables each network's dnsmasq straight to its clients' namespace."""

    def plug_new(
        self,
        network_id: str,
        port_id: str,
        device_name: str,
        mac_address: str,
        bridge: str | None = None,
        namespace: str = '',
        prefix: str | None = None,
        mtu: int | None = None,
    ) -> None:
        wire = firmware.wire(network_id)
        _link(
            namespace,
            *('add', device_name, 'address', mac_address, 'up'),
            *('type', 'veth', 'peer', 'name', wire, 'netns', 'clients'),
        )
        _link('clients', 'set', wire, 'up')
        # A userspace switch would forward offers without their checksums.
        offload = ('ethtool', '--offload', device_name, 'tx', 'off')
        subprocess.run(
            ['nsenter', f'--net=/run/netns/{namespace}', *offload], check=True
        )

    def unplug(
        self,
        device_name: str,
        bridge: str | None = None,
        namespace: str = '',
        prefix: str | None = None,
    ) -> None:
        _link(namespace, 'delete', device_name)


def _link(namespace: str, *arguments: str) -> None:
    subprocess.run(['ip', '-n', namespace, 'link', *arguments], check=True)

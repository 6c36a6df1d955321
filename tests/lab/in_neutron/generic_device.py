"""networking-generic-switch's fake device, with VLANs and failures."""

import collections
import functools
import re
import time
from typing import Any

from networking_generic_switch.devices.netmiko_devices import fake
import neutron_lib.context
from neutron_lib.plugins import directory

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.hardware import conditions
from ironic_neutron_sync.lab.in_neutron import database_lock
from ironic_neutron_sync.lab.in_neutron import sessions
from ironic_neutron_sync.lab.services import control
from ironic_neutron_sync.lab.services import site
from tests.lab import generic_devices

_COMMAND = re.compile(r'(plug|delete) port (\S+)(?: to network (\d+))?')

# Let sessions overlap: the driver talks to a device only after Neutron has
# committed, so it needs no lock on the database.
fake.FakeConnection.send_config_set = database_lock.released()(
    fake.FakeConnection.send_config_set
)


class Device(fake.Fake):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._orders = generic_devices.orders(site.own_root())
        self._stalls = generic_devices.stalls(site.own_root())
        self._journal = journal.Journal(site.own_root())
        self._attempts: collections.Counter[object] = collections.Counter()

    def send_config_set(self, net_connect: Any, cmd_set: list[str]) -> Any:
        """Fail where netmiko would, so that the driver does the rest."""
        command = _COMMAND.match(cmd_set[-1])
        if not command:
            return super().send_config_set(net_connect, cmd_set)
        link, vlan = f'{self.device_name} {command[2]}', command[3]
        action: conditions.Action = 'plug' if vlan else 'unplug'
        with sessions.switches().session(link, action):
            self._attempt(link, action)
            output = super().send_config_set(net_connect, cmd_set)
            network = _network_name(int(vlan)) if vlan else None
            sessions.switches().set_vlan(link, network)
        return output

    def _attempt(self, link: str, action: str) -> None:
        earlier = self._attempts[link, action]
        self._attempts[link, action] += 1
        given = self._orders.read()
        failed = generic_devices.fails(given, link, action, earlier)
        self._journal.write('device', link=link, action=action, failed=failed)
        if failed:
            raise ConnectionResetError('The SSH session was dropped.')
        if action == 'plug' and self._stalled(link):
            with database_lock.released():
                while self._stalled(link):
                    time.sleep(control.TICK)

    def _stalled(self, link: str) -> bool:
        return any(link in links for links in self._stalls.read())


@functools.cache
def _network_name(vlan: int) -> str:
    """Kept for good, as no lab deletes a network and uses its VLAN again."""
    (network,) = directory.get_plugin().get_networks(
        neutron_lib.context.get_admin_context(),
        {'provider:segmentation_id': [vlan]},
    )
    return str(network['name'])

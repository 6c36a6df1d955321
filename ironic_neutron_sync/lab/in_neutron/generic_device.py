"""networking-generic-switch's fake device, with failures on order."""

import collections
import re
import time
from typing import Any

from networking_generic_switch.devices.netmiko_devices import fake

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.hardware import generic_devices
from ironic_neutron_sync.lab.in_neutron import database_lock
from ironic_neutron_sync.lab.services import control
from ironic_neutron_sync.lab.services import site

_COMMAND = re.compile(r'(plug|delete) port (\S+)')


class Device(fake.Fake):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._orders = generic_devices.orders(site.own_root())
        self._stalls = generic_devices.stalls(site.own_root())
        self._journal = journal.Journal(site.own_root())
        self._attempts: collections.Counter[object] = collections.Counter()

    def send_config_set(self, net_connect: Any, cmd_set: list[str]) -> Any:
        """Fail where netmiko would, so that the driver does the rest."""
        if command := _COMMAND.match(cmd_set[-1]):
            action = 'plug' if command[1] == 'plug' else 'unplug'
            self._attempt(f'{self.device_name} {command[2]}', action)
        return super().send_config_set(net_connect, cmd_set)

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

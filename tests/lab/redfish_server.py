"""The process that serves the lab's machines through sushy-tools."""

import sys
from typing import Any

from cheroot import wsgi
from sushy_tools.emulator import main as emulator
from sushy_tools.emulator.resources.systems import fakedriver

from ironic_neutron_sync.lab.hardware import machine
from ironic_neutron_sync.lab.services import site

_DEVICES = {'Pxe': 'pxe', 'Hdd': 'disk', 'Cd': 'cd', 'BiosSetup': 'bios'}


class _Systems(fakedriver.FakeDriver):
    """The fake driver, without its fixed list and random power delay."""

    def _get(self, identity: str) -> Any:
        if identity not in self._systems:
            self._systems[identity] = {
                'uuid': identity,
                'name': identity,
                'nics': [{'mac': mac} for mac in _machine(identity).macs],
            }
        return super()._get(identity)

    def get_power_state(self, identity: str) -> str:
        return 'On' if _machine(identity).powered else 'Off'

    def set_power_state(self, identity: str, state: str) -> None:
        off = state in ('ForceOff', 'GracefulShutdown')
        _machine(identity).set_power('off' if off else 'on')

    def set_boot_device(self, identity: str, boot_source: str) -> None:
        super().set_boot_device(identity, boot_source)
        _machine(identity).set_boot_device(_DEVICES.get(boot_source, 'disk'))


def _machine(identity: str) -> machine.Machine:
    return machine.Machine(site.own_root(), identity)


def main(port: str) -> None:
    fakedriver.FakeDriver = _Systems
    emulator.app.configure(
        extra_config={
            'SUSHY_EMULATOR_FAKE_DRIVER': True,
            'SUSHY_EMULATOR_STATE_DIR': str(site.own_root() / 'redfish'),
        }
    )
    wsgi.Server((site.HOST, int(port)), emulator.app).safe_start()


if __name__ == '__main__':
    main(*sys.argv[1:])

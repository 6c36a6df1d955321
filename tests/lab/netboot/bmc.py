"""The process that is one guest's BMC: it speaks IPMI and runs QEMU."""

import pathlib
import subprocess
import sys

from pyghmi.ipmi import bmc

from ironic_neutron_sync.lab.hardware import machine
from ironic_neutron_sync.lab.services import site
from tests.lab.netboot import guest

# pyghmi's names for boot devices, and the lab's.
_DEVICES = {'network': 'pxe', 'hd': 'disk'}


class _Bmc(bmc.Bmc):
    """Keeps its state where the simulated ipmitool would."""

    def __init__(
        self, node: str, address: str, console: str, qemu: list[str]
    ) -> None:
        super().__init__({guest.USER: guest.PASSWORD}, address=address)
        self._machine = machine.Machine(site.own_root(), node)
        self._console = pathlib.Path(console)
        self._command = qemu
        self._qemu: subprocess.Popen[bytes] | None = None

    def get_power_state(self) -> int:
        return int(self._machine.powered)

    def power_on(self) -> None:
        if self._machine.powered:
            return
        # Or the last boot's words would pass for this one's.
        self._console.write_text('')
        self._machine.set_power('on')
        # There is no disk to boot from.
        if self._machine.boot_device == 'pxe':
            self._qemu = subprocess.Popen(self._command)

    def power_off(self) -> None:
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()
        self._machine.set_power('off')

    def power_reset(self) -> None:
        self.power_off()
        self.power_on()

    def get_boot_device(self) -> str:
        names = {ours: theirs for theirs, ours in _DEVICES.items()}
        return names[self._machine.boot_device]

    def set_boot_device(self, bootdevice: str) -> None:
        self._machine.set_boot_device(_DEVICES[bootdevice])


def main(node: str, address: str, console: str, *qemu: str) -> None:
    server = _Bmc(node, address, console, list(qemu))
    print('Ready')
    server.listen()


if __name__ == '__main__':
    main(*sys.argv[1:])

"""A QEMU guest with its BMC, as the driving process sees it."""

from collections.abc import Callable
import pathlib
import sys
import time

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import journal
from tests.lab import programs
from tests.lab.netboot import top_of_rack
from tests.lab.ovn import namespaces

USER = PASSWORD = 'lab'
#: What a node's driver_info needs beside the address of its BMC.
IPMI = {
    'ipmi_username': USER,
    'ipmi_password': PASSWORD,
    'ipmi_cipher_suite': '3',
}

_BMC = 'tests.lab.netboot.bmc'
# The BIOS's last words, once iPXE has given up.
_GAVE_UP = 'No bootable device'
_AFTER_SELF_TEST = 'while [ -e "$0" ]; do sleep 0.1; done; exec "$@"'


def self_test(root: pathlib.Path) -> pathlib.Path:
    """While this file exists, no guest gets from power-on to its firmware."""
    return root / 'self-test'


class Guest:
    def __init__(
        self,
        lab: labs.Lab,
        node: labs.LabNode,
        switch: top_of_rack.TopOfRack,
        tap: str,
    ) -> None:
        self.node = node
        self._lab = lab
        self._switch = switch
        self._tap = tap
        self._mac = node.nics[0].mac
        self._console = lab.site.logs / f'{node.name}-console.log'
        self._address = node.get().driver_info['ipmi_address']
        self._since = time.time()
        switch.add_tap(tap)
        service = lab.site.service(
            f'{node.name}-bmc',
            *(sys.executable, '-m', _BMC, node.id, self._address),
            self._console,
            *('sh', '-c', _AFTER_SELF_TEST, self_test(lab.site.root)),
            *namespaces.inside(switch.pid),
            *self._qemu(),
            ready=lambda: 'Ready' in service.output(),
        )
        service.start()

    @property
    def vlan(self) -> int | None:
        """That of its switch port."""
        return self._switch.vlan(self._tap)

    @property
    def console(self) -> str:
        """What it has printed since its last power-on."""
        self._console.touch()
        return self._console.read_text(errors='replace')

    @property
    def report(self) -> journal.LabRecord | None:
        """The first from its own init, since its enrolment or a reset()."""
        found = self._lab.journal.records(
            'guest', mac=self._mac, since=self._since
        )
        return next(iter(found), None)

    @property
    def gave_up(self) -> bool:
        """Whether iPXE has, since the last power-on."""
        return _GAVE_UP in self.console

    def lose_vlan(self) -> None:
        """Behind Neutron's back."""
        self._switch.forget_vlan(self._tap)

    def await_power_on(self, number: int = 1) -> None:
        self._await(
            lambda: len(self._lab.power_ons(self.node)) >= number,
            f'power-on {number}',
        )

    def await_active_port(self) -> None:
        log = self._lab.journal
        self._await(
            lambda: log.records('port', node=self.node, status='ACTIVE'),
            'its port to be ACTIVE',
        )

    def await_boot(self) -> journal.LabRecord | None:
        """The report of its own init, or None if iPXE or Ironic gives up."""
        machine = self._lab.machine(self.node)
        self.await_power_on()
        self._await(
            lambda: self.report or self.gave_up or not machine.powered,
            f'the guest to boot or give up; see {self._console}',
        )
        return self.report

    def reset(self) -> None:
        """As an operator would, behind Ironic's back."""
        self._console.unlink()
        self._since = time.time()
        namespaces.run(
            *('ipmitool', '-I', 'lanplus', '-C', 3, '-H', self._address),
            *('-U', USER, '-P', PASSWORD, '-R', 12, 'power', 'reset'),
        )

    def _await(self, condition: Callable[[], object], what: str) -> None:
        def met() -> bool:
            if condition():
                return True
            if self.node.get().provision_state.endswith('failed'):
                raise labs.LabError(f'Expected {what}. {self.node.describe()}')
            # Asking Ironic more often would take CPU time from the guests.
            time.sleep(0.5)
            return False

        self.node.wait_until(met, what, timeout=600)

    def _qemu(self) -> tuple[str, ...]:
        tap = f'ifname={self._tap},script=no,downscript=no,vnet_hdr=off'
        return (
            programs.find('qemu-system-x86_64', 'qemu-system-x86'),
            # Emulated, as /dev/kvm can exist and not work.
            *('-accel', 'tcg', '-m', '256', '-nodefaults', '-nographic'),
            *('-serial', f'file:{self._console}'),
            *('-netdev', f'tap,id=nic,{tap}'),
            '-device',
            f'virtio-net-pci,netdev=nic,mac={self._mac},bootindex=1',
        )

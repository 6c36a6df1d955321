"""The process that asks OVN for a boot file at each power-on.

It sends one DHCPDISCOVER as firmware and one as iPXE, at once, and repeats
neither. The journal gets a ``dhcp`` record with mac, network, address,
boot_file and script (None if not offered), and lag, the seconds from the
power-on to the requests.

It learns each network's tag from a ``vlan`` record. A ``discover`` record,
with mac and network, makes it ask without a power-on.
"""

from collections.abc import Iterator
import socket
import struct
import threading
import time

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import judge
from ironic_neutron_sync.lab.services import control
from ironic_neutron_sync.lab.services import site
from tests.lab.dhcp import firmware

INTERFACE = 'nic'

_PATIENCE = 10.0
_ALL_PROTOCOLS = 3
# The kernel takes the VLAN tag off what it receives.
_HEADERS = 14 + 20 + 8
_REPLY = b'\2'
# OVN tells iPXE by option 175.
_IPXE = bytes([175, 3, 177, 1, 1])


def _frame(mac: str, vlan: int, request: bytes) -> bytes:
    """OVN answers only if the frame itself comes from the port's MAC."""
    udp = struct.pack('!4H', 68, 67, 8 + len(request), 0) + request
    words = [0x4500, 20 + len(udp), 0, 0, 0x4011, 0, 0, 0, 0xFFFF, 0xFFFF]
    words[5] = -sum(words) % 0xFFFF
    ethernet = b'\xff' * 6 + bytes.fromhex(mac.replace(':', ''))
    return ethernet + struct.pack('!13H', 0x8100, vlan, 0x800, *words) + udp


def _discover(mac: str, vlan: int) -> tuple[float, list[bytes | None]]:
    """When the requests were sent, and the offers to firmware and to iPXE."""
    plain, ipxe = firmware.request(mac), firmware.request(mac)
    requests = plain, ipxe[:-1] + _IPXE + ipxe[-1:]
    offers = dict.fromkeys(each[firmware.XID] for each in requests)
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind((INTERFACE, _ALL_PROTOCOLS))
        for request in requests:
            wire.send(_frame(mac, vlan, request))
        sent = time.time()
        while not all(offers.values()):
            wire.settimeout(max(sent + _PATIENCE - time.time(), 0.001))
            try:
                message = wire.recv(2048)[_HEADERS:]
            except TimeoutError:
                break
            if message[:1] == _REPLY and message[firmware.XID] in offers:
                offers[message[firmware.XID]] = message
    return sent, list(offers.values())


class _Client:
    def __init__(self) -> None:
        self._log = journal.Journal(site.own_root())
        self._vlans: dict[str, int] = {}

    def run(self) -> None:
        for boot in judge.follow(self._records()):
            for port in boot.ports:
                self._begin(boot.time, port)

    def _records(self) -> Iterator[journal.LabRecord]:
        while True:
            for record in self._log.read_new():
                if record.kind == 'vlan':
                    self._vlans[record['network']] = record['tag']
                elif record.kind == 'discover':
                    self._begin(record.time, record)
                yield record
            time.sleep(control.TICK)

    def _begin(self, since: float, port: journal.LabRecord) -> None:
        if port['network'] in self._vlans:
            threading.Thread(target=self._ask, args=(since, port)).start()

    def _ask(self, since: float, port: journal.LabRecord) -> None:
        vlan = self._vlans[port['network']]
        sent, (plain, ipxe) = _discover(port['mac'], vlan)
        self._log.write(
            'dhcp',
            node=port.node,
            mac=port['mac'],
            network=port['network'],
            address=plain and socket.inet_ntoa(plain[firmware.YIADDR]),
            boot_file=plain and firmware.boot_file(plain),
            script=ipxe and firmware.boot_file(ipxe),
            lag=sent - since,
        )


if __name__ == '__main__':
    print('Ready')
    _Client().run()

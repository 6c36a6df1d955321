"""The process that asks for a boot file whenever a machine is powered on.

It sends one DHCPDISCOVER at once and never repeats it, so the answer is what
dnsmasq served at that moment. The journal gets a ``dhcp`` record with mac,
network, address and boot_file (None if not offered), and lag, the seconds
from the power-on to the request.
"""

from collections.abc import Iterator, Mapping
import json
import os
import socket
import sys
import threading
import time

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import judge
from ironic_neutron_sync.lab.services import control
from ironic_neutron_sync.lab.services import site

# dnsmasq does not answer a MAC that it does not know.
_PATIENCE = 10.0

# RFC 2131, section 2, and RFC 2132.
XID, _FLAGS, YIADDR = slice(4, 8), slice(10, 12), slice(16, 20)
_CHADDR, _FILE, _OPTIONS = slice(28, 34), slice(108, 236), 240
_BOOT_FILE, _END = 67, 255
_COOKIE = bytes([99, 130, 83, 99])
_DISCOVER = bytes([53, 1, 1, 55, 1, _BOOT_FILE, _END])


def wire(network_id: str) -> str:
    """The interface that leads to a network."""
    return f'w{network_id[:13]}'


def request(mac: str) -> bytes:
    header = bytearray(_OPTIONS - len(_COOKIE))
    header[:3] = 1, 1, 6  # A request, from Ethernet.
    header[XID] = os.urandom(4)
    header[_FLAGS] = b'\x80\0'  # Answer by broadcast.
    header[_CHADDR] = bytes.fromhex(mac.replace(':', ''))
    return bytes(header + _COOKIE + _DISCOVER)


def boot_file(offer: bytes) -> str | None:
    name, rest = offer[_FILE], offer[_OPTIONS:]
    while rest and rest[0] != _END:
        end = 2 + rest[1] if rest[0] else 1
        if rest[0] == _BOOT_FILE:
            name = rest[2:end]
        rest = rest[end:]
    return name.rstrip(b'\0').decode() or None


def _discover(interface: str, mac: str) -> tuple[float, bytes | None]:
    """When the request was sent, and the offer."""
    discover = request(mac)
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        for option in (socket.SO_BROADCAST, socket.SO_REUSEADDR):
            client.setsockopt(socket.SOL_SOCKET, option, 1)
        client.setsockopt(
            socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode()
        )
        client.bind(('', 68))
        client.settimeout(_PATIENCE)
        client.sendto(discover, ('<broadcast>', 67))
        sent = time.time()
        try:
            while (offer := client.recv(2048))[XID] != discover[XID]:
                continue
        except TimeoutError:
            return sent, None
    return sent, offer


def _boot(
    log: journal.Journal, powered: float, port: journal.LabRecord, network: str
) -> None:
    sent, offer = _discover(wire(network), port['mac'])
    log.write(
        'dhcp',
        node=port.node,
        mac=port['mac'],
        network=port['network'],
        address=offer and socket.inet_ntoa(offer[YIADDR]),
        boot_file=offer and boot_file(offer),
        lag=sent - powered,
    )


def main(networks: Mapping[str, str]) -> None:
    log = journal.Journal(site.own_root())
    print('Ready')
    for boot in judge.follow(_forever(log)):
        for port in boot.ports:
            if network := networks.get(port['network']):
                threading.Thread(
                    target=_boot, args=(log, boot.time, port, network)
                ).start()


def _forever(log: journal.Journal) -> Iterator[journal.LabRecord]:
    while True:
        yield from log.read_new()
        time.sleep(control.TICK)


if __name__ == '__main__':
    main(json.loads(sys.argv[1]))

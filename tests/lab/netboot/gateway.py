"""The process that is each network's router and serves Ironic's boot files.

It has a network namespace of its own. A guest's report becomes a ``guest``
record in the journal, with mac and the address that the report came from.
"""

import contextlib
import functools
import http.server
import socket
import threading
import time

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.services import site

ADDRESS = '192.0.2.1'
URL = f'http://{ADDRESS}'
#: Followed by the guest's MAC address.
REPORT = '/booted/'

# RFC 4861, section 4.2: no prefix, no flag, and not a default router.
_ADVERTISEMENT = bytes([134]) + bytes(15)


class _Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if not self.path.startswith(REPORT):
            super().do_GET()
            return
        journal.Journal(site.own_root()).write(
            'guest',
            mac=self.path.removeprefix(REPORT),
            address=self.client_address[0],
        )
        self.send_response(200)
        self.end_headers()


def _advertise() -> None:
    """Until it hears an IPv6 router, iPXE spins for 13 seconds."""
    sender = socket.socket(
        socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6
    )
    sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_HOPS, 255)
    while True:
        for index, _name in socket.if_nameindex():
            # Loopback has no multicast, and a new link no address yet.
            with contextlib.suppress(OSError):
                sender.sendto(_ADVERTISEMENT, ('ff02::1', 0, 0, index))
        time.sleep(0.5)


def main() -> None:
    handler = functools.partial(_Handler, directory=site.own_root() / 'http')
    server = http.server.ThreadingHTTPServer(('', 80), handler)
    threading.Thread(target=_advertise, daemon=True).start()
    print('Ready')
    server.serve_forever()


if __name__ == '__main__':
    main()

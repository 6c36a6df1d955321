"""A TCP balancer in front of one of the lab's services."""

import contextlib
import select
import socket
import socketserver
import struct
import threading
import time
from typing import Any
import urllib.parse

from typing_extensions import Self

from ironic_neutron_sync.lab.services import site

_RESET_ON_CLOSE = struct.pack('ii', 1, 0)


class Balancer(socketserver.ThreadingTCPServer):
    """Listens at once, so that a lab can be configured with its ``url``."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__((site.HOST, 0), _Relay)
        self.url = f'http://{site.HOST}:{self.server_address[1]}'
        #: The service's URL.
        self.backend = ''
        #: Raised to make it forget the connections that are open.
        self.generation = 0
        #: The method of each request that came over a forgotten connection.
        self.lost: list[str] = []
        #: Set while a request hangs. Clearing it closes that connection.
        self.hanging = threading.Event()
        self._hang_on: list[tuple[bytes, ...]] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *failure: Any) -> None:
        self.shutdown()
        self.server_close()

    def forget_connections(self) -> None:
        """Tell nobody, and reset each when its next request comes."""
        self.generation += 1

    def hang_once(self, *words: str) -> None:
        """Never answer the next request whose head has all these words."""
        self.hanging.clear()
        self._hang_on = [tuple(word.encode() for word in words)]

    def hangs(self, request: bytes) -> bool:
        with contextlib.suppress(IndexError):
            if all(word in request for word in self._hang_on[0]):
                self._hang_on.pop()
                self.hanging.set()
                return True
        return False


class _Relay(socketserver.BaseRequestHandler):
    server: Balancer

    def handle(self) -> None:
        url = urllib.parse.urlsplit(self.server.backend)
        with (
            contextlib.suppress(OSError),
            socket.create_connection((url.hostname, url.port)) as backend,
        ):
            self._relay(self.request, backend)

    def _relay(self, client: socket.socket, backend: socket.socket) -> None:
        generation = self.server.generation
        idle = False
        while True:
            source = select.select([client, backend], [], [])[0][0]
            if not (data := source.recv(65536)):
                return
            if source is backend:
                idle = True
                client.sendall(data)
            elif idle and generation != self.server.generation:
                self.server.lost.append(data.split()[0].decode())
                option = socket.SOL_SOCKET, socket.SO_LINGER
                client.setsockopt(*option, _RESET_ON_CLOSE)
                return
            elif self.server.hangs(data):
                while self.server.hanging.is_set():
                    time.sleep(0.1)
                return
            else:
                idle = False
                backend.sendall(data)

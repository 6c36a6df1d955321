"""A Unix socket that passes bytes on to another, and can make them late."""

from collections.abc import Callable, Iterator
import contextlib
import pathlib
import queue
import socket
import socketserver
import struct
import threading
import time

_BUNDLE_CONTROL = 33


def sends_bundles(start: bytes) -> bool:
    """Whether an OpenFlow connection that began so is installing flows."""
    while len(start) >= 4:
        _version, kind, length = struct.unpack_from('!BBH', start)
        if kind == _BUNDLE_CONTROL:
            return True
        start = start[max(length, 4) :]
    return False


class Relay:
    """Only connections for which ``affects`` is true are ever made late.

    It is given the first bytes that the client has sent.
    """

    def __init__(
        self,
        path: pathlib.Path,
        target: pathlib.Path,
        affects: Callable[[bytes], bool] = lambda start: True,
    ) -> None:
        self._target = target
        self._affects = affects
        self._delay = 0.0
        self._flowing = threading.Event()
        self._flowing.set()
        self._server = socketserver.ThreadingUnixStreamServer(
            str(path), lambda client, *_: self._serve(client)
        )
        self._server.daemon_threads = True
        self._server.block_on_close = False
        _spawn(self._server.serve_forever)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    @contextlib.contextmanager
    def delayed(self, seconds: float) -> Iterator[None]:
        self._delay = seconds
        try:
            yield
        finally:
            self._delay = 0.0

    def _serve(self, client: socket.socket) -> None:
        start = bytearray()
        affected = threading.Event()

        def inspect(data: bytes) -> None:
            if not affected.is_set() and len(start) < 65536:
                start.extend(data)
                if self._affects(bytes(start)):
                    affected.set()

        with socket.socket(socket.AF_UNIX) as server:
            if server.connect_ex(str(self._target)) == 0:
                _spawn(self._pass_on, server, client, affected, len)
                self._pass_on(client, server, affected, inspect)

    def _pass_on(self, source, sink, affected, inspect) -> None:
        # Read apart from writing, so that delays overlap as on a long wire.
        chunks = queue.SimpleQueue()
        _spawn(self._read, source, chunks, inspect)
        with contextlib.suppress(OSError):
            for due, data in iter(chunks.get, None):
                if affected.is_set():
                    time.sleep(max(0, due - time.monotonic()))
                    self._flowing.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def _read(self, source, chunks, inspect) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                inspect(data)
                chunks.put((time.monotonic() + self._delay, data))
        chunks.put(None)


def _spawn(function: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()

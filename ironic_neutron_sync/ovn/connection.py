"""One connection to one OVSDB server, on which every call has a time limit.

The ``ovs`` library makes and checks the messages, but does not carry them.
Its streams keep one set of TLS files for the whole process, take no host name
without a further package, and reduce a TLS failure to an errno. Its JSON
parser, unless built against libopenvswitch, is Python that goes through a
reply one character at a time.
"""

import codecs
import contextlib
import dataclasses
import json
import socket
import ssl
import time
from typing import Any

from oslo_utils import netutils
from ovs import jsonrpc

#: Seconds that a server gets to accept a connection, or to answer a call.
TIMEOUT = 2.0


class RequestRefused(OSError):
    """The server answered, but not with what was asked for."""


@dataclasses.dataclass(frozen=True)
class Tls:
    private_key: str
    certificate: str
    ca_cert: str

    def context(self) -> ssl.SSLContext:
        """Made for each connection, so that renewed files are picked up."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # Certificates from ovs-pki name no host. As for every other client of
        # OVN, the private CA's signature is what identifies a server.
        context.check_hostname = False
        try:
            context.load_verify_locations(self.ca_cert)
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(
                self.certificate, self.private_key, password=''
            )
        except OSError as exc:
            files = ', '.join(dataclasses.astuple(self))
            raise OSError(
                f'the TLS files {files} cannot be loaded: {reason(exc)}'
            ) from None
        return context


def reason(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return f'no answer in {TIMEOUT:g} s'
    return error.strerror or str(error)


class Connection:
    """Each method raises OSError, after which only close() is of use."""

    def __init__(self, address: str, tls: Tls) -> None:
        self.address = address
        self._socket = _open(address, tls)
        self._received = ''
        self._decoder = codecs.getincrementaldecoder('utf-8')('replace')

    def close(self) -> None:
        self._socket.close()

    def call(self, method: str, params: list[Any]) -> Any:
        deadline = time.monotonic() + TIMEOUT
        request = jsonrpc.Message.create_request(method, params)
        self._send(request, deadline)
        while True:
            message = self._receive(deadline)
            if message.method == 'echo':
                # A server hangs up on a client that ignores its probes.
                pong = jsonrpc.Message.create_reply(message.params, message.id)
                self._send(pong, deadline)
            elif message.id == request.id:
                if message.error is not None:
                    raise RequestRefused(describe(message.error))
                return message.result

    def _send(self, message: jsonrpc.Message, deadline: float) -> None:
        self._limit(deadline)
        self._socket.sendall(json.dumps(message.to_json()).encode())

    def _receive(self, deadline: float) -> jsonrpc.Message:
        while (value := self._take()) is None:
            self._limit(deadline)
            if not (data := self._socket.recv(1 << 20)):
                raise ConnectionError('the server closed the connection')
            self._received += self._decoder.decode(data)
        message = jsonrpc.Message.from_json(value)
        if isinstance(message, str):
            raise RequestRefused('the answer is not OVSDB')
        return message

    def _take(self) -> Any:
        """The first message, if it is whole. Nothing else marks its end."""
        text = self._received.lstrip()
        if text and not text.startswith('{'):
            raise RequestRefused('the answer is not OVSDB')
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except json.JSONDecodeError:
            return None
        self._received = text[end:]
        return value

    def _limit(self, deadline: float) -> None:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._socket.settimeout(left)


def describe(error: Any) -> str:
    if not isinstance(error, dict):
        return str(error)
    return str(error.get('details') or error.get('error'))


def parse(address: str) -> tuple[str, Any]:
    """The kind of an address and its socket address, or ValueError."""
    kind, _, place = address.partition(':')
    kind = kind.lower()
    if kind == 'unix' and place:
        return kind, place
    host, port = netutils.parse_host_port(place)
    if kind in ('tcp', 'ssl') and host and port and 0 < port < 1 << 16:
        return kind, (host, port)
    raise ValueError(address)


def _open(address: str, tls: Tls) -> socket.socket:
    kind, place = parse(address)
    with contextlib.ExitStack() as on_failure:
        if kind == 'unix':
            opened = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            opened.settimeout(TIMEOUT)
            opened.connect(place)
        else:
            opened = socket.create_connection(place, TIMEOUT)
            on_failure.enter_context(opened)
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if kind == 'ssl':
            opened = tls.context().wrap_socket(opened)
        on_failure.pop_all()
    return opened

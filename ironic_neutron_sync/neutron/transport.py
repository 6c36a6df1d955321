"""HTTP connections that cannot go stale, and answers that cannot trickle.

A balancer or a firewall forgets an idle connection without telling either
end. A request sent over one is lost, and a lost POST cannot just be sent
again. So each request opens its own connection, as each of Ironic's clients
does. Only a client that reads many times a second keeps one, briefly.
"""

import collections
from collections.abc import Callable
import contextlib
import copy
import functools
import http.client
import io
import socket
import time
from typing import Any

import keystoneauth1.session
import requests

#: Seconds for which a kept connection may idle: longer than the default poll
#: interval, and shorter than any balancer's memory.
KEPT_FOR = 2.0

_PLAIN = (
    requests.adapters.HTTPAdapter,
    keystoneauth1.session.TCPKeepAliveAdapter,
)


def like(theirs: requests.Session, keep_alive: bool) -> requests.Session:
    """A session with the same settings, but with connections of its own."""
    ours = copy.copy(theirs)
    ours.adapters = collections.OrderedDict(theirs.adapters)
    for prefix, adapter in theirs.adapters.items():
        # Keep an adapter that the caller has made; it is there for a reason.
        if type(adapter) in _PLAIN:
            tls = {
                name: value
                for name in ('tls_ciphers', 'tls_min_version')
                if (value := getattr(adapter, name, None))
            }
            connect = functools.partial(_Connection, **tls)
            ours.adapters[prefix] = _Adapter(connect, keep_alive)
    return ours


class _Connection(keystoneauth1.session.TCPKeepAliveAdapter):
    """Used by one request at a time, so its pool has one connection."""

    idle_since = 0.0
    _pool: Any = None

    def cert_verify(self, conn: Any, *args: Any, **kwargs: Any) -> None:
        # The one method that every release of requests shows the pool to.
        super().cert_verify(conn, *args, **kwargs)  # type: ignore[no-untyped-call]
        conn.ConnectionCls = _with_deadline(type(conn).ConnectionCls)
        self._pool = conn

    def close(self) -> None:
        super().close()
        # urllib3 leaves that to the garbage collector.
        if self._pool is not None:
            self._pool.close()


class _Adapter(requests.adapters.BaseAdapter):
    def __init__(
        self, connect: Callable[[], _Connection], keep_alive: bool
    ) -> None:
        super().__init__()
        self._connect = connect
        self._kept: collections.deque[_Connection] = collections.deque()
        self._keep_alive = keep_alive

    def send(
        self, request: requests.PreparedRequest, *args: Any, **kwargs: Any
    ) -> requests.Response:
        keep = self._keep_alive and request.method == 'GET'

        def send_over(connection: _Connection) -> requests.Response:
            with contextlib.ExitStack() as closing:
                closing.callback(connection.close)
                response = connection.send(request, *args, **kwargs)
                _ = response.content
                if keep and not self._kept:
                    closing.pop_all()
                    connection.idle_since = time.monotonic()
                    self._kept.append(connection)
                return response

        if keep and (kept := self._take_kept()):
            try:
                return send_over(kept)
            except requests.ConnectionError as exc:
                if 'timed out' in str(exc):
                    raise
        return send_over(self._connect())

    def close(self) -> None:
        while kept := self._take_kept():
            kept.close()

    def _take_kept(self) -> _Connection | None:
        with contextlib.suppress(IndexError):
            while (kept := self._kept.pop()).idle_since < (
                time.monotonic() - KEPT_FOR
            ):
                kept.close()
            return kept
        return None


@functools.cache
def _with_deadline(connection: type) -> type:
    members = {'response_class': _Response}
    return type(connection.__name__, (connection,), members)


class _Response(http.client.HTTPResponse):
    """Has the socket's timeout for the whole answer, not for each packet."""

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        if timeout := sock.gettimeout():
            source = _Countdown(self.fp.detach(), sock, timeout)
            self.fp = io.BufferedReader(source)


class _Countdown(io.RawIOBase):
    def __init__(
        self, source: io.RawIOBase, sock: socket.socket, seconds: float
    ) -> None:
        self._source = source
        self._socket = sock
        self._deadline = time.monotonic() + seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError('timed out')
        self._socket.settimeout(left)
        return self._source.readinto(buffer)

    def close(self) -> None:
        self._source.close()
        super().close()

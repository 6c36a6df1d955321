"""Overhear the events that Neutron posts to ``/v1/events``.

This sits outside Ironic's authentication and size limits. So it reads nothing
by itself: it keeps a copy of what Ironic reads, and looks at that only once
Ironic has accepted the request and its answer has been sent.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
import itertools
import json
import re
from typing import TYPE_CHECKING, Any

from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.events import delivery

if TYPE_CHECKING:  # Python 3.10 has no such module.
    import wsgiref.types

#: Ports after this many in one request are left to polling.
MAX_IDS = 1000
#: So is all of a longer body. This is Ironic's default limit too.
MAX_BODY = 1024 * 1024

_PATH = re.compile(r'(/v1)?/events(\.json)?/?')
_LONGEST_UUID = 47  # With "urn:uuid:" and braces.


class EventsMiddleware:
    def __init__(self, app: wsgiref.types.WSGIApplication) -> None:
        seams.verify()
        self._app = app
        self._offer: Callable[[list[str]], None] = delivery.Broadcaster().offer

    def __call__(
        self,
        environ: wsgiref.types.WSGIEnvironment,
        start_response: wsgiref.types.StartResponse,
    ) -> Iterable[bytes]:
        posting = environ.get('REQUEST_METHOD') == 'POST'
        if not posting or not _PATH.fullmatch(environ.get('PATH_INFO', '')):
            return self._app(environ, start_response)
        body = environ['wsgi.input'] = _Copier(environ['wsgi.input'])
        # In case a middleware further out has told WebOb that it can seek.
        environ.pop('webob.is_body_seekable', None)
        statuses: list[str] = []

        def watch_status(status: str, *args: Any, **kwargs: Any) -> Any:
            statuses.append(status[:3])
            return start_response(status, *args, **kwargs)

        def pass_on() -> None:
            if statuses == ['204']:
                self._offer(_port_ids(body.copy))

        return _Answer(self._app(environ, watch_status), pass_on)


class _Answer:
    """A WSGI body, and something to do once the server has sent it."""

    def __init__(
        self, chunks: Iterable[bytes], afterwards: Callable[[], None]
    ) -> None:
        self._chunks = chunks
        self._afterwards = afterwards

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._chunks)

    def close(self) -> None:
        if hasattr(self._chunks, 'close'):
            self._chunks.close()
        self._afterwards()


class _Copier:
    """A WSGI input stream that keeps the start of what is read from it."""

    def __init__(self, stream: wsgiref.types.InputStream) -> None:
        self._stream = stream
        self.copy = bytearray()

    def read(self, *size: int) -> bytes:
        return self._keep(self._stream.read(*size))

    def readline(self, *size: int) -> bytes:
        return self._keep(self._stream.readline(*size))

    def readlines(self, *hint: int) -> list[bytes]:
        return [self._keep(line) for line in self._stream.readlines(*hint)]

    def __iter__(self) -> Iterator[bytes]:
        return map(self._keep, self._stream)

    def _keep(self, data: bytes) -> bytes:
        self.copy += data[: MAX_BODY - len(self.copy)]
        return data


def _port_ids(body: bytearray) -> list[str]:
    try:
        ids = dict.fromkeys(
            str(event.get('port_id'))[:_LONGEST_UUID]
            for event in json.loads(body)['events']
        )
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        return []
    return list(itertools.islice(ids, MAX_IDS))

"""The WSGI layer around Neutron that journals requests."""

from collections.abc import Callable, Iterable
import time
from typing import Any

import webob

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.in_neutron import database_lock
from ironic_neutron_sync.lab.services import site

#: A WSGI application.
Application = Callable[..., Iterable[bytes]]


class Wrapper:
    def __init__(self, application: Application) -> None:
        self._application = application
        self._journal = journal.Journal(site.own_root())

    def __call__(
        self, environ: dict[str, object], start_response: object
    ) -> Iterable[bytes]:
        request = webob.Request(environ)
        record = {
            'time': time.time(),
            'method': request.method,
            'path': request.path,
            'query': request.query_string,
            'user_agent': request.user_agent or '',
            'queued': 0.0,
            'seconds': 0.0,
        }
        response: Application = self._answer(request, record)
        return response(environ, start_response)

    def _answer(
        self, request: webob.Request, record: dict[str, Any]
    ) -> webob.Response:
        # Read the body before taking the lock, so that a slow client does not
        # block the others.
        request.make_body_seekable()
        with database_lock.held():
            began = time.time()
            response = request.get_response(self._application)
            record.update(
                queued=began - record['time'], seconds=time.time() - began
            )
        self._journal.write('request', status=response.status_code, **record)
        return response

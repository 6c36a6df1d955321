"""A WSGI middleware that sets the conductor's link options, and times them.

A request's query has the options to override. Its answer is the time that the
conductor has spent on asking whose a link is, since the last such request.
"""

from collections.abc import Callable
import json
import threading
import time
from typing import Any
import urllib.parse

from oslo_config import cfg

from ironic_neutron_sync import conf
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin.binding import guard


class _Thread(threading.local):
    depth = 0


class LinkProbe:
    def __init__(self, application: Any) -> None:
        self._application = application
        self._thread = _Thread()
        self._seconds: list[float] = []
        guard.check = self._timed(guard.check)
        nics.claims = self._timed(nics.claims)

    def __call__(self, environ: Any, start_response: Any) -> Any:
        if environ['PATH_INFO'] != '/lab-probe/links':
            return self._application(environ, start_response)
        for name, value in urllib.parse.parse_qsl(environ['QUERY_STRING']):
            cfg.CONF.set_override(name, value, conf.GROUP)
        seconds, self._seconds = self._seconds, []
        start_response('200 OK', [('Content-Type', 'application/json')])
        return [json.dumps(sum(seconds)).encode()]

    def _timed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            began = time.perf_counter()
            self._thread.depth += 1
            try:
                return function(*arguments)
            finally:
                self._thread.depth -= 1
                # The guard looks the claims up too: count that only once.
                if not self._thread.depth:
                    self._seconds.append(time.perf_counter() - began)

        return timed

"""The WSGI layer around Neutron that journals requests and injects faults."""

import collections
import threading
import time
from typing import Any

import webob

from ironic_neutron_sync.lab import auth
from ironic_neutron_sync.lab import control
from ironic_neutron_sync.lab import faults
from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import site
from ironic_neutron_sync.lab.in_neutron import smart_nics
from ironic_neutron_sync.lab.in_neutron import turns


class Wrapper:
    def __init__(self, application: Any) -> None:
        self._application = application
        self._orders = faults.request_orders(site.own_root())
        self._journal = journal.Journal(site.own_root())
        self._smart_nics = smart_nics.Agents()
        self._matches: collections.Counter[str] = collections.Counter()
        self._lock = threading.Lock()

    def __call__(self, environ: Any, start_response: Any) -> Any:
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
        order = self._order_for(request)
        fault = faults.Fault(**order['fault']) if order else faults.Fault()
        if fault.stall:
            # The client may be gone by the time that its body is wanted.
            request.make_body_seekable()
            self._await_end(order)
        if fault.status or fault.hang:
            response = _refusal(fault.status or 503)
        else:
            response = self._serve(request, record)
        status = None if fault.hang else response.status_code
        self._journal.write(
            'request', status=status, faulted=bool(order), **record
        )
        if fault.hang:
            self._await_end(order)
        time.sleep(fault.delay)
        return response(environ, start_response)

    def _await_end(self, order: Any) -> None:
        while order in self._orders.read():
            time.sleep(10 * control.TICK)

    def _serve(self, request: webob.Request, record: dict[str, Any]) -> Any:
        if simulated := self._smart_nics.answer(request):
            return simulated
        # A slow client must not keep the others from the database.
        request.make_body_seekable()
        with turns.taken():
            began = time.time()
            response = request.get_response(self._application)
            record.update(
                queued=began - record['time'], seconds=time.time() - began
            )
        return response

    def _order_for(self, request: webob.Request) -> Any:
        for order in self._orders.read():
            fault = faults.Fault(**order['fault'])
            if not _matches(fault, request):
                continue
            with self._lock:
                nth = self._matches[order['id']] - fault.skip
                self._matches[order['id']] += 1
            if nth >= 0 and (fault.times is None or nth < fault.times):
                return order
        return None


def _matches(fault: faults.Fault, request: webob.Request) -> bool:
    user_agent = request.user_agent or ''
    return (
        fault.method in (None, request.method)
        and request.path.startswith(fault.path)
        and fault.user_agent in user_agent
        and auth.USER_AGENT not in user_agent
    )


def _refusal(status: int) -> webob.Response:
    error = {'type': 'LabFault', 'message': 'Failed as asked', 'detail': ''}
    return webob.Response(status=status, json={'NeutronError': error})

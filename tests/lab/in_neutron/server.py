"""The lab's Neutron, with faults on order and with smart NICs' agents."""

import collections
import errno
import random
import threading
import time
from typing import Any

import requests
import webob

from ironic_neutron_sync.lab.in_neutron import notifier
from ironic_neutron_sync.lab.in_neutron import server
from ironic_neutron_sync.lab.in_neutron import wrapper
from ironic_neutron_sync.lab.services import auth
from ironic_neutron_sync.lab.services import control
from ironic_neutron_sync.lab.services import site
from tests.lab import faults
from tests.lab.in_neutron import smart_nics


class FaultyWrapper(wrapper.Wrapper):
    def __init__(self, application: Any) -> None:
        super().__init__(application)
        self._orders = faults.request_orders(site.own_root())
        self._smart_nics = smart_nics.Agents()
        self._matches: collections.Counter[str] = collections.Counter()
        self._draws: dict[str, random.Random] = {}
        self._lock = threading.Lock()

    def _answer(self, request: webob.Request, record: dict[str, Any]) -> Any:
        # The client may be gone by the time that its body is wanted.
        request.make_body_seekable()
        order = self._order_for(request)
        fault = faults.Fault(**order['fault']) if order else faults.Fault()
        record['faulted'] = bool(order)
        record['answered'] = not (fault.hang or fault.drop)
        if fault.stall:
            self._await_end(order)
        if fault.status or fault.hang or fault.drop:
            response = _refusal(fault.status or 503)
            if fault.served:
                super()._answer(request, record)
            else:
                status = response.status_code if record['answered'] else None
                self._journal.write('request', status=status, **record)
        elif response := self._smart_nics.answer(request):
            self._journal.write('request', status=200, **record)
        else:
            response = super()._answer(request, record)
        if fault.hang:
            self._await_end(order)
        time.sleep(fault.delay)
        if fault.drop:
            # On this error the server closes the connection without a word.
            raise ConnectionResetError(errno.ECONNRESET, 'Dropped as asked')
        return response

    def _await_end(self, order: Any) -> None:
        while order in self._orders.read():
            time.sleep(10 * control.TICK)

    def _order_for(self, request: webob.Request) -> Any:
        for order in self._orders.read():
            fault = faults.Fault(**order['fault'])
            if not _matches(fault, request):
                continue
            with self._lock:
                draws = self._draws.setdefault(
                    order['id'], random.Random(fault.seed)
                )
                if draws.random() >= fault.rate:
                    continue
                nth = self._matches[order['id']] - fault.skip
                self._matches[order['id']] += 1
            if nth >= 0 and (fault.times is None or nth < fault.times):
                return order
        return None


class FaultyTap(notifier.Tap):
    def post(self, path: str, **request: Any) -> Any:
        orders = faults.event_orders(site.own_root()).read()
        delay = sum(order.get('delay', 0) for order in orders)
        if any(order.get('drop') for order in orders):
            self._record(request, time.time(), 'dropped')
        elif delay:
            threading.Timer(delay, self._send, (path, request, delay)).start()
        else:
            return self._send(path, request)
        accepted = requests.Response()
        accepted.status_code = 204
        return accepted


def _matches(fault: faults.Fault, request: webob.Request) -> bool:
    user_agent = request.user_agent or ''
    return (
        fault.method in (None, request.method)
        and request.path.startswith(fault.path)
        and fault.user_agent in user_agent
        and fault.body.encode() in request.body
        and fault.query in request.query_string
        and auth.USER_AGENT not in user_agent
    )


def _refusal(status: int) -> webob.Response:
    error = {'type': 'LabFault', 'message': 'Failed as asked', 'detail': ''}
    return webob.Response(status=status, json={'NeutronError': error})


if __name__ == '__main__':
    server.main(FaultyWrapper, FaultyTap)

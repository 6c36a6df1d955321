"""A tap on the client with which Neutron's own notifier posts events."""

from collections.abc import Callable
import functools
import threading
import time
from typing import Any

from neutron.notifiers import ironic
import requests

from ironic_neutron_sync.lab import faults
from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import site


class _Tap:
    def __init__(self, connect: Callable[[], Any]) -> None:
        # On first use, so that Neutron can start before Ironic.
        self._client = functools.cache(connect)
        self._orders = faults.event_orders(site.own_root())
        self._journal = journal.Journal(site.own_root())

    def post(self, path: str, **request: Any) -> Any:
        orders = self._orders.read()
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

    def _send(
        self, path: str, request: dict[str, Any], delayed: float = 0
    ) -> Any:
        sent, answer = time.time(), 'unreachable'
        try:
            response = self._client().post(path, **request)
            answer = response.status_code
        finally:
            self._record(request, sent, answer, delayed)
        return response

    def _record(
        self,
        request: dict[str, Any],
        sent: float,
        answer: object,
        delayed: float = 0,
    ) -> None:
        for event in request['json']['events']:
            self._journal.write(
                'event',
                time=sent,
                seconds=time.time() - sent,
                port=event['port_id'],
                event=event['event'],
                status=event['status'],
                answer=answer,
                delayed=delayed,
            )


def install() -> None:
    connect = ironic.Notifier._get_ironic_client
    ironic.Notifier._get_ironic_client = lambda self: _Tap(
        functools.partial(connect, self)
    )

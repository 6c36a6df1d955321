"""A tap on the client with which Neutron's own notifier posts events."""

from collections.abc import Callable
import functools
import time
from typing import Any

from keystoneauth1 import adapter
from neutron.notifiers import ironic
import requests

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.services import site


class Tap:
    def __init__(self, connect: Callable[[], adapter.Adapter]) -> None:
        # Connect on first use, so that Neutron can start before Ironic.
        self._client = functools.cache(connect)
        self._journal = journal.Journal(site.own_root())

    def post(self, path: str, **request: Any) -> requests.Response:
        return self._send(path, request)

    def _send(
        self, path: str, request: dict[str, Any], delayed: float = 0
    ) -> requests.Response:
        sent = time.time()
        answer: int | str = 'unreachable'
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


def install(tap: type[Tap]) -> None:
    connect = ironic.Notifier._get_ironic_client
    ironic.Notifier._get_ironic_client = lambda self: tap(
        functools.partial(connect, self)
    )

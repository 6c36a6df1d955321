"""The lab's Neutron server, which answers 503 to the paths that it is told."""

import http
from typing import Any

import webob

from ironic_neutron_sync.lab.bench import refusals
from ironic_neutron_sync.lab.in_neutron import server
from ironic_neutron_sync.lab.in_neutron import wrapper
from ironic_neutron_sync.lab.services import site


class _Wrapper(wrapper.Wrapper):
    def _answer(self, request: webob.Request, record: dict[str, Any]) -> Any:
        paths = refusals.orders(site.own_root()).read()
        if not request.path.startswith(tuple(paths)):
            return super()._answer(request, record)
        status = http.HTTPStatus.SERVICE_UNAVAILABLE.value
        self._journal.write('request', status=status, **record)
        return webob.Response(status=status)


if __name__ == '__main__':
    server.main(_Wrapper)

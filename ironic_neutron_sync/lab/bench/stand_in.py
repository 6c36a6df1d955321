"""A stand-in for Neutron's port list, in which every port exists.

A port is DOWN until ``PUT /?id=...`` names it.
"""

from collections.abc import Iterator
import contextlib
import json
import pathlib
import sys
import tempfile
from typing import Any
import urllib.parse

from cheroot import wsgi

from ironic_neutron_sync.lab.services import site

_ACTIVE: set[str] = set()


@contextlib.contextmanager
def served(module: str) -> Iterator[str]:
    """Run a stand-in server as a process of its own, and yield its URL."""
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(tempfile.TemporaryDirectory())
        where = site.Site(pathlib.Path(root), stack)
        url = where.url('stand-in')
        where.service(
            'stand-in',
            sys.executable,
            '-m',
            module,
            str(where.port('stand-in')),
            ready=lambda: site.answers(url),
        ).start()
        yield url


def _application(environ: Any, start_response: Any) -> list[bytes]:
    ids = urllib.parse.parse_qs(environ['QUERY_STRING']).get('id', [])
    if environ['REQUEST_METHOD'] == 'PUT':
        _ACTIVE.update(ids)
    body: dict[str, object] = {'ports': [_port(each) for each in ids]}
    if not ids:
        link = {'rel': 'self', 'href': f'http://{environ["HTTP_HOST"]}/v2.0/'}
        version = {'id': 'v2.0', 'status': 'CURRENT', 'links': [link]}
        body = {'versions': [version]}
    data = json.dumps(body).encode()
    start_response('200 OK', [('Content-Length', str(len(data)))])
    return [data]


def _port(port_id: str) -> dict[str, object]:
    return {
        'id': port_id,
        'status': 'ACTIVE' if port_id in _ACTIVE else 'DOWN',
        'admin_state_up': True,
        'binding:host_id': 'stand-in',
        'binding:vif_type': 'other',
        'binding:vif_details': {'bound_drivers': {'0': 'stand-in'}},
    }


if __name__ == '__main__':
    # A connection closed for being idle would fail a read now and then.
    address = site.HOST, int(sys.argv[1])
    wsgi.Server(address, _application, timeout=3600).safe_start()

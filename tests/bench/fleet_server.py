"""A stand-in for the lists of Ironic and Neutron, for a fleet of any size.

``/ironic/of-500`` and ``/neutron/of-500`` serve 500 nodes. Everything is made
from its number when it is asked for, so a page costs the same in any fleet.
"""

from collections.abc import Callable, Mapping, Sequence
import json
import re
import sys
from typing import Any
import urllib.parse
import wsgiref.util

from cheroot import wsgi

from ironic_neutron_sync.lab.services import site
from tests import discovery
from tests.bench import fleet_records

_Query = Mapping[str, Sequence[str]]


def _application(environ: Any, start_response: Any) -> list[bytes]:
    query = urllib.parse.parse_qs(environ['QUERY_STRING'])
    match re.split('/(?:of-)?', environ['PATH_INFO'].strip('/')):
        case ['neutron', size, 'v2.0', 'ports']:
            body = _neutron(int(size), query)
        case ['ironic', size, 'v1', *path] if path:
            body = _ironic(int(size), path, query)
        case [service, size, *_]:
            root = wsgiref.util.application_uri(environ)
            body = discovery.versions(f'{root}{service}/of-{size}', service)
        case _:
            body = {}
    data = json.dumps(body).encode()
    start_response('200 OK', [('Content-Length', str(len(data)))])
    return [data]


def _ironic(
    size: int, path: Sequence[str], query: _Query
) -> fleet_records.Json:
    kind = path[-1]
    if kind == 'history':
        return {kind: fleet_records.history(fleet_records.number(path[1]))}
    if kind not in ('nodes', 'ports'):
        return {kind: []}
    numbers, make = range(size), fleet_records.node
    if kind == 'ports':
        numbers, make = range(size * fleet_records.NICS), fleet_records.nic
    if 'node' in query:
        numbers = fleet_records.nics_of(fleet_records.number(query['node'][0]))
    page, more = _page(numbers, make, query)
    return {kind: page, 'next': 'more' if more else None}


def _neutron(size: int, query: _Query) -> fleet_records.Json:
    if 'id' in query:
        numbers = map(fleet_records.number, query['id'])
        return {'ports': list(map(fleet_records.port, numbers))}
    page, more = _page(
        range(size * fleet_records.PORTS), fleet_records.port, query
    )
    return {'ports': page, 'ports_links': [{'rel': 'next'}] * more}


def _page(
    numbers: range, make: Callable[[int], fleet_records.Json], query: _Query
) -> tuple[list[fleet_records.Json], bool]:
    if 'marker' in query:
        numbers = range(
            fleet_records.number(query['marker'][0]) + 1, numbers.stop
        )
    limit = int(query['limit'][0])
    page = list(map(make, numbers[:limit]))
    if 'fields' in query:
        fields = ','.join(query['fields']).split(',')
        page = [{field: item.get(field) for field in fields} for item in page]
    return page, len(numbers) > limit


if __name__ == '__main__':
    address = site.HOST, int(sys.argv[1])
    wsgi.Server(address, _application, request_queue_size=64).safe_start()

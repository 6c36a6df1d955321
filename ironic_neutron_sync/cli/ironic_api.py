"""Ironic's API as JSON, in few requests."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
import contextlib
import json
import logging
from typing import Any
import urllib.parse

from keystoneauth1 import exceptions as ks_exceptions
from openstack import connection as sdk_connection
from openstack import exceptions as sdk_exceptions
import requests

from ironic_neutron_sync import client
from ironic_neutron_sync import explain
from ironic_neutron_sync import rules
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import inventory

LOG = logging.getLogger(__name__)

#: Has child nodes and servicing. Ironic 32 goes up to 1.101.
VERSION = '1.87'
_PAGE = 500
# Up to this many nodes, asking for each one's NICs beats listing them all.
_FEW = 10

PARTIAL_VIEW = (
    'A project sees only the nodes that it owns or leases; for all of them, '
    'use system-scoped credentials.'
)

_Json = Mapping[str, Any]


class UnknownNode(failures.Failure):
    pass


class Ironic:
    """Each method but ``request`` raises Failure."""

    def __init__(self, connection: sdk_connection.Connection) -> None:
        self._connection = connection

    def request(
        self, method: str, path: str, version: str = VERSION, **kwargs: Any
    ) -> _Json:
        """Return the body of a successful answer, or raise RequestFailed."""
        LOG.debug('Ironic: %s %s', method, path)
        try:
            response = self._connection.baremetal.request(
                path,
                method,
                microversion=version,
                log=False,
                status_code_retries=0,
                **kwargs,
            )
        except (
            ks_exceptions.ClientException,
            sdk_exceptions.SDKException,
            OSError,  # All of requests' errors, and a missing CA file.
        ) as exc:
            raise client.RequestFailed(
                failures.quote(exc), getattr(exc, 'http_status', None)
            ) from None
        if not response.ok:
            raise client.RequestFailed(_fault(response), response.status_code)
        try:
            return dict(response.json()) if response.content else {}
        except (TypeError, ValueError):
            raise client.RequestFailed('the answer is not JSON') from None

    def nodes(self, names: Iterable[str] = ()) -> list[inventory.Node]:
        """The nodes named, or with no names all, child nodes included."""
        if named := [self.node(name) for name in names]:
            return list({node.uuid: node for node in named}.values())
        listed = self._list(
            'nodes', inventory.NODE_FIELDS, include_children=True
        )
        found = [inventory.Node.from_json(node) for node in listed]
        if not found and self.enabled_interfaces() is None:
            raise failures.Failure(
                f'Ironic shows these credentials no node. {PARTIAL_VIEW}',
                failures.Exit.SERVICE,
            )
        return found

    def node(self, name: str) -> inventory.Node:
        name = name.strip()
        with contextlib.suppress(ValueError):
            name = rules.canonical_id(name)
        path = urllib.parse.quote(name, safe='', errors='replace')
        fields = ','.join(inventory.NODE_FIELDS)
        body: _Json = {}
        try:
            body = self.request(
                'GET', f'/nodes/{path}', params={'fields': fields}
            )
        except client.RequestFailed as exc:
            if exc.status not in (400, 404):
                raise failures.of_service('Ironic', exc) from None
            # Any other web server would answer 404 too.
            next(self._list('nodes', ['uuid'], limit=1), None)
        if 'uuid' not in body:
            raise UnknownNode(
                f'Ironic has no node "{explain.plain(name)}" that these '
                'credentials may see.'
            )
        return inventory.Node.from_json(body)

    def nics(
        self, nodes: Collection[inventory.Node]
    ) -> dict[str, list[inventory.Nic]]:
        """The ports and portgroups of each node, by the node's UUID."""
        queries: list[dict[str, Any]] = [{'node': n.uuid} for n in nodes]
        found: dict[str, list[inventory.Nic]] = {n.uuid: [] for n in nodes}
        for query in queries if len(nodes) <= _FEW else [{}]:
            ports = list(self._list('ports', inventory.PORT_FIELDS, **query))
            groups = self._list('portgroups', inventory.NIC_FIELDS, **query)
            for nic in inventory.nics(ports, groups):
                if nic.node in found:
                    found[nic.node].append(nic)
        return found

    def enabled_interfaces(self) -> dict[str, list[str]] | None:
        """Each hardware type's network interfaces; None if we may not ask."""
        try:
            body = self.request('GET', '/drivers', params={'detail': True})
        except client.RequestFailed as exc:
            if forbidden(exc):
                return None
            raise failures.of_service('Ironic', exc) from None
        return {
            driver['name']: driver['enabled_network_interfaces']
            for driver in body['drivers']
        }

    def _list(
        self, kind: str, fields: Sequence[str], **query: Any
    ) -> Iterator[_Json]:
        query = {'fields': ','.join(fields), 'limit': _PAGE, **query}
        while True:
            try:
                body = self.request('GET', f'/{kind}', params=query)
                if kind not in body:
                    raise client.RequestFailed(f'the answer has no {kind}')
            except client.RequestFailed as exc:
                raise failures.of_service('Ironic', exc) from None
            yield from body[kind]
            if not body.get('next'):
                return
            # The link's own host may be wrong behind a proxy.
            query['marker'] = body[kind][-1]['uuid']


def forbidden(error: client.RequestFailed) -> bool:
    """Ironic answers 500 where a policy wants a token of another scope."""
    return error.status == 403 or (
        error.status == 500 and 'scope' in str(error).lower()
    )


def _fault(response: requests.Response) -> str:
    reason = f'HTTP {response.status_code}'
    try:
        fault = json.loads(response.json()['error_message'])['faultstring']
    except (KeyError, TypeError, ValueError):
        return reason
    return f'{reason}: {failures.quote(fault)}'

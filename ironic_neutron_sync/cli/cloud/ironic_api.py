"""Ironic's API as JSON, in few requests."""

from collections.abc import Collection, Iterable, Iterator, Mapping
import contextlib
import functools
import logging
from typing import Any
import urllib.parse

import openstack.connection
import tenacity

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import paging
from ironic_neutron_sync.neutron import shapes

LOG = logging.getLogger(__name__)

#: The first microversion with shards, child nodes and servicing. Ironic 24.1
#: goes up to 1.90.
VERSION = '1.87'
_PAGE = 500
# A small page, as most callers need only the newest entries.
_HISTORY_PAGE = 100
# Up to this many nodes, ask for each node's NICs instead of listing all NICs.
_FEW = 10
_UUID = {'uuid': str}

PARTIAL_VIEW = (
    'A project sees only the nodes that it owns or leases; for all of them, '
    'use system-scoped credentials.'
)

_Json = Mapping[str, Any]


class UnknownNode(failures.CommandError):
    pass


class Ironic:
    """Each method but ``request`` raises CommandError."""

    def __init__(
        self,
        connection: openstack.connection.Connection,
        timeout: float | None = None,
    ) -> None:
        timeout = timeout or connection.config.config['api_timeout']
        self._client = client.Client(connection, timeout, service='baremetal')
        self._sorts_history = True

    def request(
        self, method: str, path: str, version: str = VERSION, **kwargs: Any
    ) -> _Json:
        """Return the body of a successful answer, or raise RequestFailed."""
        LOG.debug('Ironic: %s %s', method, path)
        return self._client.request(
            method, path, **_arguments(version), **kwargs
        )

    def nodes(
        self, names: Iterable[str] = (), say: progress.Say = progress.quiet
    ) -> list[inventory.ApiNode]:
        """The nodes named, or with no names all, child nodes included."""
        if named := [self.node(name) for name in names]:
            return list({node.uuid: node for node in named}.values())
        listed = self.each_node(inventory.NODE_FIELDS, say)
        return list(map(_node, listed))

    def each_node(
        self,
        wanted: shapes.Types,
        say: progress.Say = progress.quiet,
        *,
        in_full: bool = False,
    ) -> Iterator[_Json]:
        """Every node as JSON, a page at a time."""
        count = 0
        listed = self._list(
            'nodes', wanted, in_full=in_full, include_children=True
        )
        for count, node in enumerate(listed, 1):
            if count % _PAGE == 0:
                say(f'Read {count} nodes')
            yield node
        if not count and self.enabled_interfaces() is None:
            raise failures.CommandError(
                f'Ironic shows these credentials no node. {PARTIAL_VIEW}',
                failures.Exit.SERVICE,
            )

    def node(self, name: str) -> inventory.ApiNode:
        name = name.strip()
        with contextlib.suppress(ValueError):
            name = rules.canonical_id(name)
        path = urllib.parse.quote(name, safe='', errors='replace')
        names = ','.join([*inventory.NODE_FIELDS, 'conductor'])
        body: _Json = {}
        try:
            body = self.request(
                'GET', f'/nodes/{path}', params={'fields': names}
            )
        except client.RequestFailed as exc:
            if exc.status not in (400, 404):
                raise failures.of_service('Ironic', exc) from None
            # Check that this is Ironic: any web server can answer 404.
            next(self._list('nodes', _UUID, limit=1), None)
        if 'uuid' not in body:
            raise UnknownNode(
                f'Ironic has no node "{explain.plain(name)}" that these '
                'credentials may see.'
            )
        with failures.decoding('Ironic'):
            shapes.check(body, inventory.NODE_FIELDS, whole=True)
        return _node(body)

    def host_of(self, instance: str) -> str | None:
        """The UUID of the node that has an instance."""
        wanted = rules.canonical_id(instance)
        found = self._list(
            'nodes', _UUID, instance_uuid=wanted, include_children=True
        )
        return next((node['uuid'] for node in found), None)

    def nics(
        self, nodes: Collection[inventory.ApiNode]
    ) -> dict[str, list[inventory.ApiNic]]:
        """The ports and portgroups of each node, by the node's UUID."""
        queries: list[dict[str, Any]] = [{'node': n.uuid} for n in nodes]
        found: dict[str, list[inventory.ApiNic]] = {n.uuid: [] for n in nodes}
        for query in queries if len(nodes) <= _FEW else [{}]:
            for nic in self.every_nic(portgroups=True, **query):
                if nic.node in found:
                    found[nic.node].append(nic)
        return found

    def every_nic(
        self, *, portgroups: bool = False, **query: Any
    ) -> list[inventory.ApiNic]:
        ports = list(self._list('ports', inventory.PORT_FIELDS, **query))
        groups = self._list('portgroups', inventory.NIC_FIELDS, **query)
        with failures.decoding('Ironic'):
            return list(inventory.nics(ports, groups if portgroups else ()))

    def whole_nic(self, nic: inventory.ApiNic) -> _Json:
        """With every field that this Ironic has, such as a bond's physnet."""
        kind = 'portgroups' if nic.is_portgroup else 'ports'
        try:
            return self.request('GET', f'/{kind}/{nic.uuid}', 'latest')
        except client.RequestFailed as exc:
            raise failures.of_service('Ironic', exc) from None

    def node_if_any(self, uuid: str) -> inventory.ApiNode | None:
        with contextlib.suppress(UnknownNode):
            return self.node(uuid)
        return None

    def history(self, uuid: str) -> Iterator[history.Entry]:
        """A node's entries, newest first, fetched as they are needed."""
        try:
            for entry in self._newest_first(uuid):
                with failures.decoding('Ironic'):
                    shapes.check(entry, history.FIELDS, whole=True)
                    found = history.Entry.from_json(entry)
                yield found
        except client.RequestFailed as exc:
            if exc.status == 404 or forbidden(exc):
                raise history.HistoryUnavailable(
                    "These credentials may not read the node's history.",
                    failures.Exit.SERVICE,
                ) from None
            raise failures.of_service('Ironic', exc) from None

    def _newest_first(self, uuid: str) -> Iterator[_Json]:
        get = functools.partial(self._history_page, uuid)
        # Without "detail" an entry has no type, and is cut at 255 characters.
        query = {'detail': True, 'limit': _HISTORY_PAGE}
        if self._sorts_history:
            try:
                newest = {**query, 'sort_dir': 'desc'}
                yield from paging.items(get, 'history', newest)
                return
            except client.RequestFailed as exc:
                # Ironic 24 lists only from the oldest, at any API version.
                if exc.status != 400 or 'sort_dir' not in str(exc):
                    raise
                self._sorts_history = False
        whole = paging.items(get, 'history', {**query, 'limit': _PAGE})
        yield from reversed(list(whole))

    # Retry, so that one bad answer among thousands does not end a report.
    @tenacity.retry(
        retry=tenacity.retry_if_exception(
            lambda exc: isinstance(exc, client.RequestFailed) and exc.transient
        ),
        stop=tenacity.stop_after_attempt(3),
        wait=tenacity.wait_exponential(0.1, exp_base=10),
        reraise=True,
    )
    def _history_page(self, uuid: str, query: paging.Query) -> _Json:
        return self.request('GET', f'/nodes/{uuid}/history', params=query)

    def enabled_interfaces(self) -> dict[str, list[str]] | None:
        """Each hardware type's network interfaces; None if we may not ask."""
        try:
            body = self.request('GET', '/drivers', params={'detail': True})
        except client.RequestFailed as exc:
            if forbidden(exc):
                return None
            raise failures.of_service('Ironic', exc) from None
        with failures.decoding('Ironic'):
            return {
                driver['name']: list(driver['enabled_network_interfaces'])
                for driver in body['drivers']
            }

    def _list(
        self,
        kind: str,
        wanted: shapes.Types,
        *,
        in_full: bool = False,
        **query: Any,
    ) -> Iterator[_Json]:
        which = {'detail': True} if in_full else {'fields': ','.join(wanted)}
        query = {**which, 'limit': _PAGE, **query}
        LOG.debug('Ironic: GET /%s', kind)
        try:
            for item in self._client.iterate(
                kind, query, **_arguments(VERSION)
            ):
                shapes.check(item, wanted, whole=True)
                yield item
        except client.RequestFailed as exc:
            raise failures.of_service('Ironic', exc) from None


def _node(node: _Json) -> inventory.ApiNode:
    with failures.decoding('Ironic'):
        return inventory.ApiNode.from_json(node)


def forbidden(error: client.RequestFailed) -> bool:
    """Whether a policy refused. For the wrong scope, Ironic answers 500."""
    return error.status == 403 or (
        error.status == 500 and 'scope' in str(error).lower()
    )


def _arguments(version: str) -> dict[str, Any]:
    # Turn off the SDK's five retries of a request for a locked node.
    return {'microversion': version, 'status_code_retries': 0}

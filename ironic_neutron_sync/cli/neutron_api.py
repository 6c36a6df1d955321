"""The questions that the commands ask of Neutron, in few requests."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import logging
from typing import Any

from openstack import connection as sdk_connection

from ironic_neutron_sync import client
from ironic_neutron_sync import reader
from ironic_neutron_sync import rules
from ironic_neutron_sync.cli import failures

LOG = logging.getLogger(__name__)

HOST = 'binding:host_id'

_PAGE = 500
# A host takes 55 bytes of the URL, and proxies commonly allow 8 KB.
_HOSTS = 120

Port = Mapping[str, Any]


class Neutron:
    """Each method raises Failure."""

    def __init__(
        self, connection: sdk_connection.Connection, timeout: float
    ) -> None:
        self.connection = connection
        self.timeout = timeout
        self._client = client.Client(connection, timeout)

    def observe(self, port_ids: Iterable[str]) -> dict[str, rules.Observation]:
        try:
            return reader.read(self._client, port_ids)
        except client.RequestFailed as exc:
            raise failures.of_service('Neutron', exc) from None

    def observe_bound(
        self, port_ids: Iterable[str]
    ) -> dict[str, rules.Observation]:
        """For ports of any project, where a missing one must mean deleted."""
        ids = set(port_ids)
        seen = self.observe(ids)
        # To a system-scoped token Neutron answers with an empty list.
        if any(port.host is None for port in seen.values()) or (
            ids and not seen and not self.shows_bindings()
        ):
            raise hidden()
        return seen

    def shows_bindings(self) -> bool | None:
        """Whether ``binding:*`` is visible; None with no port to try."""
        port = next(self.ports(['id', HOST], limit=1), None)
        return None if port is None else HOST in port

    def bound_to(
        self, hosts: Sequence[str], fields: Sequence[str]
    ) -> Iterator[Port]:
        for start in range(0, len(hosts), _HOSTS):
            yield from self.ports(
                fields, **{HOST: hosts[start : start + _HOSTS]}
            )

    def ports(self, fields: Sequence[str], **query: Any) -> Iterator[Port]:
        query = {'fields': fields, 'limit': _PAGE, **query}
        while True:
            LOG.debug('Neutron: GET /ports')
            try:
                body = self._client.request('GET', '/ports', params=query)
                if 'ports' not in body:
                    raise client.RequestFailed('the answer has no ports')
            except client.RequestFailed as exc:
                raise failures.of_service('Neutron', exc) from None
            yield from body['ports']
            links = body.get('ports_links', ())
            if not body['ports'] or all(x['rel'] != 'next' for x in links):
                return
            query['marker'] = body['ports'][-1]['id']


def hidden() -> failures.Failure:
    return failures.Failure(
        'Neutron shows these credentials no port, or no binding:* fields. '
        'Use a project-scoped user with the admin or service role, if need '
        'be through --neutron-cloud.',
        failures.Exit.SERVICE,
    )

"""The questions that the commands ask of Neutron, in few requests."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import logging
from typing import Any
import urllib.parse

import openstack.connection
from oslo_utils import uuidutils

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import reader
from ironic_neutron_sync.neutron import shapes

LOG = logging.getLogger(__name__)

HOST = 'binding:host_id'

_PAGE = 500
_SEGMENT = 'provider:network_type'

_Json = Mapping[str, Any]


class PageMarkerGone(failures.CommandError):
    """A listing failed, as the last port of its previous page was deleted."""


class Neutron:
    """Each method raises CommandError; ``client`` raises RequestFailed."""

    def __init__(
        self, connection: openstack.connection.Connection, timeout: float
    ) -> None:
        self.connection = connection
        self.timeout = timeout
        self.client = client.Client(connection, timeout)

    def observe(self, port_ids: Iterable[str]) -> dict[str, rules.Observation]:
        try:
            return reader.read(self.client, port_ids)
        except client.RequestFailed as exc:
            raise failures.of_service('Neutron', exc) from None

    def observe_bound(
        self, keys: Iterable[str]
    ) -> dict[str, rules.Observation]:
        """Like ``observe``, but raise if a missing port may only be hidden."""
        ids = set(keys)
        seen = self.observe(ids)
        # To a system-scoped token Neutron answers with an empty list.
        port_ids = [i for i in ids if kinds.split(i)[0] is kinds.Kind.PORT]
        if any(seen[i].host is None for i in port_ids if i in seen) or (
            ids and not seen and not self.shows_bindings()
        ):
            raise hidden()
        return seen

    def shows_bindings(self) -> bool | None:
        """Whether ``binding:*`` is visible; None with no port to try."""
        port = next(self.ports(['id', HOST], limit=1), None)
        return None if port is None else HOST in port

    def described(self, port_ids: Iterable[str]) -> dict[str, ports.Port]:
        """Those of the ports that exist, each with its whole binding."""
        ids = list(dict.fromkeys(port_ids))
        size = reader.BATCH_SIZE
        return {
            port.id: port
            for start in range(0, len(ids), size)
            for port in self.matching(id=ids[start : start + size])
        }

    def matching(self, **query: object) -> Iterator[ports.Port]:
        for port in self.ports(ports.FIELDS, **query):
            if HOST not in port:
                raise hidden()
            with failures.decoding('Neutron'):
                shapes.check(port, ports.TYPES)
                found = ports.Port.from_json(port)
            yield found

    def shows_segments(self) -> bool:
        """Whether ``provider:*`` is visible, which also takes an admin."""
        networks = self._list('networks', ['id', _SEGMENT], limit=1)
        return _SEGMENT in next(networks, {})

    def ports(self, names: Sequence[str], **query: object) -> Iterator[_Json]:
        return self._list('ports', names, **query)

    def networks_called(self, text: str) -> list[str]:
        """The ids of the networks that have this name or UUID."""
        uuid = text.lower()
        return (
            [uuid] if self.has('networks', uuid) else self.networks_named(text)
        )

    def networks_named(self, name: str) -> list[str]:
        # Compare the case too, as Ironic does. MySQL's filter ignores it.
        found = self._list('networks', ['id', 'name'], name=name)
        with failures.decoding('Neutron'):
            return [each['id'] for each in found if each['name'] == name]

    def has(self, kind: str, uuid: str) -> bool:
        if not uuidutils.is_uuid_like(uuid):
            return False
        path = f'/{kind}/{urllib.parse.quote(uuid)}'
        LOG.debug('Neutron: GET %s', path)
        try:
            self.client.request('GET', path, params={'fields': 'id'})
        except client.RequestFailed as exc:
            if exc.status == 404:
                return False
            raise failures.of_service('Neutron', exc) from None
        return True

    def _list(
        self, kind: str, names: Sequence[str], **query: object
    ) -> Iterator[_Json]:
        query = {'fields': names, 'limit': _PAGE, **query}
        LOG.debug('Neutron: GET /%s', kind)
        try:
            yield from self.client.iterate(kind, query)
        except client.RequestFailed as exc:
            failure = failures.of_service('Neutron', exc)
            if exc.status == 404:
                failure = PageMarkerGone(str(failure), failure.code)
            raise failure from None


def hidden() -> failures.CommandError:
    return failures.CommandError(
        'Neutron shows these credentials no port, or no binding:* fields. '
        'Use a project-scoped user with the admin or service role, if need '
        'be through --neutron-cloud.',
        failures.Exit.SERVICE,
    )

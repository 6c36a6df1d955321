"""Read many resources in few requests: all of them, or none."""

import collections
from collections.abc import Callable, Iterable, Mapping
import dataclasses
import time
from typing import Any

from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import failure
from ironic_neutron_sync.neutron import shapes

#: An id takes 40 bytes of the URL, and proxies commonly allow 8 KB.
BATCH_SIZE = 150

_FIELDS = ('id', 'status', 'admin_state_up')
_PORT_FIELDS = (
    *_FIELDS,
    'binding:host_id',
    'binding:vif_type',
    'binding:vif_details',
    'trunk_details',
)
_PORT_TYPES = {name: ports.TYPES[name] for name in _PORT_FIELDS}

_Seen = dict[str, rules.Observation]


def read(
    neutron: client.Client,
    keys: Iterable[str],
    clock: Callable[[], float] = time.monotonic,
) -> _Seen:
    """Observe what exists, or raise RequestFailed.

    Ports are read last, so that their answers are the freshest.

    :param keys: from ``kinds.key``; a port's is its id.
    """
    wanted = collections.defaultdict(list)
    for kind, id_ in map(kinds.split, dict.fromkeys(keys)):
        wanted[kind].append(id_)
    seen, listing = {}, _Listing(neutron, clock)
    for kind in sorted(wanted, key=lambda kind: kind is kinds.Kind.PORT):
        try:
            if kind is kinds.Kind.PORT:
                seen.update(_read_ports(listing, wanted[kind]))
            else:
                seen.update(_read_others(listing, kind, wanted[kind]))
        except (AttributeError, KeyError, TypeError):
            raise failure.unusable(f'is not a {kind} list') from None
    return {
        key: dataclasses.replace(found, age=age)
        if found is not rules.UNSUPPORTED
        and (age := listing.age_of(kinds.split(key)[1]))
        else found
        for key, found in seen.items()
    }


class _Listing:
    """Asks in batches, and remembers when each id was answered for."""

    def __init__(
        self, neutron: client.Client, clock: Callable[[], float]
    ) -> None:
        self._neutron, self._clock = neutron, clock
        self._answered: dict[str, float] = {}
        self._latest = 0.0

    def get(
        self, path: str, ids: list[str], fields: tuple[str, ...]
    ) -> list[dict[str, Any]]:
        found = []
        # The last batch is the full one, as the last ids matter most.
        for end in reversed(range(len(ids), 0, -BATCH_SIZE)):
            batch = ids[max(0, end - BATCH_SIZE) : end]
            query = {'id': batch, 'fields': fields}
            # The waiter retries, and minds the deadlines while it does.
            found += self._neutron.list(path, query, **client.ONCE)
            self._latest = self._clock()
            self._answered.update(dict.fromkeys(batch, self._latest))
        return found

    def age_of(self, id_: str) -> float:
        return self._latest - self._answered.get(id_, self._latest)


def _read_ports(listing: _Listing, ids: list[str]) -> _Seen:
    found = {p['id']: p for p in listing.get('ports', ids, _PORT_FIELDS)}
    subports = [id_ for port in found.values() for id_ in _subports(port)]
    if subports:
        # Ask for the ports again too, or their answer would age meanwhile.
        again = [*(id_ for id_ in subports if id_ not in found), *ids]
        found = {p['id']: p for p in listing.get('ports', again, _PORT_FIELDS)}
    for port in found.values():
        shapes.check(port, _PORT_TYPES)
    return {id_: _observe(found[id_], found) for id_ in ids if id_ in found}


def _subports(port: Mapping[str, Any]) -> list[str]:
    """Those of a trunk whose parent is ACTIVE."""
    trunk = port.get('trunk_details') if port['status'] == 'ACTIVE' else None
    return [each['port_id'] for each in trunk['sub_ports']] if trunk else []


def _read_others(listing: _Listing, kind: kinds.Kind, ids: list[str]) -> _Seen:
    traits = kinds.TRAITS[kind]
    fields = _FIELDS if traits.can_be_disabled else ('id', 'status')
    try:
        found = listing.get(traits.path, ids, fields)
    except client.RequestFailed as exc:
        if exc.status != 404:
            raise
        # A proxy can answer 404 too, but not for this collection alone.
        listing.get('ports', ids[:1], ('id',))
        return {kinds.key(kind, id_): rules.UNSUPPORTED for id_ in ids}
    return {
        kinds.key(kind, item['id']): rules.Observation(
            item['status'], item.get('admin_state_up', True), None, None
        )
        for item in found
    }


def _observe(
    port: Mapping[str, Any], found: Mapping[str, Mapping[str, Any]]
) -> rules.Observation:
    late = tuple(
        (id_, found[id_]['status'] if id_ in found else 'not to be seen')
        for id_ in _subports(port)
        if id_ not in found
        or (found[id_]['admin_state_up'] and found[id_]['status'] != 'ACTIVE')
    )
    details = port.get('binding:vif_details') or {}
    visible = 'binding:host_id' in port
    return rules.Observation(
        status=port['status'],
        admin_state_up=port['admin_state_up'],
        host=(port['binding:host_id'] or '') if visible else None,
        vif_type=port.get('binding:vif_type'),
        drivers=tuple(details.get('bound_drivers', {}).values()),
        late_subports=late,
    )

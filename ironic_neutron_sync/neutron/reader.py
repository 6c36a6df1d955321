"""Read many resources in few requests: all of them, or none."""

import collections
from collections.abc import Iterable, Mapping
import dataclasses
from typing import Any

from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import failure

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

_Seen = dict[str, rules.Observation]


def read(neutron: client.Client, keys: Iterable[str]) -> _Seen:
    """Observe what exists, or raise RequestFailed.

    :param keys: from ``kinds.key``; a port's is its id.
    """
    wanted = collections.defaultdict(list)
    for kind, id_ in map(kinds.split, dict.fromkeys(keys)):
        wanted[kind].append(id_)
    seen = {}
    for kind, ids in wanted.items():
        try:
            if kind is kinds.Kind.PORT:
                seen.update(_read_ports(neutron, ids))
            else:
                seen.update(_read_others(neutron, kind, ids))
        except (AttributeError, KeyError, TypeError):
            raise failure.unusable(f'is not a {kind} list') from None
    return seen


def _read_ports(neutron: client.Client, ids: list[str]) -> _Seen:
    ports = _list(neutron, 'ports', ids, _PORT_FIELDS)
    seen = {port['id']: _observe(port) for port in ports}
    trunks = {
        port['id']: [s['port_id'] for s in port['trunk_details']['sub_ports']]
        for port in ports
        if port.get('trunk_details') and port['status'] == 'ACTIVE'
    }
    every = [id_ for subports in trunks.values() for id_ in subports]
    found = {p['id']: p for p in _list(neutron, 'ports', every, _FIELDS)}
    for parent, subports in trunks.items():
        late = tuple(
            (id_, found[id_]['status'] if id_ in found else 'not to be seen')
            for id_ in subports
            if id_ not in found
            or (
                found[id_]['admin_state_up']
                and found[id_]['status'] != 'ACTIVE'
            )
        )
        seen[parent] = dataclasses.replace(seen[parent], late_subports=late)
    return seen


def _read_others(
    neutron: client.Client, kind: kinds.Kind, ids: list[str]
) -> _Seen:
    traits = kinds.TRAITS[kind]
    fields = _FIELDS if traits.can_be_disabled else ('id', 'status')
    try:
        found = _list(neutron, traits.path, ids, fields)
    except client.RequestFailed as exc:
        if exc.status != 404:
            raise
        # A proxy can answer 404 too, but not for this collection alone.
        _list(neutron, 'ports', ids[:1], ('id',))
        return {kinds.key(kind, id_): rules.UNSUPPORTED for id_ in ids}
    return {
        kinds.key(kind, item['id']): rules.Observation(
            item['status'], item.get('admin_state_up', True), None, None
        )
        for item in found
    }


def _list(
    neutron: client.Client, path: str, ids: list[str], fields: tuple[str, ...]
) -> list[dict[str, Any]]:
    found = []
    for start in range(0, len(ids), BATCH_SIZE):
        query = {'id': ids[start : start + BATCH_SIZE], 'fields': fields}
        # The waiter retries, and minds the deadlines while it does.
        found += neutron.list(path, query, **client.ONCE)
    return found


def _observe(port: Mapping[str, Any]) -> rules.Observation:
    details = port.get('binding:vif_details') or {}
    visible = 'binding:host_id' in port
    return rules.Observation(
        status=port['status'],
        admin_state_up=port['admin_state_up'],
        host=(port['binding:host_id'] or '') if visible else None,
        vif_type=port.get('binding:vif_type'),
        drivers=tuple(details.get('bound_drivers', {}).values()),
    )

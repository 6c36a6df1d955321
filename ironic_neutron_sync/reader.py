"""Read many ports in few requests: all of them, or none."""

from collections.abc import Iterable, Mapping
from typing import Any

from ironic_neutron_sync import client
from ironic_neutron_sync import rules

#: An id takes 40 bytes of the URL, and proxies commonly allow 8 KB.
BATCH_SIZE = 150

_FIELDS = (
    'id',
    'status',
    'admin_state_up',
    'binding:host_id',
    'binding:vif_type',
    'binding:vif_details',
)


def read(
    neutron: client.Client, port_ids: Iterable[str]
) -> dict[str, rules.Observation]:
    """Observe the ports that exist, or raise RequestFailed."""
    ids = list(dict.fromkeys(port_ids))
    seen = {}
    for start in range(0, len(ids), BATCH_SIZE):
        seen.update(_read_batch(neutron, ids[start : start + BATCH_SIZE]))
    return seen


def _read_batch(
    neutron: client.Client, ids: list[str]
) -> dict[str, rules.Observation]:
    # A further page is fetched by asking for the ids still missing. The
    # link's host may be wrong behind a proxy, and its marker may be deleted.
    seen = {}
    while ids:  # An empty filter would list every port of the cloud.
        body = neutron.request(
            'GET',
            '/ports',
            params={'id': ids, 'fields': _FIELDS},
            # The waiter retries, and minds the deadlines while it does.
            connect_retries=0,
            status_code_retries=0,
        )
        page, more = _parse(body)
        found = {id_: page[id_] for id_ in ids if id_ in page}
        if len(found) < len(page) or (more and not found):
            raise client.RequestFailed('the answer ignores the id filter')
        seen.update(found)
        ids = [id_ for id_ in ids if id_ not in found] if more else []
    return seen


def _parse(
    body: Mapping[str, Any],
) -> tuple[dict[str, rules.Observation], bool]:
    try:
        page = {port['id']: _observe(port) for port in body['ports']}
        links = body.get('ports_links', ())
        return page, any(link['rel'] == 'next' for link in links)
    except (AttributeError, KeyError, TypeError):
        raise client.RequestFailed('the answer is not a port list') from None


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

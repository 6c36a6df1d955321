"""Make this conductor's watches match the database.

This is what carries a Hold across a restart, a takeover or maintenance.
"""

import types
from typing import cast

from ironic_neutron_sync.model import holds
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.holds import controller as controllers
from ironic_neutron_sync.plugin.holds import operations
from ironic_neutron_sync.plugin.holds import parked as parking

PERIOD = 10
# A node is watched from just before it reaches its waiting state.
_SETTLING = 2.0

_COLUMNS = tuple(protocols.NodeRow.__annotations__)
_NARROW = ('uuid', 'driver', 'conductor_group', 'conductor_affinity')


def adopt(
    conductor: process.Conductor,
    manager: protocols.Manager,
    context: protocols.Context,
) -> None:
    controller = controllers.Controller(conductor)
    started, now = conductor.clock.monotonic(), conductor.clock.now()
    with conductor.lock:
        watches = dict(conductor.watches)
    settings = conductor.settings
    owned, active = set(), set()
    for node in _waiting_nearby(conductor, manager):
        parked = parking.find(node)
        duty = parked and parking.duty(manager, node, parked, now)
        if parked is None or duty is parking.Duty.NONE:
            continue
        owned.add(node.uuid)
        if parking.is_paused(node):
            continue
        active.add(node.uuid)
        watch = watches.get(node.uuid)
        if (
            duty is parking.Duty.INHERIT
            or not isinstance(parked.hold, holds.Hold)
            or (watch and not controllers.watches(watch, parked))
        ):
            controller.enqueue(node.uuid, context)
            continue
        if watch is None:
            controller.watch_if_new(node.uuid, parked.hold, context)
        if controllers.switched_off(settings, node):
            controller.enqueue(node.uuid, context)
    for node_uuid, watch in watches.items():
        if node_uuid not in active and watch.began < started - _SETTLING:
            controller.unwatch(node_uuid, watch)
    conductor.owned = owned
    telemetry.waits_in_progress(conductor.waiter.pending)


def _waiting_nearby(
    conductor: process.Conductor, manager: protocols.Manager
) -> list[protocols.NodeRow]:
    """The nodes in a waiting state that may be this conductor's.

    It takes two queries, so that the wide columns of other conductors' nodes
    stay in the database. Only those tell who owns a Hold, so the first look
    after a start reads them all.
    """
    waiting = {
        'provision_state_in': sorted(
            {o.waiting for o in operations.ALL.values()}
        ),
        'include_children': True,
    }
    uuids = [
        uuid
        for uuid, driver, group, affinity in manager.dbapi.get_nodeinfo_list(
            columns=_NARROW, filters=dict(waiting)
        )
        if conductor.owned is None
        or uuid in conductor.owned
        or uuid in conductor.watches
        or affinity == manager.conductor.id
        or seams.ring_names(manager, uuid, driver, group)
    ]
    if not uuids:
        return []
    rows = manager.dbapi.get_nodeinfo_list(
        columns=_COLUMNS, filters={**waiting, 'uuid_in': uuids}
    )
    return [_row(dict(zip(_COLUMNS, row, strict=True))) for row in rows]


def _row(columns: dict[str, object]) -> protocols.NodeRow:
    columns['driver_internal_info'] = columns['driver_internal_info'] or {}
    return cast(protocols.NodeRow, types.SimpleNamespace(**columns))

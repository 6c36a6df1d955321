"""Make this conductor's parked waits match the database.

This is what carries a wait across a restart, a takeover or maintenance.
"""

import collections
import contextlib
import datetime
import time
from typing import Any

from ironic.common import exception
from ironic.common import states
from oslo_utils import timeutils

from ironic_neutron_sync import conf
from ironic_neutron_sync import stored
from ironic_neutron_sync.plugin import parking
from ironic_neutron_sync.plugin import resume
from ironic_neutron_sync.plugin import runtime
from ironic_neutron_sync.plugin import seams
from ironic_neutron_sync.plugin import telemetry

PERIOD = 10
# A gate registers its wait just before the node reaches DEPLOYWAIT.
_SETTLING = 2.0

_Row = collections.namedtuple(
    '_Row',
    'uuid driver conductor_group conductor_affinity provision_state '
    'maintenance deploy_step driver_info driver_internal_info '
    'provision_updated_at',
)
_WAITING = {'provision_state': states.DEPLOYWAIT, 'include_children': True}


def reconcile(manager: Any, context: Any) -> None:
    started = time.monotonic()
    now = timeutils.utcnow(with_timezone=True)
    owned = {
        key
        for row in _parked_nearby(manager)
        if (key := _take_charge(manager, context, row, now))
    }
    parking.lot().keep_only(owned, older_than=started - _SETTLING)
    telemetry.waits_in_progress(runtime.waiter().pending)


def _parked_nearby(manager: Any) -> list[_Row]:
    """The parked nodes that the ring or their affinity points here."""
    # Two queries, so that the wide columns of other conductors' nodes stay
    # in the database.
    uuids = [
        uuid
        for uuid, driver, group, affinity in manager.dbapi.get_nodeinfo_list(
            columns=_Row._fields[:4], filters=dict(_WAITING)
        )
        if affinity == manager.conductor.id
        or seams.ring_names(manager, uuid, driver, group)
    ]
    if not uuids:
        return []
    rows = manager.dbapi.get_nodeinfo_list(
        columns=_Row._fields, filters={**_WAITING, 'uuid_in': uuids}
    )
    return [
        row
        for row in map(_Row._make, rows)
        if resume.is_parked(row) and not resume.is_paused(row)
    ]


def _take_charge(
    manager: Any, context: Any, row: _Row, now: datetime.datetime
) -> parking.Key | None:
    """See to it that a node is woken, if that falls to this conductor."""
    if stored.gate_of(row.deploy_step) is stored.Phase.TENANT:
        ours = seams.ring_names(manager, *row[:3])
    else:  # The boot files are on the conductor that prepared the deploy.
        ours = row.conductor_affinity == manager.conductor.id
    if not ours:
        return _fail_if_orphaned(manager, context, row, now)
    lot = parking.lot()
    try:
        wait = stored.load(row.driver_internal_info)
    except stored.Unreadable as exc:
        return _fail(context, row, str(exc))
    key = (row.uuid, wait.attempt)
    if _switched_off(row):
        lot.wake(key, context, _note_switched_off)
    elif key not in lot:
        future = runtime.waiter().watch(wait.ports, wait.remaining(now))
        lot.hold(row.uuid, wait, context, future, _parked_for(row, now))
    return key


def _fail_if_orphaned(
    manager: Any, context: Any, row: _Row, now: datetime.datetime
) -> parking.Key | None:
    """Fail a node whose conductor did not come back by its deadline."""
    if stored.gate_of(row.deploy_step) is stored.Phase.TENANT:
        return None
    with contextlib.suppress(stored.Unreadable):
        if stored.load(row.driver_internal_info).remaining(now) > 0:
            return None
    hosts = {c.id: c.hostname for c in manager.dbapi.get_conductor_list()}
    host = hosts.get(row.conductor_affinity, 'unknown')
    if host in manager.dbapi.get_online_conductors():
        return None
    return _fail(
        context,
        row,
        f'Conductor {host}, which holds the boot files of this deploy, went '
        'away while the node waited for its provisioning ports and did not '
        'return by the deadline. Deploy again.',
    )


def _fail(context: Any, row: _Row, reason: str) -> parking.Key:
    def refuse(task: Any) -> None:
        telemetry.failure(task.node, reason)
        raise exception.NetworkError(reason)

    key = (row.uuid, resume.attempt_of(row))
    parking.lot().wake(key, context, refuse)
    return key


def _switched_off(row: _Row) -> bool:
    with contextlib.suppress(conf.BadSetting):  # The resume reports it.
        settings = runtime.settings().for_node(row.driver_info or {})
        return settings.mode is conf.Mode.OFF
    return False


def _note_switched_off(task: Any) -> None:
    telemetry.note(task.node, 'No longer waiting, as the mode is off.')


def _parked_for(row: _Row, now: datetime.datetime) -> float:
    since = row.provision_updated_at.replace(tzinfo=datetime.UTC)
    return max(0.0, float((now - since).total_seconds()))

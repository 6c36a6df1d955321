"""Watch parked and booting nodes, and wake each when its Hold can be decided.

Reads, timers and the periodic task only put a node in the queue. Its job then
takes the lock, looks at the record anew and hands that to a runner. So a
wake-up that has become pointless does nothing.
"""

import enum
import functools
import types
from typing import cast

from ironic.common import exception
from ironic.conductor import task_manager
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import events
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import machine
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.holds import lookout
from ironic_neutron_sync.plugin.holds import operations
from ironic_neutron_sync.plugin.holds import record
from ironic_neutron_sync.plugin.holds import runner
from ironic_neutron_sync.plugin.holds import signs
from ironic_neutron_sync.waiter import feeds

LOG = log.getLogger(__name__)

#: Seconds between two runs of ``adopt``.
PERIOD = 10
# A node is watched from just before it reaches its waiting state.
_SETTLING = 2.0
# Seconds between tries at a node's lock, and after an error.
_FIRST_RETRY = 0.02
_LONGEST_RETRY = 1.0
_AFTER_ERROR = 10.0

_COLUMNS = tuple(protocols.NodeRow.__annotations__)
_NARROW = ('uuid', 'driver', 'conductor_group', 'conductor_affinity')

_Conductor = process.Conductor


class _Duty(enum.Enum):
    NONE = enum.auto()
    WATCH = enum.auto()
    #: Its owner is gone: prepare its boot again here, or fail it.
    INHERIT = enum.auto()


def watch(
    conductor: _Conductor,
    node_uuid: str,
    feed: feeds.Feed,
    context: protocols.Context,
) -> None:
    """Have a node queued whenever its Hold can be decided."""
    new = process.Watch(feed, context, conductor.clock.monotonic())
    with conductor.lock:
        previous = conductor.watches.get(node_uuid)
        conductor.watches[node_uuid] = new
    if previous is not None:
        previous.feed.close()
    feed.on_read = lambda: _schedule(conductor, node_uuid, new, feed.peek())
    _schedule(conductor, node_uuid, new, feed.advance())


def adopt(
    conductor: _Conductor,
    manager: protocols.Manager,
    context: protocols.Context,
) -> None:
    """The periodic task: make this conductor's watches match the database.

    This is what carries a Hold across a restart, a takeover or maintenance.
    """
    started = conductor.clock.monotonic()
    with conductor.lock:
        watches = dict(conductor.watches)
    owned, active, attempts = set(), set(), set()
    signs.probe_if_due(conductor)
    for node in _waiting_nearby(conductor, manager):
        if boot := _own_boot(conductor, manager, node):
            owned.add(node.uuid)
            attempts |= {boot.hold.attempt} if boot.hold else set()
            _follow_boot(conductor, node, boot, context)
            continue
        parked = record.parked(node)
        duty = parked and _duty(conductor, manager, node, parked)
        if parked is None or duty is _Duty.NONE:
            continue
        owned.add(node.uuid)
        if _is_paused(node):
            continue
        active.add(node.uuid)
        known = watches.get(node.uuid)
        if (
            duty is _Duty.INHERIT
            or not isinstance(parked.hold, holds.Hold)
            or (known and not _is_for(known, parked))
        ):
            enqueue(conductor, node.uuid, context)
            continue
        # This Hold was read without the lock, so it replaces no newer watch.
        if known is None and node.uuid not in conductor.watches:
            watch(conductor, node.uuid, conductor.feed(parked.hold), context)
        if conductor.mode_for(node) is holds.Mode.OFF:
            enqueue(conductor, node.uuid, context)
    for node_uuid, known in watches.items():
        if node_uuid not in active and known.began < started - _SETTLING:
            _unwatch(conductor, node_uuid, known)
    lookout.keep_only(conductor, attempts, started - _SETTLING)
    conductor.owned = owned
    telemetry.waits_in_progress(conductor.waiter.pending)
    telemetry.boots_in_progress(len(attempts))


def _own_boot(
    conductor: _Conductor, manager: protocols.Manager, node: protocols.NodeRow
) -> record.Booting | None:
    boot = record.booting(node)
    duty = boot and _duty(conductor, manager, node, boot)
    return None if duty is _Duty.NONE else boot


def _follow_boot(
    conductor: _Conductor,
    node: protocols.NodeRow,
    booting: record.Booting,
    context: protocols.Context,
) -> None:
    """Queue a booting node only if there is something to do or to save."""
    if (hold := booting.hold) is None:
        # A timeout ends the Hold, and Ironic takes the failure back if it has
        # no worker. So wait on while the file says that nothing has booted.
        enforced = conductor.mode_for(node) is holds.Mode.ENFORCE
        if not (enforced and signs.is_unread(conductor, node.uuid)):
            enqueue(conductor, node.uuid, context)
        return
    known = conductor.scripts.get(node.uuid)
    if known and known.hold.attempt == hold.attempt:
        context = known.context  # The user's, which can read their images.
    boot, facts = hold.current_boot, signs.gather(conductor, node, hold)
    # The lock would be in the way of the heartbeat that ends the boot.
    if facts.called and not booting.is_instance:
        return
    if (
        machine.boot_is_settled(hold, facts, conductor.mode_for(node))
        or boots.is_due(boot, facts, conductor.clock.now())
        or boots.with_signs(boot, facts) != boot
    ):
        enqueue(conductor, node.uuid, context)
    elif booting.is_instance and known is None:
        script = process.ScriptWatch(
            hold, context, conductor.clock.monotonic()
        )
        lookout.watch(conductor, node.uuid, script, enqueue)


def _wake_booting(
    conductor: _Conductor, task: protocols.Task, booting: record.Booting
) -> None:
    run = runner.Runner(
        conductor, task, booting.hold, parked_in=booting.operation
    )
    run.send(events.SignsChecked())


def _schedule(
    conductor: _Conductor,
    node_uuid: str,
    watched: process.Watch,
    decision: decide.Decision,
) -> None:
    feed = watched.feed
    if feed.clock_step() or not isinstance(decision, decide.KeepWaiting):
        enqueue(conductor, node_uuid, watched.context)
    elif decision.until and not feed.reading:
        left = (decision.until - conductor.clock.now()).total_seconds()
        enqueue(conductor, node_uuid, watched.context, max(0, left))


def enqueue(
    conductor: _Conductor,
    node_uuid: str,
    context: protocols.Context,
    after: float = 0.0,
    retry: float = _FIRST_RETRY,
) -> None:
    job = functools.partial(_job, conductor, node_uuid, context, retry)
    conductor.queue.add(node_uuid, job, after)


def _unwatch(
    conductor: _Conductor, node_uuid: str, watched: process.Watch | None
) -> None:
    if watched is not None:
        with conductor.lock:
            if conductor.watches.get(node_uuid) is watched:
                del conductor.watches[node_uuid]
        watched.feed.close()


def _job(
    conductor: _Conductor,
    node_uuid: str,
    context: protocols.Context,
    retry: float,
) -> None:
    answering = True
    if watched := conductor.watches.get(node_uuid):
        # The request that started the operation, if this process saw it.
        context = watched.context
        # A slow read is awaited here, without the lock. If the job gave its
        # turn up instead, each answer would be old by the node's next turn.
        answering = watched.feed.refresh(feeds.LONGEST_READ)
    if conductor.stopping:
        return
    try:
        if (manager := conductor.manager) is not None:
            with task_manager.acquire(
                context,
                node_uuid,
                retry=False,
                purpose='resuming after Neutron',
            ) as task:
                return _wake(conductor, manager, task, answering)
    except exception.NodeLocked:
        LOG.debug('Node %s is locked, and stays parked.', node_uuid)
    except exception.NodeNotFound:
        return _unwatch(conductor, node_uuid, watched)
    except Exception:
        # Not left to the periodic task, as a full pool stops that.
        LOG.exception('Node %s could not be resumed yet.', node_uuid)
        _unwatch(conductor, node_uuid, watched)
        return enqueue(conductor, node_uuid, context, _AFTER_ERROR)
    longer = min(retry * 2, _LONGEST_RETRY)
    enqueue(conductor, node_uuid, context, retry, longer)


def _wake(
    conductor: _Conductor,
    manager: protocols.Manager,
    task: protocols.Task,
    answering: bool,
) -> None:
    node = task.node
    watched = conductor.watches.get(node.uuid)
    if booting := _own_boot(conductor, manager, node):
        _unwatch(conductor, node.uuid, watched)
        return _wake_booting(conductor, task, booting)
    parked = None if _is_paused(node) else record.parked(node)
    # What was read for an earlier attempt says nothing of this one.
    if watched and parked and _is_for(watched, parked):
        # The snapshot may have aged while a busy conductor took the lock.
        feed, off = watched.feed, conductor.mode_for(node) is holds.Mode.OFF
        if answering and not off and not feed.refresh(feed.locked_timeout):
            feed.misses += 1
        return _judge(conductor, task, parked.operation, watched)
    _unwatch(conductor, node.uuid, watched)
    duty = parked and _duty(conductor, manager, node, parked)
    if parked is None or duty is _Duty.NONE:
        return
    hold, operation = parked.hold, parked.operation
    if not isinstance(hold, holds.Hold):
        run = runner.Runner(conductor, task, None, parked_in=operation)
        run.send(events.FoundUnreadable(str(hold)))
    elif duty is _Duty.WATCH:
        watch(conductor, node.uuid, conductor.feed(hold), task.context)
    else:
        run = runner.Runner(conductor, task, hold, parked_in=operation)
        run.send(events.Adopted(restartable=operation.restartable))


def _judge(
    conductor: _Conductor,
    task: protocols.Task,
    operation: operations.Operation,
    watched: process.Watch,
) -> None:
    node_uuid, feed = task.node.uuid, watched.feed
    run = runner.Runner(
        conductor, task, feed.hold, parked_in=operation, feed=feed
    )
    run.send(run.news())
    if not run.parked:
        _unwatch(conductor, node_uuid, watched)
    # This job's own reads have queued the node again, perhaps for nothing.
    conductor.queue.discard(node_uuid)
    # It may be parked still, or at its next gate.
    if current := conductor.watches.get(node_uuid):
        _schedule(conductor, node_uuid, current, current.feed.advance())


def _is_for(watched: process.Watch, parked: record.Parked) -> bool:
    """Whether a watch is for the attempt that the node is parked in.

    Nor does it count if another conductor has mended a port since.
    """
    hold = parked.hold
    return (
        isinstance(hold, holds.Hold)
        and hold.attempt == watched.feed.hold.attempt
        and hold.bindings == watched.feed.hold.bindings
    )


def _is_paused(node: protocols.NodeRow) -> bool:
    """Maintenance pauses an operation, unless it is set to abort it."""
    allowed = cfg.CONF.conductor.allow_provisioning_in_maintenance
    return bool(node.maintenance and allowed)


def _duty(
    conductor: _Conductor,
    manager: protocols.Manager,
    node: protocols.NodeRow,
    parked: record.Parked | record.Booting,
) -> _Duty:
    """What this conductor has to do about a waiting node."""
    operation = parked.operation
    hold = parked.hold if isinstance(parked.hold, holds.Hold) else None
    owner = hold.owner if hold else record.affinity(node)
    if owner == manager.host and not operation.portable:
        return _Duty.WATCH
    if not seams.ring_names(
        manager, node.uuid, node.driver, node.conductor_group
    ):
        return _Duty.NONE
    if operation.portable:
        return _Duty.WATCH
    may_return = hold and hold.remaining(conductor.clock.now())
    if may_return and not operation.restartable:
        return _Duty.NONE
    online = owner in manager.dbapi.get_online_conductors()
    return _Duty.NONE if online else _Duty.INHERIT


def _waiting_nearby(
    conductor: _Conductor, manager: protocols.Manager
) -> list[protocols.NodeRow]:
    """The nodes in a waiting state that may be this conductor's.

    It takes two queries, so that the wide columns of other conductors' nodes
    stay in the database. Only those tell who owns a Hold, so the first look
    after a start reads them all.
    """
    known = operations.ALL | operations.BOOTS
    waiting = {
        'provision_state_in': sorted({o.waiting for o in known.values()}),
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

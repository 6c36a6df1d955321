"""Wake parked nodes.

Reads, timers and the periodic task only put a node in the queue. ``reconcile``
then takes its lock, looks at its record anew and acts on that, so a wake-up
that has become pointless does nothing.
"""

import contextlib
import functools

from ironic.common import exception
from ironic.conductor import task_manager
from oslo_log import log

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import last_look
from ironic_neutron_sync.plugin.holds import mending
from ironic_neutron_sync.plugin.holds import parked as parking
from ironic_neutron_sync.plugin.holds import resume
from ironic_neutron_sync.plugin.holds import timing
from ironic_neutron_sync.waiter import feeds

LOG = log.getLogger(__name__)

_FIRST_RETRY = 0.02
_LONGEST_RETRY = 1.0
# How long a job waits for a read. If it gave its turn up sooner than a slow
# Neutron answers, each answer would be old by the time that the node came up
# again. Under the lock it waits that long only to renew a decision which has
# aged while a busy conductor took the lock.
_PATIENCE = 60.0
_BRIEFLY = 2.0
_AFTER_ERROR = 10.0
# A nudge gives way to the nodes that the same read has found ready. It has to
# start while that read is fresh, or it costs a read of its own.
_NUDGE_AFTER = 0.3


class Controller:
    """Has no state of its own; that is all in the ``Conductor``."""

    def __init__(self, conductor: process.Conductor) -> None:
        self._conductor = conductor

    def watch(
        self,
        node_uuid: str,
        observer: feeds.Observer,
        context: protocols.Context,
    ) -> None:
        """Have a node queued whenever its Hold can be decided."""
        conductor = self._conductor
        watch = process.Watch(observer, context, conductor.clock.monotonic())
        with conductor.lock:
            previous = conductor.watches.get(node_uuid)
            conductor.watches[node_uuid] = watch
        if previous is not None:
            previous.observer.close()
        observer.on_read = lambda: self._follow_up(
            node_uuid, watch, observer.peek()
        )
        self._follow_up(node_uuid, watch, observer.advance())

    def watch_if_new(
        self, node_uuid: str, hold: holds.Hold, context: protocols.Context
    ) -> None:
        """For a caller without the lock, whose Hold may be out of date."""
        if node_uuid not in self._conductor.watches:
            self.watch(node_uuid, self._conductor.observe(hold), context)

    def unwatch(self, node_uuid: str, watch: process.Watch | None) -> None:
        with self._conductor.lock:
            if watch and self._conductor.watches.get(node_uuid) is watch:
                del self._conductor.watches[node_uuid]
        if watch:
            watch.observer.close()

    def enqueue(
        self,
        node_uuid: str,
        context: protocols.Context,
        after: float = 0.0,
        retry: float = _FIRST_RETRY,
    ) -> None:
        job = functools.partial(self.reconcile, node_uuid, context, retry)
        self._conductor.queue.add(node_uuid, job, after)

    def reconcile(
        self, node_uuid: str, context: protocols.Context, retry: float
    ) -> None:
        patience = _BRIEFLY
        if watch := self._conductor.watches.get(node_uuid):
            # The request that started the operation, if this process saw it.
            context = watch.context
            decision = watch.observer.decide_afresh(_PATIENCE)
            if not isinstance(decision, decide.KeepWaiting):
                patience = _PATIENCE
        if self._conductor.stopping:
            return
        manager = self._conductor.manager
        try:
            if manager is not None:
                with task_manager.acquire(
                    context,
                    node_uuid,
                    retry=False,
                    purpose='resuming after Neutron',
                ) as task:
                    return self._act(manager, task, patience)
        except exception.NodeLocked:
            LOG.debug('Node %s is locked, and stays parked.', node_uuid)
        except exception.NodeNotFound:
            return self.unwatch(node_uuid, watch)
        except Exception:
            # Not left to the periodic task, as a full pool stops that.
            LOG.exception('Node %s could not be resumed yet.', node_uuid)
            self.unwatch(node_uuid, watch)
            return self.enqueue(node_uuid, context, _AFTER_ERROR)
        self.enqueue(node_uuid, context, retry, min(retry * 2, _LONGEST_RETRY))

    def _act(
        self, manager: protocols.Manager, task: protocols.Task, patience: float
    ) -> None:
        node = task.node
        watch = self._conductor.watches.get(node.uuid)
        parked = None if parking.is_paused(node) else parking.find(node)
        # What was read for an earlier attempt says nothing of this one.
        if watch and parked and watches(watch, parked):
            return self._decide(task, parked, watch, patience)
        self.unwatch(node.uuid, watch)
        if parked is None:
            return
        duty = parking.duty(manager, node, parked, self._conductor.clock.now())
        resumption = resume.Resumption(self._conductor, task, parked.operation)
        if duty is parking.Duty.NONE:
            return
        if not isinstance(parked.hold, holds.Hold):
            return resumption.refuse(str(parked.hold))
        if duty is parking.Duty.WATCH:
            observer = self._conductor.observe(parked.hold)
            return self.watch(node.uuid, observer, task.context)
        owner = parking.owner(manager, node, parked)
        lost = summary.Outcome.INTERRUPTED
        timing.ended(self._conductor, task, parked.hold, lost)
        if parked.operation.restartable:
            return resumption.start_over(owner)
        resumption.refuse(
            f'Conductor {owner}, which holds the boot files of this deploy, '
            f'went away while the node waited for its {parked.hold.phase} '
            'ports and did not return by the deadline. Deploy again.'
        )

    def _decide(
        self,
        task: protocols.Task,
        parked: parking.Parked,
        watch: process.Watch,
        patience: float,
    ) -> None:
        node = task.node
        decision = None
        if not switched_off(self._conductor.settings, node):
            decision = watch.observer.decide_afresh(patience)
        if isinstance(decision, decide.Ready):
            # The read has queued the node again, and the look may put it off.
            self._conductor.queue.discard(node.uuid)
            decision = last_look.confirm(
                self._conductor, task, watch.observer, decision
            )
        if isinstance(decision, decide.KeepWaiting):
            return self._follow_up(node.uuid, watch, decision)
        # A read that this job waited for has queued the node once more, and
        # that job would take the lock for nothing.
        self._conductor.queue.discard(node.uuid)
        if isinstance(decision, decide.Mend):
            mending.mend(self._conductor, task, watch.observer, decision)
            return self._follow_up(node.uuid, watch, watch.observer.advance())
        self.unwatch(node.uuid, watch)
        resumption = resume.Resumption(self._conductor, task, parked.operation)
        resumption.follow(watch.observer, decision)

    def _follow_up(
        self,
        node_uuid: str,
        watch: process.Watch,
        decision: decide.Decision,
    ) -> None:
        if isinstance(decision, decide.Mend) and decision.only_nudges:
            self.enqueue(node_uuid, watch.context, _NUDGE_AFTER)
        elif not isinstance(decision, decide.KeepWaiting):
            self.enqueue(node_uuid, watch.context)
        elif decision.until and not watch.observer.reading:
            left = decision.until - self._conductor.clock.now()
            self.enqueue(
                node_uuid, watch.context, max(0, left.total_seconds())
            )


def switched_off(settings: conf.Settings, node: protocols.NodeRow) -> bool:
    # A bad setting is reported when the node goes on.
    with contextlib.suppress(conf.BadSetting):
        return settings.for_node(node.driver_info or {}).mode is holds.Mode.OFF
    return False


def watches(watch: process.Watch, parked: parking.Parked) -> bool:
    """Whether a watch is for the attempt that the node is parked in.

    Nor does it count if another conductor has mended a port since.
    """
    hold = parked.hold
    return (
        isinstance(hold, holds.Hold)
        and hold.attempt == watch.observer.hold.attempt
        and hold.bindings == watch.observer.hold.bindings
    )

"""Wait on the caller's thread, with the node locked."""

import contextlib
import math

from oslo_config import cfg

from ironic_neutron_sync import releases
from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import workers
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.holds import last_look
from ironic_neutron_sync.plugin.holds import mending
from ironic_neutron_sync.plugin.holds import outcome
from ironic_neutron_sync.waiter import feeds

# How often to look for a stop, or for a change of mode.
_TICK = 1.0
# A stopping conductor is killed at its timeout. This much of that is kept for
# failing the operation with a message, instead of leaving it to the restart.
_TIME_TO_FAIL = 5.0
# A healthy wait ends within these seconds, and needs no place in the quota.
_BRIEF = 10.0
_STOCK_WAITS_FOR = {
    rules.Cause.NOT_YET,
    rules.Cause.UNREAD,
    rules.Cause.BINDING_FAILED,
    rules.Cause.ERROR,
}


def wait(
    conductor: process.Conductor,
    task: protocols.Task,
    observer: feeds.Observer,
) -> outcome.Outcome:
    """Block until the Hold is decided, and close the observer."""
    node, phase, clock = task.node, observer.hold.phase, conductor.clock
    began, give_up = clock.monotonic(), None
    with (
        contextlib.closing(observer),
        conductor.workers.place(node.uuid) as keep_worker,
    ):
        while True:
            decision = observer.advance()
            ready = isinstance(decision, decide.Ready)
            if isinstance(decision, decide.Ready):
                decision = last_look.confirm(
                    conductor, task, observer, decision
                )
            if not isinstance(decision, decide.Undecided):
                break
            if give_up is None and _told_to_stop(conductor):
                give_up = clock.monotonic() + _time_to_stop()
            if conductor.settings_for(node).mode is holds.Mode.OFF:
                outcome.interrupted(conductor, task, observer)
                return outcome.switched_off(node, observer.hold)
            if give_up is not None and clock.monotonic() >= give_up:
                return _cut_short(
                    conductor,
                    task,
                    observer,
                    f'The conductor was stopped before the {phase} ports '
                    'were ready. Repeat the operation.',
                )
            waited = clock.monotonic() - began
            extra = ready or _beyond_stock(task, observer, waited)
            if extra and not keep_worker():
                return _cut_short(
                    conductor,
                    task,
                    observer,
                    f'The {phase} ports were not ready after {waited:.0f} s, '
                    f'and {workers.FULL}. Check Neutron and the switches, '
                    'then repeat the operation.',
                )
            if isinstance(decision, decide.Mend):
                mending.mend(conductor, task, observer, decision)
                continue
            due = decision.until and (decision.until - clock.now())
            left = due.total_seconds() if due else 0
            # A read that is overdue has been asked for, and ends the pause.
            observer.pause(left if 0 < left < _TICK else _TICK)
    return outcome.conclude(conductor, task, observer, decision)


def _cut_short(
    conductor: process.Conductor,
    task: protocols.Task,
    observer: feeds.Observer,
    text: str,
) -> outcome.Failure | None:
    outcome.interrupted(conductor, task, observer)
    return outcome.by_mode(conductor, task.node, outcome.Failure(text))


def _beyond_stock(
    task: protocols.Task, observer: feeds.Observer, waited: float
) -> bool:
    """Whether stock Ironic would have given its worker back by now."""
    hold, seen = observer.hold, observer.seen
    # Another package asked for this wait, or only a grace period is left.
    if hold.phase is needs.Phase.REQUESTED or not seen or seen.enough_since:
        return False
    causes = {port.cause for port in seen.read.ports}
    if causes == {rules.Cause.REFUSED}:
        return True
    stock_waits = task.driver.network.need_power_on(task) or (
        releases.installed().stock_waits and not nics.describe(task).flat
    )
    return waited > _BRIEF and not (stock_waits and causes & _STOCK_WAITS_FOR)


def _told_to_stop(conductor: process.Conductor) -> bool:
    return conductor.stopping and not seams.draining()


def _time_to_stop() -> float:
    """Seconds for which a conductor that was just told to stop can wait."""
    # SIGHUP stops this process, and only the next one reads the new options.
    # Without this, mode=off would not reach the waits that it was set for.
    with contextlib.suppress(cfg.Error):
        cfg.CONF.mutate_config_files()
    limit = seams.shutdown_timeout()
    return max(limit / 2, limit - _TIME_TO_FAIL) if limit else math.inf

"""Carry out what ``model/machine.py`` decides. Nothing else writes a Hold.

A wait in place is this runner in a loop. A parked node gets a new runner for
each wake-up. Either way the caller holds the node's lock.
"""

import contextlib
import dataclasses
import functools
import math

from ironic.common import exception
from ironic.common import states
from ironic.conductor import utils
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync import releases
from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import effects
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import events
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import machine
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.model import tenant_text
from ironic_neutron_sync.neutron import redaction
from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin import tenant_view
from ironic_neutron_sync.plugin import workers
from ironic_neutron_sync.plugin.binding import clearing
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import handover
from ironic_neutron_sync.plugin.binding import occupancy
from ironic_neutron_sync.plugin.binding import removal
from ironic_neutron_sync.plugin.binding import repairs
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.holds import history
from ironic_neutron_sync.plugin.holds import operations
from ironic_neutron_sync.plugin.holds import signs
from ironic_neutron_sync.waiter import clocks
from ironic_neutron_sync.waiter import feeds

LOG = log.getLogger(__name__)

# How long a worker waits for the first read, to spare a needless parking.
_FIRST_READ = 2.0
# How often a wait in place looks for a stop, or for a change of mode.
_TICK = 1.0
# A stopping conductor is killed at its timeout. This much of that is kept for
# failing the operation with a message, instead of leaving it to the restart.
_TIME_TO_FAIL = 5.0


class Runner:
    """Takes a node's Hold through one event, and those that follow from it.

    :param hold: the node's Hold, if it has one.
    :param threshold: the operation that may park the node here.
    :param parked_in: the operation that has parked it.
    :param feed: a parked node's reads so far.
    """

    def __init__(
        self,
        conductor: process.Conductor,
        task: protocols.Task,
        hold: holds.Hold | None,
        *,
        threshold: operations.Operation | None = None,
        parked_in: operations.Operation | None = None,
        feed: feeds.Feed | None = None,
    ) -> None:
        self.hold, self.feed = hold, feed
        #: What came of it, for a caller that has Ironic's operation to answer.
        self.parked = parked_in is not None
        self.power_withheld = False
        self.power_owed: str | None = None
        self.report: rules.Report | None = None
        self.failure: errors.HoldFailure | None = None
        self.boot_ended: boot_summary.BootSummary | None = None
        self.script: process.ScriptWatch | None = None
        self._conductor, self._task = conductor, task
        self._threshold, self._parked_in = threshold, parked_in
        self._began = conductor.clock.monotonic()
        self._give_up: float | None = None
        self._has_place = False
        known = hold or parked_in
        self._phase = known.phase if known else needs.Phase.REQUESTED

    def send(self, event: events.Event) -> None:
        """Return when the Hold has ended, parked or been left for later."""
        try:
            with self._conductor.workers.place(self._task.node.uuid) as take:
                self._keep_worker = take
                self._follow_clock()
                self._loop(event)
        except Exception as exc:
            if self._parked_in is None and self.hold and self.hold.is_stored:
                self._loop(events.Dropped())
            if self._parked_in is None or self.parked:
                raise
            # Or the node would stay in a working state.
            self._fail(self._unexpected(exc))
        finally:
            if self.feed and not self.parked:
                self.feed.close()

    def raise_failure(self) -> None:
        if self.failure:
            raise tenant_view.hold_error(self._task.node, self.failure)

    def _follow_clock(self) -> None:
        """Notice a step since the task's last event, as in a download."""
        clock, epochs = self._conductor.clock, self._conductor.epochs
        earlier = epochs.get(self._task)
        if earlier and (step := clocks.step_since(clock, earlier)):
            self._loop(events.ClockStepped(step))
        epochs[self._task] = clocks.epoch(clock)

    def _loop(self, event: events.Event | None) -> None:
        while event is not None:
            self.hold, todo = machine.step(self.hold, event, self._facts())
            if self.hold:
                self._phase = self.hold.phase
                if self.feed:
                    self.feed.hold = self.hold
            event = next(filter(None, map(self._carry_out, todo)), None)

    @property
    def _booting(self) -> bool:
        return self.hold is not None and self.hold.stage is holds.Stage.BOOTING

    def _boot_facts(self) -> boots.BootFacts:
        task, hold = self._task, self._hold
        facts = signs.gather(self._conductor, task.node, hold)
        # An inspection's agent sends no heartbeat, but moves the state on.
        if (seams.previous_state(task), task.node.provision_state) == (
            states.INSPECTWAIT,
            states.INSPECTING,
        ) and task not in self._conductor.latest:
            called_at = task.node.provision_updated_at
            facts = dataclasses.replace(
                facts, called=True, called_at=called_at
            )
        forbidden = not operations.may_repeat(task, hold)
        return dataclasses.replace(facts, forbidden=forbidden)

    def _facts(self) -> machine.HoldFacts:
        task, clock = self._task, self._conductor.clock
        mode = self._conductor.mode_for(task.node)
        in_place = self.feed is not None and not self.parked
        return machine.HoldFacts(
            now=clock.now(),
            mode=mode,
            can_park=self._can_park,
            running=occupancy.of(task, self._phase)
            is policy.Occupancy.RUNNING,
            deploying=task.node.provision_state
            in (states.DEPLOYING, states.DEPLOYWAIT),
            has_tenant_links=stored.TENANT_LINKS
            in task.node.driver_internal_info,
            stock_waits=in_place and self._stock_waits,
            waited=clock.monotonic() - self._began,
            has_place=self._has_place,
            obstacle=self._obstacle(mode),
            boot=self._boot_facts() if self._booting else None,
        )

    def _obstacle(self, mode: holds.Mode) -> errors.HoldFailure | None:
        node = self._task.node
        if self._parked_in and node.maintenance:
            text = str(
                exception.NodeInMaintenance(op=self._phase, node=node.uuid)
            )
            return errors.HoldFailure(text, text, in_any_mode=True)
        strict = mode is holds.Mode.ENFORCE
        return self._powered_on() if self._disturbed and strict else None

    @property
    def _disturbed(self) -> bool:
        """Whether a node that was parked off is on, by Ironic's record."""
        keeps_off = bool(self._parked_in and self._parked_in.keeps_off)
        return keeps_off and self._task.node.power_state == states.POWER_ON

    @functools.cached_property
    def _can_park(self) -> bool:
        return bool(self._threshold and self._threshold.can_park(self._task))

    @functools.cached_property
    def _stock_waits(self) -> bool:
        task = self._task
        return task.driver.network.need_power_on(task) or (
            releases.installed().stock_waits and not nics.is_flat(task)
        )

    def _carry_out(self, effect: effects.Effect) -> events.Event | None:
        node = self._task.node
        match effect:
            case effects.Save():
                self._save(self._hold)
            case effects.Forget() if stored.KEY in node.driver_internal_info:
                node.del_driver_internal_info(stored.KEY)
                node.save()
            case effects.Note(text, routine):
                (telemetry.inform if routine else telemetry.note)(node, text)
            case effects.FirstRead():
                self.feed = self._conductor.feed(self._hold)
                self.feed.refresh(_FIRST_READ)
                return self.news()
            case effects.AwaitRead():
                return self._await_read()
            case effects.DiscardReads():
                self._feed.discard_reads()
            case effects.PutOff(until):
                self._feed.put_off(until)
            case effects.FollowClock(step):
                self._door().follow_clock(step)
                if self.feed:
                    self._conductor.epochs[self._task] += step
                    self.feed.follow_clock(step)
                    return self.news()
            case effects.KeepWorker():
                self._has_place = self._keep_worker()
                return self.news() if self._has_place else self._no_worker()
            case effects.SendRepairs(due):
                return events.RepairsSent(repairs.send(self._door(), due))
            case effects.CheckOtherPorts():
                return self._check_other_ports()
            case effects.SettleLinks():
                handover.settle(self._door(), effect)
            case effects.Park():
                operations.named(self._hold.operation).park(node)
                self.parked = True
            case effects.Unpark():
                self._unpark()
            case effects.WithholdPower():
                self.power_withheld = True
            case effects.RecordEnd(hold=hold):
                if hold.phase is not needs.Phase.REQUESTED:
                    self._conductor.latest[self._task] = hold
                history.record(self._conductor, self._task, effect)
            case effects.RecordBoot(entry):
                self.boot_ended = entry
                telemetry.boot_ended(node, entry)
            case effects.WatchScript(hold, detached):
                self.script = process.ScriptWatch(
                    hold, self._task.context, self._began, detached
                )
            case effects.EndLostBoot(hold):
                self._save(hold)
                utils.node_power_action(self._task, states.POWER_OFF)
                self._conductor.latest[self._task] = hold
            case effects.Proceed(power, report):
                self._proceed(power, report)
            case effects.StartOver() if self._parked_in:
                self._parked_in.start_over(self._task)
            case effects.Fail(failure):
                telemetry.failure(node, failure.text)
                self._fail(failure)
        return None

    def _save(self, hold: holds.Hold) -> None:
        self._task.node.set_driver_internal_info(stored.KEY, stored.dump(hold))
        self._task.node.save()

    @property
    def _hold(self) -> holds.Hold:
        assert self.hold is not None
        return self.hold

    @property
    def _feed(self) -> feeds.Feed:
        assert self.feed is not None
        return self.feed

    @property
    def _progress(self) -> snapshots.Progress:
        assert self._feed.progress is not None
        return self._feed.progress

    def _door(self, read_timeout: float | None = None) -> doors.Door:
        # On an active node, a Hold is that of a VIF attach.
        active = self._task.node.provision_state == states.ACTIVE
        bindings = self.hold.bindings if self.hold and active else ()
        return doors.Door(
            self._conductor,
            self._task,
            self._phase,
            attaching=[str(binding.port) for binding in bindings],
            read_timeout=read_timeout,
        )

    # Waiting

    def news(self) -> events.Event:
        if step := self._feed.clock_step():
            return events.ClockStepped(step)
        return events.SnapshotTaken(self._feed.progress)

    def _await_read(self) -> events.Event:
        feed, clock = self._feed, self._conductor.clock
        stopping = self._conductor.stopping and not seams.draining()
        if stopping and self._give_up is None:
            self._give_up = clock.monotonic() + _time_to_stop()
            return self.news()  # The mode may have changed.
        if self._give_up is not None and clock.monotonic() >= self._give_up:
            return events.CutShort(
                f'The conductor was stopped before the {self._phase} ports '
                'were ready. Repeat the operation.',
                feed.progress,
            )
        if isinstance(decision := feed.advance(), decide.KeepWaiting):
            due = decision.until and (decision.until - clock.now())
            left = due.total_seconds() if due else 0
            # A read that is overdue has been asked for, and ends the pause.
            feed.pause(left if 0 < left < _TICK else _TICK)
        return self.news()

    def _no_worker(self) -> events.Event:
        waited = self._conductor.clock.monotonic() - self._began
        return events.CutShort(
            f'The {self._phase} ports were not ready after {waited:.0f} s, '
            f'and {workers.FULL}. Check Neutron and the switches, then repeat '
            'the operation.',
            self._feed.progress,
        )

    def _check_other_ports(self) -> events.Event:
        """A node that can wait unlocked gives Neutron only a short time."""
        hold, feed = self._hold, self._feed
        in_time = hold.remaining(self._conductor.clock.now()) > 0
        hurried = in_time and (self.parked or self._can_park)
        door = self._door(feed.locked_timeout if hurried else None)
        event = events.OtherPortsChecked(
            progress=self._progress, in_time=in_time
        )
        try:
            late = clearing.clear_again(door, [p.port_id for p in hold.ports])
        except exception.NetworkError as exc:
            failure = failures.classify(exc)
            feed.misses += bool(failure.request and failure.request.timed_out)
            error = redaction.redact(str(exc))
            return dataclasses.replace(
                event, error=error, outage=failure.passes
            )
        # The check may have taken so long that the snapshot has aged.
        seconds = feed.locked_timeout if hurried else feeds.LONGEST_READ
        feed.misses += not feed.refresh(seconds)
        return dataclasses.replace(event, progress=self._progress, late=late)

    # Ending

    def _unpark(self) -> None:
        """If the one write fails, the node is still parked."""
        assert self._parked_in is not None
        self._task.context.ensure_thread_contain_context()
        self._task.node.del_driver_internal_info(stored.KEY)
        self._parked_in.resume(self._task)
        self.parked = False
        if self.feed:
            self.feed.close()

    def _proceed(self, power: str | None, report: rules.Report | None) -> None:
        task, operation = self._task, self._parked_in
        if operation is None:
            self.report, self.power_owed = report, power
            return
        if self._disturbed:
            self._found_on()
        occupancy.passed(task, self._phase)
        # A power-on by other means than Ironic shows only at the BMC.
        check = patches.if_found_on(task, self._found_on)
        with check if operation.keeps_off else contextlib.nullcontext():
            operation.go_on(task, power)

    def _found_on(self) -> None:
        node, failure = self._task.node, self._powered_on()
        utils.node_power_action(self._task, states.POWER_OFF)
        if (mode := self._conductor.mode_for(node)) is holds.Mode.ENFORCE:
            telemetry.failure(node, failure.text)
            raise tenant_view.hold_error(node, failure)
        telemetry.note(
            node, f'{failure.text} Going on, as the mode is {mode}.'
        )

    def _powered_on(self) -> errors.HoldFailure:
        return errors.HoldFailure(
            f'The node was powered on while it waited for its {self._phase} '
            'ports, so it may have booted without its network. It was powered '
            'off again.',
            tenant_text.INTERRUPTED,
        )

    def _unexpected(self, error: Exception) -> errors.HoldFailure:
        if isinstance(error, exception.IronicException):
            # Ironic's own words, or ours that already suit their reader.
            return errors.HoldFailure(str(error), str(error))
        uuid = self._task.node.uuid
        LOG.error('Node %s could not be resumed.', uuid, exc_info=error)
        return errors.HoldFailure(
            'Unexpected error after waiting for Neutron. '
            f'{type(error).__name__}: {error}',
            tenant_text.INTERRUPTED,
        )

    def _fail(self, failure: errors.HoldFailure) -> None:
        """In place, the caller raises. A parked node has no caller."""
        task, operation = self._task, self._parked_in
        if operation is None:
            self.failure = failure
            self._clean_up(failure)
        elif task.node.provision_state == operation.working:
            reason = tenant_view.text(task.node, failure.text, failure.short)
            with patches.cleaning_up(task):
                try:
                    self._clean_up(failure)
                finally:
                    operation.fail(task, reason)

    def _clean_up(self, failure: errors.HoldFailure) -> None:
        """Leave the node off, and without boot ports."""
        task, node, phase = self._task, self._task.node, self._phase
        # Ironic's handler for a failed step leaves the power as it is.
        deploy = isinstance(
            self._threshold or self._parked_in, operations.Gated
        )
        at_gate = deploy and holds.gate_of(node.deploy_step)
        if self._disturbed or (
            at_gate and cfg.CONF.deploy.power_off_after_deploy_failure
        ):
            with contextlib.suppress(exception.IronicException):
                utils.node_power_action(task, states.POWER_OFF)
        if phase.is_boot and not failure.neutron_is_down:
            removal.discard(self._door(), removal.recorded(task, phase))


def _time_to_stop() -> float:
    """Seconds for which a conductor that was just told to stop can wait."""
    # SIGHUP stops this process, and only the next one reads the new options.
    # Without this, mode=off would not reach the waits that it was set for.
    with contextlib.suppress(cfg.Error):
        cfg.CONF.mutate_config_files()
    limit = seams.shutdown_timeout()
    return max(limit / 2, limit - _TIME_TO_FAIL) if limit else math.inf

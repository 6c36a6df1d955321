"""The state machine of a Hold. Every transition is in the table at the end.

A Hold is saved in the node's record, and has one of these stages:

binding
    The hook is sending its requests. Boot ports have no id yet.
bound
    The requests have returned, and the node is locked. Either the hook waits
    in place, or it has left the wait to its operation's *threshold*: a gate,
    or the power-on that ends the preparation.
parked
    The first read at the threshold decided nothing. The node is off and
    unlocked, and is woken from the conductor's queue.
passed
    A wait in place is over, but the boot interface has yet to write its DHCP
    options. They are compared with the Hold's, and the power-on removes it.
booting
    The node is on, and has yet to be seen to boot. It waits unlocked, and
    ``boots`` judges its signs.

The rules:

1. Only a fresh snapshot ends a wait for the ports' sake; ``decide`` judges it.
2. Before a node goes on, its other bindings are checked. The links of its
   ACTIVE boot ports come off the record of those that have carried a tenant.
3. A threshold that finds no Hold rebuilds one. Any other power-on of the
   operation waits in place.
4. A node parks instead of waiting whenever it can, and is mended only then or
   in place. A wait in place that stock Ironic would not make needs a place in
   the quota of workers.
5. A failure ends the operation in ``enforce`` mode, and is otherwise noted. A
   node that has lost its bind, its boot files or its Hold fails in any mode.
6. A Hold is saved before the requests that a crash would make a mystery of.
7. Each Hold that ends in a wait or in its requests is recorded once.
8. A lost boot is repeated by preparing it again, from its first bind on.
9. An event that the table does not list for a stage changes nothing.

``step`` is pure. ``plugin/holds/runner.py`` carries out its effects.
"""

from collections.abc import Callable, Mapping
import dataclasses
import datetime
from typing import Any, NamedTuple

from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import effects
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import events
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.model import tenant_text

BINDING, BOUND, PARKED, PASSED, BOOTING = holds.Stage

# A healthy wait ends within these seconds, and needs no place in the quota.
_BRIEF = 10.0
_STOCK_WAITS_FOR = {
    rules.Cause.NOT_YET,
    rules.Cause.UNREAD,
    rules.Cause.BINDING_FAILED,
    rules.Cause.ERROR,
}
_AFTER_OUTAGE = datetime.timedelta(seconds=2)
_FRESH_TRY = datetime.timedelta(seconds=60)
_OUTCOMES = {
    errors.PortFailed: summary.Outcome.PORT_FAILED,
    errors.WaitTimeout: summary.Outcome.TIMED_OUT,
    errors.NeutronUnavailable: summary.Outcome.NEUTRON_UNAVAILABLE,
    errors.NotAuthorized: summary.Outcome.NOT_AUTHORIZED,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class HoldFacts:
    """What is true of the node and the conductor when an event happens."""

    now: datetime.datetime
    mode: holds.Mode
    #: The node is at a threshold, and could be left there unlocked.
    can_park: bool = False
    #: A server is running on the node.
    running: bool = False
    deploying: bool = False
    #: Some of its links may still be on a tenant's network.
    has_tenant_links: bool = False
    #: Stock Ironic would wait for this node's ports too.
    stock_waits: bool = False
    #: Seconds for which this wait has kept its worker.
    waited: float = 0.0
    #: It has a place in the quota of workers.
    has_place: bool = False
    #: Why a parked node must not go on, whatever its ports.
    obstacle: errors.HoldFailure | None = None
    #: Set while the node is booting.
    boot: boots.BootFacts | None = None

    @property
    def signs(self) -> boots.BootFacts:
        assert self.boot is not None
        return self.boot


class Step(NamedTuple):
    """The node's Hold after an event, and what to do, in order."""

    hold: holds.Hold | None
    todo: tuple[effects.Effect, ...] = ()


def step(
    hold: holds.Hold | None, event: events.Event, facts: HoldFacts
) -> Step:
    transition = TABLE.get((hold.stage if hold else None, type(event)))
    return transition.rule(hold, event, facts) if transition else Step(hold)


def _then(hold: holds.Hold | None, *actions: effects.Effect) -> Step:
    return Step(hold, actions)


def _first(actions: list[effects.Effect], rest: Step) -> Step:
    return Step(rest.hold, (*actions, *rest.todo))


# Binding


def _start(_: object, event: events.BindStarted, facts: HoldFacts) -> Step:
    return _then(event.hold, effects.Save())


def _drop(*_: object) -> Step:
    return _then(None, effects.Forget())


def _fail_bind(
    hold: holds.Hold, event: events.BindFailed, facts: HoldFacts
) -> Step:
    bindings = tuple(
        dataclasses.replace(b, tries=b.tries.refused(facts.now, ''))
        if b.nic in event.refused
        else b
        for b in hold.bindings
    )
    record = effects.RecordEnd(
        hold=dataclasses.replace(hold, bindings=bindings),
        outcome=summary.Outcome.NEUTRON_UNAVAILABLE
        if event.failure.neutron_is_down
        else summary.Outcome.BIND_FAILED,
        failure=event.failure,
        upheld=True,
    )
    return _then(None, effects.Forget(), record)


def _bound(
    hold: holds.Hold, event: events.BindReturned, facts: HoldFacts
) -> Step:
    """Wait in place, unless a threshold is going to."""
    if not event.bindings:
        return _drop()
    hold = dataclasses.replace(
        hold,
        stage=BOUND,
        bindings=event.bindings,
        # A driver may have worked on the switch inside the requests.
        began=hold.since,
        since=facts.now,
        deadline=max(hold.deadline, facts.now),
        dhcp=event.dhcp,
        left_out=event.left_out,
    )
    if hold.moved:
        hold = hold.moved_by(datetime.timedelta(), facts.now)
    if facts.mode is holds.Mode.OFF:
        return _leave(dataclasses.replace(hold, operation=holds.IN_PLACE))
    hold, notes = _without_unserved(hold, event.unserved)
    if event.to_prove:
        hold = hold.with_ovn(event.node, event.to_prove)
    if hold.operation == holds.IN_PLACE:
        return _then(hold, *notes, effects.Save(), effects.FirstRead())
    return _then(hold, *notes, effects.Save())


def _without_unserved(
    hold: holds.Hold, unserved: Mapping[str, str]
) -> tuple[holds.Hold, list[effects.Effect]]:
    """Note the PXE ports that will get no lease, and rely on the others."""
    bindings = needs.without_dhcp(hold.bindings, unserved)
    notes: list[effects.Effect] = [
        effects.Note(
            f'{hold.subject} {explain.name(port)} {reason}, so Neutron will '
            'not offer it a boot file.'
            + (' Relying on the other ports.' if new != old else '')
        )
        for old, new, port in zip(
            hold.bindings, bindings, hold.ports, strict=True
        )
        if (reason := unserved.get(str(old.port)))
    ]
    return dataclasses.replace(hold, bindings=bindings), notes


# Boot options. Neutron gives no sign when it serves options that were written
# to an existing port. Only the OVN proof can tell.


def _options_written(
    hold: holds.Hold, event: events.OptionsWritten, facts: HoldFacts
) -> Step:
    if event.standing is not events.Standing.CURRENT:
        return _options_after_wait(hold, event, facts)
    changed, notes = _with_options(hold, event, facts)
    # Ironic means its sleep to follow ACTIVE, which is still to come.
    if hold.stage is BOUND:
        changed = dataclasses.replace(changed, delay=event.delay)
    if changed == hold:
        return _then(hold, *notes)
    return _then(changed, *notes, effects.Save())


def _options_after_wait(
    hold: holds.Hold | None, event: events.OptionsWritten, facts: HoldFacts
) -> Step:
    """Store a Hold again only if the power-on has to wait for OVN."""
    if event.rebuilt is None:
        return Step(hold)
    passed = dataclasses.replace(event.rebuilt, stage=PASSED)
    passed, notes = _with_options(passed, event, facts)
    if passed.owes_ovn:
        return _then(passed, *notes, effects.Save())
    return _then(hold, *notes)


def _with_options(
    hold: holds.Hold, event: events.OptionsWritten, facts: HoldFacts
) -> tuple[holds.Hold, list[effects.Effect]]:
    if hold.serves(event.options):
        return hold, []
    reason = (
        'the boot interface wrote other DHCP options than the ports were '
        'created with'
        if hold.dhcp
        else 'the ports existed before their boot options were written'
    )
    hold = dataclasses.replace(hold, dhcp=frozenset())
    if facts.mode is holds.Mode.OFF:
        return hold, []
    hold, notes = _without_unserved(hold, event.unserved)
    if not event.ovn:
        unproven = effects.Note(
            f'DHCP readiness is not proven: {reason}. If the node fails to '
            f'boot, {"raise" if event.delay else "set"} '
            '[neutron]port_setup_delay.',
            routine=bool(event.delay),
        )
        return hold, [*notes, unproven]
    # The Hold of a bind that is still to come will ask for the proof.
    if event.bind_follows:
        return hold, notes
    return hold.with_ovn(event.node, event.options), notes


# Thresholds


def _gate_when_bound(
    hold: holds.Hold, event: events.GateReached, facts: HoldFacts
) -> Step:
    if hold.operation != event.operation:
        return _gate_without_hold(hold, event, facts)
    return _at_threshold(hold, facts)


def _gate_when_parked(
    hold: holds.Hold, event: events.GateReached, facts: HoldFacts
) -> Step:
    """Park again a node that something other than the plugin has resumed.

    Any ``continue_node_deploy`` does that, as from a Redfish periodic task
    that finds an earlier deploy's RAID job. The Hold of an aborted deploy is
    not taken for such a one: the hooks and the first gate remove it earlier.
    """
    if event.resumed_by_ironic and hold.phase is event.phase:
        return _then(hold, effects.Park())
    return _gate_without_hold(hold, event, facts)


def _gate_when_passed(
    hold: holds.Hold, event: events.GateReached, facts: HoldFacts
) -> Step:
    """The first gate comes before the power-on that may have to wait."""
    if hold.owes_ovn and event.phase is needs.Phase.PROVISIONING:
        return Step(hold)
    return _drop()


def _gate_when_booting(
    hold: holds.Hold, event: events.GateReached, facts: HoldFacts
) -> Step:
    """A ramdisk deploy that has waited in place is on before its gate."""
    if hold.phase is event.phase is needs.Phase.TENANT and not event.rebuilt:
        return Step(hold)
    return _gate_without_hold(hold, event, facts)


def _gate_without_hold(
    _: object, event: events.GateReached, facts: HoldFacts
) -> Step:
    """A node that cannot park has waited in its hook, and needs no Hold."""
    hold = event.rebuilt
    if hold is None or not facts.can_park:
        return _drop()
    if facts.mode is holds.Mode.OFF and not hold.power:
        return _drop()
    return _at_threshold(dataclasses.replace(hold, stage=BOUND), facts)


def _power_on_when_waiting(
    hold: holds.Hold, event: events.PowerOnRequested, facts: HoldFacts
) -> Step:
    if event.standing is events.Standing.IDLE:
        return Step(hold)
    if event.standing is events.Standing.LEFTOVER:
        return _drop()
    hold = dataclasses.replace(hold, stage=BOUND)
    if event.ends != hold.operation:
        return _then(hold, effects.FirstRead())
    hold = dataclasses.replace(hold, power=event.action)
    if event.gate_follows:
        return _then(hold, effects.Save(), effects.WithholdPower())
    return _at_threshold(hold, facts)


def _power_on_without_hold(
    hold: holds.Hold | None, event: events.PowerOnRequested, facts: HoldFacts
) -> Step:
    if event.rebuilt is None or facts.mode is holds.Mode.OFF:
        return Step(hold)
    current = dataclasses.replace(event, standing=events.Standing.CURRENT)
    return _power_on_when_waiting(event.rebuilt, current, facts)


def _power_on_when_passed(
    hold: holds.Hold, event: events.PowerOnRequested, facts: HoldFacts
) -> Step:
    """Wait in place for OVN, if options were written since the wait."""
    if not (hold.owes_ovn and event.standing is events.Standing.CURRENT):
        return _drop()
    hold = dataclasses.replace(
        hold,
        stage=BOUND,
        began=None,
        since=facts.now,
        deadline=facts.now + datetime.timedelta(seconds=event.timeout),
        # The spare ports have had their time, and all have had their repairs.
        grace=0,
        retries=None,
        left_out=(),
    )
    return _then(hold, effects.Save(), effects.FirstRead())


def _wait_requested(
    _: object, event: events.WaitRequested, facts: HoldFacts
) -> Step:
    hold = dataclasses.replace(event.hold, stage=BOUND)
    return _then(hold, *_save(hold), effects.FirstRead())


def _at_threshold(hold: holds.Hold, facts: HoldFacts) -> Step:
    """Give back the time that downloads took from a retry or the proof."""
    if any(binding.tries.owed or binding.ovn for binding in hold.bindings):
        start = max(facts.now, hold.since)
        hold = dataclasses.replace(hold, deadline=start + hold.allowance)
    return _then(hold, effects.FirstRead())


# Waiting, in place or parked


def _judge(
    hold: holds.Hold, event: events.SnapshotTaken, facts: HoldFacts
) -> Step:
    progress = event.progress
    if facts.mode is holds.Mode.OFF:
        return _switch_off(hold, progress, facts)
    if progress and decide.missed_a_rebind(hold, progress):
        # Nobody was watching, or the clock has jumped. Try before failing.
        deadline = progress.first + min(hold.allowance, _FRESH_TRY)
        hold = dataclasses.replace(hold, deadline=deadline)
        again = [*_save(hold), effects.DiscardReads()]
        return _first(again, _wait(hold, progress, facts))
    decision = decide.decide(hold, progress, facts.now)
    alone = facts.running or hold.phase is needs.Phase.REQUESTED
    if isinstance(decision, decide.Ready) and not alone:
        return _then(hold, effects.CheckOtherPorts())
    return _follow(hold, progress, decision, facts)


def _judge_again(
    hold: holds.Hold, event: events.OtherPortsChecked, facts: HoldFacts
) -> Step:
    progress = event.progress
    if event.outage and event.in_time:
        return _put_off(hold, facts.now + _AFTER_OUTAGE, progress, facts)
    if event.error:
        return _fail_for_other_network(hold, event.error, progress, facts)
    decision = decide.decide(hold, progress, facts.now)
    if not event.late:
        return _follow(hold, progress, decision, facts)
    # Waiting sees a late unplug through, but undoes no late plug.
    tenant = hold.phase is needs.Phase.TENANT
    plug = next((each for each in event.late if each.network), None)
    reset = policy.last_reset(event.late, facts.now)
    cause = plug if tenant and plug else reset
    # A server that returns from a servicing or a rescue is not kept off.
    if cause is None or (tenant and not facts.deploying):
        note = effects.Note(f'Going on, although {event.late[0].warning}.')
        return _first([note], _follow(hold, progress, decision, facts))
    if cause is plug or cause.until > hold.deadline:
        reason = f'Cause: {cause.warning}'
        return _fail_for_other_network(hold, reason, progress, facts)
    note = effects.Note(f'The boot waits, as {cause.warning}.')
    return _first([note], _put_off(hold, cause.until, progress, facts))


def _follow(
    hold: holds.Hold,
    progress: snapshots.Progress | None,
    decision: decide.Decision,
    facts: HoldFacts,
) -> Step:
    match decision:
        case decide.Ready(report):
            lost = {p.state for p in report.ports} - rules.GOOD
            outcome = summary.Outcome.PASSED
            if lost or hold.left_out:
                outcome = summary.Outcome.DEGRADED
            end = _end(hold, outcome, progress, facts, report=report)
            return _first(_settle_links(hold, progress, facts), end)
        case decide.Failed(error):
            failure = _failure_of(hold, error)
            outcome = _OUTCOMES[type(error)]
            end = _end(hold, outcome, progress, facts, failure)
            return _first(_settle_links(hold, progress, facts), end)
        case decide.Mend(repairs) if hold.stage is PARKED or (
            not facts.can_park
        ):
            if _needs_place(hold, progress, facts):
                return _then(hold, effects.KeepWorker())
            return _mend(hold, repairs, facts)
    return _wait(hold, progress, facts)


def _settle_links(
    hold: holds.Hold, progress: snapshots.Progress | None, facts: HoldFacts
) -> list[effects.Effect]:
    """A boot port that is ACTIVE has replaced whatever VLAN its link had."""
    if not (progress and facts.has_tenant_links and hold.phase.is_boot):
        return []
    ports = list(zip(hold.bindings, progress.by_neutron, strict=True))
    settle = effects.SettleLinks(
        active=tuple(b for b, p in ports if p.state is rules.State.READY),
        declined=tuple(b for b, p in ports if p.cause in rules.DECLINED),
    )
    return [settle]


def _wait(
    hold: holds.Hold, progress: snapshots.Progress | None, facts: HoldFacts
) -> Step:
    if hold.stage is PARKED:
        return Step(hold)
    if not facts.can_park:
        if _needs_place(hold, progress, facts):
            return _then(hold, effects.KeepWorker())
        return _then(hold, effects.AwaitRead())
    note = effects.Note(
        f'Waiting until {hold.deadline:%Y-%m-%d %H:%M:%S} UTC at most for '
        f'{explain.names(hold.ports, hold.subject)}.',
        routine=True,
    )
    parked = dataclasses.replace(hold, stage=PARKED)
    return _then(parked, effects.Save(), effects.Park(), note)


def _put_off(
    hold: holds.Hold,
    until: datetime.datetime,
    progress: snapshots.Progress,
    facts: HoldFacts,
) -> Step:
    """The ports are ready, so stock Ironic would have gone on by now."""
    if hold.stage is BOUND and not facts.can_park:
        return _then(hold, effects.PutOff(until), effects.KeepWorker())
    return _first([effects.PutOff(until)], _wait(hold, progress, facts))


def _needs_place(
    hold: holds.Hold, progress: snapshots.Progress | None, facts: HoldFacts
) -> bool:
    """Whether stock Ironic would have given its worker back by now."""
    # Another package asked for this wait, or only a grace period is left.
    exempt = hold.stage is PARKED or hold.phase is needs.Phase.REQUESTED
    if exempt or facts.has_place or not progress or progress.enough_since:
        return False
    causes = {port.cause for port in progress.ports}
    as_stock = facts.stock_waits and causes & _STOCK_WAITS_FOR
    long = facts.waited > _BRIEF and not as_stock
    refused = causes == {rules.Cause.REFUSED}
    return refused or long


def _mend(
    hold: holds.Hold, repairs: tuple[decide.Repair, ...], facts: HoldFacts
) -> Step:
    # A long wait for a switch would push all else out of the node's history.
    notes = [
        effects.Note(
            _announcement(hold, each),
            routine=each.binding.tries.count > (hold.retries or 0) + 1,
        )
        for each in repairs
    ]
    send = effects.SendRepairs(repairs)
    # A port that a crash leaves unbound must not pass for somebody's doing.
    interrupted = {
        each.port_id: each.binding.tries.refused(facts.now, needs.INTERRUPTED)
        for each in repairs
        if each.remedy is decide.Remedy.REBIND
    }
    if not interrupted:
        return _then(hold, *notes, send)
    hold = hold.with_tries(interrupted)
    return _then(hold, *notes, effects.DiscardReads(), effects.Save(), send)


def _mended(
    hold: holds.Hold, event: events.RepairsSent, facts: HoldFacts
) -> Step:
    hold = hold.with_tries(event.tries)
    return _first([effects.Save()], _wait(hold, None, facts))


def _follow_clock(
    hold: holds.Hold, event: events.ClockStepped, facts: HoldFacts
) -> Step:
    """Move the Hold's times, so that its gaps and its timeout are kept."""
    hold = hold.moved_by(event.by, facts.now)
    note = effects.Note(
        f'The clock stepped by {event.by.total_seconds():+.0f} s. The '
        'deadline is moved to match.'
    )
    return _then(hold, *_save(hold), note, effects.FollowClock(event.by))


def _announcement(hold: holds.Hold, repair: decide.Repair) -> str:
    port = repair.port
    seen = (
        f'{hold.subject} {explain.name(port.expectation)} '
        f'{explain.condition(port)}.'
    )
    if repair.remedy is decide.Remedy.NUDGE:
        return f'{seen} Sending an empty update, in case Neutron lost track.'
    done, allowed = repair.binding.tries.count, (hold.retries or 0) + 1
    limit = '' if hold.patient else f' of {allowed}'
    counted = f' That was try {done}{limit}.' if done else ''
    return f'{seen}{counted} Binding it again.'


# Booting


def _powered_on(
    hold: holds.Hold | None, event: events.PoweredOn, facts: HoldFacts
) -> Step:
    """The last power-on of a preparation is the one that counts."""
    if event.hold:
        booting = dataclasses.replace(event.hold, stage=BOOTING)
        return _then(booting, effects.Save())
    if hold is None:
        return Step(None)
    if not event.again:
        return _drop_boot(hold, event, facts)
    boot = hold.current_boot
    boot = dataclasses.replace(
        boot, began=facts.now, number=boot.number + 1, overdue=False
    )
    return _then(dataclasses.replace(hold, boot=boot), effects.Save())


def _boot_step(hold: holds.Hold, event: object, facts: HoldFacts) -> Step:
    boot, signs = hold.current_boot, facts.signs
    # Nor is a node waited for that an earlier step has powered off.
    if (
        boot.kind is not boots.BootKind.INSTANCE
        or boots.is_over(boot, signs)
        or signs.powered_off
        or facts.mode is holds.Mode.OFF
    ):
        return _drop_boot(hold, event, facts)
    if facts.mode is holds.Mode.WARN:
        return _then(None, effects.Forget(), effects.WatchScript(hold, True))
    return _then(hold, effects.Park(), effects.WatchScript(hold))


def _check_signs(hold: holds.Hold, event: object, facts: HoldFacts) -> Step:
    boot, signs = hold.current_boot, facts.signs
    if boot_is_settled(hold, signs, facts.mode):
        if boot.kind is not boots.BootKind.INSTANCE:
            return _drop_boot(hold, event, facts)
        record = _record_if_over(hold, facts)
        return _then(None, effects.Unpark(), *record, effects.Proceed())
    seen = boots.with_signs(boot, signs)
    if boots.is_due(boot, signs, facts.now):
        # Should the BMC fail, the node is left to Ironic's own timeout.
        last = dataclasses.replace(seen, repeatable=False)
        return _then(
            None,
            effects.EndLostBoot(dataclasses.replace(hold, boot=last)),
            effects.Unpark(),
            _record_boot(hold, boot_summary.BootOutcome.REPEATED, facts),
            effects.StartOver(),
        )
    if seen == boot:
        return Step(hold)
    return _then(dataclasses.replace(hold, boot=seen), effects.Save())


def _boot_without_hold(*_: object) -> Step:
    """A deploy that has lost its boot's Hold goes on, as stock would have."""
    return _then(None, effects.Unpark(), effects.Proceed())


def boot_is_settled(
    hold: holds.Hold, signs: boots.BootFacts, mode: holds.Mode
) -> bool:
    """Whether there is nothing more to wait for."""
    boot = hold.current_boot
    delays = boot.kind is boots.BootKind.INSTANCE
    unwanted = mode is holds.Mode.OFF or (delays and mode is holds.Mode.WARN)
    return unwanted or boots.is_over(boot, signs)


def _callback_timed_out(
    hold: holds.Hold, event: object, facts: HoldFacts
) -> Step:
    """Put a deploy's failure off once, if its boot is done or has a try left.

    The conductor that has the boot files then takes it from there.
    """
    boot, signs = hold.current_boot, facts.signs
    overdue = dataclasses.replace(boot, overdue=True)
    instance = boot.kind is boots.BootKind.INSTANCE
    # The script of another conductor is unknown here, but not there.
    goes_on = instance and boot_is_settled(hold, signs, facts.mode)
    repeated = boots.is_due(overdue, signs, facts.now)
    if facts.deploying and not boot.overdue and (goes_on or repeated):
        return _then(dataclasses.replace(hold, boot=overdue), effects.Save())
    if signs.called:
        return _drop_boot(hold, event, facts)
    # The owner would have saved a read that it had seen.
    if signs.script is boots.Script.UNKNOWN and instance:
        unread = dataclasses.replace(signs, script=boot.script)
        facts = dataclasses.replace(facts, boot=unread)
    lost = _record_boot(hold, boot_summary.BootOutcome.LOST, facts)
    return _then(None, effects.Forget(), lost)


def _drop_boot(hold: holds.Hold, _: object, facts: HoldFacts) -> Step:
    return _then(None, effects.Forget(), *_record_if_over(hold, facts))


def _record_if_over(
    hold: holds.Hold, facts: HoldFacts
) -> list[effects.Effect]:
    """A boot that is aborted, or no longer waited for, has no outcome."""
    boot, signs = hold.current_boot, facts.signs
    if not boots.is_over(boot, signs):
        return []
    if signs.called or signs.script is boots.Script.READ:
        return [_record_boot(hold, boot_summary.BootOutcome.BOOTED, facts)]
    if not facts.deploying:
        return []
    return [_record_boot(hold, boot_summary.BootOutcome.UNSEEN, facts)]


def _record_boot(
    hold: holds.Hold, outcome: boot_summary.BootOutcome, facts: HoldFacts
) -> effects.RecordBoot:
    entry = boot_summary.summarize(hold, facts.signs, outcome, facts.now)
    return effects.RecordBoot(entry)


# Ending


def _cut_short(
    hold: holds.Hold, event: events.CutShort, facts: HoldFacts
) -> Step:
    failure = errors.HoldFailure(event.reason, tenant_text.INTERRUPTED)
    outcome = summary.Outcome.INTERRUPTED
    return _end(hold, outcome, event.progress, facts, failure)


def _switch_off(
    hold: holds.Hold, progress: snapshots.Progress | None, facts: HoldFacts
) -> Step:
    """Stop waiting. A port that the node needs must still have been bound."""
    outcome = summary.Outcome.INTERRUPTED
    # An unanswered bind may have left its port unbound, and no read follows.
    owed = [b for b in hold.bindings if b.tries.owed or b.tries.lost]
    bootable = [b for b in hold.bindings if b.need is rules.Need.ANY]
    missing = [b for b in owed if b.need is rules.Need.REQUIRED]
    if not missing and all(binding in owed for binding in bootable):
        missing = bootable
    if not missing:
        note = 'No longer waiting, as the mode is off.'
        return _end(hold, outcome, progress, facts, note=note)
    failure = errors.HoldFailure(
        f'{hold.subject} {missing[0].port} could not be bound '
        f'({explain.plain(missing[0].tries.failure, 300)}), and is not tried '
        'again, as the mode is off.',
        tenant_text.NOT_SET_UP,
        in_any_mode=True,
    )
    return _end(hold, outcome, progress, facts, failure)


def _adopt(hold: holds.Hold, event: events.Adopted, facts: HoldFacts) -> Step:
    outcome = summary.Outcome.INTERRUPTED
    if event.restartable:
        record = effects.RecordEnd(
            hold=hold,
            outcome=outcome,
            note=f'Conductor {hold.owner}, which holds the boot files, went '
            'away. Preparing the boot again.',
        )
        return _then(None, effects.Unpark(), record, effects.StartOver())
    failure = errors.HoldFailure(
        f'Conductor {hold.owner}, which holds the boot files of this deploy, '
        f'went away while the node waited for its {hold.phase} ports and did '
        'not return by the deadline. Deploy again.',
        tenant_text.INTERRUPTED,
        in_any_mode=True,
    )
    return _end(hold, outcome, None, facts, failure)


def _refuse(_: None, event: events.FoundUnreadable, facts: HoldFacts) -> Step:
    failure = errors.HoldFailure(event.reason, tenant_text.INTERRUPTED)
    return _then(None, effects.Unpark(), effects.Fail(failure))


def _fail_for_other_network(
    hold: holds.Hold,
    reason: str,
    progress: snapshots.Progress,
    facts: HoldFacts,
) -> Step:
    failure = errors.HoldFailure(
        f'{errors.other_network(hold.phase, reason)}.', tenant_text.NOT_SET_UP
    )
    return _end(hold, summary.Outcome.PORT_FAILED, progress, facts, failure)


def _failure_of(
    hold: holds.Hold, error: errors.WaitError
) -> errors.HoldFailure:
    ports = error.report.ports
    tries = max(
        (
            binding.tries.count
            for binding, port in zip(hold.bindings, ports, strict=True)
            if port.state is not rules.State.READY
        ),
        default=0,
    )
    return errors.HoldFailure(
        errors.describe(error, hold.subject)
        + (f' Tried {tries} times.' if tries > 1 else ''),
        tenant_text.of_wait(error, hold.phase),
        neutron_is_down=isinstance(error, errors.NeutronUnavailable),
        port_taken=any(
            port.cause is rules.Cause.OTHER_HOST and port.observation.host
            for port in ports
            if port.observation
        ),
    )


def _end(
    hold: holds.Hold,
    outcome: summary.Outcome,
    progress: snapshots.Progress | None,
    facts: HoldFacts,
    failure: errors.HoldFailure | None = None,
    report: rules.Report | None = None,
    note: str = '',
) -> Step:
    """The one way out of a wait."""
    strict = facts.mode is holds.Mode.ENFORCE
    if facts.obstacle and not (failure and strict):
        outcome, failure = summary.Outcome.INTERRUPTED, facts.obstacle
        report, note = None, ''
    upheld = failure if failure and (strict or failure.in_any_mode) else None
    record = effects.RecordEnd(
        hold=hold,
        outcome=outcome,
        progress=progress,
        report=report,
        failure=failure,
        upheld=upheld is not None,
        note=note,
    )
    after, leave = _leave(hold, failed=upheld is not None)
    if upheld:
        return _then(after, *leave, record, effects.Fail(upheld))
    lenient = f'Going on, as the mode is {facts.mode}.'
    notes = [effects.Note(f'{failure.text} {lenient}')] if failure else []
    proceed = effects.Proceed(hold.power, report)
    return _then(after, *leave, record, *notes, proceed)


def _leave(hold: holds.Hold, failed: bool = False) -> Step:
    if hold.stage is PARKED:
        return _then(None, effects.Unpark())
    if not hold.is_stored:
        return Step(None)
    if failed or hold.operation != holds.IN_PLACE or not hold.dhcp:
        return _drop()
    passed = dataclasses.replace(hold.without_ovn(), stage=PASSED)
    return _then(passed, effects.Save())


def _save(hold: holds.Hold) -> list[effects.Effect]:
    return [effects.Save()] if hold.is_stored else []


class Transition(NamedTuple):
    rule: Callable[[Any, Any, HoldFacts], Step]
    #: The stages that it can lead to. None stands for no Hold.
    leads_to: frozenset[holds.Stage | None]


_ANY = (None, *holds.Stage)
_WAITING = (BOUND, PARKED)
_SAME = ...

# fmt: off
_ROWS: list[tuple[Any, ...]] = [
    # Event, the stages in which it counts, its rule, and the stages after it.
    (events.BindStarted, _ANY, _start, [BINDING]),
    (events.BindFailed, [BINDING], _fail_bind, [None]),
    (events.BindReturned, [BINDING], _bound, [BOUND, PASSED, None]),

    (events.OptionsWritten, [BOUND, PASSED], _options_written,
     [_SAME, PASSED]),
    (events.OptionsWritten, [None, BINDING, PARKED, BOOTING],
     _options_after_wait, [_SAME, PASSED]),

    (events.GateReached, [None, BINDING], _gate_without_hold, [BOUND, None]),
    (events.GateReached, [BOUND], _gate_when_bound, [BOUND, None]),
    (events.GateReached, [PARKED], _gate_when_parked, [PARKED, BOUND, None]),
    (events.GateReached, [PASSED], _gate_when_passed, [PASSED, None]),
    (events.GateReached, [BOOTING], _gate_when_booting,
     [BOOTING, BOUND, None]),

    (events.PowerOnRequested, [None, BOOTING], _power_on_without_hold,
     [_SAME, BOUND]),
    (events.PowerOnRequested, [BINDING, *_WAITING], _power_on_when_waiting,
     [_SAME, BOUND, None]),
    (events.PowerOnRequested, [PASSED], _power_on_when_passed, [BOUND, None]),

    (events.WaitRequested, _ANY, _wait_requested, [BOUND]),

    (events.SnapshotTaken, [BOUND], _judge, [BOUND, PARKED, PASSED, None]),
    (events.SnapshotTaken, [PARKED], _judge, [PARKED, None]),
    (events.OtherPortsChecked, [BOUND], _judge_again,
     [BOUND, PARKED, PASSED, None]),
    (events.OtherPortsChecked, [PARKED], _judge_again, [PARKED, None]),
    (events.RepairsSent, _WAITING, _mended, [_SAME, PARKED]),
    (events.ClockStepped, holds.Stage, _follow_clock, [_SAME]),

    (events.PoweredOn, [None, BOOTING], _powered_on, [BOOTING, None]),
    (events.BootStepReached, [BOOTING], _boot_step, [BOOTING, None]),
    (events.SignsChecked, [None], _boot_without_hold, [None]),
    (events.SignsChecked, [BOOTING], _check_signs, [BOOTING, None]),
    (events.CallbackTimedOut, [BOOTING], _callback_timed_out, [BOOTING, None]),

    (events.CutShort, [BOUND], _cut_short, [PASSED, None]),
    (events.Adopted, [PARKED], _adopt, [None]),
    (events.FoundUnreadable, [None], _refuse, [None]),
    (events.Dropped, [None, BINDING, *_WAITING, PASSED], _drop, [None]),
    (events.Dropped, [BOOTING], _drop_boot, [None]),
]
# fmt: on

TABLE: Mapping[tuple[holds.Stage | None, type], Transition] = {
    (stage, event): Transition(
        rule, frozenset(stage if each is _SAME else each for each in after)
    )
    for event, stages, rule, after in _ROWS
    for stage in stages
}

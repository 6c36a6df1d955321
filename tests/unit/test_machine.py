"""Every pair of stage and event, under every combination of facts."""

import collections
import dataclasses
import datetime
import functools
import itertools
import pathlib
import textwrap
import typing

import pytest

from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import effects
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import events
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import machine
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from tests.unit.simulation import ACTIVE
from tests.unit.simulation import DOWN
from tests.unit.simulation import ERROR
from tests.unit.simulation import A
from tests.unit.test_decide import HOLD
from tests.unit.test_decide import at
from tests.unit.test_decide import seen_after

PAGE = pathlib.Path(__file__).parents[2] / 'doc/source/contributor'
STAGES = (None, *holds.Stage)
EVENTS = typing.get_args(events.Event)

NODE = needs.Node(uuid='node', nics=(), flat=False, boots_by_pxe=True)
OPTIONS = frozenset({('67', 'boot.efi', 4)})
OTHER_OPTIONS = frozenset({('67', 'other.efi', 4)})
NOW = 10
FRESH_AND_READY = seen_after((NOW, ACTIVE, ACTIVE))
PROGRESS = (
    FRESH_AND_READY,
    seen_after((NOW - 5, ACTIVE, ACTIVE)),
    dataclasses.replace(FRESH_AND_READY, outdated=True),
    seen_after((NOW, DOWN, DOWN)),
    seen_after((NOW, ERROR, ERROR)),
    seen_after((NOW,)),
)
FACTS = [
    machine.HoldFacts(
        now=at(NOW), mode=mode, can_park=can_park, running=running
    )
    for mode in holds.Mode
    for can_park, running in [(False, False), (True, False), (False, True)]
]
SIGNS = [
    boots.BootFacts(script=script, called=called, retries=1, timeout=timeout)
    for script in boots.Script
    for called in (False, True)
    for timeout in (None, 5)
]


def product(kind, /, **choices):
    return [
        kind(**dict(zip(choices, values, strict=True)))
        for values in itertools.product(*choices.values())
    ]


NEW = dataclasses.replace(HOLD, stage=holds.Stage.BINDING)
SAMPLES = [
    events.BindStarted(NEW),
    events.BindFailed(failure=errors.HoldFailure('whole', 'short')),
    *product(
        events.BindReturned,
        node=[NODE],
        bindings=[(), HOLD.bindings],
        dhcp=[frozenset(), OPTIONS],
    ),
    *product(
        events.OptionsWritten,
        node=[NODE],
        options=[OPTIONS, OTHER_OPTIONS],
        standing=events.Standing,
        rebuilt=[None, NEW],
        ovn=[False, True],
    ),
    *product(
        events.GateReached,
        phase=[HOLD.phase, needs.Phase.PROVISIONING, needs.Phase.TENANT],
        operation=[None, HOLD.operation],
        rebuilt=[None, NEW],
        resumed_by_ironic=[False, True],
    ),
    *product(
        events.PowerOnRequested,
        action=['power on'],
        standing=events.Standing,
        ends=[None, HOLD.operation],
        gate_follows=[False, True],
        rebuilt=[None, NEW],
    ),
    events.WaitRequested(NEW),
    *map(events.SnapshotTaken, (None, *PROGRESS)),
    events.RepairsSent({A: needs.Tries(count=2)}),
    *product(
        events.OtherPortsChecked,
        progress=PROGRESS,
        late=[(), [policy.Late({}, None, at(50))]],
        error=['', 'HTTP 503'],
    ),
    events.OtherPortsChecked(
        progress=PROGRESS[0], error='503', outage=True, in_time=True
    ),
    *product(events.PoweredOn, hold=[None, NEW], again=[False, True]),
    events.BootStepReached(),
    events.SignsChecked(),
    events.CallbackTimedOut(),
    events.ClockStepped(datetime.timedelta(hours=-1)),
    events.CutShort('The conductor was stopped.', None),
    *product(events.Adopted, restartable=[False, True]),
    events.FoundUnreadable('It is damaged.'),
    events.Dropped(),
]


def holds_at(stage):
    if stage is None:
        return [None]
    hold = dataclasses.replace(HOLD, stage=stage)
    if stage is holds.Stage.BOOTING:
        return [
            dataclasses.replace(hold, boot=boot, phase=needs.Phase.TENANT)
            for boot in product(
                boots.Boot,
                kind=boots.BootKind,
                began=[at(0)],
                first=[at(0)],
                number=[1, 2],
                script=[boots.Script.UNREAD],
            )
        ]
    return [
        hold,
        dataclasses.replace(hold, retries=3),
        dataclasses.replace(hold, operation=holds.IN_PLACE, dhcp=OPTIONS),
        hold.with_ovn(NODE, OPTIONS),
    ]


@functools.cache
def steps(stage, kind):
    return [
        (hold, event, facts, machine.step(hold, event, facts))
        for hold in holds_at(stage)
        for event in SAMPLES
        if type(event) is kind
        for facts in facts_at(stage)
    ]


def facts_at(stage):
    if stage is not holds.Stage.BOOTING:
        return FACTS
    return [
        dataclasses.replace(facts, boot=signs, deploying=True)
        for facts in FACTS
        for signs in SIGNS
        if not facts.running
    ]


def stage_of(hold):
    return hold.stage if hold else None


def count(step, *kinds):
    return sum(isinstance(effect, kinds) for effect in step.todo)


every_pair = pytest.mark.parametrize(
    ('stage', 'kind'),
    itertools.product(STAGES, EVENTS),
    ids=lambda value: getattr(value, '__name__', str(value)),
)


@every_pair
def test_each_pair_leads_to_the_stages_in_the_table_and_keeps_the_rules(
    stage, kind
):
    found = steps(stage, kind)
    assert found
    if (stage, kind) not in machine.TABLE:
        assert all(step == (hold, ()) for hold, _, _, step in found)
        return
    reached = {stage_of(step.hold) for *_, step in found}
    assert reached == machine.TABLE[stage, kind].leads_to
    for case in found:
        check_the_record_follows(*case)
        if kind in (events.SignsChecked, events.BootStepReached):
            check_only_a_silent_boot_is_repeated(*case)
        else:
            check_only_a_fresh_ready_read_opens(*case)
            check_an_end_is_recorded_once(*case)


def check_the_record_follows(hold, event, facts, step):
    after = stage_of(step.hold)
    if hold and after is None:
        assert count(step, effects.Forget, effects.Unpark) == 1
    # At a threshold, the Hold is saved only if the first read parks the node.
    elif after is not stage_of(hold) and not count(step, effects.FirstRead):
        assert count(step, effects.Save)
    if count(step, effects.Park) and after is not holds.Stage.BOOTING:
        assert after is holds.Stage.PARKED
        assert facts.can_park or hold.stage is holds.Stage.PARKED
    if count(step, effects.SendRepairs):
        order = [type(effect) for effect in step.todo]
        assert order.index(effects.Save) < order.index(effects.SendRepairs)


def check_only_a_fresh_ready_read_opens(hold, event, facts, step):
    if count(step, effects.Proceed) and facts.mode is holds.Mode.ENFORCE:
        assert event.progress is FRESH_AND_READY
        checked = isinstance(event, events.OtherPortsChecked)
        assert facts.running or (checked and not (event.error or event.late))


def check_only_a_silent_boot_is_repeated(hold, event, facts, step):
    if count(step, effects.EndLostBoot, effects.StartOver):
        assert (hold.boot.number, facts.boot.timeout) == (1, 5)
        assert not facts.boot.called
        by_agent = hold.boot.kind is boots.BootKind.AGENT
        assert by_agent or facts.boot.script is boots.Script.UNREAD
        assert count(step, effects.RecordBoot) == 1


def check_an_end_is_recorded_once(hold, event, facts, step):
    ends = count(step, effects.Proceed, effects.Fail, effects.StartOver)
    assert ends <= 1
    if ends and hold:
        assert count(step, effects.RecordEnd) == 1
        assert stage_of(step.hold) in (None, holds.Stage.PASSED)


def diagram():
    """Each change of stage, and the events that can make it."""
    edges = collections.defaultdict(list)
    for (stage, kind), transition in machine.TABLE.items():
        for after in transition.leads_to - {stage}:
            edges[stage, after].append(kind.__name__)
    lines = []
    for stage in STAGES:
        lines.append(str(stage or '(no Hold)'))
        for after in STAGES:
            if names := ', '.join(edges[stage, after]):
                arrow = f'  +--> {after or "(no Hold)"!s:11}'
                indent = '  |'.ljust(len(arrow))
                lines += textwrap.wrap(
                    names, 76, initial_indent=arrow, subsequent_indent=indent
                )
    return textwrap.indent('\n'.join(lines), '   ')


def test_the_manuals_diagram_is_made_from_the_table():
    page = (PAGE / 'architecture.rst').read_text()
    assert f'::\n\n{diagram()}\n\n' in page, f'Paste this:\n{diagram()}'

import dataclasses
import datetime

import hypothesis
from hypothesis import strategies as st
import pytest

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from tests.unit import simulation
from tests.unit.simulation import ACTIVE
from tests.unit.simulation import DOWN
from tests.unit.simulation import ERROR
from tests.unit.simulation import A
from tests.unit.simulation import B


def at(seconds):
    start = datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc)
    return start + datetime.timedelta(seconds=seconds)


HOLD = holds.Hold(
    attempt='attempt',
    operation='cleaning',
    owner='one',
    phase=needs.Phase.CLEANING,
    stage=holds.Stage.PARKED,
    bindings=tuple(
        needs.Binding.of(simulation.want(p, need='any')) for p in (A, B)
    ),
    since=at(0),
    deadline=at(100),
    grace=20,
)


def snapshot(found, last=False):
    return snapshots.Snapshot(
        observations=found,
        trigger=rules.Trigger.POLL,
        last=last,
        failure='HTTP 503' if found is None else '',
    )


def seen_after(*reads):
    """Each read is a time and what the two ports showed, or a time alone."""
    seen = None
    for time, *shown in reads:
        found = dict(zip((A, B), shown, strict=True)) if shown else None
        seen = snapshots.add_snapshot(
            HOLD, seen, snapshot(found, time >= 100), at(time)
        )
    return seen


def decision(*reads, age=0, **changes):
    hold = dataclasses.replace(HOLD, **changes)
    return decide.decide(hold, seen_after(*reads), at(reads[-1][0] + age))


def test_nothing_is_decided_before_a_read():
    assert decide.decide(HOLD, None, at(999)) == decide.KeepWaiting()


@pytest.mark.parametrize('shown', [(ACTIVE, ACTIVE), (ERROR, ERROR)])
@pytest.mark.parametrize('age', [1, 25, -5])
def test_a_read_that_is_not_fresh_asks_for_another(shown, age):
    assert not isinstance(decision((7, *shown)), decide.KeepWaiting)
    assert decision((7, *shown), age=age) == decide.KeepWaiting(at(7 + age))


@pytest.mark.parametrize(
    ('read', 'error'),
    [
        ((5, ERROR, ERROR), errors.PortFailed),
        ((100, DOWN, ERROR), errors.WaitTimeout),
        ((100,), errors.NeutronUnavailable),
    ],
)
def test_each_failure_has_its_own_error(read, error):
    assert type(decision(read).error) is error


@pytest.mark.parametrize(
    ('reads', 'changes', 'due'),
    [
        ([(5, ACTIVE, DOWN)], {}, 25),
        ([(90, ACTIVE, DOWN)], {}, 100),
        ([(5, ACTIVE, DOWN)], {'grace': None}, 100),
        ([(5, ACTIVE, DOWN), (6,), (7, ACTIVE, DOWN)], {}, 25),
        ([(5, ACTIVE, DOWN), (6, DOWN, DOWN), (7, ACTIVE, DOWN)], {}, 27),
        ([(5, ACTIVE, DOWN), (8, ACTIVE, ACTIVE)], {'delay': 10}, 18),
        ([(5, ACTIVE, DOWN)], {'delay': 30}, 35),
        ([(99, ACTIVE, ACTIVE)], {'delay': 10}, 109),
        ([(95, ACTIVE, DOWN), (104, ACTIVE, ACTIVE)], {'delay': 10}, 110),
    ],
)
def test_grace_and_delay_set_the_time_to_go_on(reads, changes, due):
    assert decision(*reads, **changes) == decide.KeepWaiting(at(due))
    again = (due, *reads[-1][1:])
    assert isinstance(decision(*reads, again, **changes), decide.Ready)


def test_an_outage_is_borne_for_as_long_as_the_delay_can_last():
    ready = 95, ACTIVE, ACTIVE
    assert decision(ready, (104,), delay=10) == decide.KeepWaiting(at(105))
    assert isinstance(decision(ready, (110,), delay=10), decide.Failed)
    assert isinstance(decision((104,), delay=10), decide.Failed)


PORT = st.sampled_from([ACTIVE, DOWN, ERROR, simulation.seen('ACTIVE', 'x')])
READS = st.lists(
    st.tuples(st.integers(0, 130), st.just(()) | st.tuples(PORT, PORT)),
    min_size=1,
    max_size=6,
)


@hypothesis.settings(derandomize=True, max_examples=300, deadline=None)
@hypothesis.given(READS, st.floats(-3, 3), st.sampled_from([0, 10]))
def test_only_a_fresh_ready_read_proceeds_and_a_last_one_decides(
    reads, age, delay
):
    reads = [
        (time, *shown) for time, shown in sorted(reads, key=lambda r: r[0])
    ]
    time, *shown = reads[-1]
    result = decision(*reads, age=age, delay=delay)
    if isinstance(result, decide.Ready):
        assert ACTIVE in shown
        assert -1e-6 < age < 2
    if time >= 100 and age == 0 and isinstance(result, decide.KeepWaiting):
        assert ACTIVE in shown or not shown
        assert at(time) < result.until <= at(time + delay)

"""Whole waits, with a Neutron that may answer anything at any time."""

import dataclasses
import datetime

import hypothesis
from hypothesis import strategies as st

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import snapshots
from tests.unit import simulation
from tests.unit.test_decide import HOLD
from tests.unit.test_decide import at
from tests.unit.test_decide import snapshot

ACTIVE = simulation.ACTIVE
# Mostly what keeps a wait going, or few would get far.
SHOWN = st.sampled_from(
    [
        *[simulation.DOWN, simulation.ERROR] * 4,
        *[dataclasses.replace(simulation.DOWN, vif_type='binding_failed')] * 2,
        *[ACTIVE] * 3,
        dataclasses.replace(ACTIVE, host='', vif_type='unbound'),
        dataclasses.replace(ACTIVE, host='elsewhere'),
        dataclasses.replace(ACTIVE, host=None),
        None,
    ]
)
ANSWERS = {
    'accepted': lambda done, now: done.accepted(now),
    'refused': lambda done, now: done.refused(now, 'HTTP 500'),
    'rejected': lambda done, now: done.refused(now, 'HTTP 403', final=True),
    'dropped': lambda done, now: done.unanswered(now, 'reset', owed=True),
    'in doubt': lambda done, now: done.unanswered(now, 'reset', owed=False),
}
ANSWER = st.sampled_from([*ANSWERS, 'refused', 'accepted'])
STEP = st.tuples(
    st.integers(0, 12),
    st.none() | st.tuples(SHOWN, SHOWN) | st.tuples(SHOWN, SHOWN),
    st.sampled_from([0, 0, 0, 0.5, 2, 30, -1]),
    ANSWER,
)


def read_of(hold, shown, time):
    found = shown and {
        want.port_id: port
        for want, port in zip(hold.ports, shown, strict=True)
        if port
    }
    return snapshot(found, last=at(time) >= hold.deadline)


def check_ready(hold, shown, need):
    assert shown, 'it went by a failed read'
    ready = [
        port == ACTIVE and not binding.tries.owed
        for binding, port in zip(hold.bindings, shown, strict=True)
    ]
    assert all(ready) if need == 'required' else any(ready)


def mended(hold, repairs, answer, now, binds):
    changed = {}
    for repair in repairs:
        done = repair.binding.tries
        assert now - done.last >= datetime.timedelta(seconds=1)
        if repair.remedy is decide.Remedy.NUDGE:
            assert (now - done.last).total_seconds() >= 30 * 2**done.nudges
            changed[repair.port_id] = done.nudged(now)
            continue
        assert not done.final
        assert repair.port.observation.host != 'elsewhere'
        assert binds[repair.port_id] <= hold.retries
        binds[repair.port_id] += answer not in ('dropped', 'in doubt')
        changed[repair.port_id] = ANSWERS[answer](done, now)
    bindings = tuple(
        dataclasses.replace(b, tries=changed.get(b.port, b.tries))
        for b in hold.bindings
    )
    return dataclasses.replace(hold, bindings=bindings)


@hypothesis.settings(derandomize=True, max_examples=250, deadline=None)
@hypothesis.given(
    need=st.sampled_from(['required', 'any']),
    retries=st.integers(0, 4),
    delay=st.sampled_from([0, 10]),
    first=st.sampled_from(['accepted', 'refused']),
    steps=st.lists(STEP, min_size=12, max_size=30),
)
def test_a_hold_goes_by_fresh_reads_keeps_to_its_tries_and_ends_in_time(
    need, retries, delay, first, steps
):
    done = ANSWERS[first](needs.Tries(), at(0))
    bindings = tuple(
        dataclasses.replace(
            needs.Binding.of(simulation.want(port, need=need)), tries=done
        )
        for port in (simulation.A, simulation.B)
    )
    hold = dataclasses.replace(
        HOLD, bindings=bindings, retries=retries, delay=delay
    )
    binds = {binding.port: 1 for binding in bindings}
    time, seen = 0, None
    # In the end, each of Neutron's answers is looked at as soon as it comes.
    steps += [(5, steps[-1][1], 0, 'refused')] * 40
    for gap, shown, age, answer in steps:
        time += gap
        seen = snapshots.add_snapshot(
            hold, seen, read_of(hold, shown, time), at(time)
        )
        decision = decide.decide(hold, seen, at(time + age))
        if isinstance(decision, decide.KeepWaiting):
            # Only the delay, after ports that are ready, may overrun.
            since = seen.enough_since and max(seen.enough_since, hold.deadline)
            limit = (since or hold.deadline) + datetime.timedelta(
                seconds=delay if since else 0
            )
            assert age not in (0, 0.5) or at(time) < limit
            continue
        assert 0 <= age < 2
        if isinstance(decision, decide.Ready):
            return check_ready(hold, shown, need)
        if isinstance(decision, decide.Failed):
            assert shown or at(time) >= hold.deadline
            return None
        assert shown
        assert at(time) < hold.deadline
        hold = mended(hold, decision.repairs, answer, at(time), binds)
    raise AssertionError('the wait never ended')

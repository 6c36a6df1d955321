import pytest

from ironic_neutron_sync import Cause
from ironic_neutron_sync import Expectation
from ironic_neutron_sync import Goal
from ironic_neutron_sync import Need
from ironic_neutron_sync import State
from ironic_neutron_sync.model import rules
from tests.unit.simulation import ACTIVE
from tests.unit.simulation import DOWN
from tests.unit.simulation import ERROR
from tests.unit.simulation import UNBINDABLE
from tests.unit.simulation import A
from tests.unit.simulation import port_id
from tests.unit.simulation import seen
from tests.unit.simulation import want

PASSED, FAILED = rules.Verdict.PASSED, rules.Verdict.FAILED
PENDING, TIMED_OUT = rules.Verdict.PENDING, rules.Verdict.TIMED_OUT


def judge(expectation, observation):
    read = {A: observation} if observation else {}
    (port,) = rules.assess([expectation], read)
    return port.state, port.cause


@pytest.mark.parametrize(
    ('observation', 'state', 'cause'),
    [
        (ACTIVE, State.READY, None),
        (seen('ACTIVE', host='NODE-1'), State.READY, None),
        (DOWN, State.PENDING, Cause.NOT_YET),
        (seen('BUILD'), State.PENDING, Cause.NOT_YET),
        (seen('ACTIVE', vif_type='unbound'), State.PENDING, Cause.NOT_YET),
        (seen('ACTIVE', None, None), State.PENDING, Cause.HIDDEN),
        (UNBINDABLE, State.FAILED, Cause.BINDING_FAILED),
        (
            seen('ACTIVE', vif_type='binding_failed'),
            State.FAILED,
            Cause.BINDING_FAILED,
        ),
        (ERROR, State.FAILED, Cause.ERROR),
        (None, State.FAILED, Cause.DELETED),
        (seen('ACTIVE', host='node-2'), State.FAILED, Cause.OTHER_HOST),
        (seen('ACTIVE', host=''), State.FAILED, Cause.OTHER_HOST),
        (seen('ACTIVE', up=False), State.FAILED, Cause.DISABLED),
    ],
)
def test_a_port_is_ready_only_when_active_on_its_host(
    observation, state, cause
):
    assert judge(want(A), observation) == (state, cause)


def test_without_a_host_the_binding_need_not_be_visible():
    hidden = seen('ACTIVE', None, None)
    assert judge(Expectation(A), hidden) == (State.READY, None)


@pytest.mark.parametrize(
    ('skip', 'observation', 'state'),
    [
        (Cause.DISABLED, seen(up=False), State.SKIPPED),
        (Cause.DISABLED, UNBINDABLE, State.FAILED),
        (Cause.DISABLED, seen(host='node-2', up=False), State.FAILED),
        (Cause.BINDING_FAILED, UNBINDABLE, State.SKIPPED),
        (Cause.NOT_YET, DOWN, State.PENDING),
    ],
)
def test_only_a_tolerated_fault_is_skipped(skip, observation, state):
    assert judge(want(A, skip=frozenset([skip])), observation)[0] is state


@pytest.mark.parametrize(
    ('goal', 'observation', 'state'),
    [
        (Goal.DOWN, DOWN, State.READY),
        (Goal.DOWN, None, State.READY),
        (Goal.DOWN, ACTIVE, State.PENDING),
        (Goal.DOWN, ERROR, State.FAILED),
        (Goal.DELETED, None, State.READY),
        (Goal.DELETED, DOWN, State.PENDING),
    ],
)
def test_a_port_can_be_awaited_down_or_deleted(goal, observation, state):
    assert judge(want(A, goal=goal), observation)[0] is state


@pytest.mark.parametrize('goal', Goal)
@pytest.mark.parametrize('need', Need)
def test_a_failed_read_is_never_ready_and_never_deleted(goal, need):
    ports = rules.assess([want(A, goal=goal, need=need)], None)
    assert rules.decide(ports, expired=False) is PENDING
    assert rules.decide(ports, expired=True) is TIMED_OUT


@pytest.mark.parametrize(
    ('ports', 'before', 'at_deadline'),
    [
        ([('required', ACTIVE), ('required', ACTIVE)], PASSED, PASSED),
        ([('required', ACTIVE), ('required', DOWN)], PENDING, TIMED_OUT),
        ([('required', DOWN), ('required', ERROR)], FAILED, FAILED),
        ([('any', ACTIVE), ('any', UNBINDABLE)], PASSED, PASSED),
        ([('any', ACTIVE), ('any', DOWN)], PENDING, PASSED),
        ([('any', DOWN), ('any', ERROR)], PENDING, TIMED_OUT),
        ([('any', ERROR), ('any', UNBINDABLE)], FAILED, FAILED),
        ([('any', ERROR), ('optional', ACTIVE)], FAILED, FAILED),
        ([('any', ERROR), ('optional', DOWN)], FAILED, FAILED),
        ([('any', DOWN), ('optional', ACTIVE)], PENDING, TIMED_OUT),
        ([('any', ACTIVE), ('optional', DOWN)], PENDING, PASSED),
    ],
)
def test_a_wait_is_decided_by_the_ports_it_needs(ports, before, at_deadline):
    reports = rules.assess(
        [want(port_id(n), need=need) for n, (need, _) in enumerate(ports)],
        {port_id(n): found for n, (_, found) in enumerate(ports)},
    )
    assert rules.decide(reports, expired=False) is before
    assert rules.decide(reports, expired=True) is at_deadline


def test_ids_and_goals_are_taken_as_people_type_them():
    typed = Expectation(f' {A.upper()}\n', goal=' Down ')
    assert typed == Expectation(A, goal=Goal.DOWN)


@pytest.mark.parametrize('bad', ['', 'eth0', f'{A}&id=', None])
def test_an_id_that_is_no_uuid_is_refused(bad):
    with pytest.raises(ValueError, match='is not a UUID'):
        Expectation(bad)

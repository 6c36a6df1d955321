"""How waits end."""

from concurrent import futures
import math

import pytest

import ironic_neutron_sync as sync
from tests.unit.rig import ACTIVE
from tests.unit.rig import DOWN
from tests.unit.rig import UNBINDABLE
from tests.unit.rig import A
from tests.unit.rig import B
from tests.unit.rig import C
from tests.unit.rig import Rig
from tests.unit.rig import port_id
from tests.unit.rig import seen
from tests.unit.rig import want


def test_a_failed_binding_fails_on_the_first_read(rig):
    rig.ports[A] = UNBINDABLE
    future = rig.watch(A)
    rig.run()
    assert isinstance(future.exception(0), sync.PortFailed)
    assert len(rig.reads) == 1


@pytest.mark.parametrize('early', [ACTIVE, UNBINDABLE])
def test_a_read_sent_before_the_bind_does_not_count(rig, early):
    rig.ports[A] = early
    later = []

    def bind_and_watch():
        rig.in_flight = lambda: None
        rig.ports[A] = DOWN
        later.append(rig.watch(A))
        rig.engine.poke([A])

    rig.in_flight = bind_and_watch
    earlier = rig.watch(A)
    rig.run(5)
    assert earlier.done()
    assert not later[0].done()


def test_an_event_before_the_wait_is_not_needed(rig):
    rig.ports[A] = ACTIVE
    assert not rig.engine.poke([A])
    future = rig.watch(A)
    rig.run()
    assert future.result(0).trigger is sync.Trigger.START


def test_with_no_event_a_wait_passes_within_one_poll(rig):
    rig.ports[A] = seen('BUILD')
    future = rig.watch(A)
    rig.run(3.2)
    rig.ports[A] = ACTIVE
    rig.run(1)
    assert future.result(0).trigger is sync.Trigger.POLL


def test_an_event_has_the_port_read_at_once():
    rig = Rig(poll_interval=30)
    rig.ports[A] = DOWN
    future = rig.watch(A)
    rig.run(3)
    rig.ports[A] = ACTIVE
    rig.engine.poke([A])
    rig.run()
    assert future.result(0).trigger is sync.Trigger.EVENT
    assert future.result(0).elapsed == 3


def test_an_event_alone_opens_nothing_and_costs_one_read():
    rig = Rig(poll_interval=30)
    rig.ports[A] = DOWN
    future = rig.watch(A)
    rig.run(1)
    rig.engine.poke([A])
    rig.run(10)
    assert not future.done()
    assert len(rig.reads) == 2


def test_an_event_during_a_read_brings_another_read():
    rig = Rig(poll_interval=30)
    rig.ports[A] = DOWN

    def activate():
        rig.ports[A] = ACTIVE
        rig.engine.poke([A])

    rig.in_flight = activate
    future = rig.watch(A)
    rig.run()
    assert future.result(0).elapsed == 0


def test_of_a_mixed_batch_the_known_ports_are_read_once(rig):
    rig.ports.update({A: DOWN, B: DOWN, C: DOWN})
    for port in (A, B, C):
        rig.watch(port)
    rig.run(0.1)
    rig.reads.clear()
    rig.engine.poke([A, port_id(99), B, A])
    rig.engine.poke([B])
    rig.run(0.1)
    assert [ids for _, ids in rig.reads] == [[A, B]]


def test_ports_whose_events_are_held_back_are_found_sooner():
    rig = Rig(poll_interval=30)
    rig.ports.update({A: DOWN, B: DOWN})
    future = rig.watch(A, B)
    rig.run(1)
    rig.ports[A] = ACTIVE
    rig.engine.poke([A])
    rig.run(1.95)
    rig.ports[B] = ACTIVE
    rig.run(0.1)
    assert future.result(0).trigger is sync.Trigger.EVENT


def test_the_search_for_held_back_events_ends():
    rig = Rig(poll_interval=30)
    rig.ports.update({A: ACTIVE, B: DOWN})
    rig.watch(A, B)
    rig.run(25)
    assert 2 < rig.reads[-1][0] < 3


def test_a_port_that_was_ready_earlier_has_to_be_ready_still(rig):
    rig.ports.update({A: ACTIVE, B: DOWN})
    future = rig.watch(A, B)
    rig.run(5)
    rig.ports.update({A: DOWN, B: ACTIVE})
    rig.engine.poke([B])
    rig.run(5)
    assert not future.done()


def test_the_last_read_passes_a_port_that_was_just_in_time():
    rig = Rig(poll_interval=30)
    rig.ports[A] = DOWN
    future = rig.watch(A, timeout=10)
    rig.run(9.99)
    rig.ports[A] = ACTIVE
    rig.run(0.02)
    assert future.result(0).elapsed == pytest.approx(10)


def test_a_read_that_straddles_the_deadline_is_not_the_last(rig):
    rig.ports[A] = DOWN
    rig.cost = lambda ids: 6
    rig.in_flight = lambda: rig.ports.update({A: ACTIVE})
    future = rig.watch(A, timeout=5)
    rig.run(20)
    assert future.result(0)


def test_a_port_that_stays_down_times_out_at_the_deadline(rig):
    rig.ports[A] = DOWN
    future = rig.watch(A, timeout=7.5)
    rig.run(7.4)
    assert not future.done()
    rig.run(0.2)
    assert isinstance(future.exception(0), sync.WaitTimeout)


def test_a_deleted_port_fails_the_wait_at_once(rig):
    rig.ports.update({A: DOWN, B: DOWN})
    future = rig.watch(A, B)
    rig.run(0.5)
    del rig.ports[B]
    rig.engine.poke([B])
    rig.run()
    assert future.exception(0).report.ports[1].cause is sync.Cause.DELETED


@pytest.mark.parametrize(
    ('status', 'error'),
    [
        (None, sync.NeutronUnavailable),
        (429, sync.NeutronUnavailable),
        (503, sync.NeutronUnavailable),
        (401, sync.NotAuthorized),
        (403, sync.NotAuthorized),
    ],
)
def test_failed_reads_fail_nothing_before_the_deadline(rig, status, error):
    rig.fail(status=status)
    future = rig.watch(A, timeout=60)
    rig.run(59.9)
    assert not future.done()
    rig.run(0.2)
    assert type(future.exception(0)) is error
    assert len(rig.errors) == len(rig.reads)


def test_an_outage_at_the_deadline_passes_nothing_on_an_older_read(rig):
    rig.ports.update({A: ACTIVE, B: DOWN})
    future = rig.watch(want(A, need='any'), want(B, need='any'), timeout=10)
    rig.run(5)
    rig.fail()
    rig.run(6)
    assert isinstance(future.exception(0), sync.NeutronUnavailable)


def test_a_wait_passes_soon_after_an_outage_whatever_the_poll_interval():
    rig = Rig(poll_interval=300)
    rig.ports[A] = ACTIVE
    rig.fail()
    future = rig.watch(A)
    rig.run(100)
    rig.failure = None
    rig.run(5)
    assert future.result(0)


def test_a_cancelled_wait_is_read_no_more(rig):
    rig.ports[A] = DOWN
    future = rig.watch(A)
    rig.run(2)
    assert future.cancel()
    assert futures.wait([future], timeout=0).done
    assert rig.engine.step() == math.inf
    assert not rig.engine.poke([A])


def test_a_wait_cancelled_during_its_read_stays_cancelled(rig):
    rig.ports[A] = ACTIVE
    future, other = rig.watch(A), rig.watch(A)
    rig.in_flight = future.cancel
    rig.run()
    assert future.cancelled()
    assert other.result(0)


def test_a_wait_for_no_ports_reads_nothing(rig):
    assert rig.watch().result(0).ports == ()
    assert rig.engine.step() == math.inf


def test_a_broken_progress_callback_disturbs_no_wait(rig):
    rig.ports.update({A: DOWN, B: ACTIVE})
    reports = []
    rig.watch(A, on_progress=lambda report: 1 / 0)
    rig.watch(A, on_progress=reports.append)
    other = rig.watch(B)
    rig.run()
    assert other.result(0)
    assert reports[0].ports[0].state is sync.State.PENDING


def test_a_bug_in_the_last_read_still_ends_the_wait(rig):
    rig.failure = ZeroDivisionError()
    future = rig.watch(A, timeout=0)
    with pytest.raises(ZeroDivisionError):
        rig.run()
    assert isinstance(future.exception(0), sync.NeutronUnavailable)

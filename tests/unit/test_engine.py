"""How waits end."""

from concurrent import futures
import math

import pytest

import ironic_neutron_sync as sync
from tests.unit.simulation import ACTIVE
from tests.unit.simulation import DOWN
from tests.unit.simulation import UNBINDABLE
from tests.unit.simulation import A
from tests.unit.simulation import B
from tests.unit.simulation import C
from tests.unit.simulation import Simulation
from tests.unit.simulation import port_id
from tests.unit.simulation import seen
from tests.unit.simulation import want


def test_a_failed_binding_fails_on_the_first_read(sim):
    sim.ports[A] = UNBINDABLE
    future = sim.watch(A)
    sim.run()
    assert isinstance(future.exception(0), sync.PortFailed)
    assert len(sim.reads) == 1


@pytest.mark.parametrize('early', [ACTIVE, UNBINDABLE])
def test_a_read_sent_before_the_bind_does_not_count(sim, early):
    sim.ports[A] = early
    later = []

    def bind_and_watch():
        sim.in_flight = lambda: None
        sim.ports[A] = DOWN
        later.append(sim.watch(A))
        sim.engine.poke([A])

    sim.in_flight = bind_and_watch
    earlier = sim.watch(A)
    sim.run(5)
    assert earlier.done()
    assert not later[0].done()


def test_an_event_before_the_wait_is_not_needed(sim):
    sim.ports[A] = ACTIVE
    assert not sim.engine.poke([A])
    future = sim.watch(A)
    sim.run()
    assert future.result(0).trigger is sync.Trigger.START


def test_with_no_event_a_wait_passes_within_one_poll(sim):
    sim.ports[A] = seen('BUILD')
    future = sim.watch(A)
    sim.run(3.2)
    sim.ports[A] = ACTIVE
    sim.run(1)
    assert future.result(0).trigger is sync.Trigger.POLL


def test_an_event_has_the_port_read_at_once():
    sim = Simulation(poll_interval=30)
    sim.ports[A] = DOWN
    future = sim.watch(A)
    sim.run(3)
    sim.ports[A] = ACTIVE
    sim.engine.poke([A])
    sim.run()
    assert future.result(0).trigger is sync.Trigger.EVENT
    assert future.result(0).elapsed == 3


def test_an_event_alone_opens_nothing_and_costs_one_read():
    sim = Simulation(poll_interval=30)
    sim.ports[A] = DOWN
    future = sim.watch(A)
    sim.run(1)
    sim.engine.poke([A])
    sim.run(10)
    assert not future.done()
    assert len(sim.reads) == 2


def test_an_event_during_a_read_brings_another_read():
    sim = Simulation(poll_interval=30)
    sim.ports[A] = DOWN

    def activate():
        sim.ports[A] = ACTIVE
        sim.engine.poke([A])

    sim.in_flight = activate
    future = sim.watch(A)
    sim.run()
    assert future.result(0).elapsed == 0


def test_of_a_mixed_batch_the_known_ports_are_read_once(sim):
    sim.ports.update({A: DOWN, B: DOWN, C: DOWN})
    for port in (A, B, C):
        sim.watch(port)
    sim.run(0.1)
    sim.reads.clear()
    sim.engine.poke([A, port_id(99), B, A])
    sim.engine.poke([B])
    sim.run(0.1)
    assert [ids for _, ids in sim.reads] == [[A, B]]


def test_ports_whose_events_are_held_back_are_found_sooner():
    sim = Simulation(poll_interval=30)
    sim.ports.update({A: DOWN, B: DOWN})
    future = sim.watch(A, B)
    sim.run(1)
    sim.ports[A] = ACTIVE
    sim.engine.poke([A])
    sim.run(1.95)
    sim.ports[B] = ACTIVE
    sim.run(0.1)
    assert future.result(0).trigger is sync.Trigger.EVENT


def test_the_search_for_held_back_events_ends():
    sim = Simulation(poll_interval=30)
    sim.ports.update({A: ACTIVE, B: DOWN})
    sim.watch(A, B)
    sim.run(25)
    assert 2 < sim.reads[-1][0] < 3


def test_a_port_that_was_ready_earlier_has_to_be_ready_still(sim):
    sim.ports.update({A: ACTIVE, B: DOWN})
    future = sim.watch(A, B)
    sim.run(5)
    sim.ports.update({A: DOWN, B: ACTIVE})
    sim.engine.poke([B])
    sim.run(5)
    assert not future.done()


def test_the_last_read_passes_a_port_that_was_just_in_time():
    sim = Simulation(poll_interval=30)
    sim.ports[A] = DOWN
    future = sim.watch(A, timeout=10)
    sim.run(9.99)
    sim.ports[A] = ACTIVE
    sim.run(0.02)
    assert future.result(0).elapsed == pytest.approx(10)


def test_a_read_that_straddles_the_deadline_is_not_the_last(sim):
    sim.ports[A] = DOWN
    sim.cost = lambda ids: 6
    sim.in_flight = lambda: sim.ports.update({A: ACTIVE})
    future = sim.watch(A, timeout=5)
    sim.run(20)
    assert future.result(0)


def test_a_port_that_stays_down_times_out_at_the_deadline(sim):
    sim.ports[A] = DOWN
    future = sim.watch(A, timeout=7.5)
    sim.run(7.4)
    assert not future.done()
    sim.run(0.2)
    assert isinstance(future.exception(0), sync.WaitTimeout)


def test_a_deleted_port_fails_the_wait_at_once(sim):
    sim.ports.update({A: DOWN, B: DOWN})
    future = sim.watch(A, B)
    sim.run(0.5)
    del sim.ports[B]
    sim.engine.poke([B])
    sim.run()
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
def test_failed_reads_fail_nothing_before_the_deadline(sim, status, error):
    sim.fail(status=status)
    future = sim.watch(A, timeout=60)
    sim.run(59.9)
    assert not future.done()
    sim.run(0.2)
    assert type(future.exception(0)) is error
    assert len(sim.errors) == len(sim.reads)


def test_an_outage_at_the_deadline_passes_nothing_on_an_older_read(sim):
    sim.ports.update({A: ACTIVE, B: DOWN})
    future = sim.watch(want(A, need='any'), want(B, need='any'), timeout=10)
    sim.run(5)
    sim.fail()
    sim.run(6)
    assert isinstance(future.exception(0), sync.NeutronUnavailable)


def test_a_wait_passes_soon_after_an_outage_whatever_the_poll_interval():
    sim = Simulation(poll_interval=300)
    sim.ports[A] = ACTIVE
    sim.fail()
    future = sim.watch(A)
    sim.run(100)
    sim.failure = None
    sim.run(5)
    assert future.result(0)


def test_a_cancelled_wait_is_read_no_more(sim):
    sim.ports[A] = DOWN
    future = sim.watch(A)
    sim.run(2)
    assert future.cancel()
    assert futures.wait([future], timeout=0).done
    assert sim.engine.step() == math.inf
    assert not sim.engine.poke([A])


def test_a_wait_cancelled_during_its_read_stays_cancelled(sim):
    sim.ports[A] = ACTIVE
    future, other = sim.watch(A), sim.watch(A)
    sim.in_flight = future.cancel
    sim.run()
    assert future.cancelled()
    assert other.result(0)


def test_a_wait_for_no_ports_reads_nothing(sim):
    assert sim.watch().result(0).ports == ()
    assert sim.engine.step() == math.inf


def test_a_broken_progress_callback_disturbs_no_wait(sim):
    sim.ports.update({A: DOWN, B: ACTIVE})
    reports = []
    sim.watch(A, on_progress=lambda report: 1 / 0)
    sim.watch(A, on_progress=reports.append)
    other = sim.watch(B)
    sim.run()
    assert other.result(0)
    assert reports[0].ports[0].state is sync.State.PENDING


def test_a_bug_in_the_last_read_still_ends_the_wait(sim):
    sim.failure = ZeroDivisionError()
    future = sim.watch(A, timeout=0)
    with pytest.raises(ZeroDivisionError):
        sim.run()
    assert isinstance(future.exception(0), sync.NeutronUnavailable)

"""Waits while Neutron is slow, hangs, fails for one port, or is away."""

import collections
import math
import random

import pytest

import ironic_neutron_sync as sync
from ironic_neutron_sync.neutron import reader
from tests.unit import simulation
from tests.unit.simulation import ACTIVE
from tests.unit.simulation import DOWN
from tests.unit.simulation import A
from tests.unit.simulation import B
from tests.unit.simulation import crowd


@pytest.fixture
def sim():
    made = simulation.Concurrent()
    made.cost = lambda ids: 0.02
    return made


def activate(sim, ids):
    sim.ports.update(dict.fromkeys(ids, ACTIVE))


def passed(waits):
    return all(wait.done() and not wait.exception() for wait in waits)


def spoil(sim, how, port):
    if how == 'error':
        sim.broken = {port}
    else:
        sim.cost = lambda ids: math.inf if port in ids else 0.02


@pytest.mark.parametrize('timeout', [0, 30, 600])
@pytest.mark.parametrize('count', [1, 100])
def test_the_first_answer_counts_when_every_read_takes_11_s(
    sim, count, timeout
):
    sim.cost = lambda ids: 11
    ids, waits = crowd(sim, count, timeout=timeout)
    activate(sim, ids)
    sim.run(11.1)
    assert passed(waits)
    assert not sim.errors


@pytest.mark.parametrize('seconds', [3, 11, 45])
def test_a_slow_neutron_is_borne_and_not_asked_twice_over(sim, seconds):
    sim.cost = lambda ids: seconds
    ids, waits = crowd(sim, 100, timeout=3600)
    sim.run(600)
    sim.reads.clear()
    sim.run(600)
    assert len(sim.reads) <= 600 / seconds
    activate(sim, ids)
    sim.run(2400)
    assert passed(waits)


def test_an_answer_counts_however_late_it_comes(sim):
    sim.cost = lambda ids: 100
    sim.ports[A] = DOWN
    future = sim.watch(A, timeout=3600)
    sim.run(500)
    sim.ports[A] = ACTIVE
    sim.run(200)
    assert future.result(0)


def test_a_slow_last_read_is_waited_for(sim):
    sim.cost = lambda ids: 11
    sim.ports[A] = DOWN
    future = sim.watch(A, timeout=100)
    sim.run(99.9)
    sim.ports[A] = ACTIVE
    sim.run(13)
    assert future.result(0)


@pytest.mark.parametrize('how', ['error', 'hang'])
@pytest.mark.parametrize('place', [0, 77, 149])
def test_one_unreadable_port_fails_only_its_own_wait(sim, how, place):
    ids, waits = crowd(sim, 150, timeout=60)
    spoil(sim, how, ids[place])
    activate(sim, ids)
    spoilt = waits.pop(place)
    sim.run(5 if how == 'error' else 25)
    assert passed(waits)
    assert not spoilt.done()
    sim.run(63.1 - sim.now)
    assert isinstance(spoilt.exception(0), sync.NeutronUnavailable)


@pytest.mark.parametrize('how', ['error', 'hang'])
def test_a_port_known_to_be_unreadable_delays_no_event(sim, how, caplog):
    ids, waits = crowd(sim, 20)
    spoil(sim, how, ids[0])
    sim.run(30)
    for port, wait in zip(ids[1:], waits[1:], strict=True):
        sim.ports[port] = ACTIVE
        sim.engine.poke([ids[0], port])
        sim.run(0.05)
        assert wait.result(0)
        sim.run(0.6)
    assert caplog.text.count(f'Port {ids[0]} cannot be read') == 1


def test_an_unreadable_port_is_retried_gently_and_can_recover(sim):
    sim.ports.update({A: ACTIVE, B: DOWN})
    sim.broken = {A}
    reports = []
    future = sim.watch(A, on_progress=reports.append)
    sim.watch(B)
    sim.run(60)
    assert len(reports) == len(sim.errors) < 20
    sim.broken = set()
    sim.run(5.1)
    assert future.result(0)


def test_a_last_read_is_not_lost_to_another_waits_port(sim):
    ids, (spoilt, *others) = crowd(sim, 50, timeout=0)
    activate(sim, ids)
    sim.broken = {ids[0]}
    sim.run(1)
    assert passed(others)
    assert 'HTTP 500' in str(spoilt.exception(0))


def test_errors_for_every_port_bring_no_flood_of_reads(sim):
    ids, waits = crowd(sim, 200)
    sim.broken = set(ids)
    sim.run(60)
    assert len(sim.reads) < 25
    sim.broken = set()
    activate(sim, ids)
    sim.run(7)
    assert passed(waits)


@pytest.mark.parametrize('read_timeout', [1, 10, 120])
def test_batches_shrink_while_a_full_one_is_too_slow(sim, read_timeout):
    sim.read_timeout = read_timeout
    sim.cost = lambda ids: len(ids) * read_timeout / 50
    ids, waits = crowd(sim, 300, timeout=86400)
    sim.run(50 * read_timeout)
    sim.reads.clear()
    activate(sim, ids)
    sim.run(50 * read_timeout)
    assert passed(waits)
    assert max(len(ids) for _, ids in sim.reads) < 60


def test_batches_grow_back(sim):
    sim.cost = lambda ids: math.inf if len(ids) > 10 else 0.02
    crowd(sim, 300)
    sim.run(100)
    assert len(sim.reads[-1][1]) <= 40
    sim.cost = lambda ids: 0.02
    sim.run(10)
    assert max(len(ids) for _, ids in sim.reads[-4:]) == reader.BATCH_SIZE


def test_the_waits_of_a_read_that_hangs_are_read_again(sim):
    ids, waits = crowd(sim, 100)
    sim.run(5.5)
    sim.hang_next()
    activate(sim, ids)
    sim.run(3)
    assert passed(waits)


def test_a_new_wait_queues_for_a_second_at_most_behind_a_hung_read(sim):
    sim.ports.update({A: DOWN, B: ACTIVE})
    sim.hang_next()
    sim.watch(A)
    sim.run()
    future = sim.watch(B)
    sim.run(1.1)
    assert future.result(0)


def test_an_answer_that_was_overtaken_opens_nothing(sim):
    sim.ports.update({A: ACTIVE})
    sim.cost = lambda ids: 10
    future = sim.watch(A)
    sim.run(0.1)
    sim.ports[A], sim.cost = DOWN, lambda ids: 0.02
    sim.run(20)
    assert not future.done()


def test_a_failure_that_was_overtaken_is_not_reported_to_the_wait(sim):
    sim.ports[A] = DOWN
    sim.hang_next()
    reports = []
    sim.watch(A, on_progress=reports.append)
    sim.run(130)
    assert len(sim.errors) == 1
    assert all(r.ports[0].cause is not sync.Cause.UNREAD for r in reports)


def test_deadlines_fire_on_time_while_every_read_hangs(sim):
    sim.cost = lambda ids: math.inf
    waits = {
        5 + n / 2: sim.watch(simulation.port_id(n), timeout=5 + n / 2)
        for n in range(200)
    }
    sim.run(110)
    for timeout, wait in waits.items():
        error = wait.exception(0)
        assert 'no answer within' in str(error)
        assert timeout <= error.report.elapsed <= timeout + 3.01
    assert len(sim.reads) < 130


def test_a_backlog_of_last_reads_is_not_taken_for_silence(sim):
    sim.cost = lambda ids: 0.5
    _, waits = crowd(sim, 3000, timeout=1)
    sim.run(30)
    assert {type(wait.exception(0)) for wait in waits} == {sync.WaitTimeout}


@pytest.mark.parametrize('outage', ['503', 'hang'])
def test_an_outage_costs_few_reads_and_then_all_go_on(sim, outage):
    ids, waits = crowd(sim, 200)
    sim.run(5)
    sim.reads.clear()
    if outage == 'hang':
        sim.cost = lambda ids: math.inf
    else:
        sim.fail()
    sim.run(60)
    assert len(sim.reads) < 25
    sim.failure, sim.cost = None, lambda ids: 0.02
    activate(sim, ids)
    sim.run(8)
    assert passed(waits)


def test_conductors_do_not_come_back_together():
    arrivals = collections.Counter()
    for seed in range(100):
        sim = simulation.Simulation(random=random.Random(seed).random)
        sim.fail()
        sim.watch(A)
        sim.run(60)
        sim.reads.clear()
        sim.run(5)
        arrivals[int(sim.reads[0][0] * 2)] += 1
    assert max(arrivals.values()) <= 20

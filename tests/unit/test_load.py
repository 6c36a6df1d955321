"""What the waiter asks of Neutron."""

import itertools
import math
import tracemalloc

import pytest

from ironic_neutron_sync.neutron import reader
from tests.unit.simulation import ACTIVE
from tests.unit.simulation import DOWN
from tests.unit.simulation import UNBINDABLE
from tests.unit.simulation import A
from tests.unit.simulation import crowd
from tests.unit.simulation import port_id


def like_neutron(ids):
    return 0.02 + 0.0007 * len(ids)


def test_no_waits_means_no_reads_and_no_waking(sim):
    assert sim.engine.step() == math.inf
    assert sim.reads == []


def test_waits_that_began_apart_come_to_share_reads(sim):
    for n in range(50):
        sim.ports[port_id(n)] = DOWN
        sim.watch(port_id(n))
        sim.run(0.037)
    sim.run(10)
    sim.reads.clear()
    sim.run(10)
    assert len(sim.reads) <= 20


def test_a_batch_fits_one_request(sim):
    crowd(sim, 1000, per_wait=4)
    sim.run(3)
    assert max(len(ids) for _, ids in sim.reads) <= reader.BATCH_SIZE


@pytest.mark.parametrize('slowness', [1, 10])
def test_reads_take_at_most_a_quarter_of_the_time(sim, slowness):
    sim.cost = lambda ids: like_neutron(ids) * slowness
    ids, _ = crowd(sim, 1000)
    for n in range(600):
        sim.engine.poke(ids[n : n + 50])
        sim.run(0.1)
    assert sum(sim.cost(ids) for _, ids in sim.reads) <= sim.now / 4


def test_an_event_is_answered_at_once_while_polling_is_held_back(sim):
    sim.cost = like_neutron
    ids, waits = crowd(sim, 1000)
    sim.run(20)
    for n in range(0, 1000, 97):
        sim.ports[ids[n]] = ACTIVE
        sim.engine.poke([ids[n]])
        sim.run(0.001)
        assert waits[n].done()
        sim.run(0.7)


def test_a_stream_of_events_does_not_starve_polling(sim):
    sim.cost = like_neutron
    ids, waits = crowd(sim, 200)
    sim.run(10)
    sim.ports[ids[-1]] = UNBINDABLE
    for _ in range(200):
        sim.engine.poke(ids[:20])
        sim.run(0.1)
    assert waits[-1].done()


def test_a_wait_bigger_than_a_batch_is_polled_too(sim):
    ids, (wait,) = crowd(sim, 400, per_wait=400)
    sim.run(2)
    sim.ports.update(dict.fromkeys(ids, ACTIVE))
    sim.run(1)
    assert len(wait.result(0).ports) == 400


def test_failed_reads_are_spaced_out_even_when_poked(sim):
    sim.fail()
    sim.watch(A)
    for _ in range(300):
        sim.engine.poke([A])
        sim.run(0.1)
    gaps = [b - a for (a, _), (b, _) in itertools.pairwise(sim.reads)]
    assert gaps[:7] == pytest.approx([0.25, 0.5, 1, 2, 4, 5, 5], abs=1e-3)


def test_ended_waits_leave_nothing_behind(sim):
    ids, _ = crowd(sim, 500)
    sim.ports.update(dict.fromkeys(ids, ACTIVE))
    sim.run()
    containers = [
        value
        for part in (sim.engine.schedule, sim.engine.schedule.deadlines)
        for value in vars(part).values()
        if isinstance(value, dict | list)
    ]
    assert containers
    assert not any(containers)


def test_a_port_costs_under_four_kilobytes_even_in_a_wait_of_its_own(sim):
    tracemalloc.start()
    try:
        waits = [sim.watch(port_id(n)) for n in range(2000)]
        used, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert used / len(waits) < 4096

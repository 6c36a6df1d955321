"""What the waiter asks of Neutron."""

import itertools
import math
import tracemalloc

import pytest

from ironic_neutron_sync import reader
from tests.unit.rig import ACTIVE
from tests.unit.rig import DOWN
from tests.unit.rig import UNBINDABLE
from tests.unit.rig import A
from tests.unit.rig import port_id


def crowd(rig, count, per_wait=1):
    ids = [port_id(1000 + n) for n in range(count)]
    rig.ports.update(dict.fromkeys(ids, DOWN))
    waits = [
        rig.watch(*ids[n : n + per_wait]) for n in range(0, count, per_wait)
    ]
    return ids, waits


def like_neutron(ids):
    return 0.02 + 0.0007 * len(ids)


def test_no_waits_means_no_reads_and_no_waking(rig):
    assert rig.engine.step() == math.inf
    assert rig.reads == []


def test_waits_that_began_apart_come_to_share_reads(rig):
    for n in range(50):
        rig.ports[port_id(n)] = DOWN
        rig.watch(port_id(n))
        rig.run(0.037)
    rig.run(10)
    rig.reads.clear()
    rig.run(10)
    assert len(rig.reads) <= 20


def test_a_batch_fits_one_request(rig):
    crowd(rig, 1000, per_wait=4)
    rig.run(3)
    assert max(len(ids) for _, ids in rig.reads) <= reader.BATCH_SIZE


@pytest.mark.parametrize('slowness', [1, 10])
def test_reads_take_at_most_a_quarter_of_the_time(rig, slowness):
    rig.cost = lambda ids: like_neutron(ids) * slowness
    ids, _ = crowd(rig, 1000)
    for n in range(600):
        rig.engine.poke(ids[n : n + 50])
        rig.run(0.1)
    assert sum(rig.cost(ids) for _, ids in rig.reads) <= rig.now / 4


def test_an_event_is_answered_at_once_while_polling_is_held_back(rig):
    rig.cost = like_neutron
    ids, waits = crowd(rig, 1000)
    rig.run(20)
    for n in range(0, 1000, 97):
        rig.ports[ids[n]] = ACTIVE
        rig.engine.poke([ids[n]])
        rig.run(0.001)
        assert waits[n].done()
        rig.run(0.7)


def test_a_stream_of_events_does_not_starve_polling(rig):
    rig.cost = like_neutron
    ids, waits = crowd(rig, 200)
    rig.run(10)
    rig.ports[ids[-1]] = UNBINDABLE
    for _ in range(200):
        rig.engine.poke(ids[:20])
        rig.run(0.1)
    assert waits[-1].done()


def test_a_wait_bigger_than_a_batch_is_polled_too(rig):
    ids, (wait,) = crowd(rig, 400, per_wait=400)
    rig.run(2)
    rig.ports.update(dict.fromkeys(ids, ACTIVE))
    rig.run(1)
    assert len(wait.result(0).ports) == 400


def test_failed_reads_are_spaced_out_even_when_poked(rig):
    rig.fail()
    rig.watch(A)
    for _ in range(300):
        rig.engine.poke([A])
        rig.run(0.1)
    gaps = [b - a for (a, _), (b, _) in itertools.pairwise(rig.reads)]
    assert gaps[:7] == pytest.approx([0.25, 0.5, 1, 2, 4, 5, 5], abs=1e-3)


def test_ended_waits_leave_nothing_behind(rig):
    ids, _ = crowd(rig, 500)
    rig.ports.update(dict.fromkeys(ids, ACTIVE))
    rig.run()
    containers = [
        value
        for value in vars(rig.engine.schedule).values()
        if isinstance(value, dict | list)
    ]
    assert containers
    assert not any(containers)


def test_a_port_costs_under_two_kilobytes_even_in_a_wait_of_its_own(rig):
    tracemalloc.start()
    try:
        waits = [rig.watch(port_id(n)) for n in range(2000)]
        used, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert used / len(waits) < 2000

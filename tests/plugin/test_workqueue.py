import math
import queue
import threading

import pytest

from ironic_neutron_sync.plugin import workqueue
from ironic_neutron_sync.waiter import clocks
from tests.plugin.world import clock as simulated

PATIENCE = 60


@pytest.fixture
def clock():
    return simulated.Clock()


def take_all(jobs):
    return [node for node, _ in iter(jobs.take, None)]


def test_a_node_has_one_entry_which_keeps_the_earliest_time(clock):
    jobs = workqueue.Queue(clock, 8)
    for after in (5, 3, 9):
        jobs.add('a', id, after)
    assert (take_all(jobs), jobs.next_start()) == ([], 3)
    clock.sleep(3)
    assert take_all(jobs) == ['a']
    jobs.done('a')
    assert jobs.next_start() == math.inf


def test_a_node_that_is_queued_while_it_runs_runs_again_afterwards(clock):
    jobs = workqueue.Queue(clock, 8)
    jobs.add('a', id)
    jobs.take()
    jobs.add('a', id)
    assert take_all(jobs) == []
    jobs.done('a')
    assert take_all(jobs) == ['a']


def test_slow_jobs_make_room_but_only_up_to_the_size(clock):
    jobs = workqueue.Queue(clock, 8)
    for node in 'abcdefghij':
        jobs.add(node, id)
    started = []
    for _ in range(5):
        started.append(''.join(take_all(jobs)))
        clock.sleep(workqueue.SLOW)
    assert started == ['ab', 'cd', 'ef', 'gh', '']
    jobs.done('a')
    assert take_all(jobs) == ['i']


def test_jobs_that_are_slow_for_want_of_cpu_make_room_later(clock):
    jobs = workqueue.Queue(clock, 8)
    for node in 'abcd':
        jobs.add(node, id)
    started = {}
    for second in range(0, 15, 3):
        started |= dict.fromkeys(take_all(jobs), second)
        clock.sleep(3)
        clock.computed += 4
    assert started == {'a': 0, 'b': 0, 'c': 12, 'd': 12}


def test_threads_run_jobs_beside_each_other_and_after_a_delay():
    jobs = workqueue.ThreadedQueue(clocks.Clock(), 8)
    ran, may_end = queue.Queue(), threading.Event()
    jobs.add('stalled', lambda: may_end.wait(PATIENCE))
    for node in 'abc':
        jobs.add(node, lambda node=node: ran.put(node), 0.01)
    assert {ran.get(timeout=PATIENCE) for _ in 'abc'} == set('abc')
    jobs.add('stalled', lambda: ran.put('again'))
    may_end.set()
    assert ran.get(timeout=PATIENCE) == 'again'

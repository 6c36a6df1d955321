"""The public API, with its thread and real HTTP."""

import queue
import subprocess
import sys
import threading

import pytest

import ironic_neutron_sync as sync
from tests.unit.simulation import A
from tests.unit.simulation import B
from tests.unit.simulation import port_id

PATIENCE = 60


@pytest.fixture
def waiter(server):
    with sync.Waiter(server.connect(), poll_interval=3600) as made:
        yield made


def watch_until_read(waiter, *ports):
    reads = queue.Queue()
    future = waiter.watch(ports, 3600, on_progress=reads.put)
    reads.get(timeout=PATIENCE)
    return future


def test_the_blocking_form_returns_a_report(server, waiter):
    server.statuses[A] = 'ACTIVE'
    (port,) = waiter.wait(A.upper(), timeout='30').ports
    assert (port.expectation.port_id, port.state) == (A, sync.State.READY)


def test_the_blocking_form_raises_a_typed_error(server, waiter):
    server.statuses[A] = 'DOWN'
    with pytest.raises(sync.WaitTimeout, match='was still DOWN'):
        waiter.wait([A], timeout=0)


def test_a_poke_wakes_the_thread(server, waiter):
    server.statuses[A] = 'DOWN'
    future = watch_until_read(waiter, A)
    server.statuses[A] = 'ACTIVE'
    waiter.poke(['nonsense', A.upper()])
    assert future.result(PATIENCE).trigger is sync.Trigger.EVENT


def test_a_shorter_poll_interval_applies_to_running_waits(server, waiter):
    server.statuses[A] = 'ACTIVE'
    future = watch_until_read(waiter, sync.Expectation(A, goal='deleted'))
    del server.statuses[A]
    waiter.poll_interval = 0.01
    assert future.result(PATIENCE).trigger is sync.Trigger.POLL


def test_one_thread_serves_all_waits_and_ends_with_the_last(server, waiter):
    before = set(threading.enumerate())
    server.statuses = {port_id(n): 'DOWN' for n in range(50)}
    waits = [waiter.watch([id_], 3600) for id_ in server.statuses]
    (thread,) = (
        thread
        for thread in set(threading.enumerate()) - before
        if thread.name == 'neutron-sync-waiter'
    )
    assert waiter.pending == 50
    waiter.close()
    thread.join(PATIENCE)
    assert not thread.is_alive()
    assert all(wait.cancelled() for wait in waits)
    with pytest.raises(RuntimeError, match='closed'):
        waiter.watch([A], 1)


def test_what_would_kill_the_thread_ends_no_other_wait(server, waiter):
    server.statuses.update({A: 'DOWN', B: 'DOWN'})
    fatal, other = watch_until_read(waiter, A), watch_until_read(waiter, B)
    fatal.add_done_callback(lambda _: sys.exit())
    server.statuses.update({A: 'ACTIVE', B: 'ACTIVE'})
    waiter.poke([A, B])
    assert other.result(PATIENCE)


@pytest.mark.parametrize('hung', ['tokens', 'ports'])
def test_one_request_that_hangs_stalls_no_wait(server, hung):
    server.statuses.update({A: 'ACTIVE', B: 'ACTIVE'})
    server.faults[hung] = ['hang']
    with sync.Waiter(server.log_in(), read_timeout=3600) as waiter:
        first = waiter.watch([A], 3600)
        assert server.hanging.wait(PATIENCE)
        assert waiter.watch([B], 3600).result(PATIENCE)
        assert first.result(PATIENCE)


def test_a_deadline_does_not_wait_for_a_request_that_hangs(server):
    server.hung = True
    with sync.Waiter(server.log_in(), read_timeout=3600) as waiter:
        error = waiter.watch([A], 0.1).exception(PATIENCE)
    assert isinstance(error, sync.NeutronUnavailable)


def test_callbacks_stay_on_one_thread(server, waiter):
    server.statuses[A] = 'DOWN'
    names = queue.Queue()
    waiter.watch(
        [A], 3600, on_progress=lambda _: names.put(threading.current_thread())
    )
    first = names.get(timeout=PATIENCE)
    waiter.poke([A])
    assert names.get(timeout=PATIENCE) is first


@pytest.mark.parametrize('bad', [-1, 'soon', None, float('nan'), float('inf')])
def test_a_bad_number_of_seconds_is_refused_by_name(server, waiter, bad):
    with pytest.raises(ValueError, match='timeout must be'):
        waiter.watch([A], bad)
    with pytest.raises(ValueError, match='poll_interval must be'):
        sync.Waiter(server.connect(), poll_interval=bad)


def test_importing_the_package_loads_no_ironic():
    code = 'import ironic_neutron_sync, sys; print("ironic" in sys.modules)'
    assert subprocess.check_output([sys.executable, '-c', code]) == b'False\n'

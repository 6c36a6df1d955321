"""Only a fresh read, made for this attempt, opens a gate."""

import math

from ironic.conductor import deployments
from ironic.conductor import task_manager
import pytest

from ironic_neutron_sync.plugin import workqueue
from ironic_neutron_sync.plugin.events import receiver
from ironic_neutron_sync.plugin.holds import triggers
from tests.plugin import operations as ops


def port_of(node):
    return node.hold['bindings'][0]['port']


@ops.each(ops.PROVISIONING, ops.TENANT, ops.MANUAL)
def test_an_event_causes_a_read_and_nothing_else(world, op, override):
    override('neutron_sync', 'poll_interval', 60)
    world.restart()
    node = op.park(world)
    world.neutron.requests.clear()
    receiver.NeutronSyncEvents.poke(world.context, [port_of(node)])
    world.run(1)
    assert world.neutron.requests == [('GET', 'ports')]
    assert node.parked
    world.neutron.release()
    world.run(5)
    assert node.parked
    receiver.NeutronSyncEvents.poke(world.context, [port_of(node)])
    world.run()
    assert op.boots(node) == [['ACTIVE']]
    assert '"woken_by": "event"' in node.history('neutron-sync-timing')[-1]


@ops.each()
def test_an_event_opens_nothing_before_its_read(world, op, monkeypatch):
    node = op.park(world)
    # Stop the waiter, as its read would undo a wrong decision in time.
    monkeypatch.setattr(world.clock, 'background', lambda: math.inf)
    world.event(port_of(node))
    world.run(1)
    assert op.boots(node) == []
    assert node.parked


@ops.each()
def test_a_node_that_queued_is_read_again(world, op):
    node = op.park(world)
    world.current.busy = True
    world.neutron.release()
    world.run(1)
    world.neutron.hold(op.network)
    world.run(2)
    world.current.busy = False
    world.run(3)
    assert node.parked
    world.neutron.release()
    world.run(1)
    assert op.boots(node) == [['ACTIVE']]


@pytest.fixture
def locks(monkeypatch):
    """Why each lock was taken."""
    purposes, acquire = [], task_manager.acquire

    def noting(*args, **kwargs):
        purposes.append(kwargs.get('purpose'))
        return acquire(*args, **kwargs)

    monkeypatch.setattr(task_manager, 'acquire', noting)
    return purposes


@ops.each(ops.PROVISIONING, ops.MANUAL)
def test_a_node_that_was_read_again_is_locked_once(world, op, locks):
    node = op.park(world)
    world.current.busy = True
    world.neutron.release()
    world.run(3)
    world.current.busy = False
    world.run(3)
    assert op.boots(node) == [['ACTIVE']]
    assert locks.count('resuming after Neutron') == 1


def test_a_nudge_that_was_read_again_is_locked_once(world, override, locks):
    override('neutron_sync', 'poll_interval', 600)
    world.restart()
    node = ops.MANUAL.park(world)
    world.run(50)
    assert node.notes.count('Sending an empty update') == 1
    assert locks.count('resuming after Neutron') == 1


def test_a_node_that_was_locked_is_read_again(world):
    node = ops.MANUAL.park(world)
    with node.lock():
        world.neutron.release()
        world.run(1)
        world.neutron.hold('cleaning')
        world.run(2)
    world.run(3)
    assert node.parked
    world.neutron.release()
    world.run(1)
    assert ops.MANUAL.boots(node) == [['ACTIVE']]


@ops.each(ops.PROVISIONING, ops.RAMDISK, ops.MANUAL, ops.INSPECTION)
def test_a_read_for_an_earlier_attempt_opens_nothing(world, op):
    """Another conductor makes the second attempt, unseen by the first."""
    first = world.current
    node = op.park(world)
    first.busy = True
    world.neutron.release()
    world.run(1)
    second = world.start('two')
    world.conductor_of = lambda node: second
    world.neutron.hold(op.network)
    node.abort()
    if op.failed != 'deploy failed':
        node.call('do_provisioning_action', 'manage')
    op.start(node)
    assert node.parked
    first.busy = False
    world.run()
    assert node.parked
    assert op.boots(node) == []


def test_stalled_bmcs_do_not_hold_up_a_healthy_node(world, override):
    override('conductor', 'workers_pool_size', 24)
    queue = world.restart().plugin.queue
    *stalled, healthy = (ops.MANUAL.park(world) for _ in range(7))
    world.current.busy = True
    for node in stalled:
        queue.add(node.uuid, lambda: None)
        queue.take()  # It is now talking to its BMC, and does not end.
    world.current.busy = False
    world.neutron.release()
    world.run(workqueue.SLOW)
    assert ops.MANUAL.boots(healthy) == [['ACTIVE']]
    assert all(node.parked for node in stalled)


@ops.each(ops.TENANT, ops.MANUAL)
@pytest.mark.parametrize('wired', [True, False])
def test_a_pool_that_refuses_all_work_stops_no_parked_node(
    world, op, wired, caplog
):
    node = op.park(world, driver_info={'neutron_sync_timeout': 5})
    world.current.pool.refusing = True
    if wired:
        world.neutron.release()
    world.run(6)
    assert node.state == (op.booted if wired else op.failed)
    assert op.boots(node) == [['ACTIVE']] * wired
    assert wired or 'was still DOWN after 5.0 s' in caplog.text


@ops.each(ops.PROVISIONING, ops.TENANT, ops.RAMDISK)
@pytest.mark.parametrize('lost', [False, True], ids=['kept', 'lost'])
def test_a_gate_under_another_task_than_its_hook_still_reads(
    world, op, lost, monkeypatch
):
    stock = triggers.gate

    def stop_short(conductor, task, phase):
        mine = phase == op.network
        return 'wait call-back' if mine else stock(conductor, task, phase)

    world.neutron.hold(op.network)
    node = op.enroll(world)
    world.current.periodic_due = 999
    with monkeypatch.context() as patch:
        patch.setattr(triggers, 'gate', stop_short)
        node.deploy()
        if op is ops.TENANT:
            node.heartbeat()
            node.heartbeat()
    assert node.hold['stage'] == 'bound'
    if lost:
        node.change_info(neutron_sync=None)
    with node.lock() as task:
        task.process_event('resume')
        index = task.node.driver_internal_info['deploy_step_index']
        deployments.do_next_deploy_step(task, index)
    assert node.parked
    world.neutron.release()
    world.run(1)
    assert (node.state, op.boots(node)) == (op.booted, [['ACTIVE']])


def test_a_database_error_is_retried_without_the_periodic_task(
    world, monkeypatch
):
    node = ops.MANUAL.park(world)
    world.current.pool.refusing = True
    world.neutron.release()
    with monkeypatch.context() as patch:
        patch.setattr(task_manager, 'acquire', lambda *_, **__: 1 / 0)
        world.run(2)
    assert node.parked
    world.run(10)
    assert ops.MANUAL.boots(node) == [['ACTIVE']]


def test_a_queued_node_keeps_its_turn_while_a_slow_read_is_due(world):
    node = ops.MANUAL.park(world)
    plugin = world.current.plugin
    world.current.busy = True
    world.neutron.release()
    world.run(5)
    # The waiter's thread is occupied, as by a slow answer for other nodes.
    read = world.clock.background
    world.clock.background = lambda: math.inf
    world.clock.later(8, lambda: setattr(world.clock, 'background', read))
    locked = []
    world.clock.later(1, lambda: locked.append(node.record.reservation))
    _, job = plugin.queue.take()
    job()
    assert ops.MANUAL.boots(node) == [['ACTIVE']]
    assert locked == [None]


def test_a_slow_lock_and_a_slow_neutron_together_still_resume(
    world, monkeypatch
):
    node = ops.MANUAL.park(world)
    acquire, read = task_manager.acquire, world.clock.background

    def slowly(*args, **kwargs):
        world.clock.background = lambda: math.inf
        world.clock.later(7, lambda: setattr(world.clock, 'background', read))
        world.clock.sleep(2)
        return acquire(*args, **kwargs)

    monkeypatch.setattr(task_manager, 'acquire', slowly)
    world.neutron.release()
    # The first time, the slow read is taken for a hang, and the lock given up.
    world.run(16)
    assert ops.MANUAL.boots(node) == [['ACTIVE']]

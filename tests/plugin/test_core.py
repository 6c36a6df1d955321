"""A hung Neutron, a bug, a stepping clock, and what goes into history."""

import contextlib
import json
import math

from ironic.common import pxe_utils
from ironic.conductor import task_manager
from oslo_messaging.rpc import dispatcher
import pytest
import requests

from ironic_neutron_sync.model import summary
from ironic_neutron_sync.plugin import api
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import boot_request
from ironic_neutron_sync.plugin.binding import doors
from tests.plugin import operations as ops
from tests.plugin.world import neutron
from tests.unit import test_stored

PARKED_BY_FORMAT_2 = json.loads(
    (test_stored.SAMPLES / 'parked-by-9d9486c.json').read_text()
)
POLLERS_TIMEOUT = 10


def summaries(node):
    return [summary.parse(row) for row in node.history(summary.EVENT_TYPE)]


@ops.each(ops.TENANT, ops.MANUAL)
@pytest.mark.parametrize('at', ['the lock', 'the check of other ports'])
def test_a_node_is_parked_again_if_neutron_hangs_as_it_is_resumed(
    world, monkeypatch, op, at
):
    node = op.park(world)
    read, acquire, locks = world.clock.background, task_manager.acquire, []

    def hang(method, kind):
        world.clock.background = lambda: math.inf
        world.clock.sleep(world.neutron.caller.timeout)
        raise requests.ReadTimeout('Read timed out.')

    @contextlib.contextmanager
    def timed_lock(*args, **kwargs):
        if at == 'the lock':
            world.clock.background = lambda: math.inf
            world.clock.sleep(1.5)  # So that the snapshot ages.
        else:
            patch.setattr(world.neutron, 'on_request', hang)
        with acquire(*args, **kwargs) as task:
            began = world.clock.seconds
            yield task
            locks.append(world.clock.seconds - began)

    with monkeypatch.context() as patch:
        patch.setattr(task_manager, 'acquire', timed_lock)
        world.neutron.release()
        world.run(20)
    assert 0 < sum(locks) < 2.1
    assert node.parked
    world.clock.background = read
    world.run(70)
    assert op.boots(node) == [['ACTIVE']]


def slow_under_the_lock(world, seconds):
    def slow(method, kind):
        if (timeout := world.neutron.caller.timeout) != POLLERS_TIMEOUT:
            world.clock.sleep(min(timeout, seconds))
            if timeout < seconds:
                raise requests.ReadTimeout('Read timed out.')

    return slow


def test_a_node_goes_on_if_only_the_check_of_other_ports_is_slow(world):
    node = ops.MANUAL.park(world)
    world.neutron.on_request = slow_under_the_lock(world, 12)
    world.neutron.release()
    world.run(40)
    assert ops.MANUAL.boots(node) == [['ACTIVE']]


def test_the_short_wait_for_other_ports_fails_no_node_at_its_deadline(world):
    node = ops.MANUAL.park(world, driver_info={'neutron_sync_timeout': 20})
    world.run(18)
    world.neutron.on_request = slow_under_the_lock(world, 3)
    world.neutron.release()
    world.run(15)
    assert ops.MANUAL.boots(node) == [['ACTIVE']]


def test_a_quick_failure_does_not_lengthen_the_wait_under_the_lock(world):
    node, timeouts = ops.MANUAL.park(world), []

    def reset_twice(method, kind):
        if (timeout := world.neutron.caller.timeout) != POLLERS_TIMEOUT:
            timeouts.append(timeout)
            if len(timeouts) < 3:
                raise requests.ConnectionError('Connection reset by peer')

    world.neutron.on_request = reset_twice
    world.neutron.release()
    world.run(10)
    assert (timeouts, len(node.boots)) == ([2, 2, 2], 1)


def test_a_rebind_of_a_vif_that_lost_only_its_answer_is_not_repeated(world):
    node = ops.RAMDISK.enroll(world)
    world.neutron.switch['tenant'] = 'error'
    node.deploy()
    puts = []

    def lose_the_second_answer(method, kind):
        puts.extend([method] * (method == 'PUT'))
        if len(puts) == 2 and method == 'PUT':
            world.neutron.release()
            world.neutron.faults.append(neutron.Fault('PUT', None, after=True))

    world.neutron.on_request = lose_the_second_answer
    world.run(10)
    assert (len(puts), ops.RAMDISK.boots(node)) == (2, [['ACTIVE']])


@pytest.mark.parametrize(
    'change', [{'maintenance': True}, {'power_state': 'power on'}], ids=str
)
def test_a_node_that_may_not_go_on_is_not_recorded_as_passed(
    world, override, change
):
    override('conductor', 'allow_provisioning_in_maintenance', False)
    node = ops.MANUAL.park(world)
    node.change(**change)
    world.neutron.release()
    world.run(2)
    (found,) = summaries(node)
    assert (node.state, found.outcome) == ('clean failed', 'interrupted')
    assert found.reported and found.reported in node.record.last_error


def test_a_try_that_found_no_worker_is_not_counted(world, monkeypatch):
    full = contextlib.nullcontext(lambda: False)
    monkeypatch.setattr(world.current.plugin.workers, 'place', lambda _: full)
    # The first read is so slow that the next try is due by then.
    world.neutron.on_request = lambda *_: world.clock.sleep(2)
    world.neutron.flaky['tenant'] = ['refused']
    node = world.enroll('active', power_state='power on')
    with pytest.raises(dispatcher.ExpectedException):
        node.attach()
    assert summaries(node)[0].tries == 1


@pytest.mark.parametrize('step', [-3600, 700])
@pytest.mark.parametrize('refusals', [0, 1])
@pytest.mark.parametrize('when', ['in the bind', 'in the download'])
def test_a_step_of_the_clock_before_the_wait_costs_nothing(
    world, monkeypatch, step, refusals, when
):
    node = ops.MANUAL.enroll(world, driver_info={'neutron_sync_timeout': 600})
    world.neutron.flaky['cleaning'] = ['refused'] * refusals
    world.neutron.switch['cleaning'] = 3
    steps = [step]

    def step_once(*args, **kwargs):
        world.clock.step(steps.pop() if steps else 0)

    if when == 'in the bind':
        world.neutron.on_request = lambda verb, _: (
            verb == 'POST' and step_once()
        )
    else:
        monkeypatch.setattr(pxe_utils, 'cache_ramdisk_kernel', step_once)
    node.clean()
    world.run(6)
    assert (steps, ops.MANUAL.boots(node)) == ([], [['ACTIVE']])


def broken(*args, **kwargs):
    return {}['missing']


@pytest.mark.parametrize('where', ['create', 'mend', 'nudge'])
def test_a_programming_error_is_logged_with_its_traceback(
    world, monkeypatch, caplog, where
):
    node = ops.MANUAL.enroll(world)
    if where == 'create':
        monkeypatch.setattr(doors.Door, 'create', broken)
    world.neutron.flaky['cleaning'] = ['error' if where == 'mend' else 'stuck']
    node.clean()
    monkeypatch.setattr(boot_request, 'binding', broken)
    monkeypatch.setattr(doors.Door, 'update', broken)
    world.run(45)
    assert node.state == 'clean failed'
    assert 'internal error, see the conductor log' in node.record.last_error
    assert "in broken\n    return {}['missing']" in caplog.text


@pytest.mark.parametrize('step', [-3600, 700, 3600])
@pytest.mark.parametrize(
    'fields', [{}, {'power_state': 'power on'}], ids=['parked', 'in-place']
)
def test_gaps_are_as_asked_when_the_clock_steps(world, step, fields):
    short = {'neutron_sync_timeout': 600}
    node = ops.MANUAL.enroll(world, driver_info=short, **fields)
    world.neutron.flaky['cleaning'] = ['refused'] * 2
    world.clock.later(0.5, lambda: world.clock.step(step))
    node.clean()
    world.run(10)
    assert ops.MANUAL.boots(node) == [['ACTIVE']]
    assert 3 <= node.machine.boots[0].at < 4


@ops.each(ops.PROVISIONING, ops.INSPECTION)
@pytest.mark.parametrize('step', [-3600, 700])
def test_the_timeout_is_as_asked_when_the_clock_steps(world, op, step):
    node = op.park(world, driver_info={'neutron_sync_timeout': 25})
    world.clock.step(step)
    world.run(24)
    assert node.parked
    world.run(3)
    assert node.state == op.failed
    assert 'was still DOWN after 25.' in node.record.last_error


@pytest.mark.parametrize('step', [-3600, 700])
def test_a_bind_is_tried_again_if_the_clock_steps_during_a_restart(
    world, step
):
    short = {'neutron_sync_timeout': 600}
    node = ops.PROVISIONING.enroll(world, driver_info=short)
    world.neutron.flaky['provisioning'] = ['refused']
    world.neutron.switch['provisioning'] = 3
    node.deploy()
    world.clock.step(step)
    world.restart()
    world.run(6)
    assert ops.PROVISIONING.boots(node) == [['ACTIVE']]


def test_a_late_unplug_is_not_forgotten_when_the_clock_steps_on(world):
    node = ops.MANUAL.park(world)
    link, now = node.machine.links[0], world.clock.now()
    until = now.replace(minute=1).isoformat()
    late = {'link': link, 'network': None, 'until': until}
    node.change_info(neutron_sync_late=[late])
    world.clock.step(700)
    world.neutron.release()
    world.run(65)
    assert node.machine.boots[0].at == pytest.approx(60, abs=1)


@ops.each()
@pytest.mark.parametrize('seconds', [0, 3], ids=['at once', 'parked'])
def test_a_healthy_hold_writes_one_row(world, override, op, seconds):
    # Or a warning would say that DHCP is not proven for its existing ports.
    override('neutron', 'port_setup_delay', int(op is ops.RAMDISK))
    world.neutron.switch[op.network] = seconds
    node = op.enroll(world)
    op.start(node)
    world.run(8)
    assert op.boots(node) == [['ACTIVE']]
    rows = node.history('neutron-sync', summary.EVENT_TYPE)
    assert len(rows) == len(node.boots)
    assert rows[-1].startswith(f'1 of 1 {op.network} ports ready after')
    assert summaries(node)[-1].woken_by


@pytest.mark.parametrize('instance', [None, neutron.NETWORKS['tenant']])
@pytest.mark.parametrize('how', ['parked', 'at once', 'in its requests'])
def test_a_failure_is_recorded_as_data_with_its_attempt(world, how, instance):
    info = {'neutron_sync_bind_retries': int(how == 'parked')}
    node = ops.PROVISIONING.enroll(
        world, instance_uuid=instance, driver_info=info
    )
    world.neutron.switch['provisioning'] = 'error'
    if how == 'in its requests':
        world.neutron.faults.append(neutron.Fault('POST', 403, times=9))
    node.deploy()
    attempt = node.hold and node.hold['attempt']
    world.run(5)
    (found,) = summaries(node)
    assert attempt in (None, found.attempt)
    assert node.macs[0] in found.error
    assert found.reported and found.reported in node.record.last_error
    assert (node.macs[0] in found.reported) is (instance is None)


def test_a_failure_that_is_only_noted_was_not_reported(world):
    info = {'neutron_sync_bind_retries': 0, 'neutron_sync_mode': 'warn'}
    node = ops.MANUAL.enroll(world, driver_info=info)
    world.neutron.switch['cleaning'] = 'error'
    node.clean()
    (found,) = summaries(node)
    assert 'went to ERROR' in found.error
    assert (found.reported, len(node.boots)) == ('', 1)


@ops.each()
def test_a_node_that_the_last_release_parked_is_resumed(world, op):
    written = PARKED_BY_FORMAT_2[op.name]
    fields = dict(written['node'])
    node = world.enroll(uuid=fields.pop('uuid'), **op.fields)
    node.change(**fields)
    node.change_nic(0, internal_info=written['nic'])
    world.neutron.hold(op.network)
    for port in written['ports']:
        world.neutron.create(**port)
    world.restart()
    world.run(15)
    assert node.parked
    assert node.hold == fields['driver_internal_info']['neutron_sync']
    world.neutron.release()
    world.run(1)
    assert (op.network, 'ACTIVE') in node.boots[0]
    assert (node.state, node.stage) == op.just_booted


def test_a_failed_attach_never_powers_the_server_off(world):
    """A killed deploy leaves its step on record, and an adoption keeps it."""
    gate = {'interface': 'network', 'step': 'wait_for_tenant_ports'}
    node = world.enroll('active', power_state='power on', deploy_step=gate)
    world.neutron.switch['tenant'] = 'error'
    with pytest.raises(dispatcher.ExpectedException):
        node.attach()
    assert node.machine.on


def test_an_error_in_a_requested_wait_leaves_the_nodes_own_hold(
    world, monkeypatch
):
    node = ops.MANUAL.park(world)
    port = world.neutron.create()['id']
    monkeypatch.setattr(telemetry, 'hold_ended', broken)
    with node.lock() as task, pytest.raises(KeyError):
        api.wait_for_ports(task, [port])
    assert node.parked

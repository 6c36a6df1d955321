"""What a repeated request can cure costs time, not the operation."""

import math

from ironic.common import exception
from ironic.drivers.modules import boot_mode_utils
from oslo_messaging.rpc import dispatcher
import pytest

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import repairs
from tests.plugin import operations as ops
from tests.plugin.world import neutron

FAULTS = pytest.mark.parametrize(
    'fault', ['refused', 'error', 'binding_failed']
)
# The ramdisk's DHCP update has the switch try again, unasked.
COUNTABLE = ops.PROVISIONING, ops.TENANT, ops.MANUAL, ops.INSPECTION


def flaky(world, op, faults, **fields):
    node = op.enroll(world, **fields)
    world.neutron.flaky[op.network] = list(faults)
    op.start(node)
    return node


@ops.each(*COUNTABLE)
@FAULTS
def test_a_failed_bind_is_repeated_with_the_node_parked(world, op, fault):
    node = flaky(world, op, [fault] * 2)
    assert node.parked
    world.run(2)
    assert node.parked
    world.run(2)
    assert (node.state, op.boots(node)) == (op.booted, [['ACTIVE']])
    assert world.neutron.binds[op.network] == 3
    limit = ' of 4' if op in (ops.PROVISIONING, ops.RAMDISK) else ''
    assert f'That was try 1{limit}.' in node.notes
    assert f'That was try 2{limit}.' in node.notes


@FAULTS
def test_a_ramdisk_deploy_is_mended(world, fault):
    node = flaky(world, ops.RAMDISK, [fault] * 3)
    assert node.parked
    world.run(5)
    assert ops.RAMDISK.boots(node) == [['ACTIVE']]


@FAULTS
def test_a_wait_in_place_is_mended(world, fault):
    node = flaky(world, ops.MANUAL, [fault] * 2, power_state='power on')
    assert 'Waiting until' not in node.notes
    assert ops.MANUAL.boots(node) == [['ACTIVE']]


@ops.each(ops.PROVISIONING)
@pytest.mark.parametrize(
    ('fault', 'cause'),
    [
        ('refused', '(HTTP 500: update_port_postcommit failed.)'),
        ('error', 'went to ERROR'),
        ('binding_failed', 'no Neutron mechanism driver accepted it'),
    ],
)
def test_a_new_deploys_first_bind_fails_soon_with_its_last_cause(
    world, op, fault, cause
):
    node = flaky(world, op, ['error', *[fault] * 9])
    world.run(9)
    assert (node.state, op.boots(node)) == (op.failed, [])
    assert cause in node.record.last_error
    assert 'Tried 4 times' in node.record.last_error
    assert world.neutron.binds[op.network] == 4
    assert not world.neutron.ports(device_owner=['baremetal:none'])


@ops.each(ops.TENANT, ops.MANUAL)
@FAULTS
def test_with_no_retries_the_first_refusal_fails(world, op, fault):
    info = {'neutron_sync_bind_retries': ' 0 '}
    node = flaky(world, op, [fault], driver_info=info)
    assert (node.state, op.boots(node)) == (op.failed, [])
    assert world.neutron.binds[op.network] == 1
    assert node.macs[0] in node.record.last_error


def test_a_refused_vif_that_looks_active_opens_no_gate(world):
    """The bind fails, which leaves Ironic's early one to the bare host."""
    node = ops.RAMDISK.enroll(world)
    world.neutron.faults.append(neutron.Fault('PUT', 500))
    node.deploy()
    (port,) = world.neutron.bound_to(node.uuid)
    assert (port['status'], port['binding:profile']) == ('ACTIVE', {})
    assert node.parked
    world.run(2)
    assert world.neutron.port(port['id'])['binding:profile']
    assert node.state == 'active'


def test_flat_does_not_bind_a_declined_port_again(world):
    node = flaky(
        world, ops.MANUAL, ['binding_failed'], network_interface='flat-sync'
    )
    assert node.boots == [[('cleaning', 'DOWN')]]
    assert world.neutron.binds['cleaning'] == 1


@pytest.mark.parametrize('change', ['delete', 'move', 'forbid'])
def test_what_no_request_can_cure_fails_at_once(world, change):
    node = flaky(world, ops.TENANT, ['refused'])
    vif = node.hold['bindings'][0]['port']
    if change == 'delete':
        world.neutron.answer('DELETE', f'/v2.0/ports/{vif}', {}, None)
    elif change == 'move':
        world.neutron.update(vif, **{'binding:host_id': 'another'})
    else:
        world.neutron.faults.append(neutron.Fault('PUT', 403))
    world.run(2)
    assert node.state == 'deploy failed'
    assert world.neutron.binds['tenant'] == 1


@ops.each(ops.TENANT, ops.MANUAL)
def test_a_port_that_neutron_lost_track_of_is_nudged(world, op):
    node = flaky(world, op, ['stuck'] * 2)
    world.run(29)
    assert world.neutron.binds[op.network] == 1
    world.run(60)
    assert world.neutron.binds[op.network] == 2
    assert node.parked
    world.run(20)
    assert op.boots(node) == [['ACTIVE']]
    assert node.notes.count('Sending an empty update') == 2


@pytest.mark.parametrize('jitter', [0, 0.14, 0.18])
def test_a_nudge_costs_one_read_beside_the_polls(world, monkeypatch, jitter):
    share = jitter / decide._JITTER
    monkeypatch.setattr(decide.zlib, 'crc32', lambda _: share * 2**32)
    node = ops.MANUAL.park(world)
    world.run(0.5)
    world.neutron.requests.clear()
    world.run(40)
    assert node.notes.count('Sending an empty update') == 1
    # The door's, of the links that the update may reach.
    assert world.neutron.requests.count(('GET', 'ports')) == 40 + 1


def test_tries_are_not_forgotten_in_a_restart(world):
    node = flaky(world, ops.PROVISIONING, ['refused'] * 9)
    for _ in range(10):
        world.run(1)
        world.restart()
    assert 'Tried 4 times' in node.record.last_error
    assert world.neutron.binds['provisioning'] == 4


@ops.each(ops.TENANT, ops.MANUAL)
def test_a_crash_between_the_unbind_and_the_bind_is_mended(
    world, op, monkeypatch
):
    node = flaky(world, op, ['error'])
    port = node.hold['bindings'][0]['port']

    def unbind_and_crash(*args):
        world.neutron.update(port, **{'binding:host_id': ''})
        raise SystemError

    with monkeypatch.context() as patch:
        patch.setattr(repairs, 'send', unbind_and_crash)
        world.run(1.5)
    assert world.neutron.port(port)['binding:vif_type'] == 'unbound'
    world.restart()
    world.run(3)
    assert op.boots(node) == [['ACTIVE']]


@pytest.mark.parametrize(
    ('lost_at', 'status'), [(1, None), (2, 504)], ids=['unbind', 'bind']
)
@pytest.mark.parametrize('after', [False, True], ids=['dropped', 'done'])
def test_an_unanswered_repair_uses_up_no_retry(world, lost_at, status, after):
    info = {'neutron_sync_bind_retries': 1}
    node = flaky(world, ops.MANUAL, ['error'], driver_info=info)

    def lose(method, _):
        if world.neutron.requests.count(('PUT', 'ports')) == lost_at:
            world.neutron.on_request = lambda *_: None
            world.neutron.faults.append(
                neutron.Fault('PUT', status, after=after)
            )

    world.neutron.on_request = lose
    world.run(5)
    assert ops.MANUAL.boots(node) == [['ACTIVE']]
    assert world.neutron.binds['cleaning'] == 2


def test_an_abort_between_tries_leaves_no_port(world):
    node = flaky(world, ops.MANUAL, ['refused'])
    node.abort()
    world.run(10)
    assert (node.boots, world.neutron.ports()) == ([], [])


def test_on_a_routed_network_a_boot_port_is_never_left_without_a_host(world):
    world.neutron.routed = True
    node = flaky(world, ops.MANUAL, ['refused'] * 2)
    assert node.boots == [[('cleaning', 'ACTIVE')]]
    assert len(world.neutron.ports()) == 1
    assert ('PUT', 'ports') not in world.neutron.requests


def test_warn_mode_mends_and_then_goes_on(world):
    info = {'neutron_sync_mode': 'warn'}
    node = flaky(world, ops.RAMDISK, ['refused'] * 9, driver_info=info)
    world.run(9)
    assert node.state == 'active'
    assert 'Tried 4 times. Going on' in node.notes


@pytest.mark.parametrize(
    ('op', 'method'), [(ops.RAMDISK, 'PUT'), (ops.MANUAL, 'POST')]
)
@pytest.mark.parametrize('status', [403, 503])
def test_warn_mode_does_not_rescue_a_request_that_is_not_taken(
    world, op, method, status
):
    info = {'neutron_sync_mode': 'warn', 'neutron_sync_timeout': 5}
    node = op.enroll(world, driver_info=info)
    world.neutron.faults.append(neutron.Fault(method, status, times=math.inf))
    op.start(node)
    world.run(10)
    assert (node.state, node.boots) == (op.failed, [])


@ops.each(ops.RAMDISK, ops.MANUAL)
def test_switching_off_between_tries_boots_no_unbound_node(
    world, override, op
):
    node = flaky(world, op, ['refused'] * 9)
    override('neutron_sync', 'mode', 'off')
    world.run(2)
    assert (node.state, node.boots) == (op.failed, [])
    assert 'HTTP 500' in node.record.last_error


def test_mode_off_does_not_boot_a_port_whose_rebind_got_no_answer(
    world, override
):
    def fail_after_the_unbind(method, kind):
        if method == 'PUT' and not world.neutron.bound_to(node.uuid):
            world.neutron.faults.append(neutron.Fault('PUT', 503))
            override('neutron_sync', 'mode', 'off')

    node = ops.RAMDISK.park(world)
    world.neutron.on_request = fail_after_the_unbind
    world.neutron.switch['tenant'] = 'error'
    world.run(20)
    assert (node.state, node.boots) == ('deploy failed', [])
    assert 'HTTP 503' in node.record.last_error


@pytest.fixture
def active(world):
    node = ops.RAMDISK.enroll(world, nics=({}, {}))
    node.deploy()
    assert node.state == 'active'
    return node


@FAULTS
def test_an_attach_is_mended(world, active, fault):
    world.neutron.flaky['tenant'] = [fault] * 2
    assert world.neutron.port(active.attach())['status'] == 'ACTIVE'


@FAULTS
def test_a_failed_attach_is_undone_and_gets_the_code_that_nova_heeds(
    world, active, fault
):
    world.neutron.flaky['tenant'] = [fault] * 9
    with pytest.raises(dispatcher.ExpectedException) as caught:
        active.attach()
    error = caught.value.exc_info[1]
    assert isinstance(error, exception.Invalid)
    assert error.code == 400
    assert 'Tried 4 times' in str(error)
    assert len(world.neutron.bound_to(active.uuid)) == 1


@pytest.mark.parametrize('second_look', ['answered', 'unanswered'])
def test_a_failed_attach_leaves_a_port_that_another_server_has_taken(
    world, active, second_look, monkeypatch
):
    failure = telemetry.failure

    def fail_the_next_read(node, text):
        failure(node, text)
        world.neutron.faults.append(neutron.Fault('GET', 503))

    if second_look == 'unanswered':
        monkeypatch.setattr(telemetry, 'failure', fail_the_next_read)
    vif = world.neutron.create()['id']
    world.neutron.flaky['tenant'] = ['stuck']
    taken = {'binding:host_id': 'other'}
    world.clock.later(2, lambda: world.neutron.update(vif, **taken))
    with pytest.raises(dispatcher.ExpectedException):
        active.call('vif_attach', {'id': vif})
    assert world.neutron.port(vif)['binding:host_id'] == 'other'
    with active.lock() as task:
        assert {'id': vif} not in task.driver.network.vif_list(task)


def test_a_slow_switch_has_time_to_undo_an_attach(world, active, override):
    def slow_unbind(method, kind):
        if method == 'PUT' and world.clock.seconds - began > 40:
            world.clock.sleep(3)

    override(None, 'rpc_transport', 'oslo')
    began = world.clock.seconds
    world.neutron.hold('tenant')
    world.neutron.on_request = slow_unbind
    with pytest.raises(dispatcher.ExpectedException):
        active.attach()
    assert len(world.neutron.bound_to(active.uuid)) == 1
    assert 45 < world.clock.seconds - began < 60


def test_an_attach_that_cannot_be_undone_says_so(world, active, override):
    override('neutron_sync', 'timeout', 5)
    world.neutron.hold('tenant')
    world.clock.later(1, lambda: world.neutron.go_down(99))
    with pytest.raises(dispatcher.ExpectedException) as caught:
        active.attach()
    assert 'still attached; detach it' in str(caught.value.exc_info[1])


def test_no_note_quotes_a_password(world, active, caplog):
    telemetry.note(active.record, 'for url: http://user:p@ss@host/\x1b[2J')
    assert 'host/?[2J' in active.notes
    assert 'ss@' not in active.notes + caplog.text


@pytest.mark.parametrize(
    ('free', 'others', 'switch', 'pause'),
    [(4, 0, 3, 0), (3, 0, 3, 10), (4, 1, 3, 10), (3, 0, 0, 0)],
)
def test_a_node_short_of_addresses_lets_others_have_their_first(
    world, override, free, others, switch, pause
):
    override('neutron_sync', 'bind_concurrency', 1)
    override('neutron', 'add_all_ports', True)
    times = []
    world.neutron.on_request = lambda method, _: (
        method == 'POST' and times.append(int(world.clock.seconds))
    )
    world.neutron.free_addresses = free
    world.neutron.switch['cleaning'] = switch
    for _ in range(others):
        world.enroll(state='deploying')
    node = ops.MANUAL.enroll(world, nics=({'pxe_enabled': False}, {}, {}))
    node.clean()
    assert times == [0, pause, pause]
    first = world.neutron.bound_to(node.uuid)[0]
    assert first['mac_address'] == node.macs[1]


@FAULTS
def test_a_spare_boot_port_is_bound_again_only_once_it_is_missed(
    world, override, fault
):
    override('neutron_sync', 'bind_concurrency', 1)
    nics = {}, {}
    node = flaky(world, ops.MANUAL, [None, fault], nics=nics)
    assert (len(node.boots), world.neutron.binds['cleaning']) == (1, 2)
    node = flaky(world, ops.MANUAL, ['stuck', fault, 'stuck'], nics=nics)
    world.run(29)
    assert world.neutron.binds['cleaning'] == 4
    world.run(75)
    assert len(node.boots) == 1
    assert 'That was try 1.' in node.notes


def test_a_slow_preparation_does_not_use_up_the_time_to_mend(
    world, monkeypatch
):
    monkeypatch.setattr(
        boot_mode_utils, 'sync_boot_mode', lambda task: world.clock.sleep(700)
    )
    node = flaky(world, ops.MANUAL, ['refused'])
    world.run(1)
    assert ops.MANUAL.boots(node) == [['ACTIVE']]

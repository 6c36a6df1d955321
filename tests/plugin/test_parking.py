"""What holds for every operation that parks."""

from ironic import objects
from ironic.common import exception
import pytest

from tests.plugin import operations as ops

ONCE_WIRED = [['ACTIVE']]


def assert_failed_off(world, op, node, cause):
    record = node.record
    assert (record.provision_state, record.reservation) == (op.failed, None)
    assert cause in record.last_error
    assert (record.power_state, node.machine.on) == ('power off', False)
    assert node.hold is None
    bound = [port['network'] for port in world.neutron.bound_to(node.uuid)]
    assert set(bound) <= {'tenant'}


@ops.each()
def test_a_node_waits_off_and_unlocked_and_boots_once_wired(world, op):
    node = op.park(world)
    world.run(5)
    assert node.parked
    assert not node.machine.on
    assert not world.current.pool.jobs
    world.neutron.release()
    world.run(30)
    assert op.boots(node) == ONCE_WIRED
    assert (node.state, node.stage) == op.just_booted
    assert node.record.last_error is None
    assert f'1 of 1 {op.network} ports ready after 6.0 s' in node.notes


@ops.each()
def test_a_port_that_is_ready_at_once_spares_the_parking(world, op):
    node = op.enroll(world)
    op.start(node)
    assert op.boots(node) == ONCE_WIRED
    assert (node.state, node.stage) == op.just_booted
    assert 'Waiting until' not in node.notes


@ops.each()
def test_a_port_that_has_failed_at_once_fails_the_operation(world, op):
    world.neutron.switch[op.network] = 'binding_failed'
    node = op.enroll(world, driver_info={'neutron_sync_bind_retries': 0})
    op.start(node)
    assert_failed_off(world, op, node, 'failed to bind')
    assert op.boots(node) == []


@ops.each()
def test_a_port_that_fails_later_fails_the_operation(world, op):
    node = op.park(world, driver_info={'neutron_sync_timeout': 9})
    world.neutron.switch[op.network] = 'error'
    world.run(10)
    assert_failed_off(world, op, node, 'went to ERROR')
    assert op.boots(node) == []
    assert not node.record.maintenance


@ops.each()
def test_a_restart_keeps_the_wait_and_its_deadline(world, op):
    in_time, late = (
        op.park(world, driver_info={'neutron_sync_timeout': 8}) for _ in 'ab'
    )
    world.run(3)
    world.restart()
    world.neutron.update(
        late.hold['bindings'][0]['port'], mac_address='52:54:00:ff:ff:ff'
    )
    world.neutron.switch = {'52:54:00:ff:ff:ff': 999}
    world.run(4.9)
    assert op.boots(in_time) == ONCE_WIRED
    assert late.parked
    world.run(0.2)
    assert_failed_off(world, op, late, 'was still DOWN after 8.0 s')


@ops.each()
def test_an_aborted_node_never_boots(world, op):
    node = op.park(world)
    node.abort()
    world.neutron.release()
    world.run(15)
    assert (node.state, op.boots(node)) == (op.failed, [])
    assert not world.current.plugin.watches
    if op in ops.WITHOUT_A_STEP:
        left = world.neutron.bound_to(node.uuid)
        assert [p['network'] for p in left] == ['tenant'] * (op is ops.RAMDISK)


@ops.each()
def test_turning_the_mode_off_lets_a_parked_node_go_on(world, op, override):
    node = op.park(world)
    override('neutron_sync', 'mode', 'off')
    world.run(10)
    assert (node.state, op.boots(node)) == (op.booted, [['DOWN']])
    assert 'No longer waiting, as the mode is off.' in node.notes


@ops.each(ops.PROVISIONING, ops.MANUAL)
def test_warn_mode_notes_a_timeout_and_goes_on(world, op):
    settings = {'neutron_sync_mode': 'Warn', 'neutron_sync_timeout': '3'}
    node = op.park(world, driver_info=settings)
    world.run(4)
    assert (node.state, op.boots(node)) == (op.booted, [['DOWN']])
    assert 'Going on, as the mode is warn.' in node.notes


@ops.each(ops.TENANT, ops.MANUAL)
def test_a_neutron_that_cannot_be_read_opens_nothing(world, op):
    node = op.park(world, driver_info={'neutron_sync_timeout': 20})
    world.neutron.release()
    world.neutron.down = True
    world.run(19)
    assert node.parked
    world.run(2)
    assert (node.state, op.boots(node)) == (op.failed, [])
    assert 'Neutron could not be read (HTTP 503)' in node.record.last_error


@ops.each(ops.PROVISIONING, ops.INSPECTION)
def test_maintenance_pauses_a_node(world, op):
    node = op.park(world)
    node.change(maintenance=True)
    world.neutron.release()
    world.run(25)
    assert node.parked
    node.change(maintenance=False)
    world.run(10)
    assert op.boots(node) == ONCE_WIRED


@ops.each(ops.TENANT, ops.MANUAL)
def test_maintenance_fails_a_node_where_ironic_is_set_to(world, op, override):
    override('conductor', 'allow_provisioning_in_maintenance', False)
    node = op.park(world)
    node.change(maintenance=True)
    world.neutron.release()
    world.run(1)
    assert_failed_off(world, op, node, 'in maintenance')


@ops.each(ops.PROVISIONING, ops.TENANT, ops.RAMDISK, ops.INSPECTION)
def test_a_node_that_was_powered_on_through_ironic_fails(world, op):
    node = op.park(world)
    node.call('change_node_power_state', 'power on')
    world.neutron.release()
    world.run(1)
    assert_failed_off(world, op, node, 'was powered on while')


@ops.each(ops.TENANT, ops.RAMDISK, ops.INSPECTION)
def test_a_node_whose_button_was_pressed_fails(world, op):
    node = op.park(world)
    node.machine.switch_on()
    world.neutron.release()
    world.run(1)
    assert node.state == op.failed
    assert 'was powered on while' in node.record.last_error
    assert not node.machine.on


def test_in_warn_mode_such_a_node_is_booted_again(world):
    node = ops.RAMDISK.park(world, driver_info={'neutron_sync_mode': 'warn'})
    node.machine.switch_on()
    world.neutron.release()
    world.run(1)
    assert ops.RAMDISK.boots(node) == [['DOWN'], ['ACTIVE']]
    assert node.state == 'active'


@ops.each(ops.PROVISIONING, ops.MANUAL, ops.INSPECTION)
@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        ({'bindings': 7}, 'is damaged'),
        ({'version': 3}, 'has format 3'),
        ({'operation': 'firmware'}, 'unknown operation (firmware)'),
    ],
)
def test_a_hold_that_cannot_be_read_fails_closed(world, op, change, cause):
    node = op.park(world)
    node.change_info(neutron_sync=node.hold | change)
    world.neutron.release()
    world.run(1)
    assert_failed_off(world, op, node, cause)
    assert op.boots(node) == []


@ops.each(ops.PROVISIONING, ops.TENANT, ops.RAMDISK)
def test_a_resume_from_elsewhere_in_ironic_does_not_open_a_gate(world, op):
    node = op.park(world)
    before = node.hold
    for _ in range(2):
        node.call('continue_node_deploy')
        assert node.parked
    assert node.hold == before
    world.neutron.release()
    world.run(1)
    assert (node.state, op.boots(node)) == (op.booted, ONCE_WIRED)


@ops.each(ops.TENANT, ops.RAMDISK)
def test_vifs_cannot_be_changed_while_a_deploy_is_parked(world, op):
    node = op.park(world)
    with node.lock() as task, pytest.raises(exception.NodeLocked):
        task.driver.network.vif_detach(task, node.hold['bindings'][0]['port'])


def test_a_failed_write_on_resuming_leaves_the_node_parked(world):
    def fail(node):
        raise OSError('the database is away')

    node = ops.MANUAL.park(world)
    world.neutron.release()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(objects.Node, 'save', fail)
        world.run(2)
    assert node.parked
    world.run(10)
    assert ops.MANUAL.boots(node) == ONCE_WIRED


@ops.each(ops.RAMDISK, ops.MANUAL, ops.INSPECTION)
def test_a_power_on_that_fails_fails_the_operation(world, op):
    def refuse(command):
        if command == 'power on':
            raise exception.IPMIFailure(cmd=command)

    node = op.park(world)
    node.machine.before_command = refuse
    world.neutron.release()
    world.run(1)
    assert_failed_off(world, op, node, 'IPMI call failed')


def test_a_node_with_many_failed_ports_gets_a_short_error(world):
    world.neutron.switch['cleaning'] = 'error'
    info = {'neutron_sync_bind_retries': 0}
    node = ops.MANUAL.enroll(world, nics=[{}] * 20, driver_info=info)
    node.clean()
    assert 'Ports not shown: 17.' in node.record.last_error
    assert len(node.record.last_error) < 2000


@ops.each(ops.PROVISIONING, ops.RAMDISK, ops.MANUAL)
def test_the_hold_is_saved_before_the_first_bind(world, op):
    node = op.enroll(world)
    seen = []
    world.neutron.on_request = lambda method, kind: seen.append(
        (method, node.hold)
    )
    op.start(node)
    bind = 'PUT' if op is ops.RAMDISK else 'POST'
    hold = next(hold for method, hold in seen if method == bind)
    assert (hold['stage'], hold['phase']) == ('binding', op.network)
    assert hold['owner'] == 'one'
    assert node.macs[0] in hold['bindings'][0]['label']


@pytest.mark.parametrize('interface', ['neutron-sync', 'flat-sync'])
def test_a_crash_in_the_switch_to_the_tenant_would_find_the_node_off(
    world, interface
):
    """Ironic's power sync would otherwise boot it, on neither network."""
    node = ops.TENANT.enroll(world, network_interface=interface)
    node.deploy()
    recorded = set()

    def look(method, kind):
        record = node.record
        if record.deploy_step['step'] == 'switch_to_tenant_network':
            recorded.add(record.power_state)

    world.neutron.on_request = look
    node.run_agent()
    assert (node.state, recorded) == ('active', {'power off'})

"""``gate_stock_interfaces``."""

from ironic.common import exception
import pytest

from tests.plugin import operations as ops

STOCK = {'network_interface': 'neutron'}
EITHER_WAY = pytest.mark.parametrize('first', [True, False], ids=['on', 'off'])


@pytest.fixture
def gate(override):
    return lambda on: override('neutron_sync', 'gate_stock_interfaces', on)


def loaded(node):
    with node.lock() as task:
        return type(task.driver.network).__name__


@pytest.mark.parametrize(
    ('on', 'own', 'driver_info', 'expected'),
    [
        (False, 'neutron', {}, 'NeutronNetwork'),
        (False, 'flat', {}, 'FlatNetwork'),
        (True, 'neutron', {}, 'NeutronSyncNetwork'),
        (True, 'flat', {}, 'FlatSyncNetwork'),
        (True, 'neutron', {'neutron_sync_mode': ' Off'}, 'NeutronNetwork'),
        (True, 'flat', {'fail_on_binding_failure': False}, 'FlatNetwork'),
    ],
)
def test_which_interface_runs(world, gate, on, own, driver_info, expected):
    gate(on)
    node = world.enroll(network_interface=own, driver_info=driver_info)
    assert (loaded(node), node.record.network_interface) == (expected, own)


def test_a_bad_setting_is_named_and_leaves_the_node_usable(world, gate):
    gate(True)
    node = world.enroll(driver_info={'neutron_sync_mode': 'strict'}, **STOCK)
    with (
        node.lock() as task,
        pytest.raises(exception.InvalidParameterValue, match='sync_mode'),
    ):
        task.driver.network.validate(task)


@ops.each()
def test_a_parked_node_is_seen_through_with_the_option_off(world, gate, op):
    gate(True)
    node = op.park(world, **STOCK)
    gate(False)
    world.restart()
    world.run(5)
    assert (node.parked, loaded(node)) == (True, 'NeutronSyncNetwork')
    world.neutron.release()
    world.run(2)
    assert (node.state, op.boots(node)) == (op.booted, [['ACTIVE']])
    assert node.record.network_interface == 'neutron'


@EITHER_WAY
def test_a_change_between_the_gates_loses_and_repeats_no_step(
    world, gate, first
):
    gate(first)
    node = ops.TENANT.enroll(world, **STOCK)
    node.deploy()
    gate(not first)
    world.neutron.switch['tenant'] = 3
    node.run_agent()
    assert node.parked is first
    world.run(15)
    assert (node.state, node.machine.steps) == ('active', ['lab_in_band'])
    assert ops.TENANT.boots(node) == [['ACTIVE']]
    assert ('Sync' in loaded(node)) is not first


@EITHER_WAY
def test_the_steps_of_a_deploy_that_is_over_count_for_nothing(
    world, gate, first
):
    gate(first)
    node = ops.TENANT.enroll(world, **STOCK)
    node.deploy()
    node.change(provision_state='deploy failed')
    gate(not first)
    assert ('Sync' in loaded(node)) is not first


def test_mode_off_mid_deploy_brings_stocks_wait_back(world, gate, override):
    gate(True)
    node = ops.TENANT.enroll(world, **STOCK)
    node.deploy()
    override('neutron_sync', 'mode', 'off')
    world.neutron.switch['tenant'] = 3
    node.run_agent()
    assert (node.state, node.machine.steps) == ('active', ['lab_in_band'])
    assert ops.TENANT.boots(node) == [['ACTIVE']]


def test_what_an_abort_has_left_does_not_reach_a_stock_deploy(world, gate):
    gate(True)
    node = ops.TENANT.park(world, **STOCK)
    left = node.hold
    node.abort()
    node.change_info(neutron_sync=left)
    gate(False)
    world.neutron.release()
    ops.TENANT.start(node)
    assert (node.state, node.hold) == ('active', None)

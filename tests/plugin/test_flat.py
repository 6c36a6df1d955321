"""``flat-sync``, and ``flat`` under ``gate_stock_interfaces``."""

import pytest

from tests.plugin import operations as ops

FLAT = {'network_interface': 'flat-sync'}


def test_a_vif_that_no_driver_binds_parks_no_deploy(world):
    world.neutron.switch['tenant'] = 'binding_failed'
    node = ops.TENANT.enroll(world, **FLAT)
    node.deploy()
    assert node.machine.on
    node.run_agent()
    assert (node.state, node.record.last_error) == ('active', None)


def test_a_cleaning_port_that_no_driver_binds_is_skipped_and_removed(world):
    world.neutron.switch['cleaning'] = 'binding_failed'
    node = ops.MANUAL.enroll(world, **FLAT)
    node.clean()
    node.run_agent()
    assert (node.state, world.neutron.ports()) == ('manageable', [])
    history = node.history('neutron-sync-timing')
    assert 'failed to bind' in ' '.join([node.notes, *history])


@pytest.mark.parametrize('verb', ['rescue', 'service'])
def test_a_ramdisk_waits_for_the_tenants_own_vif(world, verb):
    node = ops.TENANT.enroll(world, **FLAT)
    ops.TENANT.start(node)
    world.neutron.hold('tenant')
    world.clock.later(5, world.neutron.release)
    if verb == 'rescue':
        node.call('do_node_rescue', 'password')
    else:
        node.service()
    assert node.state == f'{verb} wait'
    assert node.boots[2:] == [[('tenant', 'ACTIVE')]]


def test_a_vif_in_error_fails_the_deploy_and_is_not_deleted(world):
    world.neutron.hold('tenant')
    node = ops.TENANT.enroll(world, **FLAT)
    node.deploy()
    assert node.parked
    world.neutron.switch['tenant'] = 'error'
    world.run(10)
    (vif,) = world.neutron.ports()
    assert (node.state, node.boots) == ('deploy failed', [])
    assert vif['id'] in node.record.last_error
    assert 'went to ERROR' in node.record.last_error


@ops.each(ops.AUTOMATED, ops.INSPECTION)
@pytest.mark.parametrize('interface', ['flat-sync', 'flat'])
def test_a_boot_port_is_waited_for(world, override, op, interface):
    override('neutron_sync', 'gate_stock_interfaces', interface == 'flat')
    node = op.park(world, network_interface=interface)
    world.neutron.release()
    world.run(2)
    assert (node.state, op.boots(node)) == (op.booted, [['ACTIVE']])
    assert node.record.network_interface == interface


def test_a_deploy_on_stock_flat_is_parked_at_both_gates(world, override):
    override('neutron_sync', 'gate_stock_interfaces', True)
    node = ops.TENANT.enroll(world, network_interface='flat')
    for boots, go_on in enumerate([node.deploy, node.run_agent]):
        world.neutron.hold('tenant')
        go_on()
        assert (node.parked, len(node.boots)) == (True, boots)
        world.neutron.release()
        world.run(2)
    assert node.boots == [[('tenant', 'ACTIVE')]] * 2
    assert (node.state, node.record.network_interface) == ('active', 'flat')

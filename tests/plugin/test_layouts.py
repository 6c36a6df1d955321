"""NICs and power arrangements other than the plainest."""

import itertools

from ironic.common import exception
import pytest

from tests.plugin import operations as ops

NO_PXE = {'pxe_enabled': False}


def test_every_vif_is_bound_before_any_is_waited_for(world):
    node = ops.RAMDISK.enroll(world, nics=[{}, NO_PXE, NO_PXE])
    node.attach()
    node.attach()
    world.neutron.hold('tenant')
    node.deploy()
    assert node.parked
    linked = [bool(port['binding:profile']) for port in world.neutron.ports()]
    assert linked == [True] * 3
    world.neutron.release()
    world.run(2)
    assert ops.RAMDISK.boots(node) == [['ACTIVE'] * 3]


def test_the_boot_waits_for_the_slowest_pxe_nic_and_no_other(world):
    node = ops.MANUAL.enroll(world, nics=[{}, {}, NO_PXE])
    world.neutron.switch[node.macs[1]] = 3
    node.clean()
    world.run(5)
    (boot,) = node.machine.boots
    assert boot.vlans == ['cleaning', 'cleaning', None]


def test_a_node_with_no_pxe_nic_is_told_so(world):
    node = ops.MANUAL.enroll(world, nics=[NO_PXE])
    node.clean()
    assert (node.state, world.neutron.ports()) == ('clean failed', [])
    assert 'no PXE-enabled ports' in node.record.last_error


def test_a_smart_nic_that_fails_to_bind_fails_the_operation(world):
    link = {'hostname': 'nic-1', 'port_id': 'rep0'}
    nic = {'is_smartnic': True, 'local_link_connection': link}
    node = ops.MANUAL.enroll(world, nics=[nic])
    # Ironic waits for the NIC's agent to go down, and then to come up.
    world.neutron.agent_alive = itertools.count().__next__
    world.neutron.switch['cleaning'] = 'binding_failed'
    node.clean()
    assert (node.state, world.neutron.ports()) == ('clean failed', [])
    assert 'failed to bind' in node.record.last_error
    assert node.machine.steps == []


def test_a_node_switched_on_at_the_first_gate_boots_again_when_wired(world):
    node = ops.PROVISIONING.park(world)
    node.machine.switch_on()
    node.heartbeat()
    world.run(3)
    assert node.record.deploy_step['step'] == 'wait_for_provisioning_ports'
    assert node.machine.steps == []
    world.neutron.release()
    world.run(2)
    assert ops.PROVISIONING.boots(node) == [['DOWN'], ['ACTIVE']]
    node.run_agent()
    assert node.state == 'active'


def test_a_free_nic_gets_no_vif_while_the_deploy_is_parked(world):
    node = ops.TENANT.park(world, nics=[{}, {}])
    vif = world.neutron.create()['id']
    with node.lock() as task, pytest.raises(exception.NodeLocked) as caught:
        task.driver.network.vif_attach(task, {'id': vif})
    assert 'is waiting for its Neutron ports' in str(caught.value)
    world.neutron.release()
    world.run(2)
    assert (node.state, ops.TENANT.boots(node)) == ('active', [['ACTIVE']])


def test_with_the_mode_off_a_cleaning_boots_early(world):
    world.neutron.hold('cleaning')
    node = ops.MANUAL.enroll(world, driver_info={'neutron_sync_mode': 'off'})
    node.clean()
    assert ops.MANUAL.boots(node) == [['DOWN']]

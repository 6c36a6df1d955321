"""Nova's real Ironic driver, on nodes that have the stock interface."""

import pytest

from tests.functional import gates
from tests.functional import wiring

OPTIONS = {
    'neutron_sync': {'gate_stock_interfaces': True},
    # It could clear last_error before Nova has read it.
    'conductor': {'sync_power_state_interval': 0},
    'nova': {'send_power_notifications': False},
}


@pytest.fixture(scope='module')
def lab(make_module_lab):
    return make_module_lab(nova=True, ironic=OPTIONS)


def scheduled(lab, nics=1, **fields):
    node = lab.enroll(nics, network_interface='neutron', **fields)
    return lab.nova.instance(node)


def fault(instance, operation):
    instance.node.wait_until(operation.done, 'the answer of Nova')
    return operation.result()


def await_parking(instance, operation, phase):
    node = instance.node

    def begun():
        assert not operation.done(), operation.result()
        return node.get().target_provision_state

    node.wait_until(begun, 'the request of Nova')
    return gates.await_parking(node, phase)


def through_both_gates(lab, instance, start):
    node = instance.node
    for phase in gates.BOTH:
        lab.switch.hold(node, network=phase)
    operation = start()
    for phase in gates.BOTH:
        parked = await_parking(instance, operation, phase)
        gates.await_reads(lab, parked.port)
        assert not (lab.machine(node).powered or operation.done())
        lab.switch.release(node, network=phase)
    assert fault(instance, operation) is None


def bound(lab, node):
    ports = lab.cloud.network.ports()
    return {p.id: p.status for p in ports if p.binding_host_id == node.id}


def assert_vacant(lab, instance):
    node = instance.node
    assert node.wait_for('available').instance_id is None
    assert bound(lab, node) == {}
    assert lab.cloud.network.get_port(instance.port).binding_profile == {}
    assert lab.cloud.baremetal.list_node_vifs(node.id) == []
    wiring.assert_no_boot_port_is_left(lab, node)


def active(lab, **fields):
    instance = scheduled(lab, **fields)
    assert fault(instance, instance.build()) is None
    instance.node.wait_for('active')  # Nova takes a lock for success.
    return instance


def test_a_spawn_and_a_rebuild_wait_at_both_gates(lab):
    instance = scheduled(lab)
    node = instance.node
    through_both_gates(lab, instance, instance.build)
    node.wait_for('active')
    through_both_gates(lab, instance, lambda: instance.start('rebuild'))
    assert gates.boots(lab, node) == gates.BOTH * 2
    assert bound(lab, node) == {instance.port: 'ACTIVE'}
    assert node.get().network_interface == 'neutron'
    assert fault(instance, instance.start('terminate')) is None
    assert_vacant(lab, instance)


def test_an_interface_is_attached_when_active_or_not_at_all(lab):
    instance = active(lab, nics=2, driver_info=gates.ONE_TRY)
    node, port = instance.node, instance.create_port()
    first = {instance.port: 'ACTIVE'}

    lab.switch.hold(port)
    attach = instance.start('attach_interface', port)
    gates.await_reads(lab, port)
    assert not attach.done()
    lab.switch.release(port)
    assert fault(instance, attach) is None
    assert bound(lab, node) == first | {port: 'ACTIVE'}

    assert fault(instance, instance.start('detach_interface', port)) is None
    assert bound(lab, node) == first

    lab.switch.set(port, 'error')
    node.wait_for('active')
    # Only one of Nova's own errors has this text, and makes it clean up.
    refused = fault(instance, instance.start('attach_interface', port))
    assert refused.startswith(f'Cannot attach VIF {port}')
    assert bound(lab, node) == first
    assert lab.cloud.baremetal.list_node_vifs(node.id) == [instance.port]


@pytest.mark.long
@pytest.mark.parametrize('phase', gates.BOTH)
def test_an_instance_is_destroyed_while_parked(lab, phase):
    instance = scheduled(lab)
    lab.switch.hold(instance.node, network=phase)
    build = instance.build()
    await_parking(instance, build, phase)
    instance.start('mark_deleting')
    assert fault(instance, build).endswith('provisioning was aborted')
    assert_vacant(lab, instance)
    gates.assert_not_booted(lab, instance.node, phase)


@pytest.mark.long
def test_an_instance_is_destroyed_while_its_boot_is_awaited(lab):
    instance = scheduled(lab, deploy_interface='ramdisk')
    node = instance.node
    lab.machine(node).lose_boots()
    build = instance.build()
    node.wait_until(lambda: lab.power_ons(node), 'the power-on')
    node.wait_for(gates.WAITING, step='wait_for_boot')
    assert not build.done()
    instance.start('mark_deleting')
    assert fault(instance, build).endswith('provisioning was aborted')
    assert_vacant(lab, instance)
    assert not lab.machine(node).powered


@pytest.mark.long
@pytest.mark.parametrize('phase', gates.BOTH)
def test_a_failed_spawn_leaves_no_bound_port(lab, phase):
    instance = scheduled(lab, driver_info=gates.ONE_TRY)
    lab.switch.set(instance.node, 'error', network=phase)
    assert f'{gates.step(phase)} failed' in fault(instance, instance.build())
    assert_vacant(lab, instance)
    gates.assert_not_booted(lab, instance.node, phase)


@pytest.mark.long
def test_a_failed_rebuild_shows_the_switch_only_to_the_operator(lab):
    instance = active(lab, driver_info=gates.ONE_TRY)
    node = instance.node
    lab.switch.set(node, 'error', network='tenant')
    assert fault(instance, instance.start('rebuild')) == (
        f'Failed to provision instance {instance.id}: Deploy step '
        f'network.wait_for_tenant_ports failed: Port {instance.port[:8]} did '
        'not connect; ask the operator to see node history.'
    )
    (entry,) = wiring.notes(node, 'went to ERROR')
    assert node.links[0] in entry
    assert node.links[0] in gates.logged(lab, node, 'went to ERROR')[-1]

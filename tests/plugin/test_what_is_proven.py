"""Trunks, drivers that wire nothing, and ports that DHCP will not serve."""

import pytest

from tests.plugin import operations as ops

NO_LEASE = 'so Neutron will not offer it a boot file'


def on_a_trunk(world):
    """A ramdisk deploy whose VIF has one subport, which is DOWN."""
    subport = world.neutron.create(mac_address='fa:16:3e:00:00:09')['id']
    node = world.enroll(deploy_interface='ramdisk')
    node.attach(trunk_details={'sub_ports': [{'port_id': subport}]})
    node.deploy()
    return node, subport


def test_a_late_subport_is_noted(world):
    node, subport = on_a_trunk(world)
    assert node.state == 'active'
    assert f'of a trunk, and subport {subport} was DOWN' in node.notes


@pytest.mark.parametrize(
    ('switch', 'end'), [(0, 'active'), ('error', 'deploy failed')]
)
def test_subports_can_be_waited_for(world, override, switch, end):
    override('neutron_sync', 'wait_for_subports', True)
    node, subport = on_a_trunk(world)
    world.restart()
    world.run(15)
    assert node.parked
    world.neutron.switch['fa:16:3e:00:00:09'] = switch
    world.neutron.update(subport, **{'binding:host_id': 'by-the-trunk'})
    world.run(2)
    assert node.state == end
    if switch:
        assert f'subport {subport} was ERROR' in node.record.last_error


def test_history_names_the_driver(world):
    world.neutron.driver = 'baremetal'
    node = ops.MANUAL.enroll(world)
    node.clean()
    assert 'Bound by baremetal.' in node.history('neutron-sync-timing')[0]


@ops.each(ops.RAMDISK, ops.MANUAL)
def test_only_a_trusted_driver_will_do(world, override, op):
    override('neutron_sync', 'trusted_drivers', [' GenericSwitch', 'other'])
    good, bad = op.enroll(world), op.enroll(world)
    op.start(good)
    assert op.boots(good) == [['ACTIVE']]
    world.neutron.driver = 'baremetal'
    op.start(bad)
    assert (bad.state, bad.boots) == (op.failed, [])
    assert 'bound by no trusted driver' in bad.record.last_error
    assert 'baremetal' in bad.record.last_error


@ops.each(ops.RAMDISK, ops.MANUAL)
def test_the_only_port_counts_even_without_dhcp(world, op):
    world.neutron.without_dhcp.add(op.network)
    node = op.park(world)
    world.neutron.release()
    world.run(2)
    assert op.boots(node) == [['ACTIVE']]
    assert f'on a subnet with DHCP disabled, {NO_LEASE}' in node.notes


def test_a_port_with_no_address_gives_way_to_one_that_can_boot(
    world, override
):
    override('neutron_sync', 'grace_period', 5)
    node = world.enroll(nics=({}, {}), network_interface='flat-sync')
    node.attach(fixed_ips=[])
    slow = node.attach()
    # Ironic gives a VIF its NIC's MAC as it attaches it.
    world.neutron.hold(world.neutron.port(slow)['mac_address'])
    node.deploy()
    world.run(10)
    assert node.parked
    assert f'has no address, {NO_LEASE}. Relying on the other' in node.notes
    world.neutron.release()
    world.run(2)
    assert len(node.boots) == 1


@pytest.mark.parametrize(
    ('op', 'fields', 'proven'),
    [
        (ops.RAMDISK, {}, False),
        (
            ops.RAMDISK,
            {'driver_info': {'ipmi_disable_boot_timeout': 0}},
            False,
        ),
        (ops.PROVISIONING, {'network_interface': 'flat-sync'}, False),
        (ops.TENANT, {}, True),
    ],
    ids=['ramdisk', 'ramdisk-in-place', 'flat', 'boot-ports'],
)
def test_history_says_when_dhcp_is_not_proven(world, op, fields, proven):
    node = op.enroll(world, **fields)
    op.start(node)
    assert node.boots
    assert node.notes.count('DHCP readiness is not proven') == (not proven)

"""Where stock Ironic gets through, we do, on the same fault and options."""

from ironic.drivers.modules import ipxe
from oslo_config import cfg
import pytest

from ironic_neutron_sync.plugin.compat import seams
from tests.plugin import operations as ops

BOTH = pytest.mark.parametrize('interface', ['neutron', 'neutron-sync'])


@BOTH
@ops.each(ops.PROVISIONING, ops.MANUAL)
def test_a_stock_override_in_instance_info_still_waits(world, op, interface):
    world.neutron.switch[op.network] = 40
    node = op.enroll(
        world,
        network_interface=interface,
        instance_info={'network_interface': 'neutron'},
    )
    op.start(node)
    world.run(45)
    assert op.boots(node) == [['ACTIVE']]


@pytest.mark.parametrize(
    ('own', 'override', 'loaded'),
    [
        ('neutron-sync', 'flat', 'FlatSyncNetwork'),
        ('flat-sync', 'neutron', 'NeutronSyncNetwork'),
        ('flat-sync', 'flat', 'FlatSyncNetwork'),
        ('neutron', 'flat', 'FlatNetwork'),
        ('flat', 'neutron', 'NeutronNetwork'),
    ],
)
def test_only_our_nodes_get_the_twin_of_an_override(
    world, own, override, loaded
):
    node = world.enroll(
        network_interface=own, instance_info={'network_interface': override}
    )
    with node.lock() as task:
        assert type(task.driver.network).__name__ == loaded


def test_a_deploy_that_began_without_the_gates_is_not_given_them(world):
    override = {'network_interface': 'neutron'}
    node = ops.TENANT.enroll(
        world, network_interface='neutron', instance_info=override
    )
    node.deploy()
    node.change(network_interface='neutron-sync')
    node.run_agent()
    assert (node.state, node.machine.steps) == ('active', ['lab_in_band'])


@BOTH
def test_a_wait_in_place_outlasts_a_sighup(world, interface, stop_at):
    world.neutron.switch['cleaning'] = 25
    node = ops.MANUAL.enroll(
        world, network_interface=interface, power_state='power on'
    )
    stop_at(1)
    node.clean()
    assert ops.MANUAL.boots(node) == [['ACTIVE']]


@pytest.mark.parametrize('draining', [False, True])
def test_a_wait_in_place_fails_before_the_conductor_is_killed(
    world, stop_at, draining
):
    world.neutron.switch['cleaning'] = 70
    node = ops.MANUAL.enroll(world, power_state='power on')
    stop_at(1, draining)
    node.clean()
    if draining:
        assert ops.MANUAL.boots(node) == [['ACTIVE']]
    else:
        assert 55 <= world.clock.seconds - 1 < 57
        assert 'The conductor was stopped' in node.record.last_error


def test_a_sighup_brings_mode_off_to_a_wait_in_place(
    world, stop_at, override, monkeypatch
):
    def reload(options):
        override('neutron_sync', 'mode', 'off')

    monkeypatch.setattr(cfg.ConfigOpts, 'mutate_config_files', reload)
    world.neutron.hold('cleaning')
    node = ops.MANUAL.enroll(world, power_state='power on')
    stop_at(1)
    node.clean()
    assert ops.MANUAL.boots(node) == [['DOWN']]


@ops.each()
def test_the_bmc_gets_the_commands_that_stock_sends_and_no_others(world, op):
    def commands(interface):
        world.neutron.switch[op.network] = 3
        node = op.enroll(world, network_interface=interface)
        op.start(node)
        assert node.parked is (interface != 'neutron')
        world.run(5)
        assert (node.state, op.boots(node)) == (op.booted, [['ACTIVE']])
        return node.machine.ipmi_commands

    assert commands('neutron-sync') == commands('neutron')


@BOTH
@ops.each(ops.PROVISIONING, ops.RAMDISK, ops.MANUAL, ops.INSPECTION)
def test_port_setup_delay_counts_from_active(world, op, interface, override):
    override('neutron', 'port_setup_delay', 10)
    world.neutron.switch[op.network] = 12
    node = op.enroll(world, network_interface=interface)
    op.start(node)
    if interface == 'neutron-sync':
        assert world.clock.seconds == 0
        world.run(21)
        assert node.parked
        world.run(2)
    assert op.boots(node) == [['ACTIVE']]
    assert node.machine.boots[0].at >= 12 + 10


def test_port_setup_delay_follows_a_wait_in_place_once(world, override):
    override('neutron', 'port_setup_delay', 10)
    world.neutron.switch['cleaning'] = 12
    node = ops.MANUAL.enroll(world, power_state='power on')
    node.clean()
    assert 22 <= node.machine.boots[0].at < 24


@BOTH
@pytest.mark.parametrize('static', [True, False])
def test_virtual_media_boots_from_a_nic_without_the_pxe_flag(
    world, interface, static, monkeypatch
):
    monkeypatch.setattr(ipxe.iPXEBoot, 'capabilities', ['ramdisk_boot'])
    nics = [{'local_link_connection': {}}, {'pxe_enabled': False}]
    node = ops.MANUAL.enroll(world, network_interface=interface, nics=nics)
    if static:
        node.change(
            network_data={'links': [{'ethernet_mac_address': node.macs[1]}]}
        )
    world.neutron.switch['cleaning'] = 3
    node.clean()
    world.run(5)
    assert ops.MANUAL.boots(node) == [['ACTIVE']]
    assert (node.macs[0] in node.notes) is (interface == 'neutron-sync')


@pytest.fixture
def stop_at(world, monkeypatch):
    # Only a launched service has the option; this is its default.
    monkeypatch.setattr(seams, 'shutdown_timeout', lambda: 60)

    def plan(seconds, draining=False):
        monkeypatch.setattr(seams, 'draining', lambda: draining)
        world.clock.later(seconds, world.current.manager._shutdown.set)

    return plan


@BOTH
@pytest.mark.parametrize('allowed', [True, False])
def test_a_node_in_maintenance_is_inspected(
    world, override, interface, allowed
):
    override('conductor', 'allow_provisioning_in_maintenance', allowed)
    world.neutron.switch['inspection'] = 5
    node = ops.INSPECTION.enroll(
        world, network_interface=interface, maintenance=True
    )
    node.inspect()
    assert node.boots == [[('inspection', 'ACTIVE')]]

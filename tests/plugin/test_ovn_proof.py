"""Which boots wait for OVN, and what its findings do to them."""

import sys
import time

from ironic import objects
from ironic.common import dhcp_factory
from ironic.common import pxe_utils
from ironic.drivers.modules import deploy_utils
from ironic.drivers.modules.storage import noop as noop_storage
import pytest

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.plugin import process
from tests.plugin import operations as ops
from tests.plugin.world import ovn

NETBOOTS = (ops.PROVISIONING, ops.RAMDISK, ops.MANUAL, ops.INSPECTION)
FLAT = {'network_interface': 'flat-sync'}
IN_PLACE = {'driver_info': {'ipmi_disable_boot_timeout': False}}
SHORT = {'driver_info': {'neutron_sync_timeout': 20}}


@pytest.fixture(autouse=True)
def proof_on(world, override):
    for name in 'ovn_nb_connection', 'ovn_sb_connection':
        override('neutron_sync', name, 'tcp:192.0.2.1:6641')


def start(world, op, finding, network=None, **fields):
    world.ovn.findings[network or op.network] = finding
    node = op.enroll(world, **fields)
    op.start(node)
    return node


def assert_asked_after_the_write(world):
    assert world.ovn.asked
    for ports, options in world.ovn.asked:
        written = {o['opt_value'] for o in ports[0]['extra_dhcp_opts']}
        assert options
        assert {value for _, value, _ in options} >= written
        assert any('boot.ipxe' in value for value in written)


@ops.each(*NETBOOTS)
def test_an_active_port_is_held_until_ovn_serves_it(world, op):
    node = start(world, op, ovn.LATE)
    world.run(5)
    assert node.parked
    assert node.hold['proofs'] == ['ovn', 'port-status']
    world.restart()
    world.run(12)
    assert node.boots == []
    world.ovn.findings.clear()
    world.run(0.5)
    assert op.boots(node) == [['ACTIVE']]
    assert_asked_after_the_write(world)
    assert not world.ovn.watches
    assert 'not proven' not in node.notes


@pytest.mark.parametrize('switch', [0, 'binding_failed'])
def test_flat_provisioning_is_held_on_its_vif(world, switch):
    world.neutron.switch['tenant'] = switch
    node = start(world, ops.PROVISIONING, ovn.LATE, 'tenant', **FLAT)
    world.run(5)
    assert node.parked
    world.ovn.findings.clear()
    world.run(0.5)
    assert len(node.boots) == 1
    assert_asked_after_the_write(world)


@ops.each(ops.RAMDISK, ops.MANUAL)
def test_a_wait_in_place_has_the_proof_too(world, op):
    world.clock.later(7, world.ovn.findings.clear)
    node = start(world, op, ovn.LATE, **IN_PLACE)
    (boot,) = node.machine.boots
    assert 7 <= boot.at < 8
    assert_asked_after_the_write(world)
    assert (node.state, node.stage) == op.just_booted


def test_a_boot_from_disk_does_not_wait_for_ovn(world):
    node = start(world, ops.TENANT, ovn.LATE)
    world.run(1)
    node.run_agent()
    assert node.state == 'active'
    networks = {ports[0]['network'] for ports, _ in world.ovn.asked}
    assert networks == {'provisioning'}


def test_a_disproof_fails_a_port_that_is_still_down(world):
    world.neutron.hold('cleaning')
    lacking = proofs.ProofResult(
        rules.State.FAILED, 'OVN has no gateway chassis'
    )
    node = start(world, ops.MANUAL, lacking)
    world.run(2)
    assert (node.state, node.boots) == ('clean failed', [])
    assert 'OVN has no gateway chassis' in node.record.last_error


def test_an_unread_database_is_unknown_until_the_deadline(world):
    unread = proofs.ProofResult(
        rules.State.PENDING, 'NB is away', unknown=True
    )
    node = start(world, ops.MANUAL, unread, **SHORT)
    world.run(19)
    assert node.parked
    world.run(3)
    assert (node.state, node.boots) == ('clean failed', [])
    assert 'was not proven ready' in node.record.last_error
    assert 'NB is away' in node.record.last_error


def test_a_proof_that_is_no_longer_read_opens_no_gate(world):
    node = ops.MANUAL.park(world, **SHORT)
    world.run(2)
    world.ovn.findings['cleaning'] = ovn.SILENT
    world.run(2)
    world.neutron.release()
    world.run(25)
    assert (node.state, node.boots) == ('clean failed', [])
    assert 'have gone silent' in node.record.last_error


def test_a_conductor_without_the_options_does_not_skip_it(world, override):
    node = start(world, ops.MANUAL, ovn.LATE, **SHORT)
    for name in 'ovn_nb_connection', 'ovn_sb_connection':
        override('neutron_sync', name, '')
    world.restart()
    world.run(40)
    assert (node.state, node.boots) == ('clean failed', [])
    assert 'is [neutron_sync]ovn_nb_connection set' in node.record.last_error


def test_a_port_that_ovn_does_not_serve_is_skipped_with_a_note(world):
    other = proofs.ProofResult(
        rules.State.SKIPPED, 'OVN is not its DHCP server'
    )
    node = start(world, ops.MANUAL, other)
    world.run(1)
    assert ops.MANUAL.boots(node) == [['ACTIVE']]
    assert 'exempt from the OVN proof: OVN is not its DHCP' in node.notes


def test_without_the_extra_the_options_stop_the_start(world, monkeypatch):
    monkeypatch.setitem(sys.modules, 'ironic_neutron_sync.ovn.prover', None)
    plugin = world.current.plugin
    with pytest.raises(conf.BadSetting, match=r'ironic-neutron-sync\[ovn\]'):
        process.Conductor(plugin.clock, plugin.queue)


@pytest.mark.parametrize('fields', [{}, FLAT], ids=['neutron', 'flat'])
def test_a_boot_from_volume_is_held(world, monkeypatch, fields):
    monkeypatch.setattr(
        noop_storage.NoopStorage, 'should_write_image', lambda *_: False
    )
    monkeypatch.setattr(
        deploy_utils, 'populate_storage_driver_internal_info', lambda _: None
    )
    world.ovn.findings['tenant'] = ovn.LATE
    node = ops.TENANT.enroll(world, **fields)
    owner = {'context': world.context, 'node_id': node.record.id}
    objects.VolumeConnector(**owner, type='iqn', connector_id='iqn.a').create()
    volume = objects.VolumeTarget(
        **owner,
        volume_type='iscsi',
        boot_index=0,
        volume_id='root',
        properties={
            'target_portal': '192.0.2.5:3260',
            'target_iqn': 'iqn.b',
            'target_lun': 0,
        },
    )
    volume.create()
    node.change_info(boot_from_volume=volume.uuid)
    node.deploy()
    world.run(5)
    assert node.parked
    world.ovn.findings.clear()
    world.run(1)
    assert (node.state, len(node.boots)) == ('active', 1)
    assert_asked_after_the_write(world)


@pytest.mark.parametrize('fields', [{}, FLAT], ids=['neutron', 'flat'])
def test_the_step_that_a_crash_has_left_misleads_no_deploy(world, fields):
    node = ops.TENANT.enroll(world, **fields)
    node.change(
        provision_state='deploying',
        target_provision_state='active',
        deploy_step={
            'interface': 'deploy',
            'step': 'switch_to_tenant_network',
        },
    )
    world.restart()
    node.deploy()
    world.run(5)
    assert len(node.boots) == 1, node.record.last_error


def test_another_dhcp_server_needs_no_proof(world, override, monkeypatch):
    override('dhcp', 'dhcp_provider', 'none')
    monkeypatch.setattr(dhcp_factory.DHCPFactory, '_dhcp_provider', None)
    node = start(world, ops.MANUAL, ovn.LATE)
    assert ops.MANUAL.boots(node) == [['ACTIVE']]
    assert world.ovn.asked == []


def test_neither_a_download_nor_a_restart_takes_its_time(world, monkeypatch):
    monkeypatch.setattr(
        pxe_utils, 'cache_ramdisk_kernel', lambda *_, **__: time.sleep(19)
    )
    node = start(world, ops.PROVISIONING, ovn.LATE, **SHORT)
    world.run(18)
    world.restart()
    world.run(18)
    world.ovn.findings.clear()
    world.run(1)
    assert ops.PROVISIONING.boots(node) == [['ACTIVE']]


def test_rescue_and_unrescue_are_held(world):
    node = start(world, ops.RAMDISK, ovn.PROVEN, **SHORT)
    world.run(1)
    world.ovn.findings.update(tenant=ovn.LATE, rescuing=ovn.LATE)
    node.call('do_node_rescue', 'password')
    assert node.state == 'rescue failed'
    node.call('do_node_unrescue')
    assert (node.state, len(node.boots)) == ('unrescue failed', 1)
    assert 'gateway-1 is behind' in node.record.last_error


def test_the_clean_up_of_a_servicing_waits_for_the_proof(world):
    once = {'driver_info': {'neutron_sync_bind_retries': 0}}
    node = start(world, ops.RAMDISK, ovn.PROVEN, **once)
    world.run(1)
    world.ovn.findings['tenant'] = ovn.LATE
    world.neutron.switch['servicing'] = 'binding_failed'
    world.clock.later(25, lambda: world.ovn.findings.update(tenant=ovn.PROVEN))
    node.call('do_node_service', [{'interface': 'deploy', 'step': 'any'}])
    assert (node.state, len(node.boots)) == ('service failed', 2)
    assert node.machine.boots[-1].at >= 26


def test_a_reboot_between_steps_needs_no_new_proof(world):
    node = start(world, ops.MANUAL, ovn.PROVEN)
    world.run(1)
    step = {'interface': 'bios', 'step': 'apply_configuration'}
    node.change(provision_state='cleaning', clean_step=step)
    world.ovn.findings['cleaning'] = ovn.LATE
    with node.lock() as task:
        deploy_utils.reboot_to_finish_step(task)
    assert len(node.boots) == 2

"""Deploys that succeed."""

import pytest

from tests.functional import gates
from tests.functional import wiring

pytestmark = pytest.mark.every_release


@pytest.mark.parametrize('driver', ['ipmi', 'redfish'])
def test_a_direct_deploy_waits_unlocked_at_both_gates(lab, driver):
    node = lab.enroll(2, driver=driver)
    node.attach_vifs()
    for phase in gates.BOTH:
        lab.switch.hold(node, network=phase)
    node.start_deploy()
    for phase in gates.BOTH:
        parked = gates.await_parking(node, phase)
        lab.switch.release(node.nics[0], network=phase)
        gates.await_reads(lab, parked.port, more=3)
        gates.await_parking(node, phase)
        gates.assert_not_booted(lab, node, phase)
        lab.switch.release(node.nics[1], network=phase)
    record = node.wait_for('active')

    assert (record.driver, record.last_error) == (driver, None)
    assert 'neutron_sync' not in record.driver_internal_info
    assert gates.boots(lab, node) == gates.BOTH
    ran = [r['step'] for r in lab.journal.records('agent', node=node)]
    assert [step for step in ran if step] == ['write_image', 'lab_in_band']
    assert gates.openings(node) == [
        '2 of 2 provisioning ports ready',
        '2 of 2 tenant ports ready',
    ]


def test_a_ramdisk_deploy_that_cannot_be_parked_waits_in_place(lab):
    node = lab.enroll(deploy_interface='ramdisk', driver_info=gates.IN_PLACE)
    vif = node.attach_vif()
    lab.switch.hold(node)
    node.start_deploy()
    gates.await_reads(lab, vif)
    record = node.get()
    assert (record.provision_state, record.deploy_step['step']) == (
        'deploying',
        'deploy',
    )
    assert record.reservation
    gates.assert_not_booted(lab, node, 'tenant')
    lab.switch.release(node)
    node.wait_for('active')
    assert gates.boots(lab, node) == ['tenant']


@pytest.mark.long
def test_a_step_of_any_priority_comes_after_the_first_gate(lab):
    node = lab.enroll(deploy_interface='custom-agent')
    node.attach_vif()
    lab.switch.hold(node, network='provisioning')
    power_on = {'interface': 'power', 'step': 'power_on', 'args': {}}
    node.start_deploy(deploy_steps=[{**power_on, 'priority': 2**40}])
    gates.await_parking(node, 'provisioning')
    gates.assert_not_booted(lab, node, 'provisioning')


@pytest.mark.long
def test_a_step_before_the_tenant_gate_makes_the_hook_wait_in_place(lab):
    node = lab.enroll()
    vif = node.attach_vif()
    lab.switch.hold(node, network='tenant')
    # At equal priority a RAID step comes after switch_to_tenant_network.
    power_on = {'interface': 'raid', 'step': 'power_on', 'args': {}}
    node.start_deploy(deploy_steps=[{**power_on, 'priority': 30}])
    node.wait_until(
        lambda: (
            (node.get().deploy_step or {}).get('step')
            == 'switch_to_tenant_network'
        ),
        'the switch to the tenant network',
    )
    gates.await_reads(lab, vif)
    gates.assert_not_booted(lab, node, 'tenant')
    lab.switch.release(node)
    node.wait_for('active')
    assert gates.boots(lab, node) == gates.BOTH


@pytest.mark.long
def test_one_provisioning_port_that_fails_to_bind_is_only_noted(lab):
    node = lab.enroll(2)
    node.attach_vif(nic=node.nics[0])
    lab.switch.set(node.nics[1], 'refuse')
    assert node.deploy().last_error is None
    assert gates.openings(node)[0] == '1 of 2 provisioning ports ready'
    assert node.nics[1].mac in wiring.notes(node, 'failed to bind')[0]
    assert gates.boots(lab, node) == gates.BOTH


@pytest.mark.long
def test_a_tenant_port_that_is_disabled_is_skipped_with_a_note(lab):
    node = lab.enroll(deploy_interface='ramdisk')
    vif = node.attach_vif(node.create_vif(is_admin_state_up=False))
    lab.switch.set(node, 'never')
    node.deploy()
    assert vif in wiring.notes(node, 'administratively down')[0]


def test_the_early_binding_of_a_vif_does_not_count(lab):
    """It is ACTIVE here, and binding_failed in every other test."""
    node = lab.enroll(deploy_interface='ramdisk')
    vif = node.create_vif()
    lab.switch.bind_unlinked(vif)
    node.attach_vif(vif)
    lab.wait_until(
        lambda: lab.journal.records('event', port=vif, status='ACTIVE'),
        'the early event',
    )
    lab.switch.hold(node)
    node.start_deploy()
    gates.await_reads(lab, vif)
    gates.assert_not_booted(lab, node, 'tenant')
    lab.switch.release(node)
    node.wait_for('active')
    assert gates.boots(lab, node) == ['tenant']


@pytest.mark.long
def test_warn_mode_records_the_failure_and_goes_on(lab):
    node = gates.start(
        lab, 'tenant', 'refuse', driver_info={'neutron_sync_mode': ' Warn '}
    )
    assert node.wait_for('active').last_error is None
    assert 'failed to bind' in wiring.notes(node, 'as the mode is warn')[0]
    assert len(lab.early_power_ons(node)) == 1


@pytest.mark.long
@pytest.mark.parametrize(
    'driver_info',
    [{'neutron_sync_mode': 'off'}, {'fail_on_binding_failure': False}],
)
def test_off_mode_does_not_wait(lab, driver_info):
    node = gates.start(
        lab, 'tenant', deploy_interface='ramdisk', driver_info=driver_info
    )
    node.wait_for('active')
    assert len(lab.early_power_ons(node)) == 1
    assert gates.notes(node) == gates.openings(node) == []


@pytest.mark.long
def test_ironics_own_polling_stays_off_when_a_node_asks_for_it(lab):
    parked = gates.park(
        lab, 'tenant', driver_info={'fail_on_binding_failure': True}
    )
    lab.switch.release(parked.node)
    parked.node.wait_for('active')
    assert gates.boots(lab, parked.node) == gates.BOTH

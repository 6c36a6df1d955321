"""``gate_stock_interfaces``, with nothing changed but ironic.conf."""

import pytest

from tests.functional import gates
from tests.functional import parkable
from tests.functional import wiring

STOCK = ['neutron', 'flat']


@pytest.fixture(scope='module')
def lab(make_module_lab):
    return make_module_lab(
        ironic={
            'DEFAULT': {'default_network_interface': 'neutron'},
            'neutron_sync': {'gate_stock_interfaces': True},
        }
    )


def turn(lab, on):
    lab.ironic_conf.update({'neutron_sync': {'gate_stock_interfaces': on}})
    gates.reload(lab)


def stopped_between_the_gates(lab):
    """The steps are listed again when its agent first calls."""
    node = lab.enroll(network_interface='neutron')
    node.attach_vif()
    lab.machine(node).pause_agent()
    node.start_deploy()
    node.wait_for(gates.WAITING, step='deploy')
    return node


@pytest.mark.parametrize('interface', STOCK)
def test_a_deploy_is_parked_at_both_gates(lab, interface):
    node = lab.enroll(network_interface=interface)
    vif = node.create_vif()
    if interface == 'flat':
        lab.switch.bind_unlinked(vif)
    node.attach_vif(vif)
    machine = lab.machine(node)
    machine.pause_agent()
    lab.switch.hold(node)
    node.start_deploy()
    gates.await_reads(lab, gates.await_parking(node, 'provisioning').port)
    assert lab.power_ons(node) == []
    lab.switch.release(node)
    node.wait_for(gates.WAITING, step='deploy')
    lab.switch.hold(node)
    machine.resume_agent()
    gates.await_reads(lab, gates.await_parking(node, 'tenant').port)
    assert len(lab.power_ons(node)) == 1
    lab.switch.release(node)
    record = node.wait_for('active')
    assert (record.network_interface, record.last_error) == (interface, None)
    assert len(gates.boots(lab, node)) == 2


@pytest.mark.parametrize('interface', STOCK)
def test_a_cleaning_is_parked(lab, interface):
    def enroll(lab, operation):
        return lab.enroll(network_interface=interface, **operation.fields)

    (parked,) = parkable.park(lab, [parkable.AUTOMATED_CLEANING], enroll)
    gates.await_reads(lab, parked.port)
    parkable.finish(lab, [parked])
    assert parked.node.get().network_interface == interface


def test_turning_it_off_and_on_mid_deploy_runs_each_step_once(lab):
    def finish(node):
        lab.machine(node).resume_agent()
        assert node.wait_for('active').last_error is None
        ran = [record['step'] for record in wiring.steps_run(lab, node)]
        assert ran == ['write_image', 'lab_in_band']
        assert gates.boots(lab, node) == gates.BOTH

    gated = stopped_between_the_gates(lab)
    turn(lab, False)
    ungated = stopped_between_the_gates(lab)
    finish(gated)
    turn(lab, True)
    finish(ungated)
    assert gates.openings(gated)[-1] == '1 of 1 tenant ports ready'
    assert gates.notes(ungated) == []

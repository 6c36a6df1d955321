"""``flat-sync``, in clouds with and without a driver that binds its VIFs."""

import time

import pytest

from tests.functional import gates
from tests.functional import stalls
from tests.functional import wiring

FLAT = {'network_interface': 'flat-sync'}


def in_a_binding_cloud(lab, **fields):
    lab.switch.bind_unlinked(network='tenant')
    return wiring.deployable(lab, **FLAT, **fields)


@pytest.mark.every_release
def test_a_vif_that_no_driver_binds_is_skipped_with_a_note(lab):
    def is_never_parked():
        node = wiring.deployable(lab, deploy_interface='direct', **FLAT)
        (vif,) = wiring.vifs(lab, node)
        assert node.deploy().last_error is None
        port = lab.cloud.network.get_port(vif)
        assert port.binding_vif_type == 'binding_failed'
        for subject in ('Provisioning', 'Tenant'):
            (note,) = wiring.notes(node, f'{subject} port {vif}')
            assert 'failed to bind' in note
        node.undeploy()
        assert not wiring.notes(node, 'Released port')
        return not gates.logged(lab, node, 'Waiting until')

    assert stalls.at_best(is_never_parked)


def test_a_cleaning_port_that_no_driver_binds_is_skipped_too(lab):
    node = wiring.manageable(lab, **FLAT)
    lab.switch.set(node, 'refuse')
    wiring.clean(node)
    assert node.wait_for('manageable').last_error is None
    assert wiring.notes(node, 'failed to bind')
    wiring.assert_no_boot_port_is_left(lab, node)


@pytest.mark.every_release
def test_a_deploy_waits_twice_for_a_vif_that_a_driver_binds(lab):
    node = in_a_binding_cloud(lab, deploy_interface='direct')
    lab.machine(node).pause_agent()
    with wiring.late(lab, node, 'tenant'):
        node.start_deploy()
    node.wait_for('wait call-back', step='deploy')
    with wiring.late(lab, node, 'tenant'):
        lab.machine(node).resume_agent()
    node.wait_for('active')
    assert wiring.networks_booted(lab, node) == ['tenant', 'tenant']


@pytest.mark.parametrize(
    ('start', 'done', 'boots'),
    [(wiring.rescue, 'rescue', 1), (wiring.service, 'active', 2)],
    ids=['rescue', 'servicing'],
)
def test_a_ramdisk_waits_for_the_tenants_own_vif(lab, start, done, boots):
    node = in_a_binding_cloud(lab, deploy_interface='direct')
    node.deploy()
    since = time.time()
    with wiring.late(lab, node, 'tenant'):
        start(node)
    node.wait_for(done)
    assert wiring.networks_booted(lab, node, since) == ['tenant'] * boots


def test_inspection_waits_for_its_port(lab):
    node = wiring.manageable(lab, **FLAT)
    with wiring.late(lab, node, 'inspection'):
        wiring.inspect(node)
    node.wait_for('manageable')
    assert wiring.networks_booted(lab, node) == ['inspection']
    wiring.assert_no_boot_port_is_left(lab, node)


def test_a_vif_in_error_fails_the_deploy_and_is_not_deleted(lab):
    node = in_a_binding_cloud(lab, deploy_interface='direct')
    (vif,) = wiring.vifs(lab, node)
    # Late enough to be seen only after the deploy's own bind.
    lab.switch.hold(node)
    node.start_deploy()
    node.wait_for('wait call-back', step='wait_for_provisioning_ports')
    lab.switch.set(node, 'error')
    error = node.wait_for('deploy failed').last_error
    assert vif in error
    assert 'went to ERROR' in error
    assert wiring.networks_booted(lab, node) == []
    assert lab.cloud.network.find_port(vif)

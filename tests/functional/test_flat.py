"""``flat-sync``, in clouds with and without a driver that binds its VIFs."""

import pytest

from tests.functional import wiring

FLAT = {'network_interface': 'flat-sync'}


def in_a_binding_cloud(lab, **fields):
    lab.switch.bind_unlinked(network='tenant')
    return wiring.deployable(lab, **FLAT, **fields)


@pytest.mark.long
@pytest.mark.every_release
def test_a_vif_that_no_driver_binds_is_skipped_with_a_note(lab):
    node = wiring.deployable(lab, deploy_interface='direct', **FLAT)
    (vif,) = wiring.vifs(lab, node)
    assert node.deploy().last_error is None
    assert lab.cloud.network.get_port(vif).binding_vif_type == 'binding_failed'
    for subject in ('Provisioning', 'Tenant'):
        note, *_ = wiring.notes(node, f'{subject} port {vif}')
        assert 'failed to bind' in note
    node.undeploy()
    assert not wiring.notes(node, 'Released port')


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

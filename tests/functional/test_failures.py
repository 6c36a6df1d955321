"""Deploys that have to fail, and what the operator is told."""

import openstack.exceptions
import pytest

from tests.functional import gates
from tests.functional import wiring

SHORT = {'neutron_sync_timeout': '15'}


def ports_on(lab, node, network):
    return list(
        lab.cloud.network.ports(
            network_id=lab.networks[network], binding_host_id=node.id
        )
    )


@pytest.mark.every_release
@pytest.mark.parametrize(
    'phase', ['provisioning', pytest.param('tenant', marks=pytest.mark.long)]
)
def test_each_fault_fails_the_deploy_with_the_node_off(lab, phase):
    # A ramdisk deploy has no earlier phase that a short timeout could fail,
    # and so does not wait for a failing switch either.
    first = {'deploy_interface': 'ramdisk'} if phase == 'tenant' else {}
    expected = {
        gates.start(lab, phase, 'refuse'): (
            'failed to bind after',
            'Tried 4 times',
            "Check the port's local_link_connection and physical_network",
        ),
        gates.start(lab, phase, 'error', **first): (
            'went to ERROR after',
            'Tried 4 times',
            'Check the switch',
        ),
        gates.start(lab, phase, 'never', driver_info=SHORT, **first): (
            'was still DOWN after',
            "(driver lab-switch). Check the log of the port's",
        ),
    }
    doomed = gates.park(lab, phase)
    lab.cloud.network.delete_port(doomed.port)
    expected[doomed.node] = (doomed.port, 'was deleted after')

    for node, words in expected.items():
        error = gates.failure(lab, node, phase)
        nic = node.nics[0]
        assert f'failed: {phase.capitalize()} port ' in error, error
        assert f'(MAC {nic.mac}, switch {nic.links[0]})' in error
        assert all(each in error for each in words), error
        assert ports_on(lab, node, 'provisioning') == []


@pytest.mark.long
@pytest.mark.every_release
def test_a_parked_deploy_outlives_a_restart_of_neutron(lab):
    parked = gates.park(lab, 'provisioning')
    with lab.faults.fail_port_reads():
        lab.switch.release(parked.node)
        lab.wait_until(
            lambda: lab.journal.records(
                'port', port=parked.port, status='ACTIVE'
            ),
            'the port',
        )
        gates.await_reads(lab, parked.port)
        gates.assert_not_booted(lab, parked.node, 'provisioning')
        lab.neutron.kill()
    lab.neutron.start()
    parked.node.wait_for('active')
    assert gates.boots(lab, parked.node) == gates.BOTH


@pytest.mark.every_release
def test_a_bad_override_is_refused_by_node_validation(lab):
    node = lab.enroll(driver_info={'neutron_sync_timeout': 'ten minutes'})
    with pytest.raises(openstack.exceptions.ValidationException) as caught:
        lab.cloud.baremetal.validate_node(node.id, required=['network'])
    assert 'driver_info/neutron_sync_timeout is not' in str(caught.value)
    node.start_deploy()
    assert 'neutron_sync_timeout' in node.wait_for('deploy failed').last_error
    node.undeploy()


@pytest.mark.long
def test_a_rescue_with_a_bad_override_gets_400(lab):
    node = wiring.active(lab)
    patch = {'path': '/driver_info/neutron_sync_timeout', 'value': '10m'}
    lab.cloud.baremetal.patch_node(node.id, [{'op': 'add'} | patch])
    with pytest.raises(openstack.exceptions.BadRequestException, match='10m'):
        wiring.rescue(node)

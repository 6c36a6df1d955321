"""Deploys that have to fail, and what the operator is told."""

import openstack.exceptions
import pytest

from tests import lab as labs
from tests.functional import gates
from tests.functional import stalls
from tests.functional import wiring
from tests.lab import faults

BRIEF = {'neutron_sync_timeout': '3'}
# For a node whose earlier, healthy phase has to pass within it too.
SHORT = {'neutron_sync_timeout': '15'}


def ports_on(lab, node, network):
    return list(
        lab.cloud.network.ports(
            network_id=lab.networks[network], binding_host_id=node.id
        )
    )


@pytest.mark.every_release
@pytest.mark.parametrize('phase', gates.BOTH)
@stalls.repeated_after_a_timeout
def test_each_fault_fails_the_deploy_with_the_node_off(lab, phase):
    expected = {
        gates.start(lab, phase, 'refuse'): (
            'failed to bind after',
            'Tried 4 times',
            "Check the port's local_link_connection and physical_network",
        ),
        gates.start(lab, phase, 'error'): (
            'went to ERROR after',
            'Tried 4 times',
            'Check the switch',
        ),
        gates.start(lab, phase, 'never', driver_info=SHORT): (
            'was still DOWN after',
            "(vif_type other, driver lab-switch). Check the log of the port's",
        ),
    }
    doomed = gates.park(lab, phase)
    lab.cloud.network.delete_port(doomed.port)
    expected[doomed.node] = (doomed.port, 'was deleted after')

    for node, words in expected.items():
        error = gates.failure(lab, node, phase)
        nic = node.nics[0]
        assert f'failed: {phase.capitalize()} port ' in error
        assert f'(MAC {nic.mac}, switch {nic.links[0]})' in error
        assert all(each in error for each in words), error
        assert ports_on(lab, node, 'provisioning') == []


def test_a_failed_tenant_binding_needs_no_event_and_one_read(lab):
    def one_read_is_enough():
        node = wiring.deployable(lab, driver_info=gates.ONE_TRY)
        (vif,) = wiring.vifs(lab, node)
        lab.switch.set(node, 'refuse')
        node.start_deploy()
        assert 'failed to bind' in gates.failure(lab, node, 'tenant')
        assert lab.journal.records('event', port=vif) == []
        return len(gates.reads(lab, vif)) == 1

    assert stalls.at_best(one_read_is_enough)


def test_the_deploy_fails_when_both_provisioning_ports_do(lab):
    node = gates.start(lab, 'provisioning', 'refuse', nics=2)
    error = gates.failure(lab, node, 'provisioning')
    assert all(nic.mac in error for nic in node.nics)


def test_a_port_that_is_taken_for_another_host_fails_the_deploy(lab):
    parked = gates.park(lab, 'provisioning')
    lab.cloud.network.update_port(parked.port, binding_host_id='elsewhere')
    error = gates.failure(lab, parked.node, 'provisioning')
    assert 'was bound to host elsewhere' in error


def test_a_node_can_be_deployed_again_after_a_failure(lab):
    node = gates.start(lab, 'provisioning', 'error')
    gates.failure(lab, node, 'provisioning')
    lab.switch.reset()
    node.deploy()
    assert gates.boots(lab, node) == gates.BOTH


@pytest.mark.parametrize(
    ('fault', 'words'),
    [
        ({'status': 503}, 'Neutron could not be read (HTTP 503'),
        ({'status': 429}, 'Neutron could not be read (HTTP 429'),
        ({'hang': True}, 'Neutron could not be read (no answer within '),
        ({'status': 403}, 'The credentials for Neutron were refused'),
    ],
)
@stalls.repeated_after_a_timeout
def test_an_outage_past_the_deadline_is_blamed_on_neutron(lab, fault, words):
    node = lab.enroll(deploy_interface='ramdisk', driver_info=BRIEF)
    node.attach_vif()
    lab.faults.add(labs.Fault(query=faults.STATUS_READ, **fault))
    node.start_deploy()
    assert words in gates.failure(lab, node, 'tenant')


@pytest.mark.parametrize(
    ('fault', 'words'),
    [({'status': 503}, 'HTTP 503'), ({'hang': True}, 'no answer within')],
)
def test_nothing_is_bound_while_stale_bindings_cannot_be_listed(
    lab, fault, words
):
    node = wiring.deployable(lab, driver_info=BRIEF)
    lab.faults.add(
        labs.Fault(path='/v2.0/ports', user_agent=gates.READER, **fault)
    )
    node.start_deploy()
    error = gates.failure(lab, node, 'tenant')
    assert 'may be on another network' in error
    assert words in error
    assert lab.journal.records('port', node=node, vif_type='other') == []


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

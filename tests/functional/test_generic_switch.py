"""networking-generic-switch, which configures a switch inside the request."""

import time

import pytest

from ironic_neutron_sync import lab as labs
from tests.functional import wiring

CONCURRENCY = 2
NEUTRON_TIMEOUT = 15


@pytest.fixture(scope='module')
def lab(make_module_lab):
    return make_module_lab(
        generic_switches=4,
        switch_delay=1,
        ironic={
            'neutron_sync': {'bind_concurrency': CONCURRENCY},
            'neutron': {'timeout': NEUTRON_TIMEOUT},
        },
    )


def most_at_once(requests):
    spans = [
        (each.time, each.time + each['queued'] + each['seconds'])
        for each in requests
    ]
    return max(
        sum(start <= moment < end for start, end in spans)
        for moment, _ in spans
    )


def test_a_deploy_wires_its_ports_a_few_at_a_time(lab):
    node = wiring.deployable(lab, 4, deploy_interface='direct')
    vifs = wiring.vifs(lab, node)
    since = time.time()
    assert node.deploy().last_error is None
    assert wiring.networks_booted(lab, node) == ['provisioning', 'tenant']
    assert [len(boot.ports) for boot in lab.power_ons(node)] == [4, 4]
    for vif in vifs:
        details = lab.cloud.network.get_port(vif).binding_vif_details
        assert details['bound_drivers'] == {'0': 'genericswitch'}
    creations = lab.journal.records('request', method='POST', since=since)
    assert most_at_once(creations) == CONCURRENCY
    written, *_ = lab.journal.records('agent', node=node, step='write_image')
    binds = lab.journal.records('request', method='PUT', since=written.time)
    assert most_at_once(binds) == CONCURRENCY
    wiring.assert_no_boot_port_is_left(lab, node)


def test_a_nic_on_an_unknown_switch_fails_the_deploy(lab):
    link = {'switch_id': '02:00:00:00:00:99', 'port_id': 'Ethernet1'}
    nic = labs.Nic(fields={'local_link_connection': link})
    node = wiring.deployable(lab, [nic], deploy_interface='direct')
    node.start_deploy()
    error = node.wait_for('deploy failed').last_error
    assert '(MAC ' in error
    assert 'switch 02:00:00:00:00:99 Ethernet1) failed to bind' in error
    wiring.assert_no_boot_port_is_left(lab, node)


def test_a_flat_vif_is_declined_and_skipped(lab):
    node = wiring.active(lab, network_interface='flat-sync')
    assert wiring.notes(node, 'failed to bind')


def assert_made_and_removed(lab, node):
    error = node.wait_for('deploy failed').last_error
    assert f'no answer within {NEUTRON_TIMEOUT} s' in error
    first, *_, last = lab.journal.records(
        'port', node=node, network='provisioning'
    )
    assert (first['change'], last['change']) == ('create', 'delete')
    wiring.assert_no_boot_port_is_left(lab, node)


def test_a_port_whose_answer_comes_too_late_is_removed(lab):
    node = wiring.deployable(lab, deploy_interface='direct')
    with lab.faults.delay_port_posts(4 * NEUTRON_TIMEOUT):
        node.start_deploy()
        assert_made_and_removed(lab, node)


def test_a_port_that_is_made_after_its_request_timed_out_is_removed(lab):
    node = wiring.deployable(lab, deploy_interface='direct')
    with lab.faults.add(labs.Fault(stall=True, method='POST')):
        node.start_deploy()
        node.wait_until(
            lambda: wiring.reads(lab, f'device_id={node}'),
            'a search for the port, in vain',
        )
    assert_made_and_removed(lab, node)

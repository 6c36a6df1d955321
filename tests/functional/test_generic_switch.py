"""networking-generic-switch, which configures a switch inside the request."""

import time

import pytest

from tests import lab as labs
from tests.functional import gates
from tests.functional import wiring
from tests.lab import generic_devices

CONCURRENCY = 2
NEUTRON_TIMEOUT = 15


@pytest.fixture(scope='module')
def lab(make_module_lab):
    return make_module_lab(
        generic_switches=4,
        switch_delay=1,
        ironic={
            'neutron_sync': {'bind_concurrency': CONCURRENCY},
            # So that only the switch fails a request, and no busy host.
            'neutron': {'timeout': 600},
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
    deletions = lab.journal.records('request', method='DELETE', since=since)
    assert most_at_once(deletions) == CONCURRENCY
    wiring.assert_no_boot_port_is_left(lab, node)


@pytest.mark.long
def test_a_nic_on_an_unknown_switch_fails_the_deploy(lab):
    link = {'switch_id': '02:00:00:00:00:99', 'port_id': 'Ethernet1'}
    nic = labs.Nic(fields={'local_link_connection': link})
    node = wiring.deployable(lab, [nic], deploy_interface='direct')
    node.start_deploy()
    error = node.wait_for('deploy failed').last_error
    assert '(MAC ' in error
    assert 'switch 02:00:00:00:00:99 Ethernet1) failed to bind' in error
    wiring.assert_no_boot_port_is_left(lab, node)


def plugs(lab, node):
    """Whether each attempt to plug the node's NIC worked."""
    attempts = lab.journal.records('device', link=node.links[0], action='plug')
    return [not attempt['failed'] for attempt in attempts]


def deploy_with_drops(lab, *, skip, times, **fields):
    """A deploy's first plug is the boot port's, and the next the VIF's."""
    node = wiring.deployable(lab, deploy_interface='direct', **fields)
    devices = generic_devices.Devices(lab.site.root)
    devices.fail_plugs(node, skip=skip, times=times)
    node.start_deploy()
    return node


@pytest.mark.every_release
def test_dropped_sessions_cost_a_try_each_and_not_the_deploy(lab):
    cases = {
        deploy_with_drops(lab, skip=skip, times=times): (skip, times)
        for skip in (0, 1)
        for times in (1, 3)
    }
    for node, (skip, times) in cases.items():
        assert node.wait_for('active').last_error is None
        assert gates.boots(lab, node) == gates.BOTH
        assert plugs(lab, node) == (
            [True] * skip + [False] * times + [True] * (2 - skip)
        )
        assert wiring.failed_tries(node) == [n + 1 for n in range(times)]
        wiring.assert_no_boot_port_is_left(lab, node)


@pytest.mark.long
def test_a_dead_switch_gets_the_tries_allowed_and_no_more(lab):
    # At the tenant's gate, the fifth try would come after a minute.
    short = {'neutron_sync_timeout': 45}
    cases = {
        deploy_with_drops(lab, skip=skip, times=None, driver_info=info): (
            skip,
            tries,
        )
        for skip in (0, 1)
        for tries, info in ((4, short), (1, gates.ONE_TRY))
    }
    for node, (skip, tries) in cases.items():
        error = gates.failure(lab, node, gates.BOTH[skip])
        assert plugs(lab, node) == [True] * skip + [False] * tries
        assert f'MAC {node.nics[0].mac}, switch {node.links[0]}' in error
        assert 'HTTP 500' in error
        assert ('Tried 4 times' in error) == (tries == 4)
        wiring.assert_no_boot_port_is_left(lab, node)


@pytest.mark.long
def test_a_flat_vif_is_declined_and_skipped(lab):
    node = wiring.active(lab, network_interface='flat-sync')
    assert wiring.notes(node, 'failed to bind')


def assert_deployed_on_one_boot_port(lab, node):
    assert node.wait_for('active').last_error is None
    assert gates.boots(lab, node) == gates.BOTH
    made = lab.journal.records(
        'port', node=node, network='provisioning', change='create'
    )
    assert len(made) == 1
    wiring.assert_no_boot_port_is_left(lab, node)


@pytest.mark.long
class TestWhenARequestTimesOut:
    @pytest.fixture(scope='class', autouse=True)
    def short_timeout(self, lab):
        """It stays, so this class is the last of the module."""
        lab.ironic_conf.update({'neutron': {'timeout': NEUTRON_TIMEOUT}})
        lab.ironic.restart()

    def test_a_port_whose_answer_comes_too_late_is_found_and_used(self, lab):
        node = wiring.deployable(lab, deploy_interface='direct')
        with lab.faults.delay_port_posts(4 * NEUTRON_TIMEOUT):
            node.start_deploy()
            assert_deployed_on_one_boot_port(lab, node)
        assert wiring.notes(node, f'no answer within {NEUTRON_TIMEOUT} s')

    def test_a_port_that_is_made_after_the_timeout_is_not_doubled(self, lab):
        node = wiring.deployable(lab, deploy_interface='direct')
        # The tenant's bind would wait while that request may be running.
        lab.machine(node).pause_agent()
        with lab.faults.add(labs.Fault(stall=True, method='POST')):
            node.start_deploy()
            node.wait_until(
                lambda: wiring.reads(lab, f'device_id={node}'),
                'a search for the port, in vain',
            )
        assert (
            node.wait_for('wait call-back', step='deploy').last_error is None
        )
        assert wiring.networks_booted(lab, node) == ['provisioning']
        assert len(wiring.boot_ports(lab, node)) == 1
        assert node.undeploy().last_error is None
        wiring.assert_no_boot_port_is_left(lab, node)

    def test_a_port_that_is_made_after_the_deploy_gave_up_is_removed(
        self, lab
    ):
        node = wiring.deployable(
            lab,
            deploy_interface='direct',
            driver_info={'neutron_sync_timeout': 1},
        )
        with lab.faults.add(labs.Fault(stall=True, method='POST')):
            node.start_deploy()
            node.wait_until(
                lambda: wiring.reads(lab, f'device_id={node}'),
                'a search for the port, in vain',
            )
        error = node.wait_for('deploy failed').last_error
        assert f'no answer within {NEUTRON_TIMEOUT} s' in error
        first, *_, last = lab.journal.records(
            'port', node=node, network='provisioning'
        )
        assert (first['change'], last['change']) == ('create', 'delete')
        wiring.assert_no_boot_port_is_left(lab, node)

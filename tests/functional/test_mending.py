"""Faults that a repeated request cures cost time, and not the operation."""

import time

import pytest

from tests import lab as labs
from tests.functional import gates
from tests.functional import wiring

PORTS = '/v2.0/ports'
#: Seconds for which Neutron stays away, before the time that it takes to load.
AWAY = 20


def created(lab, node, network):
    return lab.journal.records(
        'port', node=node, network=network, change='create'
    )


def catch(lab, node, act, **fault):
    """Act, and return once Neutron is keeping one request unanswered."""
    since = time.time()
    lab.faults.add(labs.Fault(hang=True, times=1, **fault))
    act()
    node.wait_until(
        lambda: lab.journal.records(
            'request', since=since, method=fault['method'], faulted=True
        ),
        f'the {fault["method"]}',
    )


@pytest.mark.long
@pytest.mark.every_release
def test_deploys_ride_out_an_outage_in_the_middle_of_any_request(lab):
    nodes = [
        wiring.deployable(lab, deploy_interface='direct') for _ in range(4)
    ]
    deleting, binding, creating, unanswered = nodes
    for node in (deleting, binding):
        lab.machine(node).pause_agent()
        node.start_deploy()
    for node in (deleting, binding):
        node.wait_for(gates.WAITING, step='deploy')
    (boot_port,) = wiring.boot_ports(lab, deleting)
    (vif,) = wiring.vifs(lab, binding)
    for node, method, port in (
        (deleting, 'DELETE', boot_port.id),
        (binding, 'PUT', vif),
    ):
        resume = lab.machine(node).resume_agent
        catch(lab, node, resume, method=method, path=f'{PORTS}/{port}')
    for node, served in ((creating, False), (unanswered, True)):
        post = {'method': 'POST', 'path': PORTS, 'served': served}
        catch(lab, node, node.start_deploy, **post)
    unanswered.wait_until(
        lambda: created(lab, unanswered, 'provisioning'), 'the port'
    )

    lab.neutron.kill()
    lab.faults.clear()
    time.sleep(AWAY)
    lab.neutron.start()

    for node in nodes:
        assert node.wait_for('active').last_error is None
        assert wiring.networks_wired(lab, node) == [
            {'provisioning'},
            {'tenant'},
        ]
        assert len(created(lab, node, 'provisioning')) == 1
        wiring.assert_no_boot_port_is_left(lab, node)


@pytest.mark.every_release
def test_a_port_that_is_refused_or_in_error_at_first_is_bound_again(lab):
    nodes = []
    for kind in ('refuse', 'error'):
        node = wiring.deployable(lab, deploy_interface='direct')
        for network in gates.BOTH:
            lab.switch.flake(node, kind, network=network)
        node.start_deploy()
        nodes.append(node)
    for node in nodes:
        assert node.wait_for('active').last_error is None
        assert gates.boots(lab, node) == gates.BOTH
        assert wiring.failed_tries(node) == [1, 1]
        wiring.assert_no_boot_port_is_left(lab, node)


@pytest.mark.long
def test_a_port_whose_completion_was_lost_is_freed_by_a_nudge(lab):
    parked = wiring.manageable(lab)
    in_place = wiring.manageable(lab, driver_info=gates.IN_PLACE)
    tenant = wiring.deployable(lab)
    ends = {parked: 'manageable', in_place: 'manageable', tenant: 'active'}
    for node in ends:
        lab.switch.flake(node, 'lose')
    wiring.clean(parked)
    wiring.clean(in_place)
    tenant.start_deploy()
    for node, state in ends.items():
        # The lab gives up long before [neutron_sync]timeout.
        assert node.wait_for(state).last_error is None
        assert len(gates.boots(lab, node)) == 1
        assert wiring.failed_tries(node) == []

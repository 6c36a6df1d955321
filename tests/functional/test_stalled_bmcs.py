"""BMCs that do not answer, on a conductor with few workers."""

import contextlib

import pytest

from tests import lab as labs
from tests.functional import clusters
from tests.functional import gates
from tests.functional import wiring

pytestmark = pytest.mark.long


@pytest.fixture(scope='module')
def lab(make_module_lab):
    options = {
        'conductor': {
            'workers_pool_size': 24,
            # Ironic cannot start with a reserve of one.
            'reserved_workers_pool_percentage': 0,
        },
        # Neither a stalled BMC nor stock's wait may end the test early.
        'ipmi': {'command_retry_timeout': 600},
        'agent': {'neutron_agent_max_attempts': 600},
    }
    return make_module_lab(ironic=labs.merged(clusters.FEW_WORKERS, options))


def await_waiting(lab, node, interface):
    node.wait_until(
        lambda: lab.journal.records('port', node=node, vif_type='other'),
        'the binding',
    )
    if interface != 'neutron':
        node.wait_for('clean wait')


@pytest.mark.parametrize('interface', ['neutron', 'neutron-sync'])
def test_stalled_bmcs_do_not_hold_up_a_healthy_node(lab, interface):
    """Six is as many as the plugin resumes at once, with 24 workers."""
    *stalled, healthy = nodes = [
        wiring.manageable(lab, network_interface=interface) for _ in range(7)
    ]
    for node in nodes:
        lab.machine(node).pause_agent()
        lab.switch.hold(node)
        wiring.clean(node)
        await_waiting(lab, node, interface)
    with contextlib.ExitStack() as stack:
        for node in stalled:
            called = stack.enter_context(lab.machine(node).bmc_stalled())
            lab.switch.release(node)
            node.wait_until(called, 'a call to its BMC')
        lab.switch.release(healthy)
        healthy.wait_until(lambda: lab.power_ons(healthy), 'its power-on')
        assert not any(map(lab.power_ons, stalled))
    for node in nodes:
        wiring.await_boot(lab, node, 'clean wait')
        assert gates.boots(lab, node) == ['cleaning']

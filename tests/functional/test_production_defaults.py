"""With Ironic's pauses as it ships, which the other tests turn off."""

import collections
from concurrent import futures

import pytest

from tests import lab as labs
from tests.functional import gates
from tests.functional import parkable
from tests.functional import wiring

pytestmark = pytest.mark.long

AS_SHIPPED = {
    'ipmi': {'min_command_interval': None},
    'agent': {
        'neutron_agent_status_retry_interval': None,
        'post_deploy_get_power_state_retry_interval': None,
    },
}
# Its sweep would add commands to whichever node it found unlocked.
NO_POWER_SYNC = {'conductor': {'sync_power_state_interval': 0}}
PACED_DEPLOY = 600


def side_by_side(function, arguments):
    """Most of the time goes by in pauses, which each BMC has to itself."""
    with futures.ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(function, arguments))


def test_each_parked_operation_outlives_its_conductor(make_lab):
    lab = make_lab(ironic=AS_SHIPPED)
    parked = side_by_side(
        lambda operation: parkable.park(lab, [operation])[0], parkable.ALL
    )
    lab.ironic.kill()
    lab.ironic.start()
    for each in parked:
        gates.await_reads(lab, each.port)
        parkable.assert_parked(lab, each)
    parkable.finish(lab, parked)


def test_a_deploy_sends_no_ipmi_command_that_stock_does_not(make_lab):
    lab = make_lab(ironic=labs.merged(AS_SHIPPED, NO_POWER_SYNC))

    def commands(interface):
        node = wiring.deployable(
            lab, deploy_interface='direct', network_interface=interface
        )
        lab.machine(node).journal_commands()
        lab.switch.hold(node)
        node.start_deploy()
        for phase in gates.BOTH:
            if interface == 'neutron-sync':
                step = gates.step(phase)
                node.wait_for(gates.WAITING, step=step, timeout=PACED_DEPLOY)
            lab.switch.release(node, network=phase)
        node.wait_for('active', timeout=PACED_DEPLOY)
        assert gates.boots(lab, node) == gates.BOTH
        sent = lab.journal.records('ipmi', node=node)
        return collections.Counter(record['command'] for record in sent)

    stock, ours = side_by_side(commands, ['neutron', 'neutron-sync'])
    assert ours['power on'] == 2
    assert ours['power status'] > 0
    assert ours <= stock

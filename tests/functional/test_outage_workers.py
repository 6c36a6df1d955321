"""A Neutron outage must not use up the conductor's workers."""

import functools

import pytest

from ironic_neutron_sync.lab.services import site
from tests.functional import wiring
from tests.lab import faults

pytestmark = pytest.mark.long

WORKERS, CLEANINGS = 50, 42


def ask(lab, node, kind, **body):
    """Ask for a state once. The SDK would hide a 503 by asking again."""
    with site.http_session() as session:
        answer = session.put(
            f'{lab.ironic_url}/v1/nodes/{node}/states/{kind}',
            json=body,
            headers={'X-OpenStack-Ironic-API-Version': 'latest'},
            timeout=120,
        )
    assert answer.status_code == 202, answer.text


def clean(lab, node):
    lab.machine(node).pause_agent()
    steps = [wiring.CLEAN_STEP]
    ask(lab, node, 'provision', target='clean', clean_steps=steps)


def power_on(lab, node):
    ask(lab, node, 'power', target='power on')
    node.wait_until(lambda: lab.machine(node).powered, 'its power-on')


def start_cleaning(lab, node):
    """Paced by Neutron's refusals, as a mere burst can fill the pool too."""

    def refusals():
        return len(lab.journal.records('request', status=503))

    before = refusals()
    clean(lab, node)
    node.wait_until(lambda: refusals() > before, 'a refusal')


def has_ended(lab, node):
    failed = node.get().provision_state == 'clean failed'
    return failed or lab.machine(node).powered


@pytest.mark.parametrize('interface', ['neutron', 'neutron-sync'])
def test_other_nodes_are_served_during_and_after_an_outage(
    make_lab, interface
):
    """Ironic 39 refuses all work for good once its pool has been full."""
    lab = make_lab(
        plugin=interface != 'neutron',
        thrifty=True,
        ironic={'conductor': {'workers_pool_size': WORKERS}},
    )
    during, after, later, *nodes = (
        wiring.manageable(lab, network_interface=interface)
        for _ in range(CLEANINGS + 3)
    )
    with lab.faults.add(faults.Fault(status=503, path=faults.PORTS)):
        for node in nodes:
            start_cleaning(lab, node)
        power_on(lab, during)
    for node in nodes:
        node.wait_until(functools.partial(has_ended, lab, node), 'its end')
    power_on(lab, after)
    clean(lab, later)
    wiring.await_boot(lab, later, 'clean wait')
    assert lab.early_power_ons(later) == []

"""Stock and the plugin behind balancers that forget, lag and hang."""

from concurrent import futures

import pytest

from ironic_neutron_sync.neutron import client
from tests import lab as labs
from tests.functional import wiring
from tests.lab import balancer

pytestmark = pytest.mark.long

INTERFACES = ('neutron', 'neutron-sync')
SLOW_READ = 11


@pytest.fixture(scope='module')
def to_neutron():
    with balancer.Balancer() as running:
        yield running


@pytest.fixture(scope='module')
def to_keystone():
    with balancer.Balancer() as running:
        yield running


@pytest.fixture(scope='module')
def lab(make_module_lab, to_neutron, to_keystone):
    route = {
        'endpoint_override': to_neutron.url,
        'auth_url': f'{to_keystone.url}/v3',
    }
    lab = make_module_lab(keystone=True, ironic={'neutron': route})
    to_neutron.backend, to_keystone.backend = lab.neutron_url, lab.keystone.url
    return lab


def assert_boots(lab, node):
    wiring.await_boot(lab, node, 'clean wait', timeout=300)
    assert wiring.networks_booted(lab, node) == ['cleaning']


def start_cleaning(lab, interface):
    node = wiring.manageable(lab, network_interface=interface)
    wiring.stop_in_cleaning(lab, node)
    return node


@pytest.mark.parametrize('interface', INTERFACES)
def test_a_token_request_that_hangs_holds_up_no_other_node(
    lab, to_keystone, interface
):
    """The plugin has no token until the first of its nodes needs one."""
    ours = [client.APP_NAME] if interface == 'neutron-sync' else []
    first = wiring.manageable(lab, network_interface=interface)
    second = wiring.manageable(lab, network_interface=interface)
    to_keystone.hang_once('POST /v3/auth/tokens', *ours)
    with futures.ThreadPoolExecutor() as pool:
        # Stock makes its first request while the API's caller waits.
        pool.submit(wiring.stop_in_cleaning, lab, first)
        try:
            lab.wait_until(to_keystone.hanging.is_set, 'the token request')
            wiring.stop_in_cleaning(lab, second)
            assert_boots(lab, second)
        finally:
            to_keystone.hanging.clear()
    # Or its requests would be under way in the next test.
    first.wait_until(lambda: not first.get().reservation, 'its lock')


@pytest.mark.parametrize('interface', INTERFACES)
def test_forgotten_connections_have_no_effect(lab, to_neutron, interface):
    assert_boots(lab, start_cleaning(lab, interface))
    to_neutron.forget_connections()
    assert_boots(lab, start_cleaning(lab, interface))
    # Only the waiter keeps a connection, and only for reads.
    assert set(to_neutron.lost) <= {'GET'}


def test_a_connection_forgotten_mid_wait_fails_no_read(lab, to_neutron):
    node = wiring.manageable(lab)
    lab.switch.hold(node)
    wiring.stop_in_cleaning(lab, node)
    (port,) = node.wait_until(lambda: wiring.boot_ports(lab, node), 'its port')
    node.wait_until(lambda: wiring.reads(lab, port.id), 'a read')
    to_neutron.forget_connections()
    lab.switch.release(node)
    assert_boots(lab, node)
    assert 'retrying: Unable to establish' not in lab.ironic.log.read_text()


def test_nodes_boot_when_every_read_of_a_port_is_slow(lab):
    slow = labs.Fault(method='GET', path='/v2.0/ports', delay=SLOW_READ)
    with lab.faults.add(slow):
        for node in [start_cleaning(lab, name) for name in INTERFACES]:
            assert_boots(lab, node)

"""Faults and shortages that stock Ironic gets through, and so must we."""

from concurrent import futures
import functools
import time
import uuid

import pytest

from tests import lab as labs
from tests.functional import clusters
from tests.functional import gates
from tests.functional import wiring

pytestmark = pytest.mark.long

INTERFACES = ('neutron', 'neutron-sync')
RPC_TIMEOUT = 70
SLOW_SWITCH = 35


@pytest.fixture(scope='module')
def lab(make_module_lab):
    return make_module_lab(
        conductors=1,
        ironic={
            **clusters.NEVER_OFFLINE,
            'json_rpc': {'timeout': RPC_TIMEOUT},
            'neutron': {'connect_retries': 3},
            # Stock's pause between two ports, as it ships.
            'agent': {'neutron_agent_status_retry_interval': None},
        },
    )


@pytest.mark.parametrize('interface', INTERFACES)
def test_a_dropped_request_for_a_boot_port_is_sent_again(lab, interface):
    node = wiring.manageable(lab, network_interface=interface)
    with lab.faults.drop_requests('POST'):
        before = len(lab.journal.records('request', faulted=True))
        wiring.stop_in_cleaning(lab, node)
        wiring.await_boot(lab, node, 'clean wait')
    assert len(lab.journal.records('request', faulted=True)) == before + 1
    assert gates.boots(lab, node) == ['cleaning']
    assert len(wiring.boot_ports(lab, node)) == 1


def start_with_a_free_nic(lab, interface):
    node = lab.enroll(
        2, deploy_interface='ramdisk', network_interface=interface
    )
    node.attach_vif(nic=node.nics[0])
    node.start_deploy()
    return node


def test_an_attach_has_nearly_all_of_the_rpc_timeout(lab):
    pair = [start_with_a_free_nic(lab, name) for name in INTERFACES]
    vifs = {node: node.create_vif() for node in pair}
    for node, vif in vifs.items():
        node.wait_for('active')
        lab.switch.set(vif, delay=SLOW_SWITCH)
    with futures.ThreadPoolExecutor() as pool:
        attaches = {n: pool.submit(n.attach_vif, vifs[n]) for n in vifs}
    for node in pair:
        vif = attaches[node].result()
        assert lab.cloud.network.get_port(vif).status == 'ACTIVE'
        assert vif in wiring.vifs(lab, node)


def network_with_four_addresses(lab, name):
    network = lab.cloud.network.create_network(name=name).id
    lab.cloud.network.create_subnet(
        network_id=network,
        ip_version=4,
        cidr='10.98.0.0/24',
        allocation_pools=[{'start': '10.98.0.11', 'end': '10.98.0.14'}],
    )
    return network


def start_and_await_count(lab, node):
    network = node.get().driver_info['provisioning_network']
    path = f'/v2.0/network-ip-availabilities/{network}'
    since = time.time()
    node.start_deploy()
    node.wait_until(
        lambda: lab.journal.records('request', path=path, since=since),
        'its count of the addresses',
    )


def start_together(lab, nodes):
    """No port is made until each node has seen how few addresses there are."""
    posts = labs.Fault(stall=True, method='POST', user_agent=gates.READER)
    with lab.faults.add(posts):
        for node in nodes:
            start_and_await_count(lab, node)


def test_every_node_deploys_on_a_network_that_is_short_of_addresses(lab):
    networks = {}
    for interface in INTERFACES:
        name = f'small-{interface}-{uuid.uuid4()}'
        network = network_with_four_addresses(lab, name)
        for _ in range(3):
            node = lab.enroll(
                4,
                network_interface=interface,
                driver_info={'provisioning_network': network},
            )
            node.attach_vif()
            lab.switch.hold(node, network=name)
            # A node that finished early would give its addresses back.
            lab.machine(node).pause_agent()
            networks[node] = name
    stock, ours = list(networks)[:3], list(networks)[3:]
    start_together(lab, ours)
    for node in ours:
        node.wait_until(
            functools.partial(wiring.notes, node, 'short of addresses'),
            'its pause',
        )
    for node in stock:
        node.start_deploy()
    for node, name in networks.items():
        node.wait_until(
            functools.partial(
                lab.journal.records, 'bind', node=node, network=name
            ),
            'its first port',
        )
    lab.switch.release()
    for node in networks:
        node.wait_for(gates.WAITING, step='deploy')
    for node in networks:
        lab.machine(node).resume_agent()
    for node, name in networks.items():
        node.wait_for('active')
        assert gates.boots(lab, node) == [name, 'tenant']
        wiring.assert_no_boot_port_is_left(lab, node)

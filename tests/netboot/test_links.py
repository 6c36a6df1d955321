"""Incidents on switch ports, judged by the VLAN tags of Open vSwitch.

networking-generic-switch sets them over SSH. A node's first NIC is on leaf-1
and its second on leaf-2. The machines are simulated.
"""

import time

import pytest

from ironic_neutron_sync.lab.hardware import nodes
from tests import command
from tests import lab as labs
from tests.functional import wiring

OURS, STOCK = INTERFACES = 'neutron-sync', 'neutron'
ONE_NIC = [labs.Nic()]
BOND = [labs.Nic(portgroup='bond')] * 2
SECOND_WITHOUT_PXE = [labs.Nic(), labs.Nic(pxe_enabled=False)]


@pytest.fixture(scope='module')
def lab(tmp_path_factory):
    settings = labs.Settings(
        leaves=True,
        generic_switches=2,
        thrifty=True,
        ironic=labs.UNPACED,
        directory=tmp_path_factory.mktemp('lab'),
    )
    with labs.Lab(settings) as running:
        yield running


def move(group, verb, state):
    for node in group:
        node.provision(verb)
    for node in group:
        node.wait_for(state)


def servers(lab, nics, interfaces=INTERFACES, **fields):
    """A running server for each interface, with every link on "tenant"."""
    group = [
        lab.leaves.enroll(
            nics, network_interface=name, deploy_interface='ramdisk', **fields
        )
        for name in interfaces
    ]
    move(group, 'manage', 'manageable')
    move(group, 'provide', 'available')
    for node in group:
        node.attach_vifs()
    move(group, 'active', 'active')
    for node in group:
        assert lab.leaves.vlans(node) == ['tenant'] * len(nics)
    return group


def clean_after_undeploy(lab, *group):
    for node in group:
        patch = [{'op': 'add', 'path': '/automated_clean', 'value': True}]
        nodes.call(lab.cloud, 'PATCH', f'/nodes/{node}', patch)


def vlans_at_later_boots(lab, node):
    """The links' VLANs at each power-on after that of its first deploy."""
    _, *later = lab.power_ons(node)
    return [lab.leaves.vlans(node, at=boot.time) for boot in later]


def run(lab, *arguments):
    env = command.standalone(lab.ironic_url, lab.neutron_url)
    return command.run(env, *arguments)


def miscabled(lab, server, interface):
    """A manageable node whose NIC names the server's link."""
    link = lab.cloud.baremetal.get_port(
        server.nics[0].id
    ).local_link_connection
    nic = labs.Nic(fields={'local_link_connection': link})
    node = lab.leaves.enroll([nic], network_interface=interface)
    move([node], 'manage', 'manageable')
    return node


@pytest.mark.long
@pytest.mark.parametrize(
    ('start', 'failed'),
    [(wiring.clean, 'clean failed'), (wiring.inspect, 'inspect failed')],
)
def test_a_miscabled_node_is_refused_where_stock_cuts_a_server_off(
    lab, start, failed
):
    spared, cut = servers(lab, ONE_NIC)
    began = time.time()
    ours, stock = miscabled(lab, spared, OURS), miscabled(lab, cut, STOCK)
    rows = run(lab, 'audit').rows
    shared = [str(row) for row in rows if row['Problem'] == 'shared-link']
    assert any(ours.name in row and spared.name in row for row in shared)

    start(ours)
    start(stock)

    ours.wait_until(lambda: not ours.get().reservation, 'the first step')
    assert not lab.leaves.changed(spared, began)
    assert f'node {spared.id} is using' in ours.wait_for(failed).last_error
    assert lab.power_ons(ours) == []

    stock.wait_for('manageable')
    assert lab.leaves.vlans(cut) == [None]
    assert cut.get().provision_state == 'active'
    assert lab.leaves.vlans(spared) == ['tenant']
    assert not lab.leaves.changed(spared, began)


@pytest.mark.long
def test_a_cleaning_waits_for_a_leaf_where_stock_boots_on_the_old_vlan(lab):
    ours, stock = servers(lab, BOND)
    clean_after_undeploy(lab, ours, stock)

    with lab.leaves['leaf-2'].away():
        stock.undeploy()
        ours.provision('deleted')
        ours.wait_until(
            lambda: (
                wiring.notes(ours, 'could not be bound')
                or vlans_at_later_boots(lab, ours)
            ),
            'a failed bind',
        )
        assert lab.leaves.vlans(ours)[1] == 'tenant'
    ours.wait_for('available', timeout=300)

    assert vlans_at_later_boots(lab, ours) == [['cleaning', 'cleaning']]
    assert lab.leaves.vlans(ours) == [None, None]
    assert vlans_at_later_boots(lab, stock) == [['cleaning', 'tenant']]
    assert lab.leaves.vlans(stock) == [None, 'tenant']


@pytest.mark.long
def test_a_cleaning_fails_unbooted_if_the_leaf_stays_away(lab):
    (node,) = servers(lab, BOND, [OURS])
    clean_after_undeploy(lab, node)
    path = '/driver_info/neutron_sync_timeout'
    patch = [{'op': 'add', 'path': path, 'value': 30}]
    nodes.call(lab.cloud, 'PATCH', f'/nodes/{node}', patch)

    with lab.leaves['leaf-2'].away():
        node.provision('deleted')
        assert 'leaf-2' in node.wait_for('clean failed').last_error

    assert vlans_at_later_boots(lab, node) == []
    assert lab.leaves.vlans(node) == [None, 'tenant']


def test_the_next_tenant_is_off_the_old_vlan_where_stock_leaves_it(lab):
    ours, stock = group = servers(lab, SECOND_WITHOUT_PXE)
    with lab.leaves['leaf-2'].away():
        move(group, 'deleted', 'available')
    network = lab.cloud.network.create_network(name='next').id
    lab.cloud.network.create_subnet(
        network_id=network, ip_version=4, cidr='10.100.0.0/24'
    )

    for node in group:
        assert lab.leaves.vlans(node) == [None, 'tenant']
        node.attach_vif(node.create_vif(network), nic=node.nics[0])
        node.start_deploy()
    for node in group:
        node.wait_for('active')

    assert vlans_at_later_boots(lab, ours) == [['next', None]]
    assert vlans_at_later_boots(lab, stock) == [['next', 'tenant']]


@pytest.mark.long
def test_a_cleaning_binds_a_nic_without_pxe_where_stock_leaves_it(lab):
    ours, stock = group = servers(lab, SECOND_WITHOUT_PXE)
    with lab.leaves['leaf-2'].away():
        move(group, 'deleted', 'available')
    clean_after_undeploy(lab, *group)
    move(group, 'manage', 'manageable')
    move(group, 'provide', 'available')

    assert vlans_at_later_boots(lab, ours) == [['cleaning', 'cleaning']]
    assert lab.leaves.vlans(ours) == [None, None]
    assert vlans_at_later_boots(lab, stock) == [['cleaning', 'tenant']]
    assert lab.leaves.vlans(stock) == [None, 'tenant']


@pytest.mark.long
def test_rewire_restores_the_servers_of_a_replaced_leaf(lab):
    group = servers(lab, BOND) + servers(lab, SECOND_WITHOUT_PXE, [OURS])
    *_, unbonded = group

    def ports():
        return {
            vif: (port.status, port.mac_address, port.fixed_ips)
            for node in group
            for vif in wiring.vifs(lab, node)
            for port in [lab.cloud.network.get_port(vif)]
        }

    before, began = ports(), time.time()
    lab.leaves.replace('leaf-2')
    plan = run(lab, 'rewire', '--switch', 'leaf-2')
    assert plan.code == 0, plan.err
    # Other tests leave nodes that have no VIF on this leaf.
    work = [
        (r['Node'], r['Result']) for r in plan.rows if r['Result'] != 'idle'
    ]
    assert sorted(work) == sorted((node.name, 'planned') for node in group)
    # Nothing in Ironic or Neutron shows the damage, or mends it.
    assert [lab.leaves.vlans(node) for node in group] == [['tenant', None]] * 3
    assert ports() == before

    done = run(lab, 'rewire', '--switch', 'leaf-2', '--apply')
    assert done.code == 0, done.err
    assert [lab.leaves.vlans(node) for node in group] == [['tenant'] * 2] * 3
    assert not lab.leaves.changed(unbonded.nics[0], began)
    assert ports() == before
    assert lab.journal.records('power', since=began) == []

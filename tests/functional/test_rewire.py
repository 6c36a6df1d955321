"""``rewire`` against real Ironic and Neutron, judged by the switch's VLANs."""

import sys
import time
import uuid

import pytest

from tests import command
from tests import lab as labs
from tests.functional import cli_helpers
from tests.functional import wiring

KEPT = 'mac_address', 'fixed_ips', 'binding:host_id', 'binding:profile'
BOTH = ['tenant', 'tenant']
#: The command, with 40 s for a late request in place of ten minutes.
IMPATIENT = (
    sys.executable,
    '-c',
    'from ironic_neutron_sync.cli import main; '
    'from ironic_neutron_sync.model import policy; '
    'policy.LONGEST_WRITE = 40; exit(main.main())',
)


@pytest.fixture
def leaves():
    """Two switches that no other test's node is on."""
    return [f'leaf-{uuid.uuid4().hex[:8]}' for _ in range(2)]


@pytest.fixture
def cli(lab):
    return cli_helpers.runner(lab)


def bonded(lab, leaves):
    port = {'switch_id': '00:00:00:00:00:00', 'port_id': uuid.uuid4().hex}
    nics = [
        labs.Nic(
            portgroup='bond',
            fields={
                'local_link_connection': port | {'switch_info': leaf},
                'physical_network': 'physnet1',
            },
        )
        for leaf in leaves
    ]
    return wiring.deployable(lab, nics)


def rack(lab, leaves, size):
    nodes = [bonded(lab, leaves) for _ in range(size)]
    for start in range(0, size, 4):
        for node in nodes[start : start + 4]:
            node.start_deploy()
        for node in nodes[start : start + 4]:
            node.wait_for('active')
    return nodes


def bindings(lab, nodes):
    ports = (
        lab.cloud.network.get(f'/ports/{vif}').json()['port']
        for node in nodes
        for vif in wiring.vifs(lab, node)
    )
    return [[port[key] for key in KEPT] for port in ports]


def swap(lab, one, other):
    api = lab.cloud.baremetal
    ports = [api.get_port(nic.id) for nic in (one, other)]
    links = [port.local_link_connection for port in ports]
    for port, link in zip(ports, reversed(links), strict=True):
        api.set_node_maintenance(port.node_id)
        api.update_port(port, local_link_connection=link)
        api.unset_node_maintenance(port.node_id)


@pytest.mark.parametrize('size', [2, pytest.param(48, marks=pytest.mark.long)])
def test_a_replaced_switch_gets_its_servers_back(lab, cli, leaves, size):
    nodes = rack(lab, leaves, size)
    before, since = bindings(lab, nodes), time.time()
    for node in nodes:
        lab.switch.set_by_hand(node.nics[0], None)
    rewire = 'rewire', '--switch', leaves[0], '--apply'

    with lab.switch.away(leaves[0]):
        early = cli(*rewire)
    results = [row['Result'] for row in early.rows]
    assert (early.code, results) == (1, ['partial'] + ['skipped'] * (size - 1))
    assert all(lab.switch.vlans(node) == [None, 'tenant'] for node in nodes)

    began = time.time()
    done = cli(*rewire)
    print(f'{size} servers took {time.time() - began:.1f} s')
    assert done.code == 0, done.err
    assert all(f'{n + 1} of {size}, ' in done.err for n in range(size))
    assert all(lab.switch.vlans(node) == BOTH for node in nodes)
    assert bindings(lab, nodes) == before
    assert [boot for boot in lab.power_ons() if boot.time > since] == []


@pytest.mark.parametrize(
    'servers', [1, pytest.param(2, marks=pytest.mark.long)]
)
def test_swapped_links_are_put_right_as_audit_advises(lab, cli, servers):
    nodes = [
        lab.enroll(2 // servers, deploy_interface='ramdisk')
        for _ in range(servers)
    ]
    cabled = [(node, nic) for node in nodes for nic in node.nics]
    networks = ['tenant', 'servicing']
    for (node, nic), network in zip(cabled, networks, strict=True):
        node.attach_vif(node.create_vif(network), nic=nic)
    nics = [nic for _, nic in cabled]
    swap(lab, *nics)
    for node in nodes:
        node.deploy()
    swap(lab, *nics)
    assert [lab.switch.vlans(nic)[0] for nic in nics] == networks[::-1]
    names = [node.name for node in nodes]

    def advice():
        return [row for row in cli('audit').rows if row['Node'] in names]

    first, _ = (row for row in advice() if row['Problem'] == 'mismatch')
    assert f'rewire {first["Node"]} --apply' in first['Detail']
    result = cli('rewire', names[0], '--apply')
    if servers > 1:
        assert f'rewire {" ".join(names)} --apply' in result.out
        result = cli('rewire', *names, '--apply')
    assert result.code == 0, result.err
    assert [lab.switch.vlans(nic)[0] for nic in nics] == networks
    assert advice() == []


def at_the_switch(lab, node, action, since):
    def sessions():
        return lab.journal.records('session', action=action, since=since)

    node.wait_until(sessions, f'a session to {action} a link')


@pytest.mark.long
def test_a_killed_runs_late_unplug_is_outlasted(lab, leaves):
    (node,) = rack(lab, leaves, 1)
    env = cli_helpers.env_of(lab)
    rewire = 'rewire', '--switch', leaves[0], '--apply', '-f', 'json'
    since, slow = time.time(), lab.switch.late(node, action='unplug', times=1)
    with command.start(env, *rewire):
        at_the_switch(lab, node, 'unplug', since)
    since = time.time()
    with command.start(env, *rewire, program=IMPATIENT) as process:
        with slow:
            node.wait_until(
                lambda: lab.journal.records(
                    'link', link=node.links[1], cause='plug', since=since
                ),
                'the first bind',
            )
        node.wait_until(lambda: not any(lab.switch.vlans(node)), 'the unplug')
        result = command.finish(process)
    assert (result.code, lab.switch.vlans(node)) == (0, BOTH)


@pytest.mark.long
def test_a_plug_that_lands_after_an_undeploy_is_undone(lab, leaves):
    (node,) = rack(lab, leaves, 1)
    rewire = 'rewire', node.name, '--apply', '-f', 'json'
    since, slow = time.time(), lab.switch.late(node, action='plug', times=1)
    with command.start(cli_helpers.env_of(lab), *rewire) as process:
        with slow:
            at_the_switch(lab, node, 'plug', since)
            node.undeploy()
        (row,) = command.finish(process).rows
    assert (row['Result'], lab.switch.vlans(node)) == ('changed', [None] * 2)

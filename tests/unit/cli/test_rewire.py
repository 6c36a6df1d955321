"""``rewire``, judged by the VLANs of the stand-in's switches."""

import copy
import itertools
import json
import time
import types
import uuid

import pytest

from ironic_neutron_sync.cli.nodes import rewiring
from ironic_neutron_sync.model import policy

LINK = 'local_link_connection'
SWITCH = 'rewire', '--switch', 'leaf-1', '--apply'


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    for name in 'TIMEOUT', 'PATIENCE', 'PAUSE':
        monkeypatch.setattr(rewiring, name, 0)
    monkeypatch.setattr(policy, 'LONGEST_WRITE', 0)


def link(name):
    switch, port = name.split()
    mac = f'0a:00:00:00:00:0{switch[-1]}'
    return {'switch_id': mac, 'switch_info': switch, 'port_id': port}


def server(cloud, *vifs, **fields):
    """A node with a VIF on each link, or on each tuple of links as a bond."""
    node, made = cloud.node(**fields), []
    for names in vifs:
        if isinstance(names, str):
            nic = cloud.nic(node, **{LINK: link(names)})
        else:
            nic = cloud.nic(node, name='bond0', mode='802.3ad', properties={})
            del nic['portgroup_uuid']
            cloud.groups.append(cloud.nics.pop())
            for name in names:
                cloud.nic(
                    node, portgroup_uuid=nic['uuid'], **{LINK: link(name)}
                )
        port = cloud.port(nic, network_id=str(uuid.uuid4()))
        cloud.set_vlans(port, port['network_id'])
        made.append(types.SimpleNamespace(node=node, nic=nic, port=port))
    return made if len(made) > 1 else made[0]


def bond(cloud, port='e1'):
    return server(cloud, (f'leaf-1 {port}', f'leaf-2 {port}'))


def swap(one, other):
    one.nic[LINK], other.nic[LINK] = other.nic[LINK], one.nic[LINK]


def wired(cloud, vif):
    network = vif.port['network_id']
    return sorted(name for name, on in cloud.vlans.items() if on == network)


def results(result):
    return [row['Result'] for row in result.rows]


def writes(cloud):
    return [path for method, path in cloud.requests if method == 'PUT']


def at_write(cloud, number, then):
    return lambda method, path: (
        then() if method == 'PUT' and len(writes(cloud)) == number else None
    )


def test_a_switch_is_restored_and_no_other_port_is_touched(cli, cloud):
    vif, storage = server(cloud, ('leaf-1 e1', 'leaf-2 e1'), 'leaf-3 e1')
    vif.nic.update(physical_network='p', properties={'miimon': 1, 'bond_a': 2})
    unnamed = server(cloud, 'leaf-1 e2')
    del unnamed.nic[LINK]['switch_info']
    server(cloud, 'leaf-2 e3')
    server(cloud, 'leaf-1 e4', provision_state='available')
    cloud.vlans['leaf-1 e1'] = None
    before = copy.deepcopy(vif.port)

    plan = cli('rewire', '--switch', ' 0A:00:00:00:00:01 ')
    assert (plan.code, results(plan)) == (0, ['planned', 'planned', 'idle'])
    assert (writes(cloud), 'stops for a moment' in plan.err) == ([], True)

    done = cli('rewire', '--switch', ' Leaf-1', '--apply')
    assert (done.code, results(done)) == (0, ['rewired', 'rewired', 'idle'])
    assert '2 of 3, node-1: rewired' in done.err
    assert wired(cloud, vif) == ['leaf-1 e1', 'leaf-2 e1']
    assert storage.port['revision_number'] == 1
    before['binding:profile'] |= {
        'physical_network': 'p',
        'local_group_information': {
            'id': vif.nic['uuid'],
            'name': 'bond0',
            'bond_mode': '802.3ad',
            'bond_properties': {'bond_miimon': 1, 'bond_a': 2},
        },
    }
    assert vif.port == before | {'revision_number': 3}


def test_a_smart_nic_is_bound_to_its_own_host(cli, cloud):
    vif = server(cloud, 'leaf-1 e1')
    vif.nic.update(is_smartnic=True)
    vif.nic[LINK]['hostname'] = vif.port['binding:host_id'] = 'DPU'
    assert results(cli(*SWITCH)) == ['rewired']
    binding = vif.port['binding:host_id'], vif.port['binding:vnic_type']
    assert binding == ('DPU', 'smart-nic')


def test_what_is_not_rewired_says_why(cli, cloud):
    why = {
        'flat-sync': {'network_interface': 'flat-sync'},
        'rescue': {'provision_state': 'rescue'},
        'locked': {'reservation': 'conductor'},
        'another host': {},
        'does not have': {},
        'names no switch port': {},
    }
    *_, taken, gone, bare = (
        server(cloud, f'leaf-1 e{number}', **fields)
        for number, fields in enumerate(why.values())
    )
    taken.port['binding:host_id'] = 'compute-1'
    cloud.ports.remove(gone.port)
    bare.nic[LINK] = {}
    result = cli(*SWITCH)
    assert (result.code, set(results(result))) == (1, {'skipped'})
    details = result.column('Node', 'Detail')
    assert all(text in details[f'node-{n}'] for n, text in enumerate(why))
    assert writes(cloud) == []


@pytest.mark.parametrize(
    ('args', 'message'),
    [
        ([], 'either nodes or'),
        (['node-0', '--switch', 'leaf-1'], 'either nodes or'),
        (['--switch', 'leaf-1', '--switch', 'leaf-2'], 'one --switch'),
        (['node-0', 'nobody'], 'no node "nobody"'),
        (['--switch', ' '], 'names a switch'),
        (['--switch', '0a:00:00:00:00:01'], 'Several switches'),
    ],
)
def test_a_wrong_argument_changes_nothing(cli, cloud, args, message):
    server(cloud, 'leaf-1 e1')
    server(cloud, 'spine-1 e1')
    result = cli('rewire', *args, '--apply')
    assert (result.code, writes(cloud)) == (2, [])
    assert message in result.err


def test_a_missing_role_is_found_before_anything_is_unbound(cli, cloud):
    bond(cloud)
    cloud.before = lambda method, path: 403 * (method == 'POST')
    result = cli(*SWITCH)
    assert (result.code, writes(cloud)) == (3, [])
    assert 'service role' in result.err


def test_servers_whose_cables_were_swapped_go_only_together(cli, cloud):
    spare, one = server(cloud, 'leaf-3 e1', 'leaf-1 e1')
    other = server(cloud, 'leaf-1 e2')
    swap(one, other)
    alone = cli('rewire', 'node-0', '--apply')
    assert (alone.code, set(results(alone))) == (1, {'skipped'})
    assert 'rewire node-0 node-1 --apply' in alone.out
    assert writes(cloud) == []
    assert cli('rewire', 'node-0', 'node-1', 'node-0', '--apply').code == 0
    assert [wired(cloud, vif) for vif in (spare, one, other)] == [
        ['leaf-3 e1'],
        ['leaf-1 e2'],
        ['leaf-1 e1'],
    ]


@pytest.mark.parametrize('seen', [True, False])
def test_a_link_in_use_is_not_taken_but_a_held_one_is_kept(cli, cloud, seen):
    live, wrong = server(cloud, 'leaf-1 e1'), server(cloud, 'leaf-1 e2')
    wrong.nic[LINK] = live.nic[LINK]
    if not seen:
        del cloud.nodes[cloud.nics.pop(0)['node_uuid']]
    result = cli(*SWITCH).column('Node', 'Result')
    assert result.get('node-0') == ('rewired' if seen else None)
    assert (result['node-1'], wired(cloud, live)) == ('skipped', ['leaf-1 e1'])


@pytest.mark.parametrize(
    ('away', 'left'), [('leaf-1', 'leaf-2 e1'), ('leaf-2', 'leaf-1 e1')]
)
def test_a_bond_keeps_the_leaf_that_works(cli, cloud, away, left):
    healthy, first = bond(cloud, 'e2'), bond(cloud)
    first.port['status'] = 'DOWN'
    cloud.vlans[f'{away} e1'], cloud.away = None, {away}
    result = cli(*SWITCH)
    assert (result.code, results(result)) == (1, ['partial', 'skipped'])
    assert f'without switch {away} e1' in result.rows[0]['Detail']
    assert 'rewire node-1 --apply' in result.err
    assert 'rewire node-0 --apply' in result.err
    assert (wired(cloud, first), len(wired(cloud, healthy))) == ([left], 2)
    cloud.away = set()
    assert list(cli(*SWITCH).column('Node', 'Result').items()) == [
        ('node-1', 'rewired'),
        ('node-0', 'rewired'),
    ]
    assert wired(cloud, first) == ['leaf-1 e1', 'leaf-2 e1']


def test_a_port_that_fails_does_not_keep_the_others_unbound(cli, cloud):
    _, good = server(cloud, 'leaf-1 e1', 'leaf-2 e1')
    cloud.away = {'leaf-1'}
    result = cli('rewire', 'node-0', '--apply')
    assert (result.code, results(result)) == (1, ['failed', 'rewired'])
    assert wired(cloud, good) == ['leaf-2 e1']


def test_it_can_be_run_again_after_a_kill_at_any_write(cli, cloud):
    """A kill leaves what the writes so far have made, so replay each state."""
    one, two = server(cloud, 'leaf-1 e1', 'leaf-2 e1')
    three, held = server(cloud, 'leaf-2 e2'), server(cloud, 'leaf-1 e9')
    # A rotation over two servers, which takes the first off leaf-1.
    swap(one, three)
    swap(one, two)
    server(cloud, 'leaf-1 e9', provision_state='inspecting')
    cloud.ports.pop()
    cloud.set_vlans(held.port, held.port['network_id'])
    states = []
    cloud.after = lambda method, path: (
        states.append(json.dumps([cloud.ports, cloud.vlans]))
        if method == 'PUT'
        else None
    )
    command = 'rewire', 'node-0', 'node-1', 'node-2', '--apply'
    assert (cli(*command).code, len(states)) == (0, 8)
    cloud.after = cloud.before
    for state in states[:-1]:
        ports, cloud.vlans = json.loads(state)
        for port, then in zip(cloud.ports, ports, strict=True):
            port.update(then)
        assert cli(*command).code == 0
        found = (wired(cloud, vif) for vif in (one, two, three, held))
        assert list(itertools.chain(*found)) == [
            'leaf-2 e1',
            'leaf-2 e2',
            'leaf-1 e1',
            'leaf-1 e9',
        ]


def test_a_port_that_was_left_unbound_is_found_and_comes_first(cli, cloud):
    bond(cloud)
    moved = server(cloud, 'leaf-1 e2')
    moved.nic[LINK] = link('leaf-3 e2')
    cloud.before = lambda method, path: 503 * (len(writes(cloud)) > 1)
    cut = cli(*SWITCH)
    assert (cut.code, results(cut)) == (3, ['unknown', 'skipped'])
    cloud.before = cloud.after
    assert 'rewire node-1 --apply' in cli('audit').rows[0]['Detail']
    assert cli(*SWITCH).rows[0]['Node'] == 'node-1'
    assert wired(cloud, moved) == ['leaf-3 e2']


@pytest.mark.parametrize(
    ('write', 'change'),
    [(1, 'state'), (2, 'state'), (2, 'detach'), (2, 'unplugged first')],
)
def test_a_node_that_changes_midway_is_left_off_the_vlan(
    cli, cloud, write, change
):
    vif, later = bond(cloud), bond(cloud, 'e2')

    def undeploy():
        if change == 'detach':
            vif.nic['internal_info'].clear()
        else:
            vif.node['provision_state'] = 'available'
        if change == 'unplugged first':
            vif.port.update({'binding:host_id': '', 'binding:profile': {}})

    cloud.after = at_write(cloud, write, undeploy)
    result = cli(*SWITCH)
    assert (result.code, results(result)) == (1, ['changed', 'rewired'])
    assert (wired(cloud, vif), vif.port['binding:host_id']) == ([], '')
    assert len(wired(cloud, later)) == 2


def test_a_node_that_is_undeployed_before_its_turn_is_left(cli, cloud):
    bond(cloud)
    later = bond(cloud, 'e2')
    cloud.after = lambda method, path: later.node.update(
        {'provision_state': 'deleting'} if method == 'PUT' else {}
    )
    assert results(cli(*SWITCH)) == ['rewired', 'skipped']
    assert later.port['revision_number'] == 1


@pytest.mark.parametrize('status', [412, 503])
def test_a_write_that_was_turned_away_is_sent_again(cli, cloud, status):
    vif = bond(cloud)
    cloud.before = at_write(cloud, 2, lambda: status)
    assert (cli(*SWITCH).code, len(wired(cloud, vif))) == (0, 2)


def test_no_bind_overtakes_an_unbind_that_got_no_answer(
    cli, cloud, monkeypatch
):
    monkeypatch.setattr(policy, 'LONGEST_WRITE', 0.3)
    vif, sent = bond(cloud), []
    cloud.before = lambda method, path: (
        sent.append(time.monotonic()) if method == 'PUT' else None
    )
    cloud.after = at_write(cloud, 1, lambda: 504)
    assert (cli(*SWITCH).code, len(wired(cloud, vif))) == (0, 2)
    assert sent[1] - sent[0] > 0.25


def test_a_killed_runs_unbind_is_outlasted(cli, cloud, monkeypatch):
    monkeypatch.setattr(policy, 'LONGEST_WRITE', 600)
    vif = bond(cloud)
    cloud.before = lambda method, path: 400 * (len(writes(cloud)) > 1)
    assert results(cli(*SWITCH)) == ['failed']
    cloud.before, slept = cloud.after, []

    def late_unplug(seconds):
        slept.append((round(seconds, -2), len(wired(cloud, vif))))
        cloud.set_vlans(vif.port, None)

    monkeypatch.setattr(time, 'sleep', late_unplug)
    assert (cli(*SWITCH).code, len(wired(cloud, vif))) == (0, 2)
    assert slept == [(600, 2)]


def test_a_port_that_stays_down_is_not_called_rewired(cli, cloud):
    vif = server(cloud, 'leaf-1 e1')
    cloud.after = lambda *call: vif.port.update(status='DOWN')
    (row,) = cli(*SWITCH).rows
    assert (row['Result'], 'still DOWN' in row['Detail']) == ('failed', True)


@pytest.mark.parametrize(('write', 'result'), [(0, 'rewired'), (1, 'partial')])
def test_a_subport_that_does_not_come_back_is_named(cli, cloud, write, result):
    vif = bond(cloud)
    subport = cloud.port(vif.nic, None, device_owner='trunk:subport')
    vif.port['trunk_details'] = {'sub_ports': [{'port_id': subport['id']}]}
    subport['status'] = 'ACTIVE' if write else 'DOWN'
    cloud.after = at_write(cloud, 1, lambda: subport.update(status='DOWN'))
    (row,) = cli(*SWITCH).rows
    assert (row['Result'], 'trunk' in row['Detail']) == (result, True)
    assert (subport['id'] in row['Detail']) == bool(write)


@pytest.mark.parametrize(
    ('away', 'left'),
    [('', ['leaf-1 e1', 'leaf-2 e1']), ('leaf-1', ['leaf-2 e1'])],
)
def test_a_bond_that_stays_down_ends_on_all_it_can(cli, cloud, away, left):
    vif = bond(cloud)
    cloud.vlans['leaf-1 e1'], cloud.away = None, {away}
    cloud.after = lambda *call: vif.port.update(status='DOWN')
    (row,) = cli(*SWITCH).rows
    assert (row['Result'], wired(cloud, vif)) == ('failed', left)
    assert ('without switch leaf-1' in row['Detail']) == bool(away)


def test_one_failure_of_the_other_leaf_is_not_the_end(cli, cloud):
    vif = bond(cloud)
    cloud.vlans['leaf-1 e1'], cloud.away = None, {'leaf-1'}
    cloud.before = at_write(cloud, 4, lambda: 500)
    assert results(cli(*SWITCH)) == ['partial']
    assert wired(cloud, vif) == ['leaf-2 e1']


@pytest.mark.parametrize(
    'which', [['--switch', 'leaf-1'], ['node-0', 'node-1'], ['--switch', 'l3']]
)
def test_of_two_servers_active_on_one_link_one_must_be_named(
    cli, cloud, which
):
    right = server(cloud, 'leaf-1 e1')
    server(cloud, ('l3 e1', 'leaf-1 e1'))
    result = cli('rewire', *which, '--apply')
    assert (result.code, set(results(result))) == (1, {'skipped'})
    assert (writes(cloud), 'node-0 is using' in result.out) == ([], True)
    assert cli('rewire', 'node-0', '--apply').code == 0
    assert wired(cloud, right) == ['leaf-1 e1']


def test_a_half_corrected_swap_within_a_server_is_refused(cli, cloud):
    one, other = server(cloud, 'leaf-1 e1', 'leaf-1 e2')
    other.nic[LINK] = one.nic[LINK]
    result = cli('rewire', 'node-0', '--apply')
    assert (result.code, results(result)) == (1, ['skipped', 'skipped'])
    assert (writes(cloud), 'another NIC' in result.out) == ([], True)


def test_vifs_that_have_always_had_one_link_are_rewired(cli, cloud):
    server(cloud, 'leaf-1 e1', 'leaf-1 e1')
    assert results(cli(*SWITCH)) == ['rewired', 'rewired']


def test_a_run_can_be_finished_when_the_last_server_has_left(cli, cloud):
    moved = server(cloud, 'leaf-1 e2')
    moved.nic[LINK] = link('leaf-3 e2')
    cloud.before = lambda method, path: 503 * (len(writes(cloud)) > 1)
    assert cli(*SWITCH).code == 3
    cloud.before = cloud.after
    assert cli('rewire', '--switch', 'leaf-9', '--apply').code == 2
    assert (cli(*SWITCH).code, wired(cloud, moved)) == (0, ['leaf-3 e2'])


def test_a_vif_that_ironic_moved_to_another_nic_stays_bound(cli, cloud):
    vif = server(cloud, 'leaf-1 e1')
    new = cloud.nic(vif.node, **{LINK: link('leaf-2 e1')})

    def reattach():
        cloud.set_vlans(vif.port, None)
        new['internal_info'] = vif.nic['internal_info']
        vif.nic['internal_info'] = {}
        vif.port['binding:profile'] = {'local_link_information': [new[LINK]]}
        cloud.set_vlans(vif.port, vif.port['network_id'])

    cloud.after = at_write(cloud, 2, reattach)
    assert results(cli(*SWITCH)) == ['changed']
    assert wired(cloud, vif) == ['leaf-2 e1']


@pytest.mark.parametrize(
    ('vif_type', 'result'),
    [('other', 'rewired'), ('binding_failed', 'failed')],
)
def test_a_disabled_port_must_still_be_bound(cli, cloud, vif_type, result):
    vif = server(cloud, 'leaf-1 e1')
    vif.port['admin_state_up'] = False
    then = {'status': 'DOWN', 'binding:vif_type': vif_type}
    cloud.after = lambda *call: vif.port.update(then)
    assert results(cli(*SWITCH)) == [result]


@pytest.mark.parametrize('read', ['ironic/nodes/{node}', 'ironic/ports/{nic}'])
def test_an_outage_between_two_servers_is_ridden_out(cli, cloud, read):
    _, later = server(cloud, 'leaf-1 e1'), server(cloud, 'leaf-1 e2')
    away = read.format(node=later.node['uuid'], nic=later.nic['uuid'])
    once = [503]
    cloud.before = lambda method, path: path == away and once and once.pop()
    assert (results(cli(*SWITCH)), once) == (['rewired', 'rewired'], [])


@pytest.mark.parametrize('state', ['enroll', 'manageable'])
def test_a_node_with_no_operation_to_repeat_says_so(cli, cloud, state):
    cloud.nic(cloud.node(provision_state=state), **{LINK: link('leaf-1 e1')})
    server(cloud, 'leaf-2 e1')
    (row,) = cli(*SWITCH).rows
    assert (row['Result'], 'by hand' in row['Detail']) == ('skipped', True)


@pytest.mark.parametrize(('write', 'result'), [(1, 'unknown'), (2, 'rewired')])
def test_a_port_that_still_has_the_link_is_named(cli, cloud, write, result):
    one, other = server(cloud, 'leaf-1 e1'), server(cloud, 'leaf-1 e2')
    swap(one, other)
    cloud.after = at_write(
        cloud, write, lambda: other.node.update(provision_state='deleting')
    )
    done = cli(*SWITCH)
    assert results(done) == [result, 'changed']
    assert (other.port['id'] in done.rows[0]['Detail']) == (write == 1)

"""``audit --fix``: what it sends, and what it prints however it ends."""

import copy
import json
import os
import signal
import uuid

import pytest

APPLY = 'audit', '--fix', '--apply'


def stale(cloud, **fields):
    link = {'switch_info': 'leaf', 'port_id': f'e{len(cloud.nics)}'}
    node = cloud.node(provision_state='available')
    nic = cloud.nic(node, local_link_connection=link)
    return cloud.port(nic, None, **{'device_owner': 'compute:a'} | fields)


def writes(cloud):
    """But for one try of Neutron's policy, before any other write."""
    found = [call for call in cloud.requests if call[0] != 'GET']
    return found[1:] if found[:1] == [('POST', 'neutron/ports')] else found


def results(result):
    return [row['Result'] for row in result.rows]


def undo(row):
    return json.loads(row['Undo'].split(' ', 2)[2])['port']


def on(method, port, then):
    """A hook for the stand-in, at each such request about the port."""
    return lambda *call: (
        then() if call == (method, f'neutron/ports/{port["id"]}') else None
    )


def test_the_plan_changes_nothing_and_apply_carries_it_out(cli, cloud):
    bound, holder = stale(cloud), stale(cloud, binding_host_id='')
    boot = stale(cloud, device_owner='baremetal:none')
    boot['device_id'] = boot['binding:host_id']
    cloud.ports.remove(
        cloud.port(cloud.nic(cloud.node(provision_state='available')))
    )
    before = copy.deepcopy(cloud.ports)
    named = '--boot-network', ' boot '

    plan = cli('audit', '--fix', *named)
    fixes = [row['Fix'] for row in plan.rows]
    assert fixes == ['unbind', 'reset-mac', 'delete', 'detach']
    assert (plan.code, set(results(plan)), writes(cloud)) == (
        1,
        {'planned'},
        [],
    )

    done = cli('-q', *APPLY, *named)
    assert (done.code, set(results(done))) == (0, {'fixed'})
    assert (bound['binding:host_id'], bound['binding:profile']) == ('', {})
    assert bound['mac_address'][:2] == holder['mac_address'][:2] == 'fa'
    assert boot not in cloud.ports
    for row, port in zip(done.rows, before, strict=False):
        assert undo(row).items() <= port.items()
        assert undo(row)['mac_address'] == port['mac_address']
        assert row['Undo'] in done.err
    unchecked = ['switch was not checked' in r['Detail'] for r in done.rows]
    assert unchecked == [True, False, True, False]
    assert cli('audit').rows == []


def test_an_undo_is_whole_in_both_copies_and_has_no_password(cli, cloud):
    node = cloud.node(provision_state='available')
    option = {'opt_name': '67', 'opt_value': 'http://u:s3cret@192.0.2.1/a?b=c'}
    cloud.port(cloud.nic(node), 'cleaning', extra_dhcp_opts=[option])
    result = cli(*APPLY)
    (row,) = result.rows
    (kept,) = undo(row)['extra_dhcp_opts']
    assert kept['opt_value'] == 'http://192.0.2.1/a?b=c'
    assert row['Undo'] in result.err
    assert 's3cret' not in result.out + result.err


@pytest.mark.parametrize(('known', 'result'), [(0, 'left'), (1, 'fixed')])
def test_no_vif_is_detached_for_another_clouds_neutron(
    cli, cloud, known, result
):
    node = cloud.node(provision_state='available')
    for _ in range(2):
        cloud.ports.remove(cloud.port(cloud.nic(node)))
    cloud.networks[0]['provider:network_type'] = 'vlan'
    if known:
        cloud.port(cloud.nic(cloud.node()))
    assert results(cli(*APPLY)) == [result] * 2
    assert len(writes(cloud)) == 2 * known


def test_a_tenants_own_mac_is_kept_and_what_is_left_gives_1(cli, cloud):
    port = stale(cloud, mac_address='02:00:00:00:00:07')
    cloud.port(cloud.nic(cloud.node()), None, device_owner='')
    result = cli(*APPLY)
    assert (result.code, results(result)) == (1, ['fixed', 'left'])
    assert port['mac_address'] == '02:00:00:00:00:07'


@pytest.mark.parametrize(
    'change',
    [
        {'provision_state': 'deploying', 'target_provision_state': 'active'},
        {'reservation': 'conductor'},
        {'instance_uuid': str(uuid.uuid4())},
    ],
)
@pytest.mark.parametrize('late', [False, True])
def test_a_node_that_sets_out_after_the_plan_is_left_alone(
    cli, cloud, change, late
):
    node = cloud.nodes[stale(cloud)['binding:host_id']]
    look = 'GET', f'ironic/nodes/{node["uuid"]}'

    def set_out(*call):
        if call == look and cloud.requests.count(look) == 1 + late:
            node.update(change)

    cloud.before = set_out
    result = cli(*APPLY)
    assert (result.code, results(result), writes(cloud)) == (
        1,
        ['skipped'],
        [],
    )


@pytest.mark.parametrize('method', ['GET', 'PUT'])
def test_a_port_that_changes_at_the_last_moment_is_left_alone(
    cli, cloud, method
):
    port = stale(cloud)
    cloud.before = on(method, port, lambda: port.update(revision_number=2))
    (row,) = cli(*APPLY).rows
    assert (row['Result'], row['Undo']) == ('skipped', '')
    assert port['binding:host_id']


def test_a_port_that_is_bound_anew_after_its_unbind_keeps_its_mac(cli, cloud):
    port = stale(cloud)
    cloud.after = on(
        'PUT', port, lambda: port.update({'binding:host_id': 'b'})
    )
    assert results(cli(*APPLY)) == ['fixed']
    assert len(writes(cloud)) == 1


def test_an_operation_that_began_during_the_change_is_told(cli, cloud):
    port = stale(cloud)
    node = cloud.nodes[port['binding:host_id']]
    cloud.after = on('PUT', port, lambda: node.update(reservation='c1'))
    assert 'Check that it boots' in cli(*APPLY).rows[0]['Detail']


@pytest.mark.parametrize(
    ('status', 'code', 'expected'),
    [
        (403, 1, ['fixed', 'failed', 'fixed']),
        (500, 1, ['fixed', 'unknown', 'fixed']),
        (504, 3, ['fixed', 'unknown', 'skipped']),
    ],
)
def test_a_repair_that_fails_hides_no_other(
    cli, cloud, status, code, expected
):
    _, port, _ = (stale(cloud) for _ in range(3))
    cloud.before = on('PUT', port, lambda: status)
    result = cli(*APPLY)
    assert (result.code, results(result)) == (code, expected)
    assert f'HTTP {status}' in result.rows[1]['Detail']
    for row in result.rows:
        assert bool(row['Undo']) == (row['Result'] in ('fixed', 'unknown'))


def test_an_unbind_whose_mac_is_not_reset_is_finished_next_time(cli, cloud):
    port = stale(cloud)
    host = port['binding:host_id']
    cloud.before = on('PUT', port, lambda: 400 * (len(writes(cloud)) == 2))
    (row,) = cli(*APPLY).rows
    assert (row['Result'], undo(row)['binding:host_id']) == ('partial', host)
    assert cli(*APPLY).column('Fix', 'Result') == {'reset-mac': 'fixed'}


def test_an_interrupted_run_prints_what_it_has_changed(cli, cloud):
    _, port, _ = (stale(cloud) for _ in range(3))
    cloud.after = on('PUT', port, lambda: os.kill(os.getpid(), signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = cli(*APPLY)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert result.code == 130
    assert results(result) in (
        ['fixed', 'unknown', 'skipped'],
        ['fixed', 'partial', 'skipped'],
    )
    assert undo(result.rows[1])['binding:host_id'] in cloud.nodes


def test_a_node_that_a_project_cannot_see_is_not_taken_for_deleted(cli, cloud):
    cloud.port(cloud.nic(cloud.node()))
    unseen = cloud.port(cloud.nic(cloud.node()))
    del cloud.nodes[cloud.nics.pop()['node_uuid']]
    assert cli(*APPLY).column('Port', 'Result') == {unseen['id']: 'left'}
    cloud.partial = True
    result = cli(*APPLY)
    assert (result.code, result.rows, writes(cloud)) == (0, [], [])
    assert 'deleted nodes were not looked for' in result.err


@pytest.mark.parametrize(
    ('args', 'message'),
    [
        (['--apply'], 'goes with --fix'),
        (['--fix', '--apply', '--boot-network', 'bot'], 'no networks'),
        (['--fix', '--apply', '--boot-network', 'twin'], '2 networks'),
    ],
)
def test_a_wrong_argument_changes_nothing(cli, cloud, args, message):
    stale(cloud)
    result = cli('audit', *args)
    assert (result.code, writes(cloud)) == (2, [])
    assert message in result.err


def test_no_unbind_is_planned_that_neutron_would_refuse(cli, cloud):
    bound, holder = stale(cloud), stale(cloud, binding_host_id='')
    cloud.may_bind = False
    plan = cli('audit', '--fix')
    assert plan.column('Port', 'Result') == {
        bound['id']: 'left',
        holder['id']: 'planned',
    }
    assert 'service role' in plan.column('Port', 'Detail')[bound['id']]
    assert 'Repairable with --fix: 1.' in plan.err


def test_only_the_named_node_is_repaired(cli, cloud):
    other, named = stale(cloud), stale(cloud)
    assert cli(*APPLY, 'node-1').code == 0
    assert (bool(other['binding:host_id']), named['binding:host_id']) == (
        True,
        '',
    )

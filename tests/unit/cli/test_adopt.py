import itertools

import pytest

from ironic_neutron_sync.cli.commands import adopt
from ironic_neutron_sync.cli.nodes import interface_change

APPLY = ('adopt', '--all', '--include-active', '--apply')


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(adopt, '_PAUSE', 0)


def standing(node):
    keys = 'network_interface', 'maintenance', 'maintenance_reason'
    return tuple(node[key] for key in keys)


def outage_after(requests):
    count = itertools.count()
    return lambda method, path: 502 if next(count) >= requests else None


@pytest.mark.parametrize('lost', ['before', 'after'])
def test_a_rerun_finishes_wherever_the_first_run_stopped(cli, cloud, lost):
    for served in itertools.count():
        cloud.nodes.clear()
        plain = cloud.node()
        repaired = cloud.node(maintenance=True, maintenance_reason='fan')
        setattr(cloud, lost, outage_after(served))
        first = cli(*APPLY)
        setattr(cloud, lost, lambda method, path: None)
        assert cli(*APPLY).code == 0
        assert standing(plain) == ('neutron-sync', False, None)
        assert standing(repaired) == ('neutron-sync', True, 'fan')
        if first.code != 3:
            break
    assert first.code == 0
    assert served > 5


def test_an_interrupted_move_can_be_reverted(cli, cloud):
    node = cloud.node(
        network_interface='neutron-sync',
        maintenance=True,
        maintenance_reason=interface_change.REASON,
    )
    assert cli(*APPLY, '--revert').code == 0
    assert standing(node) == ('neutron', False, None)


def test_maintenance_that_an_operator_took_over_stays(cli, cloud):
    node = cloud.node()

    def take_over(method, path):
        if method == 'PATCH':
            node['maintenance_reason'] = 'smoke'

    cloud.after = take_over
    assert cli(*APPLY).code == 0
    assert standing(node) == ('neutron-sync', True, 'smoke')


def test_a_node_that_got_busy_after_the_plan_is_skipped(cli, cloud):
    node = cloud.node(provision_state='available')
    cloud.after = lambda method, path: node.update(
        provision_state='deploying', target_provision_state='active'
    )
    assert cli(*APPLY).rows[0]['Result'] == 'skipped'
    assert standing(node) == ('neutron', False, None)


def test_a_node_deleted_after_the_plan_does_not_stop_the_others(cli, cloud):
    gone, kept = cloud.node(), cloud.node()
    cloud.after = lambda *call: cloud.nodes.pop(gone['uuid'], None) and None
    assert [row['Result'] for row in cli(*APPLY).rows] == ['skipped', 'moved']
    assert kept['network_interface'] == 'neutron-sync'


def test_a_project_is_told_that_all_may_not_be_all(cli, cloud):
    cloud.before = lambda method, path: 403 if 'drivers' in path else None
    blind = cli(*APPLY, '--revert')
    assert (blind.code, 'system-scoped' in blind.err) == (3, True)
    cloud.node()
    assert 'system-scoped' in cli('-q', *APPLY, '--revert').err


def test_a_node_that_an_instance_has_claimed_counts_as_in_use(cli, cloud):
    cloud.node(provision_state='available', instance_uuid='claimed')
    assert '--include-active' in cli('adopt', '--all').rows[0]['Detail']


@pytest.mark.parametrize(
    ('status', 'result'), [(409, 'skipped'), (400, 'failed')]
)
def test_one_refusal_does_not_stop_the_others(cli, cloud, status, result):
    stuck, free = cloud.node(), cloud.node()
    refused = 'PATCH', f'ironic/nodes/{stuck["uuid"]}'
    cloud.before = lambda *call: status if call == refused else None
    done = cli(*APPLY)
    assert [row['Result'] for row in done.rows] == [result, 'moved']
    assert standing(stuck) == ('neutron', False, None)
    assert (done.code, free['network_interface']) == (1, 'neutron-sync')


def test_a_node_left_in_maintenance_is_reported(cli, cloud):
    cloud.node()
    cloud.before = lambda method, path: 409 if method == 'DELETE' else None
    done = cli(*APPLY)
    assert done.code == 1
    assert 'still in maintenance' in done.rows[0]['Detail']


def test_a_mistyped_argument_stops_it_before_any_change(cli, cloud):
    node = cloud.node(provision_state='available')
    assert cli('adopt', '--apply', node['name'], 'typo').code == 2
    assert cli(*APPLY, '-c', 'Typo').code == 2
    assert cli(*APPLY, node['name']).code == 2
    assert cli('adopt', '--apply').code == 2
    assert node['network_interface'] == 'neutron'


@pytest.fixture
def fleet(cloud):
    for group, shard, resource_class in (
        ('rack1', 'East', 'baremetal.gold'),
        ('rack1', 'east', 'small'),
        ('rack2', 'West', 'baremetal.gold'),
        ('', None, None),
    ):
        cloud.node(
            conductor_group=group, shard=shard, resource_class=resource_class
        )


@pytest.mark.parametrize(
    ('filters', 'numbers'),
    [
        (['--conductor-group', 'Rack1'], [0, 1]),
        (['--conductor-group', '', '--all'], [3]),
        (['--shard', 'East, west'], [0, 2]),
        (['--shard', 'east', '--shard', 'West'], [1, 2]),
        (['--resource-class', 'CUSTOM_BAREMETAL_GOLD'], [0, 2]),
        (['--resource-class', 'Small', '--conductor-group', 'rack1'], [1]),
    ],
)
def test_filters_pick_the_nodes(cli, fleet, filters, numbers):
    rows = cli('adopt', '--include-active', *filters).rows
    assert [row['Node'] for row in rows] == [f'node-{n}' for n in numbers]


@pytest.mark.parametrize(
    ('filters', 'message'),
    [
        (['--shard', 'East,north'], 'No node has the shard "north"'),
        (['--shard', 'West', '--conductor-group', 'rack1'], 'all of the'),
        (['--shard', 'West', 'node-0'], 'either nodes'),
    ],
)
def test_a_filter_that_picks_nothing_is_no_success(
    cli, cloud, fleet, filters, message
):
    result = cli('adopt', '--include-active', '--apply', *filters)
    assert (result.code, message in result.err) == (2, True)
    assert all(method == 'GET' for method, _ in cloud.requests)

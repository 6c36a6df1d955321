"""An answer that cannot be used ends a command at once, with its cause."""

import itertools

import pytest

from tests.unit.cli import histories
from tests.unit.cli import stand_in
from tests.unit.cli import test_status_and_wait

GONE = object()


@pytest.mark.parametrize('key', ['uuid', 'id'], ids=['ironic', 'neutron'])
def test_pages_that_point_at_each_other(cli, cloud, monkeypatch, key):
    for _ in range(2):
        cloud.port(cloud.nic(cloud.node()))
    turns, page = itertools.count(), stand_in._page

    def in_circles(items, by, query):
        if by != key:
            return page(items, by, query)
        turn = next(turns)
        return [items[turn % 2]], turn < 50

    monkeypatch.setattr(stand_in, '_page', in_circles)
    result = cli('audit')
    assert (result.code, 'repeats a page' in result.err) == (3, True)
    assert next(turns) == 3


@pytest.mark.parametrize(
    ('command', 'where', 'field', 'value', 'words'),
    [
        (['status'], 'node', 'shard', GONE, 'lacks the field "shard"'),
        (['adopt', '--all'], 'node', 'shard', 5, 'field "shard"'),
        (['explain', 'node-0'], 'node', 'deploy_step', [], '"deploy_step"'),
        (['status'], 'node', 'provision_updated_at', 'soon', 'soon'),
        (['report'], 'node', 'updated_at', 'soon', 'soon'),
        (['audit'], 'nic', 'internal_info', 'x', '"internal_info"'),
        (['audit'], 'port', 'mac_address', None, '"mac_address"'),
        (['status'], 'port', 'binding:host_id', 5, '"binding:host_id"'),
        (['report'], 'entry', 'created_at', 5, '"created_at"'),
    ],
)
def test_a_field_of_the_wrong_form(
    cli, cloud, command, where, field, value, words
):
    node = test_status_and_wait.parked(cloud)
    histories.hold(cloud, node, histories.port())
    record = {
        'node': node,
        'nic': cloud.nics[0],
        'port': cloud.ports[0],
        'entry': cloud.history[node['uuid']][0],
    }[where]
    record[field] = value
    if value is GONE:
        del record[field]
    result = cli(*command)
    assert (result.code, words in result.err) == (3, True)


@pytest.mark.parametrize(
    'command',
    [['status'], ['explain', 'node-0'], ['wait', '--node', 'node-0']],
)
def test_a_redacted_record_is_not_called_damaged(cli, cloud, command):
    node = test_status_and_wait.parked(cloud)
    node['target_provision_state'] = 'active'
    node['driver_internal_info'] = {'content': '** Redacted **'}
    result = cli(*command)
    assert result.code == 3
    assert 'may not read driver_internal_info' in result.err
    assert 'damaged' not in result.out + result.err

"""History from before a summary recorded its error is still read."""

import json

import pytest

from tests.unit import test_stored
from tests.unit.cli import histories
from tests.unit.cli import test_explain

# The rows of five nodes, as the conductor of that commit wrote them.
SAMPLE = (test_stored.SAMPLES / 'history-by-9d9486c.json').read_text()


@pytest.fixture
def nodes(cloud):
    found = {}
    for name, fields in json.loads(SAMPLE).items():
        rows = fields.pop('history')
        found[name], nic = test_explain.cabled(cloud, name=name, **fields)
        nic['local_link_connection'] = histories.LINK | {'port_id': name}
        cloud.history[found[name]['uuid']] = rows
    return found


def explained(cli, name):
    result = cli('explain', name)
    assert result.code == 0
    return test_explain.facts(result)


def test_report_counts_every_hold_and_no_power_on(cli, nodes):
    result = cli('report', '--since', '2026-01-01', '--until', '2026-01-02')
    keys = 'Holds', 'Retries', 'Degraded', 'Failures'
    assert (result.code, 'damaged' in result.err) == (0, False)
    assert {row['Name']: [row[k] for k in keys] for row in result.rows} == {
        'leaf-1': [2, 0, 0, 0],
        'leaf-2': [1, 0, 1, 0],
        'leaf-3': [1, 3, 0, 1],
        'leaf-4': [1, 0, 0, 1],
        'leaf-5': [1, 0, 0, 1],
        'tenant': [3, 0, 0, 2],
        'cleaning': [2, 3, 1, 1],
        'degraded: not_yet': [1, 0, 1, 0],
        'port_failed: refused': [1, 3, 0, 1],
        'timed_out: not_yet': [2, 0, 0, 2],
    }


@pytest.mark.parametrize(
    ('name', 'words'),
    [
        ('passed', 'Powered on 5.0 s after the tenant wait began.'),
        ('degraded', 'Going on without the others.'),
        ('warned', 'Going on, as the mode is warn.'),
    ],
)
def test_the_timeline_has_the_notes_and_the_power_on(cli, nodes, name, words):
    assert str(explained(cli, name)['Timeline']).count(words) == 1


@pytest.mark.parametrize(
    ('name', 'start', 'switch'),
    [
        ('refused', 'Failed to prepare node', 'leaf-3'),
        ('tenant', 'Tenant port', 'leaf-4'),
    ],
)
def test_a_failure_is_traced_to_its_hold(cli, nodes, name, start, switch):
    found = explained(cli, name)['Diagnosis']
    assert found['Cause'].startswith(start)
    assert found['Cause'].count(f'switch {switch}') == 1
    assert f'others fail on {switch}' in found['Next']


def test_without_the_note_the_operator_still_gets_the_link(cli, cloud, nodes):
    del cloud.history[nodes['tenant']['uuid']][-2]
    cause = explained(cli, 'tenant')['Diagnosis']['Cause']
    assert 'leaf-4 Ethernet5 was not ready (not_yet)' in cause


@pytest.mark.parametrize('name', ['passed', 'refused', 'warned'])
def test_a_later_failure_is_not_the_holds(cli, cloud, nodes, name):
    node = nodes[name]
    histories.error(cloud, node, 'No image.')
    at = cloud.history[node['uuid']][-2]['created_at'][:17] + '59+00:00'
    cloud.history[node['uuid']][-1]['created_at'] = at
    node.update(provision_state='deploy failed', provision_updated_at=at)
    found = explained(cli, name)['Diagnosis']
    assert found['Cause'] == 'No image.'
    assert 'no failed wait' in found['Next']

"""A node is found by whatever a page gives."""

import uuid

import pytest

from tests.unit.cli import histories
from tests.unit.cli import test_explain

INSTANCE = '9d0c51f2-6b1e-4c3a-8f57-0a1b2c3d4e5f'
PORT = '3f2a9c1e-5b7d-4e8f-a1c3-9d2e4f6a8b0c'
MAC = '52:54:00:aa:01:02'


@pytest.fixture
def server(cloud):
    cloud.port(cloud.nic(cloud.node()))
    node = cloud.node(instance_uuid=INSTANCE)
    cloud.port(cloud.nic(node, address=MAC), id=PORT)
    return node


@pytest.mark.parametrize(
    'text',
    [
        f' {INSTANCE.upper()} ',
        MAC,
        '52-54-00-AA-01-02',
        '5254.00aa.0102',
        PORT,
        '3F2A9C1E',
        '3f2a9c1e-…',
    ],
)
def test_explain_takes_what_a_page_gives(cli, server, text):
    found = test_explain.facts(cli('explain', text))
    assert found['Node']['UUID'] == server['uuid']


def test_status_and_audit_take_it_too(cli, cloud, server):
    for port in cloud.ports:
        port['status'] = 'DOWN'
    assert 'node-1 is not waiting' in cli('status', MAC).err
    result = cli('audit', MAC)
    assert result.column('Node', 'Port') == {'node-1': PORT}
    assert 'Nodes audited: 1.' in result.err


def test_a_prefix_that_fits_two_nodes_is_refused(cli, cloud, server):
    cloud.port(cloud.nic(cloud.node()), id=PORT[:9] + str(uuid.uuid4())[9:])
    result = cli('explain', PORT[:8])
    assert (result.code, server['uuid'] in result.err) == (2, True)


@pytest.mark.parametrize('text', [INSTANCE, PORT[:8]])
def test_a_failed_spawn_is_found_after_nova_has_cleaned_up(cli, cloud, text):
    for age in 7200, 600:
        node, _ = test_explain.cabled(cloud, provision_state='available')
        histories.hold(
            cloud,
            node,
            histories.refused(id=PORT),
            age=age,
            outcome='port_failed',
            error=test_explain.WHOLE,
            instance=INSTANCE,
        )
        histories.hold(cloud, node, histories.port(), phase='cleaning')
    found = test_explain.facts(cli('explain', text))
    assert found['Node']['Name'] == 'node-1'
    assert test_explain.WHOLE in found['Diagnosis']['Cause']
    assert 'can reach the switch' in found['Diagnosis']['Next']


def test_only_an_id_is_searched_for(cli, cloud, server):
    assert cli('explain', 'nod-1').code == 2
    assert not any('history' in path for _, path in cloud.requests)
    result = cli('explain', 'abcdef12')
    assert (result.code, 'last 7 days' in result.err) == (2, True)


def test_an_instance_that_has_left_is_not_taken_for_the_present_one(
    cli, cloud
):
    node, nic = test_explain.cabled(cloud, instance_uuid=str(uuid.uuid4()))
    histories.hold(cloud, node, histories.port(), age=900, instance=INSTANCE)
    histories.error(cloud, node, 'The image could not be written.', 800)
    histories.hold(cloud, node, histories.port(id=cloud.port(nic)['id']))
    found = test_explain.facts(cli('explain', INSTANCE))['Diagnosis']
    assert 'has left this node' in found['Cause']
    assert 'The image could not be written.' in found['Cause']
    assert 'rewire' not in found['Next']


def test_the_prefix_of_a_present_instance_has_not_left(cli, cloud, server):
    histories.hold(cloud, server, histories.port(), instance=INSTANCE)
    result = cli('explain', INSTANCE[:8])
    assert test_explain.facts(result)['Node']['Name'] == 'node-1'
    assert 'has left' not in result.out + result.err


def test_history_that_is_hidden_is_not_called_empty(cli, cloud):
    cloud.node(provision_state='deploy failed')
    cloud.before = lambda _, path: 403 if 'history' in path else None
    for command in ['explain', PORT[:8]], ['status', '--failed']:
        result = cli(*command)
        assert (result.code, 'may not read' in result.err) == (3, True)

"""Links that two nodes name, and links that may still have a tenant's VLAN."""

import pytest

from ironic_neutron_sync.cli.nodes import link_findings
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import stored
from tests.unit.cli import test_explain
from tests.unit.cli import test_findings

ID = 'aa:bb:cc:00:00:01'
LINK = {'switch_id': ID, 'switch_info': 'leaf', 'port_id': 'e1'}
OTHER = LINK | {'port_id': 'e2'}


@pytest.fixture
def fleet():
    return test_findings.Cloud()


def enrol(cloud, link=LINK, state='active', smart=False, **fields):
    node = cloud.node(provision_state=state, **fields)
    return cloud.nic(node, local_link_connection=link, is_smartnic=smart)


def had_a_tenant(cloud, nic, link=LINK, hindrance=''):
    entry = {'link': link, 'nic': nic['uuid'], 'hindrance': hindrance}
    info = {stored.TENANT_LINKS: [entry]}
    cloud.nodes[nic['node_uuid']]['driver_internal_info'] = info


def found(fleet):
    return [(f.node, f.problem) for f in link_findings.find(fleet.fleet())]


@pytest.mark.parametrize(
    ('link', 'fields', 'shared'),
    [
        (LINK, {'state': 'enroll'}, True),
        (LINK, {'state': 'cleaning', 'reservation': 'conductor'}, True),
        ({'switch_info': ' LEAF', 'port_id': 'E1'}, {}, True),
        ({'switch_id': ID.upper(), 'port_id': 'e1'}, {}, True),
        (LINK | {'switch_info': 'alias'}, {}, True),
        (OTHER, {}, False),
        (LINK | {'hostname': 'dpu'}, {'smart': True}, False),
    ],
)
def test_a_link_that_two_nodes_name(fleet, link, fields, shared):
    enrol(fleet, state='available')
    enrol(fleet, link, **fields)
    both = [('node-0', 'shared-link'), ('node-1', 'shared-link')]
    assert found(fleet) == both * shared


def test_relatives_and_flat_nodes_may_share(fleet):
    parent = enrol(fleet)['node_uuid']
    for _ in range(2):
        enrol(fleet, parent_node=parent)
        enrol(fleet, OTHER, network_interface='flat')
    assert found(fleet) == []


@pytest.mark.parametrize(('nics', 'rows'), [(8, 8), (9, 0)])
def test_a_placeholder_is_not_shared(fleet, nics, rows):
    for _ in range(nics):
        enrol(fleet)
    assert len(found(fleet)) == rows


def test_a_made_up_id_joins_no_switches(fleet):
    for name in 'ab':
        for link in LINK, OTHER:
            enrol(fleet, link | {'switch_info': name})
    assert found(fleet) == []


@pytest.mark.parametrize('switch', ['leaf', 'leaf-{}'])
def test_the_work_grows_with_the_fleet_and_no_faster(monkeypatch, switch):
    calls, port = [], links.port
    monkeypatch.setattr(links, 'port', lambda x: calls.append(1) or port(x))

    def work(size):
        fleet = test_findings.Cloud()
        for number in range(size):
            enrol(fleet, LINK | {'switch_info': switch.format(number)})
        calls.clear()
        assert found(fleet) == []
        return len(calls)

    assert work(120) < 3.3 * work(40)


@pytest.mark.parametrize(
    ('state', 'fields', 'unproven'),
    [
        ('available', {}, True),
        ('clean failed', {}, True),
        ('active', {}, False),
        ('clean wait', {'target_provision_state': 'available'}, False),
    ],
)
def test_a_tenants_link_is_unproven_once_the_tenant_is_gone(
    fleet, state, fields, unproven
):
    nic = enrol(fleet, state=state, **fields)
    fleet.port(nic)
    had_a_tenant(fleet, nic)
    assert found(fleet) == [('node-0', 'unproven')] * unproven


@pytest.mark.parametrize('status', ['ACTIVE', 'DOWN'])
def test_a_link_that_was_left_is_proven_by_its_next_user(cli, cloud, status):
    had_a_tenant(cloud, enrol(cloud, OTHER, 'available'))
    cloud.port(enrol(cloud), status=status)
    rows = [row for row in cli('audit').rows if row['Node'] == 'node-0']
    shown = test_explain.facts(cli('explain', 'node-0'))['Diagnosis']['Cause']
    for text in str(rows), shown:
        assert 'leaf e2' in text
        assert ('leaf e1' in text) == (status == 'DOWN')


def test_an_unproven_link_is_listed_but_is_no_problem(cli, cloud):
    nic = enrol(cloud, state='available')
    had_a_tenant(cloud, nic, hindrance='declined')
    cloud.port(enrol(cloud, OTHER, 'available'), None, device_owner='')
    assert cli('audit', '--fix', '--apply').code == 0
    result = cli('audit')
    (row,) = result.rows
    assert (result.code, row['Link']) == (0, 'switch leaf e1')
    assert 'no trusted mechanism driver' in row['Detail']
    assert 'Problems: 0.' in result.err
    assert 'Unproven links: 1.' in result.err


def test_audit_and_explain_name_the_other_node(cli, cloud):
    cloud.port(enrol(cloud))
    enrol(cloud, state='enroll')
    result = cli('audit')
    assert result.code == 1
    assert 'node-1 (enroll)' in result.column('Node', 'Detail')['node-0']
    diagnosis = test_explain.facts(cli('explain', 'node-1'))['Diagnosis']
    assert 'leaf e1' in diagnosis['Cause']
    assert 'node-0 (active)' in diagnosis['Cause']


@pytest.mark.parametrize('info', [{}, {'content': '** Redacted **'}])
def test_audit_says_if_the_record_is_hidden(cli, cloud, info):
    cloud.port(enrol(cloud, driver_internal_info=info))
    warned = 'Unproven links were not looked for' in cli('audit').err
    assert warned == bool(info)

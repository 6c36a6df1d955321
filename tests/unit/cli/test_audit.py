import uuid

import pytest


def problems(result):
    return {(row['Problem'], row['Port']) for row in result.rows}


def test_a_thousand_nodes_take_tens_of_requests(cli, cloud):
    for _ in range(1000):
        node = cloud.node()
        cloud.port(cloud.nic(node))
        last = cloud.port(cloud.nic(node))
    assert (cli('audit').code, len(cloud.requests) < 50) == (0, True)

    cloud.requests.clear()
    last['status'] = 'DOWN'
    assert problems(cli('audit')) == {('not-active', last['id'])}
    assert len(cloud.requests) < 100
    assert {method for method, _ in cloud.requests} == {'GET'}


def test_an_operation_that_began_between_two_reads_is_no_fault(cli, cloud):
    node = cloud.node(provision_state='available')
    nic = cloud.nic(node)

    def begin(method, path):
        if path.startswith('neutron') and not cloud.ports:
            node.update(provision_state='clean wait')
            cloud.port(nic, 'cleaning')

    cloud.before = begin
    assert cli('audit').rows == []


@pytest.mark.parametrize(
    ('node', 'phase'),
    [
        ({'provision_state': 'rescue wait'}, 'rescuing'),
        ({'provision_state': 'deploy failed'}, 'provisioning'),
        ({'reservation': 'conductor'}, 'tenant'),
        ({'network_interface': 'noop'}, 'tenant'),
        ({'instance_info': {'network_interface': 'noop'}}, 'tenant'),
    ],
)
def test_a_port_that_is_down_for_a_reason_is_no_fault(cli, cloud, node, phase):
    if 'wait' in node.get('provision_state', ''):
        node = node | {'target_provision_state': 'rescue'}
    cloud.port(cloud.nic(cloud.node(**node)), phase, status='DOWN')
    assert cli('audit').rows == []


def test_a_smart_nic_may_be_down_only_while_the_node_is_off(cli, cloud):
    node = cloud.node(power_state='power off')
    link = {'hostname': 'dpu'}
    nic = cloud.nic(node, is_smartnic=True, local_link_connection=link)
    cloud.port(nic, status='DOWN', binding_host_id='dpu')
    assert cli('audit').rows == []
    node['power_state'] = 'power on'
    assert 'still DOWN' in cli('audit').rows[0]['Detail']


def test_a_trunks_subport_is_a_fault_once_the_instance_is_gone(cli, cloud):
    node = cloud.node()
    port = cloud.port(cloud.nic(node), None, device_owner='trunk:subport')
    assert cli('audit').rows == []
    node['provision_state'] = 'available'
    assert problems(cli('audit')) == {('still-bound', port['id'])}


def test_a_boot_port_from_an_earlier_enrolment_is_found(cli, cloud):
    nic = cloud.nic(cloud.node(provision_state='enroll'))
    port = cloud.port(nic, None, binding_host_id=str(uuid.uuid4()))
    assert problems(cli('audit')) == {('left-behind', port['id'])}


def test_a_portgroups_fault_names_every_cable(cli, cloud):
    node = cloud.node()
    group = cloud.nic(node)
    cloud.groups.append(cloud.nics.pop())
    for name in 'leaf-1', 'leaf-2':
        link = {'switch_info': name, 'port_id': 'e1'}
        cloud.nic(
            node, portgroup_uuid=group['uuid'], local_link_connection=link
        )
    cloud.port(group, status='ERROR')
    (row,) = cli('audit').rows
    assert 'switch leaf-1 e1, switch leaf-2 e1' in row['Link']


@pytest.mark.parametrize('phase', ['tenant', None])
@pytest.mark.parametrize('hidden', ['bindings', 'ports'])
def test_credentials_that_see_too_little_get_no_findings(
    cli, cloud, hidden, phase
):
    cloud.port(cloud.nic(cloud.node(provision_state='available')), phase)
    cloud.hide_bindings = True
    if hidden == 'ports':
        cloud.ports.clear()
    result = cli('audit', '--fix', '--apply')
    assert (result.code, result.rows) == (3, [])
    assert 'admin or service role' in result.err
    assert 'Problems' not in result.err


def test_an_admin_may_audit_a_cloud_that_has_no_port_yet(cli, cloud):
    cloud.nic(cloud.node(provision_state='available'))
    cloud.networks[0]['provider:network_type'] = 'vlan'
    assert cli('audit').code == 0


def test_a_listing_is_begun_again_if_its_marker_is_deleted(cli, cloud):
    cloud.port(cloud.nic(cloud.node()))
    listing = 'GET', 'neutron/ports'
    cloud.before = lambda *call: (
        404 if call == listing and cloud.requests.count(call) == 1 else None
    )
    assert cli('audit').code == 0
    assert cloud.requests.count(listing) == 2


def test_a_tenants_ports_with_ironics_owner_are_no_finding(cli, cloud):
    nic = cloud.nic(cloud.node())
    idle = {'binding_host_id': '', 'binding_profile': {}, 'status': 'DOWN'}
    subports = [
        cloud.port(nic, None, mac_address='fa:16:3e:00:00:01', **fields)
        for fields in ({}, idle | {'device_id': nic['uuid']})
    ]
    cloud.port(nic, None, mac_address='fa:16:3e:00:00:02', **idle)
    trunk = {'sub_ports': [{'port_id': port['id']} for port in subports]}
    cloud.port(nic, trunk_details=trunk)
    result = cli('audit')
    assert (result.code, result.rows) == (0, [])

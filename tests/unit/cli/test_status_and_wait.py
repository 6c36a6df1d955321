import uuid

import pytest

from ironic_neutron_sync.model import stored
from tests.unit import test_stored
from tests.unit.cli import histories


def hold(node, port, **fields):
    binding = {
        'port': port['id'],
        'host': node['uuid'],
        'label': '\x1b[2J[red]',
        'tries': test_stored.BINDING['tries'] | {'owed': False},
    }
    bindings = [test_stored.BINDING | binding]
    data = test_stored.FORMAT_2 | {'bindings': bindings, 'delay': 0} | fields
    node['driver_internal_info'] = {stored.KEY: data}
    return data


def parked(cloud, **port_fields):
    node = cloud.node(
        network_interface='neutron-sync',
        provision_state='wait call-back',
        deploy_step={'interface': 'network', 'step': 'wait_for_tenant_ports'},
    )
    port = cloud.port(cloud.nic(node), **port_fields)
    hold(node, port, operation='tenant-gate', phase='tenant')
    return node


def test_a_damaged_record_is_shown_beside_the_others(cli, cloud):
    damaged, whole = parked(cloud), parked(cloud, status='DOWN')
    del damaged['driver_internal_info'][stored.KEY]['bindings']
    result = cli('status')
    causes = result.column('Node', 'Cause')
    assert result.code == 0
    assert 'is damaged' in causes[damaged['name']]
    assert 'still DOWN' in causes[whole['name']]


def test_a_parked_node_with_ready_ports_points_at_its_conductor(cli, cloud):
    parked(cloud)
    assert 'its conductor' in cli('status').rows[0]['Cause']


def test_a_refused_port_is_shown_with_neutrons_answer(cli, cloud):
    node = parked(cloud)
    (binding,) = node['driver_internal_info'][stored.KEY]['bindings']
    binding['tries']['owed'] = True
    assert 'could not be bound (HTTP 500' in cli('status').rows[0]['Cause']


@pytest.mark.parametrize('command', [['status'], ['explain', 'node-0']])
def test_a_port_that_is_no_spare_says_why(cli, cloud, command):
    data = parked(cloud, status='DOWN')['driver_internal_info'][stored.KEY]
    data['bindings'][0].update(need='any', stake='isolation')
    data['proofs'] = ['links', 'port-status']
    out = cli(*command).out
    assert "an earlier tenant's network" in out
    assert 'is enough' not in out


def test_a_port_that_may_be_hidden_is_not_called_deleted(cli, cloud):
    parked(cloud)
    cloud.ports.clear()
    result = cli('status')
    assert (result.code, 'deleted' in result.out) == (3, False)
    cloud.port(cloud.nic(cloud.node()))
    assert 'was deleted' in cli('status').rows[0]['Cause']


def test_a_label_cannot_drive_the_terminal(cli, cloud):
    parked(cloud, status='DOWN')
    assert cli('status').rows[0]['Link'] == '?[2J[red]'


@pytest.mark.parametrize(
    ('interface', 'state', 'recorded', 'phase'),
    [
        ('neutron-sync', 'deploying', 'provisioning', 'provisioning'),
        ('neutron-sync', 'inspecting', 'inspection', 'inspection'),
        ('neutron-sync', 'servicing', 'servicing', 'servicing'),
        ('neutron-sync', 'servicing', 'tenant', 'tenant'),
        ('neutron-sync', 'rescuing', 'rescuing', 'rescuing'),
        ('neutron-sync', 'rescuing', 'tenant', 'tenant'),
        ('neutron-sync', 'unrescuing', 'tenant', 'tenant'),
        ('neutron-sync', 'active', 'tenant', 'tenant'),
        ('flat-sync', 'rescuing', 'tenant', 'rescuing'),
        ('flat-sync', 'cleaning', 'cleaning', 'cleaning'),
        ('neutron-sync', 'deploying', 'tenant', None),
        ('neutron-sync', 'deleting', 'tenant', None),
        ('flat', 'cleaning', 'cleaning', None),
    ],
)
def test_a_wait_in_place_is_derived_from_the_state(
    cli, cloud, interface, state, recorded, phase
):
    node = cloud.node(
        network_interface=interface, provision_state=state, reservation='c1'
    )
    port = cloud.port(cloud.nic(node), recorded, status='DOWN')
    expected = {phase: port['id']} if phase else {}
    assert cli('status').column('Phase', 'Port') == expected
    port['status'] = 'ACTIVE'
    assert cli('status').rows == []


def test_wait_rides_out_an_outage_after_its_first_read(cli, cloud):
    port = cloud.port(cloud.nic(cloud.node()))
    cloud.before = lambda *call: 503 if len(cloud.requests) == 2 else None
    assert cli('wait', port['id']).code == 0
    assert len(cloud.requests) == 3


def test_wait_blames_neutron_for_an_outage_that_lasts(cli, cloud):
    port = cloud.port(cloud.nic(cloud.node()))
    cloud.before = lambda *call: 503 if len(cloud.requests) > 1 else None
    assert cli('wait', port['id'], '--timeout', '0').code == 3


def test_wait_rides_out_an_outage_before_the_node_has_ports(cli, cloud):
    node = cloud.node(
        provision_state='cleaning', target_provision_state='available'
    )
    nic = cloud.nic(node)
    look = 'GET', f'ironic/nodes/{node["name"]}'

    def refuse_the_second_look(*call):
        if call == look and cloud.requests.count(look) == 2:
            cloud.port(nic, 'cleaning')
            return 502

    cloud.before = refuse_the_second_look
    assert cli('wait', '--node', node['name']).code == 0
    assert cloud.requests.count(look) == 3


def test_a_rescued_node_is_on_its_tenant_ports(cli, cloud):
    node = cloud.node(provision_state='rescue')
    port = cloud.port(cloud.nic(node))
    assert cli('wait', '--node', node['name']).rows[0]['Port'] == port['id']


def test_a_redacted_lock_is_not_taken_for_a_lock(cli, cloud):
    node = cloud.node(
        network_interface='neutron-sync', reservation='** Redacted - ... **'
    )
    cloud.port(cloud.nic(node), status='DOWN')
    assert cli('status').rows == []
    assert cli('audit').rows[0]['Problem'] == 'not-active'


def test_wait_does_not_judge_a_vif_by_its_early_binding(cli, cloud):
    node = cloud.node(provision_state='unrescuing', reservation='c1')
    port = cloud.port(cloud.nic(node), binding_vif_type='binding_failed')

    def bind_after_two_reads(*call):
        if cloud.requests.count(('GET', 'neutron/ports')) == 2:
            port['binding:vif_type'] = 'other'

    cloud.after = bind_after_two_reads
    assert cli('wait', '--node', node['name']).code == 0


@pytest.mark.parametrize(
    ('args', 'message'),
    [
        ([], 'either ports or --node'),
        (['twin', '--node', 'node-0'], 'either ports or --node'),
        ([uuid.UUID(int=7)], 'Neutron has no port'),
        ([' '], 'Neutron has no port'),
        (['twin'], '2 ports are named'),
        (['twin', '--timeout', 'nan'], 'not a number of seconds'),
        (['--node', ''], 'Ironic has no node'),
    ],
)
def test_wait_names_a_wrong_argument(cli, cloud, args, message):
    for _ in range(2):
        cloud.port(cloud.nic(cloud.node()), name='twin')
    result = cli('wait', *args)
    assert result.code == 2
    assert message in result.err


@pytest.mark.parametrize(
    ('state', 'phase'),
    [('clean wait', 'cleaning'), ('inspect wait', 'inspection')],
)
def test_a_node_that_is_parked_without_a_step_is_shown(
    cli, cloud, state, phase
):
    node = cloud.node(network_interface='neutron', provision_state=state)
    port = cloud.port(cloud.nic(node), phase, status='DOWN')
    hold(node, port, operation=phase, phase=phase)
    (row,) = cli('status').rows
    assert (row['Phase'], row['Port']) == (phase, port['id'])
    node['clean_step'] = {'step': 'erase_devices'}
    assert (cli('status').rows == []) == (phase == 'cleaning')


def test_a_bind_in_progress_is_shown_while_the_node_is_locked(cli, cloud):
    node = cloud.node(
        network_interface='neutron-sync',
        provision_state='cleaning',
        reservation='one',
    )
    hold(node, {'id': None}, stage='binding')
    assert 'yet to answer' in cli('status').rows[0]['Cause']
    node['reservation'] = None
    assert cli('status').rows == []


def test_a_node_whose_stock_override_gets_our_twin_is_shown(cli, cloud):
    node = cloud.node(
        network_interface='neutron-sync',
        instance_info={'network_interface': 'neutron'},
        provision_state='rescuing',
        reservation='one',
    )
    port = cloud.port(cloud.nic(node), 'rescuing', status='DOWN')
    assert [row['Port'] for row in cli('status').rows] == [port['id']]


@pytest.mark.parametrize('held', [True, False], ids=['held', 'installing'])
def test_anaconda_is_judged_by_its_provisioning_port(cli, cloud, held):
    node = cloud.node(
        network_interface='neutron-sync',
        deploy_interface='anaconda',
        provision_state='deploying' if held else 'wait call-back',
        deploy_step={'interface': 'deploy', 'step': 'deploy'},
        reservation='one' if held else None,
    )
    nic = cloud.nic(node)
    cloud.port(nic, status='DOWN', binding_host_id='')
    port = cloud.port(nic, 'provisioning', status='DOWN' if held else 'ACTIVE')
    if held:
        hold(
            node,
            port,
            operation='in-place',
            phase='provisioning',
            stage='bound',
        )
    shown = [(row['Phase'], row['Port']) for row in cli('status').rows]
    assert shown == [('provisioning', port['id'])] * held
    result = cli('wait', '--node', node['name'], '--timeout', '0')
    assert [row['Port'] for row in result.rows] == [port['id']]
    assert (result.code == 0) is not held


@pytest.mark.parametrize('interface', ['neutron', 'flat'])
@pytest.mark.parametrize('stage', ['binding', 'bound'])
def test_a_stock_node_that_waits_in_place_is_told_by_its_hold(
    cli, cloud, interface, stage
):
    node = cloud.node(
        network_interface=interface,
        provision_state='rescuing',
        reservation='one',
    )
    port = cloud.port(cloud.nic(node), 'rescuing', status='DOWN')
    hold(node, port, operation='in-place', phase='rescuing', stage=stage)
    assert cli('status').column('Phase', 'Port') == {'rescuing': port['id']}


def resource(cloud, path, status='ACTIVE', **fields):
    made = {'id': str(uuid.uuid4()), 'status': status, **fields}
    cloud.resources.setdefault(path, []).append(made)
    return made['id']


def test_wait_takes_other_resources_beside_ports(cli, cloud):
    ids = [
        cloud.port(cloud.nic(cloud.node()))['id'],
        resource(cloud, 'routers', name='edge'),
        resource(cloud, 'floatingips', floating_ip_address='192.0.2.7'),
        resource(cloud, 'fwaas/firewall_groups', 'PENDING_UPDATE'),
    ]
    result = cli(
        *('wait', ids[0], '--router', ' edge', '--router', ids[1].upper()),
        *('--floating-ip', '192.0.2.7', '--firewall-group', ids[3]),
        *('--timeout', '0'),
    )
    assert (result.code, [row['Port'] for row in result.rows]) == (4, ids)
    assert [row['State'] for row in result.rows] == ['ready'] * 3 + ['pending']
    assert 'firewall group was still PENDING' in result.rows[3]['Detail']


@pytest.mark.parametrize(
    ('args', 'code', 'message'),
    [
        (['--trunk', 'broken'], 1, 'went to DEGRADED'),
        (['--trunk', 'absent'], 2, 'no trunk "absent"'),
        (['--trunk', uuid.UUID(int=7)], 2, 'no trunk 0000'),
        (['--router', 'edge'], 2, 'no extension for a router'),
        (['--router', uuid.UUID(int=7)], 2, 'no extension for a router'),
    ],
)
def test_wait_says_what_is_wrong_with_a_resource(
    cli, cloud, args, code, message
):
    resource(cloud, 'trunks', 'DEGRADED', name='broken')
    result = cli('wait', *args)
    assert (result.code, message in result.err) == (code, True)


def test_status_reads_no_nics_of_nodes_that_have_a_hold(cli, cloud):
    for _ in range(20):
        parked(cloud, status='DOWN')
    assert len(cli('status').rows) == 20
    assert cloud.requests == [
        ('GET', 'ironic/nodes'),
        ('GET', 'neutron/ports'),
    ]


def at_custom_step(cloud, status):
    node = cloud.node(
        network_interface='neutron-sync',
        provision_state='wait call-back',
        deploy_step={'interface': 'deploy', 'step': 'await_router'},
    )
    router = resource(cloud, 'routers', status)
    (binding,) = hold(
        node,
        {'id': router},
        operation='custom-step',
        phase='requested',
        step='3:deploy.await_router',
        proofs=['port-status', 'resource-status'],
    )['bindings']
    binding.update(kind='router', host=None)
    node['driver_internal_info']['deploy_step_index'] = 3
    return node, router


def test_a_node_is_parked_at_a_custom_step_and_not_at_the_next(cli, cloud):
    node, router = at_custom_step(cloud, 'ALLOCATING')
    (row,) = cli('status').rows
    assert (row['Phase'], row['Port']) == ('requested', router)
    assert 'router was still ALLOCATING' in row['Cause']
    late = cli('wait', '--node', node['name'], '--timeout', 0)
    assert (late.code, late.column('Port', 'State')) == (
        4,
        {router: 'pending'},
    )
    node['driver_internal_info']['deploy_step_index'] = 4
    assert cli('status').rows == []


@pytest.mark.parametrize('stage', ['parked', 'bound'])
def test_active_ports_that_lack_the_ovn_proof_are_waited_for(
    cli, cloud, stage
):
    node = parked(cloud)
    if stage == 'bound':
        node.update(provision_state='deploying', reservation='one')
    data = node['driver_internal_info'][stored.KEY]
    data.update(stage=stage, proofs=['port-status', 'ovn'])
    data['bindings'][0]['ovn'] = True
    assert 'yet to prove that OVN' in cli('status').rows[0]['Cause']


@pytest.mark.parametrize(('year', 'waits'), [(2000, False), (2999, True)])
def test_so_is_the_end_of_an_unanswered_request(cli, cloud, year, waits):
    link = {'switch_info': 'leaf-1', 'port_id': 'Ethernet7'}
    until = f'{year}-01-01T00:00:00+00:00'
    parked(cloud)['driver_internal_info'][stored.LATE] = [
        {'link': link, 'network': None, 'until': until}
    ]
    cause = cli('status').rows[0]['Cause']
    assert ('leaf-1 Ethernet7 got no answer' in cause) == waits


def test_a_late_subport_is_named(cli, cloud):
    subport = cloud.port(cloud.nic(cloud.node()), status='DOWN')['id']
    trunk = {'sub_ports': [{'port_id': subport}]}
    data = parked(cloud, trunk_details=trunk)['driver_internal_info']
    data[stored.KEY]['proofs'] = ['port-status', 'subports']
    data[stored.KEY]['bindings'][0]['subports'] = True
    assert f'subport {subport} was DOWN' in cli('status').rows[0]['Cause']


def test_the_time_waited_includes_the_bind(cli, cloud):
    data = parked(cloud, status='DOWN')['driver_internal_info'][stored.KEY]
    data['since'] = histories.ago(0).isoformat()
    data['began'] = histories.ago(86400).isoformat()
    assert cli('status').rows[0]['Waited'] >= 86400

import datetime
import sys
import uuid

import pytest

from ironic_neutron_sync import rules
from ironic_neutron_sync import stored


def parked(cloud, **port_fields):
    node = cloud.node(
        network_interface='neutron-sync',
        provision_state='wait call-back',
        deploy_step={'interface': 'network', 'step': 'wait_for_tenant_ports'},
    )
    port = cloud.port(cloud.nic(node), **port_fields)
    wait = stored.StoredWait(
        'attempt',
        stored.Phase.TENANT,
        (rules.Expectation(port['id'], node['uuid'], label='\x1b[2J[red]'),),
        datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC),
    )
    node['driver_internal_info'] = {stored.KEY: wait.dump()}
    return node


def test_a_damaged_record_is_shown_beside_the_others(cli, cloud):
    damaged, whole = parked(cloud), parked(cloud, status='DOWN')
    del damaged['driver_internal_info'][stored.KEY]['ports']
    result = cli('status')
    causes = result.column('Node', 'Cause')
    assert result.code == 0
    assert 'is damaged' in causes[damaged['name']]
    assert 'still DOWN' in causes[whole['name']]


def test_a_parked_node_with_ready_ports_points_at_its_conductor(cli, cloud):
    parked(cloud)
    assert 'its conductor' in cli('status').rows[0]['Cause']


def test_a_port_that_may_be_hidden_is_not_called_deleted(cli, cloud):
    parked(cloud)
    cloud.ports.clear()
    result = cli('status')
    assert (result.code, 'deleted' in result.out) == (3, False)
    cloud.port(cloud.nic(cloud.node()))
    assert 'was deleted' in cli('status').rows[0]['Cause']


@pytest.mark.parametrize(('columns', 'start'), [(80, '- '), (200, '+-')])
def test_a_narrow_terminal_gets_no_table(
    cli, cloud, monkeypatch, columns, start
):
    parked(cloud, status='DOWN')
    monkeypatch.setenv('COLUMNS', str(columns))
    monkeypatch.setattr(sys.stdout, 'isatty', lambda: True)
    assert cli('status', form=()).out.startswith(start)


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

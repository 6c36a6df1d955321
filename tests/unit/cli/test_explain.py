"""``explain``, and what ``status`` and ``wait`` say of a failed node."""

import collections
import dataclasses

import pytest

from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.model import summary
from tests.unit import test_stored
from tests.unit.cli import histories
from tests.unit.cli import test_status_and_wait

WHOLE = f'Tenant port ({histories.LABEL}) could not be bound (HTTP 500).'


def facts(result):
    """Each section's values by field; those of a repeated field are joined."""
    found = collections.defaultdict(lambda: collections.defaultdict(str))
    for row in result.rows:
        found[row['Section']][row['Field']] += str(row['Value'])
    return found


def cabled(cloud, **fields):
    # The credentials are an admin's, so no port listed means none there.
    cloud.networks[0]['provider:network_type'] = 'vlan'
    node = cloud.node(network_interface='neutron-sync', **fields)
    return node, cloud.nic(node, local_link_connection=histories.LINK)


def failed(cloud, reported=WHOLE, age=60):
    """Its boot port is gone, and a power sync has cleared its last_error."""
    since = histories.ago(50).isoformat()
    node, _ = cabled(
        cloud, provision_state='deploy failed', provision_updated_at=since
    )
    histories.entry(cloud, node, 'Of an earlier deploy.', age + 100)
    histories.entry(cloud, node, 'That was try 1 of 4.', age + 1)
    port = histories.refused()
    end = {'outcome': 'port_failed', 'error': WHOLE, 'reported': reported}
    histories.hold(cloud, node, port, age=age, **end)
    if reported:
        histories.error(cloud, node, f'Step failed: {reported}', age)
    histories.error(cloud, node, 'Deploy ended.', age, 'deployment_end')
    return node, port


def test_a_failed_node_is_explained_down_to_its_switch_port(cli, cloud):
    node, port = failed(cloud)
    histories.error(
        cloud, node, 'Power sync failed.', age=5, kind='monitoring'
    )
    result = cli('explain', node['name'])
    found = facts(result)
    assert result.code == 0
    assert {method for method, _ in cloud.requests} == {'GET'}
    assert found['Port 1'] == {
        'Id': port.id,
        'NIC': histories.LABEL,
        'Status': 'not in Neutron any more',
        'Switch': 'leaf-1',
        'Switch port': 'Ethernet7',
        'Driver': 'genericswitch',
        'Last hold': 'not ready after 2.0 s and 4 tries',
    }
    assert found['Diagnosis']['Verdict'] == 'failed'
    assert found['Diagnosis']['Cause'] == f'Step failed: {WHOLE}'
    assert 'can reach the switch' in found['Diagnosis']['Next']
    events = [r['Value'] for r in result.rows if r['Section'] == 'Timeline']
    assert [event.split()[1] for event in events] == [
        *('with', 'wait', 'first', 'was', '2.0', 'failed:', 'sync')
    ]


@pytest.mark.parametrize('command', [['status'], ['wait', '--node']])
def test_a_failed_node_gets_a_row_with_the_cause(cli, cloud, command):
    node, port = failed(cloud)
    result = cli(*command, node['name'])
    (row,) = result.rows
    assert result.code == (command[0] == 'wait')
    assert (row['Port'], row['Link']) == (port.id, histories.LABEL)
    assert WHOLE in row.get('Cause', row.get('Detail'))


def test_failed_nodes_are_all_listed_on_request(cli, cloud):
    names = [failed(cloud)[0]['name'] for _ in range(5)]
    result = cli('status')
    assert (result.rows, 'status --failed' in result.err) == ([], True)
    test_status_and_wait.parked(cloud, status='DOWN')
    causes = cli('status', '--failed').column('Node', 'Cause')
    assert list(causes) == names
    assert all(WHOLE in cause for cause in causes.values())


def test_status_keeps_to_one_switch(cli, cloud):
    failed(cloud), failed(cloud)
    cloud.nics[0]['local_link_connection'] = {'switch_info': 'leaf-2'}
    test_status_and_wait.parked(cloud, status='DOWN')
    result = cli('status', '--failed', '--switch', ' Leaf-1')
    assert list(result.column('Node', 'Cause')) == ['node-1']
    assert cli('status', '--switch', 'leaf-1').rows == []
    assert cli('status', '--switch', 'leaf-9').code == 2


@pytest.mark.parametrize('flags', [[], ['--failed']])
def test_an_empty_list_speaks_only_of_its_switch(cli, cloud, flags):
    cabled(cloud)
    result = cli('status', '--switch', 'leaf-1', *flags)
    assert 'No node on leaf-1 is' in result.err


def test_the_operator_is_told_more_than_the_tenant(cli, cloud):
    node, _ = failed(cloud, 'Port 1234 did not connect')
    cause = cli('status', node['name']).rows[0]['Cause']
    assert WHOLE in cause
    timeline = facts(cli('explain', node['name']))['Timeline']
    assert 'Step failed: Port 1234' in str(timeline)


def test_a_hold_is_blamed_however_long_the_clean_up_took(cli, cloud):
    node, _ = failed(cloud, age=3600)
    histories.error(cloud, node, 'Power sync failed.', 45, 'monitoring')
    node['last_error'] = 'Power sync failed.'
    found = facts(cli('explain', node['name']))['Diagnosis']
    assert found['Cause'] == f'Step failed: {WHOLE}'
    assert 'can reach the switch' in found['Next']


def test_the_same_words_for_the_tenant_can_be_another_failure(cli, cloud):
    node, _ = failed(cloud, 'Network set-up failed', age=200)
    histories.entry(cloud, node, 'A stale port could not be unbound.')
    histories.error(cloud, node, 'Step failed: Network set-up failed')
    found = facts(cli('explain', node['name']))['Diagnosis']
    assert found['Cause'] == 'Step failed: Network set-up failed'


@pytest.mark.parametrize(
    'end',
    [
        {'outcome': 'degraded', 'note': 'Going on without a spare.'},
        {'outcome': 'timed_out', 'error': 'The port was still DOWN.'},
    ],
)
def test_the_timeline_says_what_the_node_went_on_without(cli, cloud, end):
    node, _ = cabled(cloud)
    hold = histories.hold(cloud, node, histories.port(), **end)
    timeline = str(facts(cli('explain', node['name']))['Timeline'])
    assert timeline.count(hold.note or hold.error) == 1


def test_a_hold_in_format_1_is_given_the_nodes_conductor(cli, cloud):
    node = test_status_and_wait.parked(cloud)
    node['driver_internal_info'] = {'neutron_sync': test_stored.FORMAT_1}
    node['conductor'] = 'two'
    assert facts(cli('explain', node['name']))['Hold']['Conductor'] == 'two'


@pytest.mark.parametrize('age', [60, 200])
@pytest.mark.parametrize('reported', [WHOLE, ''], ids=['failed', 'warned'])
def test_a_later_failure_is_not_blamed_on_an_earlier_hold(
    cli, cloud, reported, age
):
    node, _ = failed(cloud, reported, age)
    histories.error(cloud, node, 'No image at http://a:hunter2@store/')
    result = cli('explain', node['name'])
    found = facts(result)['Diagnosis']
    assert found['Cause'].startswith('No image')
    assert 'no failed wait' in found['Next']
    assert 'hunter2' not in result.out


def test_last_months_error_is_not_the_cause_of_todays_failure(cli, cloud):
    node, _ = failed(cloud, age=30 * 86400)
    node['last_error'] = 'The image has the wrong checksum.'
    found = facts(cli('explain', node['name']))['Diagnosis']
    assert found['Cause'] == 'The image has the wrong checksum.'


def test_an_idle_node_is_not_cleared_if_audit_faults_it(cli, cloud):
    node, nic = cabled(cloud, provision_state='available')
    port = cloud.port(nic, None, device_owner='compute:a')
    found = facts(cli('explain', node['name']))['Diagnosis']
    assert found['Verdict'] == 'idle'
    assert port['id'] in found['Cause']
    assert 'the port is bound to it' in found['Cause']
    assert 'audit node-0 --fix' in found['Next']
    assert 'Unbind' not in found['Cause'] + found['Next']


@pytest.mark.parametrize('status', [None, 403], ids=['blind', 'refused'])
@pytest.mark.parametrize(
    ('interface', 'code', 'verdict'),
    [('neutron', 3, 'unknown'), ('noop', 0, 'idle')],
)
def test_an_idle_node_is_not_judged_unseen(
    cli, cloud, status, interface, code, verdict
):
    node = cloud.node(provision_state='available', network_interface=interface)
    nic = cloud.nic(node)
    if interface == 'neutron':
        cloud.ports.remove(cloud.port(nic))
    cloud.before = lambda _, path: status if 'neutron' in path else None
    result = cli('explain', node['name'])
    found = facts(result)['Diagnosis']
    assert (result.code, found['Verdict']) == (code, verdict)
    assert 'missing' not in found['Cause']


def test_without_history_last_error_is_the_cause(cli, cloud):
    node, _ = cabled(cloud, provision_state='error', last_error='It broke.')
    assert (
        'history is off' in facts(cli('explain', 'node-0'))['Hold']['Outcome']
    )
    cloud.before = lambda _, path: 403 if 'history' in path else None
    result = cli('explain', node['name'])
    assert (result.code, facts(result)['Diagnosis']['Cause']) == (
        3,
        'It broke.',
    )


@pytest.mark.parametrize(
    ('fields', 'verdict', 'words'),
    [
        ({}, 'wired', 'show no fault'),
        ({'status': 'ERROR'}, 'not wired', 'Check the switch'),
        ({'binding_profile': {}}, 'not wired', 'never wired'),
    ],
)
def test_an_active_node_is_judged_by_neutron(
    cli, cloud, fields, verdict, words
):
    node, nic = cabled(cloud)
    details = {'bound_drivers': {'0': 'acme'}}
    port = cloud.port(nic, binding_vif_details=details, **fields)
    histories.hold(cloud, node, histories.port(id=port['id']), phase='tenant')
    result = cli('explain', node['uuid'].upper())
    found = facts(result)
    assert (result.code, found['Diagnosis']['Verdict']) == (0, verdict)
    assert words in str(found['Diagnosis'])
    assert found['Port 1']['Driver'] == 'acme'
    assert 'After 2.0 s, the wait passed.' in str(found['Timeline'])


def test_wait_says_that_a_vif_was_never_wired(cli, cloud):
    node, nic = cabled(cloud)
    cloud.port(nic, binding_profile={}, binding_vif_type='binding_failed')
    result = cli('wait', '--node', node['name'])
    assert (result.code, result.rows[0]['State']) == (1, 'failed')
    assert 'attach it again' in result.rows[0]['Detail']
    assert 'local_link_connection' not in result.out + result.err


def test_a_waiting_node_is_explained_even_without_neutron(cli, cloud):
    node = test_status_and_wait.parked(cloud, status='DOWN')
    found = facts(cli('explain', node['name']))
    assert found['Diagnosis']['Verdict'] == 'waiting'
    assert 'still DOWN' in found['Diagnosis']['Cause']
    assert found['Hold']['Outcome'] == 'still waiting'
    cloud.before = lambda _, path: 500 if 'neutron' in path else None
    result = cli('explain', node['name'])
    assert (result.code, facts(result)['Port 1']['Status']) == (3, 'unknown')


@pytest.mark.parametrize('outcome', ['passed', 'timed_out'])
def test_only_a_proof_that_held_is_said_to_have(cli, cloud, outcome):
    node, _ = cabled(cloud)
    hold = histories.held(histories.port(), outcome=outcome)
    hold = dataclasses.replace(hold, active=0.5, proofs={'ovn': 0.25})
    histories.entry(cloud, node, summary.event(hold), kind=summary.EVENT_TYPE)
    timeline = str(facts(cli('explain', node['name']))['Timeline'])
    assert ('ovn proof held after 1.8 s' in timeline) == (outcome == 'passed')


def test_a_router_is_not_taken_for_a_port(cli, cloud):
    node, router = test_status_and_wait.at_custom_step(cloud, 'ERROR')
    assert facts(cli('explain', 'node-0'))['Router 1']['Status'] == 'ERROR'
    node.update(provision_state='deploy failed', driver_internal_info={})
    broken = histories.refused(id=router, label='', switches=(), cause='error')
    end = dict.fromkeys(('error', 'reported'), 'Router went to ERROR.')
    histories.hold(
        cloud, node, broken, outcome='port_failed', phase='requested', **end
    )
    histories.error(cloud, node, 'Router went to ERROR.')
    found = facts(cli('explain', 'node-0'))
    assert found['Resource 1']['Id'] == router
    assert 'Status' not in found['Resource 1']
    assert 'switch' not in found['Diagnosis']['Next']
    assert 'switch' not in cli('report').column('By', 'Name')


def test_a_slow_second_bind_is_not_called_an_interruption(cli, cloud):
    node = test_status_and_wait.parked(cloud, status='DOWN')
    (binding,) = node['driver_internal_info']['neutron_sync']['bindings']
    binding['tries'] = test_stored.BINDING['tries'] | {
        'failure': needs.INTERRUPTED
    }
    assert needs.INTERRUPTED in cli('status').rows[0]['Cause']
    node['reservation'] = 'one'
    assert 'yet to answer' in cli('status').rows[0]['Cause']


def test_people_get_a_page_that_fits_and_stays_text(cli, cloud):
    node, nic = cabled(cloud, provision_state='available')
    nic['local_link_connection'] = histories.LINK | {'port_id': '\x1b[2J'}
    for _ in range(50):
        histories.error(cloud, node, 'Power sync failed. ' * 5)
    out = cli('explain', node['name'], '--max-width', 60, form=()).out
    assert 'switch leaf-1 ?[2J\n' in out
    assert out.startswith('Diagnosis\n  Verdict      idle\n')
    assert max(map(len, out.splitlines())) <= 60


def page(cli, node):
    return ' '.join(cli('explain', node['name'], form=()).out.split())


def test_the_page_opens_with_the_diagnosis_and_says_each_thing_once(
    cli, cloud
):
    advice = 'Check the Neutron server log, and that it can reach the switch.'
    node, _ = failed(cloud, f'{WHOLE} {advice}')
    text = page(cli, node)
    assert text.startswith('Diagnosis Verdict failed Cause Step failed:')
    assert text.index(advice) > text.index(' Next ')
    for fact in WHOLE, advice, '4 tries':
        assert text.count(fact) == 1
    for untrue_or_jargon in 'Bound by', 'port_failed', 'Switch port':
        assert untrue_or_jargon not in text


def test_only_a_port_that_became_ready_was_bound_by_its_driver():
    hold = histories.held(histories.refused(), outcome='port_failed')
    assert 'Bound by' not in summary.sentence(hold)
    assert 'Bound by' in summary.sentence(histories.held(histories.port()))


def test_an_idle_bond_has_nics_and_no_ports(cli, cloud):
    node, first = cabled(cloud, provision_state='available')
    second = cloud.nic(node, local_link_connection=histories.LINK)
    cloud.groups.append(group := cloud.nic(node))
    cloud.nics.remove(group)
    del group['portgroup_uuid']
    first['portgroup_uuid'] = second['portgroup_uuid'] = group['uuid']
    found = facts(cli('explain', node['name']))
    assert 'Port 1' not in found
    assert found['Node']['NIC'].count('in a bond') == 2


@pytest.mark.parametrize('state', ['active', 'deploy failed'])
def test_a_deleted_vif_is_not_blamed_on_the_switch(cli, cloud, state):
    node, nic = cabled(cloud, provision_state=state)
    vif = cloud.port(nic)
    cloud.ports.remove(vif)
    cloud.port(cloud.nic(cloud.node()))
    end = dict.fromkeys(('error', 'reported'), 'HTTP 404')
    refused = histories.refused(id=vif['id'])
    histories.hold(cloud, node, refused, outcome='bind_failed', **end)
    histories.error(cloud, node, 'HTTP 404')
    advice = facts(cli('explain', node['name']))['Diagnosis']['Next']
    assert advice.startswith('Detach the VIF')
    assert 'switch' not in advice


@pytest.mark.parametrize('owed', [False, True])
@pytest.mark.parametrize('command', [['status'], ['explain', 'node-0']])
def test_a_node_left_in_maintenance_is_said_to_be(cli, cloud, command, owed):
    node = test_status_and_wait.parked(cloud, status='ERROR')
    (binding,) = node['driver_internal_info'][stored.KEY]['bindings']
    binding['tries']['owed'] = owed
    node.update(maintenance=True, maintenance_reason='leaf-1 is away')
    out = cli(*command).out
    assert 'Unset maintenance' in out
    assert ('Its last bind had failed (HTTP 500' in out) is owed
    assert 'Check the' not in out


def test_a_damaged_record_does_not_hide_maintenance(cli, cloud):
    node = test_status_and_wait.parked(cloud)
    del node['driver_internal_info'][stored.KEY]['bindings']
    node.update(maintenance=True)
    assert 'Unset maintenance' in cli('explain', 'node-0').out


def test_a_nodes_own_options_are_shown(cli, cloud):
    info = {'neutron_sync_mode': 'Off', 'neutron_sync_timeout': '86400'}
    node, _ = cabled(cloud, provision_state='available', driver_info=info)
    shown = facts(cli('explain', 'node-0'))['Node']['Overrides']
    assert 'neutron_sync_mode=Off, neutron_sync_timeout=86400.' in shown
    result = cli('audit')
    assert (result.code, result.column('Problem', 'Detail')) == (
        0,
        {'override': shown},
    )
    node['driver_info'] = {'neutron_sync_timeout': '10m'}
    assert '"10m"' in facts(cli('explain', 'node-0'))['Diagnosis']['Cause']
    result = cli('audit')
    assert (result.code, result.rows[0]['Problem']) == (1, 'bad-setting')


@pytest.mark.parametrize('note', ['', 'The port is exempt.'])
def test_wired_says_what_it_rests_on(cli, cloud, note):
    node, nic = cabled(cloud)
    port = histories.port(id=cloud.port(nic)['id'])
    basis = facts(cli('explain', 'node-0'))['Diagnosis']['Rests on']
    assert basis == (
        "Neutron's record of its ports. No switch was read. No boot over "
        'these ports was seen.'
    )
    hold = histories.held(port, phase='tenant', note=note)
    hold = dataclasses.replace(hold, proofs={'ovn': 0.25})
    histories.entry(cloud, node, summary.event(hold), kind=summary.EVENT_TYPE)
    boot = boot_summary.BootSummary(
        phase=hold.phase,
        kind=boots.BootKind.INSTANCE,
        outcome=boot_summary.BootOutcome.BOOTED,
        number=1,
        began=histories.ago(50),
        total=9,
        script=boots.Script.READ,
        script_after=9,
        agent_after=None,
        labels=(port.label,),
    )
    text = boot_summary.event(boot)
    histories.entry(cloud, node, text, 40, boot_summary.EVENT_TYPE)
    basis = facts(cli('explain', 'node-0'))['Diagnosis']['Rests on']
    assert ('OVN was proven' in basis, 'seen to boot' in basis) == (
        not note,
        True,
    )


def test_nothing_is_claimed_of_what_is_hidden(cli, cloud):
    node, nic = cabled(cloud, last_error='** Value Redacted - ... **')
    cloud.port(nic)
    cloud.before = lambda _, path: 403 if 'history' in path else None
    found = facts(cli('explain', 'node-0'))['Diagnosis']
    assert 'history' not in found['Next']
    assert 'No boot' not in found['Rests on']
    assert 'Redacted' not in cli('status', 'node-0').err
    node.update(
        provision_state='clean wait',
        target_provision_state='available',
        driver_internal_info={'content': '** Redacted **'},
    )
    assert facts(cli('explain', 'node-0'))['Diagnosis']['Verdict'] == 'unknown'


def test_a_wait_that_failed_in_warn_mode_is_a_cause(cli, cloud):
    node, nic = cabled(cloud)
    port = histories.refused(id=cloud.port(nic)['id'])
    histories.hold(cloud, node, port, outcome='port_failed', error=WHOLE)
    assert WHOLE in facts(cli('explain', 'node-0'))['Diagnosis']['Cause']


def test_a_healthy_node_in_maintenance_is_said_to_be(cli, cloud):
    node, _ = cabled(cloud, provision_state='available', maintenance=True)
    histories.hold(cloud, node, histories.port())
    text = page(cli, node)
    assert 'maintenance unset node-0' in text
    assert text.endswith('the wait passed.')

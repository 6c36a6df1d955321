"""What the commands say of a boot: in progress, repeated, or lost."""

import dataclasses

import pytest

from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.model import tenant_text
from tests.unit import test_stored
from tests.unit.cli import histories
from tests.unit.cli import test_explain

AGENT_STEP = {'interface': 'deploy', 'step': 'deploy'}
BOOT_STEP = {'interface': 'network', 'step': 'wait_for_boot'}
#: Each phase's operation, kind of boot, waiting state and deploy step.
BOOTS = {
    'provisioning': ('agent-boot', 'agent', 'wait call-back', AGENT_STEP),
    'tenant': ('instance-boot', 'instance', 'wait call-back', BOOT_STEP),
    'cleaning': ('cleaning', 'agent', 'clean wait', None),
    'inspection': ('inspection', 'inspection', 'inspect wait', None),
    'rescuing': ('rescue', 'agent', 'rescue wait', None),
    'servicing': ('servicing', 'agent', 'service wait', None),
}
CLEARED = 'show no fault'


class Booting:
    """A node that was powered on 300 s ago, for the second time."""

    def __init__(self, cloud, phase='provisioning', script='unread', **hold):
        operation, kind, state, step = BOOTS[phase]
        self.cloud = cloud
        self.node, nic = test_explain.cabled(
            cloud,
            provision_state=state,
            target_provision_state='active',
            deploy_step=step,
        )
        self.port = cloud.port(nic, phase)
        base = test_stored.load(test_stored.FORMAT_2)
        binding = dataclasses.replace(
            base.bindings[0],
            port=self.port['id'],
            host=self.node['uuid'],
            label=histories.LABEL,
            tries=needs.Tries(count=1),
        )
        boot = boots.Boot(
            kind=boots.BootKind(kind),
            began=histories.ago(300),
            number=2,
            first=histories.ago(900),
            script=boots.Script(script),
            read_at=histories.ago(100) if script == 'read' else None,
        )
        self.hold = dataclasses.replace(
            base,
            operation=operation,
            phase=needs.Phase(phase),
            bindings=(binding,),
            since=boot.began,
            boot=boot,
            **{'stage': holds.Stage.BOOTING} | hold,
        )
        self.info = {stored.KEY: stored.dump(self.hold)}
        self.node['driver_internal_info'] = self.info
        self.wired(301)

    def wired(self, age):
        port = histories.port(id=self.port['id'])
        histories.hold(
            self.cloud, self.node, port, phase=self.hold.phase, age=age
        )

    def end(self, outcome, age=60, called_at=None):
        boot = self.hold.boot
        facts = boots.BootFacts(
            script=boot.script, read_at=boot.read_at, called_at=called_at
        )
        outcome = boot_summary.BootOutcome(outcome)
        entry = boot_summary.summarize(
            self.hold, facts, outcome, histories.ago(age)
        )
        text, kind = boot_summary.event(entry), boot_summary.EVENT_TYPE
        histories.entry(self.cloud, self.node, text, age, kind)
        self.info.clear()
        return entry

    def time_out(self, told=None):
        lost = self.end('lost')
        told = told or lost.error.rstrip('.')
        error = f'{told}. Ironic reports: Timeout reached.'
        histories.error(self.cloud, self.node, error)
        self.node.update(
            provision_state='deploy failed',
            provision_updated_at=histories.ago(60).isoformat(),
            last_error=error,
        )


def explained(cli):
    return test_explain.facts(cli('explain', 'node-0'))


def about(seconds):
    """The tests' NOW is the time at which they were collected."""
    late = histories.NOW.now(histories.NOW.tzinfo) - histories.NOW
    return pytest.approx(seconds + late.total_seconds(), abs=30)


def test_status_shows_each_kind_of_boot_without_asking_neutron(cli, cloud):
    nodes = {phase: Booting(cloud, phase) for phase in BOOTS}
    # A power sync's lock does not make it a wait for ports.
    nodes['cleaning'].node['reservation'] = 'one'
    rows = cli('status').rows
    assert [row['Phase'] for row in rows] == list(BOOTS)
    for row in rows:
        assert row['Port'] == nodes[row['Phase']].port['id']
        assert (row['Try'], row['Script'], row['Left']) == (2, 'unread', None)
        assert row['Waited'] == row['Silent'] == about(300)
    assert [path for _, path in cloud.requests] == ['ironic/nodes']


@pytest.mark.parametrize(
    ('script', 'silent', 'cause', 'advice'),
    [
        ('unread', 300, 'yet to fetch its boot script', 'the cable'),
        ('unknown', 300, 'not known whether', 'the cable'),
        ('read', 100, 'has fetched its boot script', 'the kernel'),
    ],
)
def test_explain_shows_a_boot_in_progress(
    cli, cloud, script, silent, cause, advice
):
    Booting(cloud, script=script)
    found = explained(cli)
    assert (found['Boot']['Try'], found['Boot']['Script']) == ('2', script)
    assert int(found['Boot']['Silent'].removesuffix(' s')) == about(silent)
    assert found['Diagnosis']['Verdict'] == 'booting'
    assert histories.LABEL in found['Diagnosis']['Cause']
    assert cause in found['Diagnosis']['Cause']
    assert advice in found['Diagnosis']['Next']


def test_explain_names_a_port_that_failed_during_the_boot(cli, cloud):
    Booting(cloud).port['status'] = 'ERROR'
    found = explained(cli)['Diagnosis']
    assert (found['Verdict'], 'ERROR' in found['Cause']) == ('booting', True)


def test_a_boot_that_the_node_has_left_behind_means_nothing(cli, cloud):
    step = {'interface': 'deploy', 'step': 'write_image'}
    for phase, fields in (
        ('tenant', {'provision_state': 'active'}),
        ('tenant', {'deploy_step': AGENT_STEP}),
        ('provisioning', {'deploy_step': step}),
        ('provisioning', {'provision_state': 'deploying', 'reservation': 'a'}),
        ('cleaning', {'clean_step': step}),
        ('cleaning', {'provision_state': 'inspect wait'}),
        ('servicing', {'service_step': step}),
        ('inspection', {'inspection_started_at': histories.NOW.isoformat()}),
    ):
        Booting(cloud, phase).node.update(fields)
    for sign in 'agent_secret_token', 'agent_last_heartbeat':
        Booting(cloud).info[sign] = '******'
    assert cli('status').rows == []
    assert explained(cli)['Diagnosis']['Verdict'] == 'wired'


@pytest.mark.parametrize(
    ('info', 'words'), [({}, 'its conductor'), ({'content': '**'}, 'may not')]
)
def test_a_deploy_at_the_boot_step_is_shown_without_its_hold(
    cli, cloud, info, words
):
    Booting(cloud, 'tenant').node['driver_internal_info'] = info
    assert words in cli('status').rows[0]['Cause']


def test_a_parked_repeat_waits_for_its_ports(cli, cloud):
    repeat = Booting(cloud, stage=holds.Stage.PARKED)
    repeat.port['status'] = 'DOWN'
    (row,) = cli('status').rows
    assert (row['Try'], row['Script'], row['Silent']) == (3, None, None)
    assert 'still DOWN' in row['Cause']
    found = explained(cli)
    assert found['Diagnosis']['Verdict'] == 'waiting'
    assert 'try 3' in found['Hold']['Repeats']
    repeat.port['status'] = 'ERROR'
    assert cli('wait', '--node', 'node-0', '--timeout', 0).code == 4
    assert cli('audit').rows == []


def test_the_other_commands_leave_a_booting_node_alone(cli, cloud):
    Booting(cloud, 'tenant')
    assert cli('wait', '--node', 'node-0', '--timeout', 0).code == 0
    assert cli('audit', '--fix', '--apply').rows == []
    for command in ['adopt', '--revert', '--include-active'], ['rewire']:
        (row,) = cli(*command, '--apply', 'node-0').rows
        assert row['Result'] == 'skipped'
    # The POST is rewire's test of its credentials.
    assert {method for method, _ in cloud.requests} <= {'GET', 'POST'}


@pytest.mark.parametrize('told', [None, tenant_text.NO_BOOT])
@pytest.mark.parametrize(
    ('script', 'cause', 'advice', 'wrong'),
    [
        ('unread', 'never fetched its boot script', 'the cable', 'kernel'),
        ('read', 'link, VLAN and DHCP worked', 'the kernel', 'cable'),
    ],
    ids=['dead-cable', 'hung-kernel'],
)
def test_a_failure_for_silence_says_how_far_the_boot_got(
    cli, cloud, told, script, cause, advice, wrong
):
    lost = Booting(cloud, script=script)
    lost.time_out(told)
    found = explained(cli)
    assert (found['Boot']['Result'], found['Boot']['Script']) == (
        'lost',
        script,
    )
    assert found['Port 1']['Id'] == lost.port['id']
    said = found['Diagnosis']
    assert said['Cause'].count(cause) == 1
    assert histories.LABEL in said['Cause']
    assert advice in said['Next']
    assert wrong not in said['Next']
    (row,) = cli('status', 'node-0').rows
    assert (row['Link'], row['Script']) == (histories.LABEL, script)
    assert cause in row['Cause']


def test_a_later_failure_is_not_blamed_on_a_lost_boot(cli, cloud):
    lost = Booting(cloud)
    lost.time_out()
    histories.error(cloud, lost.node, 'No image.', age=55)
    lost.node['last_error'] = 'No image.'
    assert explained(cli)['Diagnosis']['Cause'].startswith('No image.')


@pytest.mark.parametrize('outcome', ['lost', 'repeated'])
def test_a_link_is_not_cleared_until_a_boot_has_got_through(
    cli, cloud, outcome
):
    """As after an abort, or in warn mode."""
    boot = Booting(cloud, 'tenant')
    boot.end(outcome)
    boot.wired(30)
    boot.node.update(provision_state='active', target_provision_state=None)
    found = explained(cli)['Diagnosis']
    assert 'never fetched its boot script' in found['Cause']
    assert CLEARED not in found['Next']
    boot.end('booted', age=10)
    found = explained(cli)
    assert CLEARED in found['Diagnosis']['Next']
    assert 'The node booted' in str(found['Timeline'])


def test_report_gives_the_time_to_each_sign_and_counts_the_boots(cli, cloud):
    for seconds in 210, 220, 290:
        called = histories.ago(300 - seconds)
        Booting(cloud, script='read').end('booted', 5, called)
    Booting(cloud).end('repeated')
    Booting(cloud, 'cleaning').end('lost')
    damaged = Booting(cloud).node
    histories.entry(cloud, damaged, 'Cut sho', kind=boot_summary.EVENT_TYPE)
    result = cli('report', '--by', 'sign', '--by', 'boot')
    keys = 'Holds', 'Median', 'Max', 'Retries', 'Failures'
    assert {r['Name']: [r[key] for key in keys] for r in result.rows} == {
        'provisioning: agent': [3, 220, 290, 0, 0],
        'provisioning: script': [3, 200, 200, 0, 0],
        'provisioning: booted': [3, 295, 295, 0, 0],
        'provisioning: repeated': [1, 240, 240, 1, 0],
        'cleaning: lost': [1, 240, 240, 0, 1],
    }
    assert 'Boots: 5.' in result.err
    assert 'later release: 1.' in result.err

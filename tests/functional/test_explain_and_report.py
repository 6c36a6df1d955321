"""What an operator is shown of one slow and one failing switch among four.

networking-generic-switch works inside the bind request, so a slow switch shows
in no port's status, and a failing one leaves no port to look at.
"""

import dataclasses
import itertools
import re
import time

import pytest

from tests import lab as labs
from tests.functional import cli_helpers as helpers
from tests.functional import monitoring
from tests.functional import wiring
from tests.lab import generic_devices

SLOW, FAILING = 'leaf-3', 'leaf-4'
#: The least that the slow switch takes, in seconds.
STALL = 5
PORTS = itertools.count(1)


@pytest.fixture(scope='module')
def exported(tmp_path_factory):
    return tmp_path_factory.mktemp('metrics')


@pytest.fixture(scope='module')
def lab(make_module_lab, exported):
    return make_module_lab(
        generic_switches=4,
        switch_delay=0.1,
        ironic={
            'neutron': {'timeout': 600},
            **monitoring.exporting_to(exported),
        },
    )


@pytest.fixture(scope='module')
def cli(lab):
    return helpers.runner(lab)


@dataclasses.dataclass
class Fleet:
    slow: labs.Node
    #: Its switch fails three binds, and then works.
    mended: labs.Node
    #: By the phase whose port never binds.
    failed: dict
    #: ``status``, while the slow switch was at work.
    status: list
    #: For how many seconds it was.
    stalled: float


def on(*leaves):
    """A NIC on each switch. Every call takes other switch ports."""
    return [
        labs.Nic(fields={'local_link_connection': link(leaf)})
        for leaf in leaves
    ]


def link(leaf):
    return {
        'switch_id': f'02:00:00:00:00:0{leaf[-1]}',
        'switch_info': leaf,
        'port_id': f'Ethernet{next(PORTS)}',
    }


@pytest.fixture(scope='module')
def fleet(lab, cli):
    devices = generic_devices.Devices(lab.site.root)
    slow = wiring.deployable(lab, on(SLOW, 'leaf-1'))
    healthy = wiring.deployable(lab, on('leaf-1', 'leaf-2'))
    mended = wiring.deployable(lab, on(FAILING), deploy_interface='direct')
    failed = {
        'tenant': wiring.deployable(lab, on(FAILING, 'leaf-2')),
        'provisioning': wiring.deployable(
            lab, on(FAILING), deploy_interface='direct'
        ),
    }
    devices.fail_plugs(mended, times=3)
    for node in failed.values():
        devices.fail_plugs(node.nics[0])
    with devices.stall(slow.nics[0]):
        slow.start_deploy()
        slow.wait_until(
            lambda: lab.journal.records('device', link=slow.links[0]),
            'the slow switch to be reached',
        )
        began = time.monotonic()
        for node in mended, *failed.values(), healthy:
            node.start_deploy()
        status = cli('status', slow.name).rows
        for node in healthy, mended:
            node.wait_for('active')
        for node in failed.values():
            node.wait_for('deploy failed')
        time.sleep(max(0, began + STALL - time.monotonic()))
        stalled = time.monotonic() - began
    slow.wait_for('active')
    return Fleet(slow, mended, failed, status, stalled)


def explained(cli, node):
    result = cli('explain', node.name)
    assert result.code == 0
    found = {}
    for row in result.rows:
        key = row['Section'], row['Field']
        found[key] = f'{found.get(key, "")} {row["Value"]}'.strip()
    return found


def test_status_shows_a_bind_that_is_under_way(fleet):
    (row,) = (r for r in fleet.status if fleet.slow.links[0] in r['Link'])
    assert (row['Node'], row['Phase']) == (fleet.slow.name, 'tenant')
    assert 'yet to answer the request to bind' in row['Cause']


def test_the_time_inside_the_bind_is_recorded(fleet, cli):
    found = explained(cli, fleet.slow)
    assert found['Diagnosis', 'Verdict'] == 'wired'
    assert found['Port 1', 'Driver'] == 'genericswitch'
    assert float(found['Hold', 'Seconds']) >= round(fleet.stalled, 1)
    (entry,) = wiring.notes(fleet.slow, 's in the bind')
    in_the_bind = re.search(r'([\d.]+) s in the bind', entry)[1]
    assert float(in_the_bind) >= round(fleet.stalled, 1)


def test_report_puts_the_two_bad_switches_first(fleet, cli):
    result = cli(
        'report', *(f'--by={by}' for by in ('switch', 'phase', 'cause'))
    )
    rows = {(row['By'], row['Name']): row for row in result.rows}
    switches = [name for by, name in rows if by == 'switch']
    assert result.code == 0
    assert set(switches[:2]) == {SLOW, FAILING}
    assert {
        name: [rows[by, name][key] for key in ('Holds', 'Retries', 'Failures')]
        for by, name in rows
    } == {
        FAILING: [4, 9, 2],
        SLOW: [1, 0, 0],
        'leaf-1': [2, 0, 0],
        'leaf-2': [2, 0, 0],
        'provisioning': [2, 6, 1],
        'tenant': [4, 3, 1],
        'port_failed: refused': [2, 6, 2],
    }
    assert rows['switch', SLOW]['Median'] >= round(fleet.stalled, 1)
    # It shares a node with the slow one, and is not charged for that.
    assert rows['switch', 'leaf-1']['P95'] < rows['switch', SLOW]['Median']


def test_report_counts_the_boots(fleet, cli):
    assert cli('report').column('Name', 'Holds')['provisioning: booted'] == 1


@pytest.mark.parametrize('phase', ['provisioning', 'tenant'])
def test_explain_names_the_switch_its_port_and_the_cause(fleet, cli, phase):
    node = fleet.failed[phase]
    found = explained(cli, node)
    (port,) = (
        section
        for (section, field), value in found.items()
        if (field, value) == ('Switch', FAILING)
    )
    assert f'{FAILING} {found[port, "Switch port"]}' == node.links[0]
    assert re.fullmatch(
        r'not ready after [\d.]+ s and 4 tries', found[port, 'Last hold']
    )
    assert (found['Hold', 'Phase'], found['Hold', 'Tries']) == (phase, '4')
    assert found['Diagnosis', 'Verdict'] == 'failed'
    assert node.links[0] in found['Diagnosis', 'Cause']
    assert 'HTTP 500' in found['Diagnosis', 'Cause']
    assert 'can reach the switch' in found['Diagnosis', 'Next']


@pytest.mark.parametrize(
    ('command', 'column', 'code'),
    [(['status'], 'Cause', 0), (['wait', '--node'], 'Detail', 1)],
)
def test_a_failed_node_gives_json_with_the_cause(
    fleet, cli, command, column, code
):
    node = fleet.failed['tenant']
    result = cli(*command, node.name)
    (row,) = result.rows
    assert result.code == code
    assert node.links[0] in row['Link']
    assert 'HTTP 500' in row[column]


def test_the_metrics_count_failed_binds_and_their_time(fleet, lab, exported):
    expected = {
        'outcome_passed': 4,
        'outcome_port_failed': 2,
        'bind_retries': 9,
        'bind_time_tenant_call_count': 4,
    }

    def complete():
        text = ''.join(f.read_text() for f in exported.glob('*.metrics'))
        found = re.findall(r'^ironic_neutron_sync_(\w+){.*} (.+)', text, re.M)
        metrics = {name: float(value) for name, value in found}
        timed = 'bind_time_tenant_time' in metrics
        return timed and expected.items() <= metrics.items() and metrics

    metrics = lab.wait_until(complete, 'the metrics')
    assert metrics['bind_time_tenant_time'] >= 1000 * fleet.stalled


def test_wait_says_that_an_adopted_nodes_vif_was_never_wired(lab, cli):
    node = wiring.manageable(lab, on('leaf-1'), deploy_interface='ramdisk')
    vif = node.attach_vif()
    node.provision('adopt')
    node.wait_for('active')
    result = cli('wait', '--node', node.name)
    assert (result.code, result.column('Port', 'State')) == (
        1,
        {vif: 'failed'},
    )
    assert 'never wired' in result.rows[0]['Detail']
    assert 'attach it again' in result.rows[0]['Detail']
    assert 'local_link_connection' not in result.out + result.err

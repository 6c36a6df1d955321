import argparse
import datetime

import pytest

from ironic_neutron_sync.cli.commands import report
from ironic_neutron_sync.cli.nodes import hold_stats
from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import summary
from tests.unit.cli import histories

DAY = 86400


def ranked(by, *holds):
    counted = hold_stats.Tallies()
    counted.add('node-1', holds)
    return {line.name: line for line in counted.lines(by)}


def failed(*ports, outcome='port_failed'):
    return histories.held(*ports, outcome=outcome)


def test_a_failing_and_a_slow_switch_come_before_a_rare_failure():
    usual = [
        histories.held(histories.port('busy'), histories.port('fine'))
    ] * 199
    lines = ranked(
        'switch',
        *usual,
        failed(histories.refused('busy')),
        histories.held(histories.port('slow', 45), histories.port('fine')),
        failed(histories.refused('dead'), histories.port('fine')),
    )
    assert list(lines) == ['dead', 'slow', 'busy', 'fine']
    assert lines['dead'][2:] == (1, 2, 2, 3, 0, 1, 2)
    assert lines['fine'][2:] == (201, 2, 2, 0, 0, 0, 2)


def test_the_percentile_is_a_time_that_was_seen():
    holds = [
        histories.held(histories.port(seconds=n)) for n in range(40, 0, -1)
    ]
    line = ranked('phase', *holds)['provisioning']
    assert (line.holds, line.median, line.p95) == (40, 20.5, 38)


@pytest.mark.parametrize(
    ('outcome', 'state', 'cause', 'counts'),
    [
        ('timed_out', 'pending', 'not_yet', (0, 1)),
        ('bind_failed', 'failed', 'refused', (0, 1)),
        ('degraded', 'pending', 'not_yet', (1, 0)),
        ('port_failed', 'pending', 'not_yet', (0, 0)),
        ('port_failed', 'failed', 'deleted', (0, 0)),
        ('timed_out', 'pending', 'unproven', (0, 0)),
        ('neutron_unavailable', 'pending', 'unread', (0, 0)),
    ],
)
def test_a_switch_is_blamed_only_for_its_own_faults(
    outcome, state, cause, counts
):
    hold = failed(histories.port(state=state, cause=cause), outcome=outcome)
    assert ranked('switch', hold)['leaf-1'][6:8] == counts
    whole = (1, 0) if outcome == 'degraded' else (0, 1)
    assert ranked('cause', hold)[f'{outcome}: {cause}'][6:8] == whole


def test_a_hold_counts_once_for_each_switch_or_pair():
    bond = histories.port(switches=('a', 'a', 'b'), tries=2)
    hold = histories.held(
        bond, histories.port('a', 5), histories.port(switches=())
    )
    lines = ranked('switch', hold)
    assert {name: line[2:4] for name, line in lines.items()} == {
        'a': (1, 5),
        'a + b': (1, 2),
        '(none)': (1, 2),
    }
    assert (lines['a + b'].retries, ranked('cause', hold)) == (1, {})


def test_a_bonds_failure_goes_to_the_leaf_whose_boot_port_failed():
    boot = histories.held(
        histories.port('a'), histories.refused('b'), outcome='degraded'
    )
    bond = failed(histories.refused(switches=('a', 'b')))
    for holds in (boot, bond), (bond, boot):
        lines = ranked('switch', *holds)
        failures = [(name, line.failures) for name, line in lines.items()]
        assert failures == [('b', 1), ('a', 0)]


def test_a_bond_is_charged_as_a_pair_where_no_boot_port_tells():
    boot = histories.held(histories.port('a'), histories.port('b'))
    lines = ranked(
        'switch', boot, failed(histories.refused(switches=('b', 'a')))
    )
    failures = [(name, line.failures) for name, line in lines.items()]
    assert failures == [('a + b', 1), ('a', 0), ('b', 0)]


def test_nodes_are_ranked_only_on_request(cli, cloud):
    histories.hold(cloud, cloud.node(), histories.port())
    bad = histories.refused()
    histories.hold(cloud, cloud.node(), bad, outcome='port_failed')
    assert 'node' not in cli('report').column('By', 'Name')
    rows = cli('report', '--by', 'node').column('Name', 'Failures')
    assert list(rows.items()) == [('node-1', 1), ('node-0', 0)]


@pytest.mark.parametrize('sorts', [True, False], ids=['newer', 'ironic-24'])
def test_only_the_period_is_counted_and_read(cli, cloud, sorts):
    cloud.sorts_history = sorts
    node = cloud.node()
    untouched = cloud.node(updated_at=histories.ago(2 * DAY).isoformat())
    for age in [3 * DAY] * 450 + [7200] * 120 + [60]:
        histories.hold(cloud, node, histories.port(), age=age)
    result = cli('report', '--until', '1h', '--by', ' Switch')
    assert (result.code, result.column('Name', 'Holds')) == (
        0,
        {'leaf-1': 120},
    )
    assert result.err.count('\n') == 1
    paths = [path for _, path in cloud.requests if 'history' in path]
    assert len(paths) == (2 if sorts else 3)
    assert untouched['uuid'] not in str(paths)


def test_history_that_is_off_is_said_to_be(cli, cloud):
    cloud.node()
    result = cli('report')
    assert (result.code, result.rows) == (1, [])
    assert '[conductor]node_history is on' in result.err


def test_history_that_was_on_last_week_is_said_to_be_off_too(cli, cloud):
    histories.hold(cloud, cloud.node(), histories.port(), age=7 * DAY)
    assert '[conductor]node_history is on' in cli('report').err


def test_each_gap_in_the_history_is_named(cli, cloud):
    old = histories.ago(30 * DAY).isoformat()
    pruned, hidden = cloud.node(created_at=old), cloud.node()
    since = histories.ago(60).isoformat()
    cloud.node(network_interface='flat-sync', provision_updated_at=since)
    hold = histories.hold(cloud, pruned, histories.port())
    histories.entry(cloud, pruned, 'Cut sho', kind=summary.EVENT_TYPE)
    histories.error(cloud, pruned, summary.event(hold))
    cloud.before = lambda _, path: 403 if hidden['uuid'] in path else None
    result = cli('report', '--by', 'phase')
    assert (result.code, result.rows[0]['Holds']) == (0, 1)
    for words in (
        'no history of it: node-2.',
        'reaches back only to',
        'The history of node-0 begins inside',
        'hidden from these credentials: node-1.',
        'later release: 1.',
    ):
        assert words in result.err


@pytest.mark.parametrize(('status', 'code'), [(503, 0), (500, 3), (403, 3)])
def test_only_a_passing_error_is_ridden_out(cli, cloud, status, code):
    histories.hold(cloud, cloud.node(), histories.port())
    cloud.before = lambda *call: status if len(cloud.requests) == 2 else None
    result = cli('report')
    assert (result.code, bool(result.rows)) == (code, not code)


@pytest.mark.parametrize(
    ('text', 'seconds'),
    [('90m', 5400), (' 1.5 Days ', 129600), ('2w', 14 * DAY)],
)
def test_a_time_ago_is_taken_as_people_type_it(text, seconds, monkeypatch):
    monkeypatch.setattr(report.timeutils, 'utcnow', lambda **_: histories.NOW)
    assert report._time(text) == histories.ago(seconds)


def test_a_date_is_in_utc_unless_it_says_otherwise():
    noon = datetime.datetime(2026, 3, 1, 12, tzinfo=datetime.timezone.utc)
    assert report._time('2026-03-01 12:00') == noon
    assert report._time('2026-03-01T14:00+02:00') == noon


@pytest.mark.parametrize(
    'text', ['', '3600', '3 moons', '-1h', '9' * 20 + 'w']
)
def test_anything_else_is_no_time(text):
    with pytest.raises(argparse.ArgumentTypeError):
        report._time(text)


def test_a_period_that_ends_before_it_begins_is_refused(cli):
    result = cli('report', '--since', '1h', '--until', '2h')
    assert (result.code, 'is empty' in result.err) == (2, True)


def test_a_failure_days_later_does_not_tell_which_leaf():
    bond = histories.held(
        histories.refused(switches=('a', 'b')), outcome='port_failed', age=DAY
    )
    later = histories.held(histories.refused('a'), outcome='degraded')
    assert ranked('switch', later, bond)['a + b'].failures == 1


@pytest.mark.parametrize('script', ['unread', 'read'])
def test_a_boot_that_never_reached_its_script_is_charged_to_its_switch(script):
    boot = boot_summary.BootSummary(
        phase=needs.Phase.PROVISIONING,
        kind=boots.BootKind.AGENT,
        outcome=boot_summary.BootOutcome.LOST,
        number=1,
        began=histories.ago(50),
        total=9,
        script=boots.Script(script),
        script_after=None,
        agent_after=None,
        labels=(histories.LABEL,),
    )
    hold = histories.held(histories.port('a'), histories.port('b', label='x'))
    lines = ranked('switch', boot, hold)
    assert (lines['a'].failures, lines['b'].failures) == (
        script == 'unread',
        0,
    )

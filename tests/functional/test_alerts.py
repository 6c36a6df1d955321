"""Prometheus's own promtool judges the rules and the dashboard's queries.

``tests/plugin/test_exported_metrics.py`` shows that the real exporter has
these metrics.
"""

import re
import subprocess

import pytest
import yaml

from tests.functional import monitoring
from tests.lab import programs

pytestmark = pytest.mark.full

SENT = 'conductor_service_last_payload_timestamp_seconds'
#: A sample a minute, for two hours, from a conductor that has done nothing.
IDLE = {'waits_in_progress': '0x120', SENT: '0+60x120'}


def first(count):
    """As exported: no series at all, until 20 minutes before the end."""
    return f'_x100 {count}x20'


def rising(by):
    return f'7x99 {7 + by}x20'


def timer(name, seconds, count):
    return {
        f'{name}_time': rising(1000 * seconds * count),
        f'{name}_call_count': rising(count),
    }


FAILURES = ('bind_failed', 'port_failed', 'timed_out')
WAITING = {'waits_in_progress': '0x80 2x39'}
#: For each alert, what fires it, and then what only just does not.
CASES = {
    'HoldsFailing': (
        {f'outcome_{each}': first(1) for each in FAILURES}
        | {'outcome_passed': rising(26)},
        {'outcome_timed_out': first(3), 'outcome_passed': rising(28)},
        {'outcome_timed_out': first(2), 'outcome_interrupted': first(5)},
    ),
    'NotAuthorized': (
        {'outcome_not_authorized': first(1)},
        {'outcome_not_authorized': '_x80 1x40'},
        # Prometheus has only now begun to look at an old conductor.
        {'outcome_not_authorized': first(9), 'waits_in_progress': first(0)},
    ),
    'NeutronUnavailable': (
        # The conductor was restarted in between.
        {'outcome_neutron_unavailable': '1x100 stale _x5 1x13'},
        {'outcome_neutron_unavailable': '1x100 stale'},
    ),
    'ReadsFailing': (
        {'neutron_errors': first(20)},
        {'neutron_errors': first(19), 'ovn_errors': rising(19)},
    ),
    'BindsRetried': (
        {'bind_retries': first(5), 'outcome_passed': rising(49)},
        {'bind_retries': first(5), 'outcome_passed': rising(51)},
        {'bind_retries': first(4)},
    ),
    'DegradedBoots': (
        {'outcome_degraded': first(1)},
        {'outcome_degraded': '4x120', 'outcome_passed': first(1)},
    ),
    'BootsLost': (
        {'boots_lost': first(1)},
        {'boots_lost': '4x120', 'boots_booted': rising(50)},
        {'boots_repeated': first(2), 'boots_unseen': first(1)},
    ),
    'BootsRepeated': (
        {'boots_repeated': first(3), 'boots_booted': rising(26)},
        {'boots_repeated': first(3), 'boots_booted': rising(28)},
        {'boots_in_progress': '200x120', 'boots_booted': rising(500)},
    ),
    'HoldsSlow': (
        timer('hold_time_tenant', 121, 3) | timer('hold_time_cleaning', 1, 99),
        timer('hold_time_tenant', 119, 3) | timer('bind_time_tenant', 500, 3),
        timer('hold_time_tenant', 500, 2),
    ),
    'WaitsStuck': (
        WAITING,
        WAITING | {'outcome_passed': first(1)},
        {'waits_in_progress': '0x95 2x24'},
    ),
    'NoEvents': (
        {'woken_by_poll': first(5), 'woken_by_event': '9x120'},
        {'woken_by_poll': first(50), 'woken_by_event': first(1)},
        {'woken_by_poll': first(4), 'woken_by_event': '9x120'},
    ),
    'MetricsStale': (
        {SENT: '0+60x89 5340x30'},
        {SENT: '0+60x91 5460x28'},
    ),
    'MetricsMissing': (
        {'waits_in_progress': '0x85 stale'},
        {'waits_in_progress': '0x95 stale'},
    ),
}


def promtool(*arguments):
    done = subprocess.run(
        [programs.find('promtool', 'prometheus'), *arguments],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def evaluate(tmp_path):
    def evaluate(series, expected):
        """expected has each query's values after two hours, by labels."""
        labels = '{hostname="conductor-1", service="ironic"}'
        names = {n: f'ironic_neutron_sync_{n}' for n in IDLE | series}
        names[SENT] = SENT
        test = {
            'interval': '1m',
            'input_series': [
                {'series': names[name] + labels, 'values': values}
                for name, values in (IDLE | series).items()
            ],
            'promql_expr_test': [
                {
                    'expr': query,
                    'eval_time': '2h',
                    'exp_samples': [
                        {'labels': key, 'value': value}
                        for key, value in samples.items()
                    ],
                }
                for query, samples in expected.items()
            ],
        }
        path = tmp_path / 'test.yml'
        files = [str(monitoring.RULES)]
        path.write_text(yaml.dump({'rule_files': files, 'tests': [test]}))
        promtool('test', 'rules', path)

    return evaluate


def firing(*alerts):
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {query: {f'{{alertname="NeutronSync{a}"}}': 1 for a in alerts}}


def test_the_rules_are_valid():
    promtool('check', 'rules', '--lint-fatal', monitoring.RULES)


def test_each_alert_has_cases_and_is_in_the_manual():
    alerts = [rule['alert'] for rule in monitoring.rules() if 'alert' in rule]
    assert alerts == [f'NeutronSync{name}' for name in CASES]
    assert monitoring.documented('Alerts') == set(alerts)


@pytest.mark.parametrize('alert', CASES)
def test_an_alert_fires_alone(evaluate, alert):
    evaluate(CASES[alert][0], firing(alert))


@pytest.mark.parametrize('alert', CASES)
def test_an_alert_stays_silent(evaluate, alert):
    for series in CASES[alert][1:]:
        evaluate(series, firing())


def test_a_healthy_install_with_no_events_fires_nothing(evaluate):
    busy = (
        'outcome_passed',
        'woken_by_poll',
        'woken_by_start',
        'boots_booted',
    )
    series = dict.fromkeys(busy, '0+3x120') | {'waits_in_progress': '2x120'}
    evaluate(series | timer('hold_time_tenant', 12, 60), firing())


def test_errors_from_ovn_count_too(evaluate):
    evaluate({'ovn_errors': first(20)}, firing('ReadsFailing'))


def test_each_panel_shows_what_happened(evaluate):
    series = {
        'waits_in_progress': '2x120',
        SENT: '0+60x119 7140',
        'outcome_passed': rising(5),
        'outcome_degraded': first(1),
        'outcome_timed_out': first(2),
        'outcome_interrupted': first(4),
        'bind_retries': first(3),
        'ovn_errors': first(6),
        'woken_by_event': rising(6),
        **timer('hold_time_tenant', 50, 2),
        **timer('hold_time_cleaning', 9, 2),
        **timer('bind_time_tenant', 45, 2),
        **timer('active_time_tenant', 3, 2),
        **timer('proof_time_ovn', 2, 2),
        **timer('power_on_time_tenant', 11, 2),
        'boots_in_progress': '7x120',
        'boots_booted': rising(8),
        'boots_repeated': first(2),
        'boots_lost': first(1),
        **timer('script_time_tenant', 90, 2),
        **timer('agent_time_cleaning', 150, 2),
    }
    tenant, conductor = '{phase="tenant"}', '{hostname="conductor-1"}'
    shown = {
        'Holds that passed': {'{}': 0.75},
        'Holds that failed': {'{}': 2},
        'Binds repeated': {'{}': 3},
        'Waiting now': {'{}': 2},
        'Age of the oldest metrics': {'{}': 60},
        'Outcomes': {
            '{outcome="passed"}': 5,
            '{outcome="degraded"}': 1,
            '{outcome="timed_out"}': 2,
            '{outcome="interrupted"}': 4,
        },
        'Waits in progress': {conductor: 2},
        'Binds repeated, by conductor': {conductor: 3},
        'Whole hold': {tenant: 50, '{phase="cleaning"}': 9},
        'In the bind': {tenant: 45},
        'To ACTIVE': {tenant: 3},
        'In each proof': {'{proof="ovn"}': 2},
        'To power-on': {tenant: 11},
        'Failed reads': {'{source="ovn"}': 6},
        'What ended each wait': {'{trigger="event"}': 6},
        'Boots': {
            '{outcome="booted"}': 8,
            '{outcome="repeated"}': 2,
            '{outcome="lost"}': 1,
        },
        'Boots in progress': {conductor: 7},
        'Power-on to the script': {tenant: 90},
        'Power-on to the agent': {'{phase="cleaning"}': 150},
    }
    expected = {}
    for title, query in monitoring.panels():
        query = re.sub(r'\$window|\$__range', '2h', query)
        query = query.replace('$conductor', '.+')
        expected[f'round({query}, 0.25) > 0'] = shown.pop(title)
    assert not shown
    evaluate(series, expected)

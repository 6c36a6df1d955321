"""The benchmark's statistics, verdicts and outputs, on made-up samples."""

import contextlib
import copy
import json

import pytest

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.cli import main
from ironic_neutron_sync.lab.bench import figures
from ironic_neutron_sync.lab.bench import runs
from ironic_neutron_sync.lab.bench import suite


def boot(to_power_on=0.0, lag=0.0, ports=4, delay=2.5):
    return {
        'ports': ports,
        'delay': delay,
        'to_power_on': to_power_on,
        'lag': lag,
    }


def case(ports, cpu, size, poke):
    return {
        'ports': ports,
        'ports_per_wait': 4,
        'cpu': [cpu],
        'bytes': size,
        'pokes': [poke],
    }


PERIODIC = [{'seconds': 0.002, 'statements': 1}]
# Each meets its targets, most of them narrowly.
SAMPLES = {
    'power-on': {
        'stock': [boot(40), boot(42), boot(99), boot(42, delay=9)],
        'ours': [boot(1), boot(4.2), boot(30), boot(10, delay=9)],
        'tuned': [boot(14)],
    },
    'generic-switch': {'stock': [boot(10)], 'ours': [boot(4)]},
    'events': {
        'stock': [boot(lag=7.6, ports=1), boot(lag=8)],
        'ours': [boot(lag=0.15, ports=1), *(boot(lag=0.3) for _ in range(3))],
        'tenant': [0.15],
    },
    'polling': {'poll_interval': 1, 'stock': [9], 'ours': [1.3] * 99 + [5]},
    'parked': {
        'nodes': 200,
        'pool': 50,
        'stock': {'waiting': 47, 'refused': True, 'workers': 47, 'locks': 47},
        'ours': {
            'waiting': 200,
            'refused': False,
            'workers': 0,
            'locks': 0,
            'resumed': 200,
            'lags': [0.5, 2],
        },
        'periodic_task': PERIODIC,
    },
    'load': {
        'ports': 1000,
        'window': 10,
        'handling': [1, 1],
        'batches': [1000, 1000],
        'reads': [1.25, 1.25],
        'stock_handling': [0.02],
    },
    'failures': {'ports': 1000, 'noticed': {'ERROR': [0.04, 0.05, 0.2]}},
    'waiter-alone': {
        'cases': [case(1000, 1, 2e6, 0.004), case(10_000, 11, 2e7, 0.005)]
    },
    'idle': {
        'stock': {'cpu': 0.1, 'window': 10, 'requests': 0},
        'ours': {'cpu': 0.15, 'window': 10, 'requests': 0},
    },
    'middleware': {'back to back': {'stock': [0.004], 'ours': [0.0041]}},
    'costs': {
        'batch': 151,
        'read_one': [0.02],
        'read_batch': [0.095],
        'event_to_read': [0.01],
        'statements': {'parked': [130], 'off': [100]},
        'periodic_task': PERIODIC,
    },
}


@pytest.fixture
def bench(monkeypatch, tmp_path):
    """Run the command, with the samples above in place of a lab."""
    for name, module in suite.MEASURES.items():
        monkeypatch.setattr(module, 'measure', lambda _, n=name: SAMPLES[n])
    return lambda *more: main.main(['bench', '-o', str(tmp_path), *more])


def saved(directory):
    return json.loads((directory / 'bench.json').read_text())


@pytest.mark.parametrize(
    ('count', 'expected'), [(1, 1), (50, 50), (100, 99), (200, 198)]
)
def test_p99_is_by_nearest_rank(count, expected):
    assert figures.percentile(range(count, 0, -1), 99) == expected


@pytest.mark.parametrize(
    ('seconds', 'text'),
    [(42.04, '42 s'), (0.9999, '1 s'), (0.1234, '123 ms'), (5e-5, '50 us')],
)
def test_durations_have_three_digits(seconds, text):
    assert figures.duration(seconds) == text


def test_a_factor_is_never_rounded_up_to_its_target():
    assert figures.times(9.99) == '9.9x'


@pytest.mark.parametrize(
    ('name', 'path', 'value', 'missed'),
    [
        ('power-on', ('ours', 1, 'to_power_on'), 4.3, '2.5 s switch'),
        ('generic-switch', ('ours', 0, 'to_power_on'), 4.1, 'generic'),
        ('events', ('ours', 0, 'lag'), 0.151, '1 port'),
        ('events', ('stock', 0, 'lag'), 7.4, '1 port'),
        ('events', ('ours', slice(1, 4)), [boot(lag=0.31)], '4 ports'),
        ('events', ('ours', 1, 'lag'), 1.1, 'slowest'),
        ('events', ('tenant', 0), 0.151, 'tenant gate'),
        ('polling', ('ours', 0), 1.31, 'p99'),
        ('parked', ('ours', 'refused'), True, 'waiting'),
        ('parked', ('ours', 'workers'), 1, 'Workers'),
        ('parked', ('ours', 'locks'), 1, 'locks'),
        ('parked', ('ours', 'resumed'), 199, 'Resumed'),
        ('load', ('handling', 0), 1.6, 'Neutron'),
        ('load', ('reads', 0), 1.3, 'Wall time'),
        ('waiter-alone', ('cases', 1, 'cpu'), [16], 'CPU'),
        ('waiter-alone', ('cases', 1, 'bytes'), 2.1e7, 'memory'),
        ('waiter-alone', ('cases', 0, 'bytes'), 1e6, 'memory'),
        ('waiter-alone', ('cases', 1, 'pokes'), [0.007], 'poke'),
        ('idle', ('ours', 'requests'), 1, 'requests'),
        ('idle', ('ours', 'cpu'), 0.3, 'core'),
        ('middleware', ('back to back', 'ours'), [0.00421], 'POST'),
    ],
)
def test_a_narrow_miss_fails_its_own_row(name, path, value, missed):
    samples = inner = copy.deepcopy(SAMPLES[name])
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    rows = suite.MEASURES[name].rows(samples)
    (row,) = [row for row in rows if row.met is False]
    assert missed in row.measure


def test_a_run_gives_a_table_json_and_a_plot(bench, tmp_path, capsys):
    assert bench('-f', 'json') == 0
    table = json.loads(capsys.readouterr().out)
    assert table[0] == {
        'Measure': 'Request to power-on, 4 ports, 2.5 s switch',
        'Stock': '42 s',
        'Ours': '4.2 s (10.0x)',
        'Target': '10x sooner',
        'Met': 'yes',
    }
    assert {row['Met'] for row in table} == {'yes', '-'}
    cells = {row[column] for row in table for column in ('Stock', 'Ours')}
    assert {'200% (calculated)', '47, then 503', '50 ms (200 ms)'} < cells
    assert {'500 us', '30 SQL (on top of 100)'} < cells
    data = saved(tmp_path)
    assert {k: v['samples'] for k, v in data['measures'].items()} == SAMPLES
    assert all(measure['method'] for measure in data['measures'].values())
    assert data['hardware']['cores']
    assert data['versions']['ironic']
    assert (tmp_path / 'bench.png').read_bytes().startswith(b'\x89PNG')


def test_only_takes_names_as_typed_and_leaves_no_old_plot(bench, tmp_path):
    (tmp_path / 'bench.png').touch()
    assert bench('--quick', '--only', ' Waiter_Alone', '--only', 'idle') == 0
    assert list(saved(tmp_path)['measures']) == ['waiter-alone', 'idle']
    assert saved(tmp_path)['sizes']['ports'] == runs.QUICK.ports
    assert not (tmp_path / 'bench.png').exists()


def test_a_failed_measure_spares_the_others(
    bench, monkeypatch, tmp_path, capsys
):
    def fail(run):
        raise labs.LabError('neutron exited')

    monkeypatch.setattr(suite.MEASURES['events'], 'measure', fail)
    assert bench('--only', 'events', '--only', 'idle') == 1
    shown = capsys.readouterr()
    assert 'events could not be measured: neutron exited' in shown.err
    assert 'not taken' in shown.out
    assert saved(tmp_path)['measures']['idle']['samples'] == SAMPLES['idle']


def test_bad_arguments_are_refused_before_any_work(bench, tmp_path, capsys):
    assert bench('--only', 'speed') == 2
    assert "no measure 'speed'. Choose from" in capsys.readouterr().err
    (tmp_path / 'file').touch()
    assert bench('-o', str(tmp_path / 'file')) == 2
    assert 'Cannot write to the directory' in capsys.readouterr().err
    assert not (tmp_path / 'bench.json').exists()


def test_the_help_names_every_measure(capsys):
    main.main(['help', 'bench'])
    text = ''.join(capsys.readouterr().out.split())
    assert [name for name in suite.MEASURES if name not in text] == []


def test_a_shared_setup_ends_before_another_lab_starts():
    happened = []

    @contextlib.contextmanager
    def setup(run):
        happened.append('start')
        yield object()
        happened.append('stop')

    run = runs.Run(runs.QUICK)
    assert run.shared(setup) is run.shared(setup)
    run.lab()
    assert happened == ['start', 'stop']

"""The benchmark's statistics, verdicts and outputs, on made-up samples."""

import contextlib
import copy
import json
import threading

import pytest

from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.plugin import workqueue
from ironic_neutron_sync.waiter import clocks
from tests import lab as labs
from tests.bench import __main__
from tests.bench import figures
from tests.bench import probe
from tests.bench import probing
from tests.bench import runs
from tests.bench import shares
from tests.bench import suite
from tests.bench import trials
from tests.lab import generic_devices


def boot(to_power_on=0.0, lag=0.0):
    return {'to_power_on': to_power_on, 'lag': lag}


def deploys(count, failures):
    return {
        'deploys': count,
        'attempts': 3 * count,
        'failed_attempts': count // 2,
        'failures': [{'state': 'deploy failed'}] * failures,
    }


def operations(one_nic, four_nics):
    """A deploy, a cleaning and a ramdisk deploy, for each number of NICs."""
    return [
        {'kind': kind.name, 'nics': nics, 'seconds': took, 'ipmi_commands': 9}
        | {'switch': 10, 'pauses': 20, 'rest': took - 30}
        | {'power_ons': [20, 30][: len(kind.networks)]}
        for nics, times in ((1, one_nic), (4, four_nics))
        for kind, took in zip(trials.KINDS, times, strict=True)
    ]


def guarded(nics, on, off):
    return {
        'nics': nics,
        'on': [{'checks': on, 'to_bind': 0.5}],
        'off': [{'checks': off, 'to_bind': 0.5}],
    }


def handed_over(on, sessions):
    return {
        'stock': [{'seconds': 12, 'sessions': 4}],
        'off': [{'seconds': 10, 'sessions': 4}],
        'on': [{'seconds': on, 'sessions': sessions}],
    }


PERIODIC = [{'seconds': 0.002, 'statements': 1}]
ALL_PXE = 'every NIC has the PXE flag'
PILE = {
    'nodes': 200,
    'pool': 50,
    'stock': {
        'waiting': 47,
        'refused': True,
        'workers': 47,
        'locks': 47,
        'most_locks': 47,
    },
    'ours': {
        'waiting': 200,
        'parked': 200,
        'threads': ['neutron-sync', 'neutron-sync-waiter'],
        'refused': False,
        'workers': 0,
        'locks': 0,
        'most_locks': 2,
        'resumed': 200,
        'lags': [0.5, 2],
    },
    'periodic_task': PERIODIC,
}
SERVED = {
    'started': 400,
    'failed': 325,
    'booted': 75,
    'during': [{'workers': 20, 'seconds': 1}, {'workers': 95, 'seconds': 2}],
    'after': [{'workers': 20, 'seconds': 1}],
    'new_cleaning': True,
}
QUIET = {'workers': 0, 'locks': 0, 'requests': 0, 'cpu': 0.3, 'window': 60}
# Each meets its targets, most of them narrowly.
SAMPLES = {
    'production': {
        'switch': 10,
        'busy': 0.25,
        'stock': operations((100, 60, 40), (220, 120, 70)),
        'ours': operations((101.9, 60, 35), (110, 66, 44)),
        # So the floors are 100, 60 and 40 s.
        'noop': operations((70, 40, 30), (70, 40, 30)),
    },
    'generic-switch': {'stock': [boot(10)], 'ours': [boot(4)]},
    'events': {
        'stock': [boot(lag=8)],
        'ours': [boot(lag=0.3) for _ in range(3)],
    },
    'parked': PILE,
    'parked-cleanings': PILE,
    'boots-watched': {
        'nodes': 200,
        'watched': 200,
        'instances': 100,
        'active': 100,
        'stock': QUIET,
        'ours': QUIET | {'cpu': 0.6},
    },
    'outage-cleanings': {'nodes': 400, 'stock': SERVED, 'ours': SERVED},
    'flaky-switch': {
        'share': 0.2,
        'hopeless': {'boot port': 9, 'VIF': 15},
        'stock': deploys(50, 18),
        'ours': deploys(200, 2),
    },
    'outage': {
        'nodes': 200,
        'outage': 70,
        'resumed': 200,
        'requests': {
            'before': [0.5, 1.5],
            'during': [],
            'after': [0.9, 1, 1.1],
            'going_on': [3],
        },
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
    'commands': {
        name: [
            {'nodes': 500, 'runs': [{'seconds': 3, 'bytes': 90e6}]},
            {'nodes': 5000, 'runs': [{'seconds': seconds, 'bytes': 299e6}]},
        ]
        for name, seconds in [('status', 29), ('audit', 29), ('report', 45)]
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
        'statements': {'parked': [130], 'off': [100], 'stock': [90]},
        'periodic_task': PERIODIC,
    },
    'link-guard': {
        'database': 'SQLite',
        'fleets': {
            'any': [guarded(1000, 0.01, 0.005), guarded(10_000, 0.099, 0.05)]
        },
    },
    'hand-over': {
        ALL_PXE: handed_over(10.4, 4),
        'other': handed_over(13, 5),
    },
}


@pytest.fixture
def bench(monkeypatch, tmp_path):
    """Run the command, with the samples above in place of a lab."""
    for name, module in suite.MEASURES.items():
        monkeypatch.setattr(module, 'measure', lambda _, n=name: SAMPLES[n])
    return lambda *more: __main__.main(['-o', str(tmp_path), *more])


def saved(directory):
    return json.loads((directory / 'bench.json').read_text())


@pytest.mark.parametrize(
    ('seconds', 'text'),
    [(42.04, '42 s'), (0.9999, '1 s'), (0.1234, '123 ms'), (5e-5, '50 us')],
)
def test_durations_have_three_digits(seconds, text):
    assert figures.duration(seconds) == text


@pytest.mark.parametrize(
    ('moments', 'expected'),
    [([], 0), ([0, 1, 2], 1), ([1.1, 5, 0.9, 1.8, 0], 3)],
)
def test_a_peak_is_found_across_the_turn_of_a_second(moments, expected):
    assert figures.peak(moments) == expected


def test_a_lock_or_a_thread_is_held_only_if_every_look_finds_it():
    looks = [
        {
            'locks': ['stuck', f'nudged {number}'],
            'jobs': [1, 100 + number],
            'threads': ['waiter/2', f'job/{100 + number}'],
            'in_pools': busy,
        }
        for number, busy in enumerate((4, 3, 5))
    ]
    assert probing.held(looks) == {
        'locks': 1,
        'most_locks': 2,
        'workers': 4,
        'threads': ['waiter/2'],
    }


def test_a_flaky_device_fails_its_share_and_forgets_each_failure():
    def failing(links, earlier, seed=1):
        order = [{'share': 0.2, 'seed': seed}]
        return [
            link
            for link in links
            if generic_devices.fails(order, link, 'plug', earlier)
        ]

    links = [f'leaf-1 Ethernet{number}/1' for number in range(5000)]
    first = failing(links, 0)
    assert len(first) / len(links) == pytest.approx(0.2, abs=0.02)
    assert len(failing(first, 1)) / len(first) == pytest.approx(0.2, abs=0.04)
    assert first == failing(links, 0) != failing(links, 0, seed=2)


def test_a_factor_is_never_rounded_up_to_its_target():
    assert figures.times(9.99) == '9.9x'


@pytest.mark.parametrize(
    ('name', 'path', 'value', 'missed'),
    [
        ('production', ('ours', 0, 'seconds'), 102.1, 'deploy, 1 NIC'),
        ('production', ('ours', 3, 'seconds'), 110.1, '(70 s + 3 x 10 s)'),
        ('production', ('ours', 4, 'seconds'), 66.1, '(40 s + 2 x 10 s)'),
        ('production', ('ours', 5, 'seconds'), 44.1, '(30 s + 1 x 10 s)'),
        ('production', ('ours', 2, 'ipmi_commands'), 10, 'IPMI'),
        ('production', ('ours', 0, 'power_ons', 1), 30.7, 'on: deploy, 1'),
        ('production', ('ours', 5, 'power_ons', 0), 20.5, 'on: ramdisk'),
        ('boots-watched', ('watched',), 199, 'watched'),
        ('boots-watched', ('ours', 'workers'), 1, 'Workers'),
        ('boots-watched', ('ours', 'locks'), 1, 'locks'),
        ('boots-watched', ('ours', 'requests'), 1, 'requests'),
        ('boots-watched', ('active',), 99, 'active'),
        ('generic-switch', ('ours', 0, 'to_power_on'), 4.1, 'generic'),
        ('events', ('ours', slice(0, 3)), [boot(lag=0.31)], '4 ports'),
        ('events', ('ours', 1, 'lag'), 1.1, 'slowest'),
        ('parked', ('ours', 'refused'), True, 'waiting'),
        ('parked', ('ours', 'workers'), 1, 'Workers'),
        ('parked', ('ours', 'locks'), 1, 'locks'),
        ('parked', ('ours', 'resumed'), 199, 'Resumed'),
        ('parked', ('ours', 'parked'), 199, '200 nodes'),
        ('parked-cleanings', ('ours', 'parked'), 199, '200 cleanings'),
        ('parked-cleanings', ('ours', 'refused'), True, '200 cleanings'),
        ('parked-cleanings', ('ours', 'workers'), 1, 'Workers'),
        ('parked-cleanings', ('ours', 'locks'), 1, 'locks'),
        ('parked-cleanings', ('ours', 'resumed'), 199, 'Resumed'),
        ('flaky-switch', ('ours',), deploys(200, 3), 'succeed'),
        ('flaky-switch', ('hopeless', 'VIF'), 15.1, 'cannot work'),
        ('outage', ('resumed',), 199, 'gone on'),
        ('outage-cleanings', ('nodes',), 401, 'accepted'),
        ('outage-cleanings', ('ours', 'during', 1, 'seconds'), None, 'in the'),
        ('outage-cleanings', ('ours', 'booted'), 74, 'failed + booted'),
        ('outage-cleanings', ('ours', 'after', 0, 'seconds'), None, 'after'),
        ('outage-cleanings', ('ours', 'new_cleaning'), False, 'New'),
        ('load', ('handling', 0), 1.6, 'Neutron'),
        ('load', ('reads', 0), 1.3, 'Wall time'),
        ('commands', ('audit', 1, 'runs', 0, 'seconds'), 30, 'time'),
        ('commands', ('status', 1, 'runs', 0, 'bytes'), 3e8, 'memory'),
        ('commands', ('report', 1, 'runs', 0, 'seconds'), 46, 'report'),
        ('idle', ('ours', 'requests'), 1, 'requests'),
        ('idle', ('ours', 'cpu'), 0.3, 'core'),
        ('middleware', ('back to back', 'ours'), [0.00421], 'POST'),
        ('link-guard', ('fleets', 'any', 1, 'off', 0, 'checks'), 0.048, '10,'),
        ('link-guard', ('fleets', 'any', 0, 'on', 0, 'checks'), 0.009, 'grow'),
        ('hand-over', (ALL_PXE,), handed_over(10.6, 4), 'PXE'),
        ('hand-over', (ALL_PXE,), handed_over(10, 5), 'PXE'),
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


@pytest.mark.parametrize(('took', 'text'), [(110, '1.10x'), (110.1, '1.11x')])
def test_production_takes_medians_and_never_rounds_a_miss_away(took, text):
    samples = copy.deepcopy(SAMPLES['production'])
    deploy = samples['ours'].pop(3)
    samples['ours'] += [deploy | {'seconds': s} for s in (1, took, 900)]
    _, _, by_stock, by_floor, *_ = suite.MEASURES['production'].rows(samples)
    assert by_stock.measure == 'Production: deploy, 4 NICs'
    assert (by_stock.stock, by_stock.ours) == ('220 s', '110 s (2.00x)')
    assert (by_floor.stock, by_floor.ours) == ('2.20x', text)


@pytest.mark.parametrize(
    ('commands', 'sessions', 'session', 'expected'),
    [
        ([1, 6.5, 12], [], 10, (0, 10, 30)),
        # Sessions side by side count once, and hide the pause beside them.
        ([0, 5, 20], [8, 6, 7], 10, (12, 5, 23)),
        ([0, 25], [1, 12], 10, (20, 0, 20)),
        ([0, 5], [1], 2, (2, 3, 35)),
        # A cleaning ends with an unplug.
        ([0], [30], 10, (10, 0, 30)),
    ],
)
def test_no_second_is_counted_twice(commands, sessions, session, expected):
    found = shares.divide(40, commands, sessions, session)
    assert (found['switch'], found['pauses'], found['rest']) == expected


def test_a_run_gives_a_table_json_and_a_plot(bench, tmp_path, capsys):
    assert bench('-f', 'json') == 0
    table = json.loads(capsys.readouterr().out)
    assert table[0]['Measure'] == 'Production: deploy, 1 NIC'
    assert next(row for row in table if 'generic' in row['Measure']) == {
        'Measure': 'Request to power-on, 4 generic switches',
        'Stock': '10 s',
        'Ours': '4 s (2.5x)',
        'Target': '2.5x sooner',
        'Met': 'yes',
    }
    assert {row['Met'] for row in table} == {'yes', '-'}
    cells = {row[column] for row in table for column in ('Stock', 'Ours')}
    assert {'200% (calculated)', '47, then 503', '50 ms (200 ms)'} < cells
    assert {'32 of 50 (64.0%)', '198 of 200 (99.0%)', '3 a second'} < cells
    assert {'500 us', '30 SQL (on top of 100)'} < cells
    assert {'90', '130 parked, 100 with mode off'} < cells
    data = saved(tmp_path)
    assert {k: v['samples'] for k, v in data['measures'].items()} == SAMPLES
    assert all(measure['method'] for measure in data['measures'].values())
    assert data['hardware']['cores']
    assert data['versions']['ironic']
    assert (tmp_path / 'bench.png').read_bytes().startswith(b'\x89PNG')


def test_only_takes_names_as_typed_and_leaves_no_old_plot(bench, tmp_path):
    (tmp_path / 'bench.png').touch()
    assert bench('--quick', '--only', ' Flaky_Switch', '--only', 'idle') == 0
    assert list(saved(tmp_path)['measures']) == ['flaky-switch', 'idle']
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
    with pytest.raises(SystemExit):
        __main__.main(['--help'])
    text = ''.join(capsys.readouterr().out.split())
    assert [name for name in suite.MEASURES if name not in text] == []


def test_the_probe_counts_running_resumes_but_not_their_timer():
    def await_resumes(count):
        waiting.until(
            lambda: len(probe.job_threads()) == count, 'resumes', timeout=10
        )

    queue = workqueue.ThreadedQueue(clocks.Clock(), 50)
    finish = threading.Event()
    queue.add('later', finish.wait, after=3600)
    try:
        await_resumes(0)
        assert any('neutron-sync/' in name for name in probe.plugin_threads())
        queue.add('first', finish.wait)
        queue.add('second', finish.wait)
        await_resumes(2)
    finally:
        finish.set()
        queue.add('later', finish.wait)
    await_resumes(0)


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

"""The benchmark still runs on the real services. No timing is judged."""

import json
import pathlib
import subprocess
import sys

ROOT = pathlib.Path(__file__).parents[2]
COMMAND = sys.executable, '-m', 'tests.bench', '--quick', '-fjson'


def quick_run(directory, name):
    done = subprocess.run(
        [*COMMAND, '-o', directory, '--only', name],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    # The stage and the file written, with no library's warning among them.
    assert len(done.stderr.splitlines()) == 2, done.stderr
    assert all(row['Ours'] for row in json.loads(done.stdout))
    return json.loads((directory / 'bench.json').read_text())['measures'][name]


def test_the_commands_give_the_right_answers_for_a_whole_fleet(tmp_path):
    samples = quick_run(tmp_path, 'commands')['samples']
    assert set(samples) == {'status', 'audit', 'report'}


def test_the_guard_is_timed_on_and_off_in_each_fleet(tmp_path):
    fleets = quick_run(tmp_path, 'link-guard')['samples']['fleets']
    assert [len(sizes) for sizes in fleets.values()] == [2, 2, 2]


def test_a_proof_takes_a_session_only_for_a_nic_without_pxe(tmp_path):
    samples = quick_run(tmp_path, 'hand-over')['samples']
    assert [
        [sides[side][0]['sessions'] for side in ('stock', 'off', 'on')]
        for sides in samples.values()
    ] == [[4, 4, 4], [3, 3, 4]]


def test_more_cleanings_than_workers_wait_where_stock_is_refused(tmp_path):
    measure = quick_run(tmp_path, 'parked-cleanings')
    assert [row for row in measure['rows'] if row['met'] is False] == []
    samples = measure['samples']
    assert samples['ours']['resumed'] > samples['pool']
    stock = samples['stock']
    assert stock['refused']
    assert stock['locks'] == stock['waiting'] > 0
    assert stock['workers'] > 0


def test_watched_boots_hold_nothing_and_ask_neutron_nothing(tmp_path):
    measure = quick_run(tmp_path, 'boots-watched')
    assert [row for row in measure['rows'] if row['met'] is False] == []
    assert measure['samples']['watched'] > measure['samples']['active'] > 0

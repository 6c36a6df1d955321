"""The benchmark still runs on the real services. No timing is judged."""

import json
import pathlib
import subprocess
import sys

ROOT = pathlib.Path(__file__).parents[2]
COMMAND = sys.executable, '-m', 'tests.bench', '--quick', '-fjson'


def quick_run(directory, *names):
    only = [f'--only={name}' for name in names]
    done = subprocess.run(
        [*COMMAND, '-o', directory, *only],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    # The stages and the file written, with no library's warning among them.
    assert len(done.stderr.splitlines()) == len(names) + 1, done.stderr
    assert all(row['Ours'] for row in json.loads(done.stdout))
    data = json.loads((directory / 'bench.json').read_text())
    return data['measures']


def test_a_quick_run_measures_and_reports(tmp_path):
    measures = quick_run(tmp_path, 'generic-switch', 'commands')
    samples = measures['generic-switch']['samples']
    for (boot,) in samples.values():
        assert 0 < boot['to_last_bind'] < boot['to_last_active']
        assert boot['to_last_active'] < boot['to_power_on']
    assert set(samples) == {'stock', 'ours'}


def test_more_cleanings_than_workers_wait_where_stock_is_refused(tmp_path):
    measure = quick_run(tmp_path, 'parked-cleanings')['parked-cleanings']
    assert [row for row in measure['rows'] if row['met'] is False] == []
    samples = measure['samples']
    assert samples['ours']['resumed'] > samples['pool']
    stock = samples['stock']
    assert stock['refused']
    assert stock['locks'] == stock['waiting'] > 0
    assert stock['workers'] > 0

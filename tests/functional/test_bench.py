"""The benchmark still runs on the real services. No figure is judged."""

import json
import subprocess
import sys

COMMAND = 'from ironic_neutron_sync.cli import main; exit(main.main())'


def test_a_quick_run_measures_and_reports(tmp_path):
    only = ['--only', 'generic-switch', '--only', 'waiter-alone']
    done = subprocess.run(
        [sys.executable, '-c', COMMAND, 'bench', '--quick', '-fjson', *only],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    # Two stages and the file written, with no library's warning among them.
    assert len(done.stderr.splitlines()) == 3, done.stderr
    assert all(row['Ours'] for row in json.loads(done.stdout))
    data = json.loads((tmp_path / 'bench-results/bench.json').read_text())
    samples = data['measures']['generic-switch']['samples']
    for (boot,) in samples.values():
        assert 0 < boot['to_last_bind'] < boot['to_last_active']
        assert boot['to_last_active'] < boot['to_power_on']
    assert set(samples) == {'stock', 'ours'}

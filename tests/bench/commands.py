"""The commands on a large fleet, against a stand-in server and not Ironic.

Each command is a process of its own, timed from its start to its exit; memory
is its peak resident size. The server is another process, and answers at once.
Each node has 2 NICs with a VIF each, 5 KB of driver_internal_info and 3 holds
in its history, and Neutron has as many ports of virtual machines as VIFs. One
node in 50 is parked, and one in 50 has ports left behind, so that audit looks
twice. A run counts only if its output has exactly those. Growth counts as
linear if a node costs at most 1.5 times as much in the large fleet as in the
small one, start-up included. Times are medians, and memory is the most of any
run.
"""

from collections.abc import Mapping
import json
import os
import subprocess
import sys
import time

from tests import lab as labs
from tests.bench import figures
from tests.bench import fleet_records
from tests.bench import runs
from tests.bench import stand_in

TITLE = 'The commands, on a stand-in server'

#: With the exit code that each should give.
_COMMANDS = {'status': 0, 'audit': 1, 'report': 0}
_SECONDS, _MEGABYTES, _SAME = 30, 300, 1.5
# The kernel's rusage would count the memory of the process that forked it.
_PROGRAM = """
import re, sys, time
from ironic_neutron_sync.cli import main
code = main.main()
peak = re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]
print(time.process_time(), peak, file=sys.stderr)
sys.exit(code)
"""


def measure(run: runs.Run) -> figures.Samples:
    samples: dict[str, list[figures.Samples]] = {}
    with stand_in.served(f'{__package__}.fleet_server') as url:
        for command in _COMMANDS:
            samples[command] = []
            for nodes in run.sizes.fleets:
                run.note(f'{command}, {nodes:,} nodes')
                taken = [
                    _run(command, url, nodes) for _ in range(run.sizes.repeats)
                ]
                samples[command].append({'nodes': nodes, 'runs': taken})
    return samples


def _run(command: str, url: str, nodes: int) -> figures.Samples:
    # Nothing else, so that the user's own cloud and proxies stay out of it.
    env = {
        'PYTHONPATH': os.environ.get('PYTHONPATH', ''),
        'OS_CLIENT_CONFIG_FILE': os.devnull,
        'OS_AUTH_TYPE': 'none',
        'OS_ENDPOINT': f'{url}/ironic/of-{nodes}',
        'OS_NETWORK_ENDPOINT_OVERRIDE': f'{url}/neutron/of-{nodes}',
    }
    started = time.monotonic()
    done = subprocess.run(
        [sys.executable, '-c', _PROGRAM, command, '-f', 'json'],
        env=env,
        capture_output=True,
        text=True,
    )
    seconds = time.monotonic() - started
    ended_well = done.returncode == _COMMANDS[command]
    if not (ended_well and _right(command, nodes, done.stdout)):
        raise labs.LabError(f'{command} gave a wrong answer. {done.stderr}')
    *_, cpu, kibibytes = done.stderr.split()
    return {
        'seconds': seconds,
        'cpu': float(cpu),
        'bytes': int(kibibytes) * 1024,
    }


def _right(command: str, nodes: int, output: str) -> bool:
    found: list[Mapping[str, int]] = json.loads(output or '[]')
    if command != 'report':
        return len(found) == nodes // fleet_records.ONE_IN * fleet_records.NICS
    holds = [row['Holds'] for row in found if str(row['By']) == 'phase']
    return holds == [nodes] * len(fleet_records.HOLDS)


def rows(samples: figures.Samples) -> list[figures.Row]:
    return [
        row
        for command in _COMMANDS
        for row in _rows(command, samples[command])
    ]


def _rows(command: str, both: list[figures.Samples]) -> list[figures.Row]:
    small, large = (case['nodes'] for case in both)
    name = f'Stand-in, {command}, {small:,} / {large:,} nodes'
    seconds = [figures.median(case['runs'], 'seconds') for case in both]
    peaks = [max(run['bytes'] for run in case['runs']) / 1e6 for case in both]
    # Its time goes into a request for each node, so a server decides it.
    judged = command != 'report'
    return [
        figures.Row(
            measure=f'{name}: {what}',
            ours=' / '.join(f'{value:.3g} {unit}' for value in values),
            target=f'linear, {limit} {unit}' if judged else 'linear',
            met=values[1] / large <= _SAME * values[0] / small
            and (values[1] < limit or not judged),
        )
        for what, values, limit, unit in (
            ('time', seconds, _SECONDS, 's'),
            ('peak memory', peaks, _MEGABYTES, 'MB'),
        )
    ]

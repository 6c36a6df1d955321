"""Deploy many nodes on a two-conductor lab while things go wrong."""

import argparse
from collections.abc import Sequence
import dataclasses
import pathlib
import sys
import time

from rich import console as rich_console

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import judge
from ironic_neutron_sync.lab.chaos import noise
from ironic_neutron_sync.lab.chaos import plan
from ironic_neutron_sync.lab.chaos import report
from ironic_neutron_sync.lab.chaos import run
from ironic_neutron_sync.lab.chaos import states
from ironic_neutron_sync.lab.chaos import verdict


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    try:
        _run(arguments.deploys, arguments.seed, arguments.directory)
    except labs.LabError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=f'python -m {__package__}',
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument('--deploys', type=int, default=200, help='how many')
    parser.add_argument('--seed', type=int, default=1, help='picks the faults')
    parser.add_argument(
        '--directory', type=pathlib.Path, help='keep the logs and records here'
    )
    arguments = parser.parse_args(argv)
    if arguments.deploys < 1:
        parser.error('--deploys must be at least 1')
    return arguments


def _run(deploys: int, seed: int, directory: pathlib.Path | None) -> None:
    console = rich_console.Console(markup=False, highlight=False, emoji=False)
    started = time.monotonic()

    def progress(message: str) -> None:
        elapsed = time.monotonic() - started
        console.print(f'{elapsed:4.0f} s  {message}', soft_wrap=True)

    progress(f'{deploys} deploys, seed {seed}')
    settings = dataclasses.replace(run.SETTINGS, directory=directory)
    with labs.Lab(settings, progress) as lab:
        events, play = noise.Noise(lab, seed), run.Run(lab, progress)
        with events.running():
            final = play.play(plan.rounds(deploys, seed))
        records = lab.journal.records(*judge.EVIDENCE)
        reopened = [n for n in final if states.gate_reopened(lab.cloud, n)]
        outcomes = verdict.outcomes(final, records, play.strikes, reopened)
        report.faults(console, play.strikes, events.counts())
        report.deploys(console, outcomes, final)
        if count := sum(each.violation for each in outcomes.values()):
            # Raised in the block, so that the directory is kept.
            raise labs.LabError(f'Violations: {count}. See {lab.site.root}')
        progress('No violations')


if __name__ == '__main__':
    sys.exit(main())

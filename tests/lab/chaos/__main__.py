"""Take nodes through their lives on two conductors while things go wrong."""

import argparse
from collections.abc import Sequence
import dataclasses
import math
import pathlib
import sys
import time

from rich import console as rich_console

from tests import lab as labs
from tests.lab.chaos import flakiness
from tests.lab.chaos import noise
from tests.lab.chaos import plan
from tests.lab.chaos import report
from tests.lab.chaos import run

_NO_POWER_SYNC = {'conductor': {'sync_power_state_interval': 0}}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    try:
        _run(arguments)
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
    parser.add_argument(
        '--deploys', type=int, default=50, help='how many life cycles'
    )
    parser.add_argument('--seed', type=int, default=1, help='picks the faults')
    parser.add_argument(
        '--directory', type=pathlib.Path, help='keep the logs and records here'
    )
    parser.add_argument(
        '--minutes',
        type=float,
        default=math.inf,
        help='after this long, undeploy the nodes and judge what was done',
    )
    parser.add_argument(
        '--no-power-sync',
        action='store_true',
        help="turn off Ironic's power sync, which a kill can mislead",
    )
    parser.add_argument(
        '--stock',
        action='store_true',
        help="play the same plan on Ironic's own neutron interface",
    )
    parser.add_argument(
        '--calm',
        action='store_true',
        help='leave out the outages and the random flakes, which few of '
        "stock's deploys survive",
    )
    arguments = parser.parse_args(argv)
    if not arguments.minutes > 0:
        parser.error('--minutes must be more than 0')
    if arguments.deploys < 1:
        parser.error('--deploys must be at least 1')
    return arguments


def _run(arguments: argparse.Namespace) -> None:
    deploys, seed = arguments.deploys, arguments.seed
    console = rich_console.Console(markup=False, highlight=False, emoji=False)
    started = time.monotonic()

    def progress(message: str) -> None:
        elapsed = time.monotonic() - started
        console.print(f'{elapsed:4.0f} s  {message}', soft_wrap=True)

    progress(f'{deploys} deploys, seed {seed}')
    settings = dataclasses.replace(
        run.SETTINGS, directory=arguments.directory, plugin=not arguments.stock
    )
    if arguments.no_power_sync:
        ironic = labs.merged(settings.ironic, _NO_POWER_SYNC)
        settings = dataclasses.replace(settings, ironic=ironic)
    drawn = plan.draw(deploys, seed)
    with labs.Lab(settings, progress) as lab:
        events = noise.Noise(lab, seed)
        with events.running():
            play = run.Run(
                lab, drawn.calm() if arguments.calm else drawn, progress
            )
            found = play.play(until=started + 60 * arguments.minutes)
        flakes = flakiness.counts(found.records)
        report.faults(console, found.strikes, flakes, events.counts())
        # Nodes that the run has left broken are kept as they are.
        count = report.judgement(console, found)
        if not (count or arguments.stock):
            count = report.repairs(console, play.last_act())
        if count:
            # Raised in the block, so that the directory is kept.
            raise labs.LabError(f'Violations: {count}. See {lab.site.root}')
        progress('No violations')


if __name__ == '__main__':
    sys.exit(main())

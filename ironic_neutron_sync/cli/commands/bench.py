"""``ironic-neutron-sync bench``."""

import argparse
from collections.abc import Iterable
import logging
import pathlib
import tempfile

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.commands import lab_command

LOG = logging.getLogger(__name__)

_VERDICTS = {True: 'yes', False: 'NO', None: '-'}


class Bench(base.Table):
    """Measure stock Ironic and this plugin on a real Ironic and Neutron.

    Prints a table, and writes bench.json (methods, raw samples, hardware and
    versions) and bench.png. Takes over an hour, and needs the
    [lab] extra and an otherwise idle machine. Only the production measure
    keeps Ironic's pauses between IPMI commands; the others have an instant
    BMC. Exits with 1 if a measure could not be taken; a missed target only
    shows in the table.
    """

    columns = ('Measure', 'Stock', 'Ours', 'Target', 'Met')

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            '-o',
            '--output',
            type=pathlib.Path,
            default='bench-results',
            metavar='DIRECTORY',
            help='where the JSON and the plot go (default: %(default)s)',
        )
        parser.add_argument(
            '--only',
            action='append',
            default=[],
            metavar='NAME',
            help='take only this measure; can be repeated: production, '
            'power-on, generic-switch, events, polling, parked, '
            'parked-cleanings, flaky-switch, outage, outage-cleanings, load, '
            'failures, waiter-alone, commands, idle, middleware or costs',
        )
        parser.add_argument(
            '--quick',
            action='store_true',
            help='use small sizes and few samples, to see that it runs; the '
            'targets are meant for the full sizes',
        )
        return parser

    def rows(self, args: argparse.Namespace) -> Iterable[base.Row]:
        lab_command.require_extra()
        from ironic_neutron_sync.lab.bench import plot
        from ironic_neutron_sync.lab.bench import runs
        from ironic_neutron_sync.lab.bench import suite

        try:
            names = suite.choose(args.only)
        except ValueError as error:
            raise failures.Failure(str(error)) from None
        sizes = runs.QUICK if args.quick else runs.FULL
        data, picture = _files(args.output.expanduser())
        with lab_command.progress() as show:
            results = suite.execute(names, sizes, data, show)
            show(f'Wrote {data}')
            taken = {k: r.samples for k, r in results.items() if r.samples}
            if plot.draw(taken, picture):
                show(f'Wrote {picture}')
        for name, result in results.items():
            if result.error:
                LOG.error('%s could not be measured: %s', name, result.error)
                self.code = failures.Exit.NO
        return [
            (row.measure, row.stock, row.ours, row.target, _VERDICTS[row.met])
            for result in results.values()
            for row in result.rows
        ]


def _files(directory: pathlib.Path) -> tuple[pathlib.Path, pathlib.Path]:
    """Refuse a directory now rather than after the first measure."""
    picture = directory / 'bench.png'
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
        # One from an earlier run would pass for this run's.
        picture.unlink(missing_ok=True)
    except OSError as error:
        raise failures.Failure(
            f'Cannot write to the directory {directory}: {error.strerror}.'
        ) from None
    return directory / 'bench.json', picture

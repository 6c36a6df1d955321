"""Measure stock Ironic and this plugin on a real Ironic and Neutron.

Prints a table, and writes bench.json (methods, raw samples, hardware and
versions) and bench.png, a plot of the production measure. Only that measure
keeps Ironic's pauses between IPMI commands; the others have an instant BMC.
Needs an otherwise idle machine. Exits with 1 if a measure could not be taken;
a missed target only shows in the table.
"""

import argparse
from collections.abc import Iterable, Sequence
import json
import logging
import pathlib
import sys
import tempfile

import rich.console
import rich.table

from ironic_neutron_sync.cli.commands import lab_command
from tests.bench import figures
from tests.bench import plot
from tests.bench import runs
from tests.bench import suite

_COLUMNS = ('Measure', 'Stock', 'Ours', 'Target', 'Met')
_VERDICTS = {True: 'yes', False: 'NO', None: '-'}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    try:
        names = suite.choose(arguments.only)
        data, picture = _files(arguments.output.expanduser())
    except ValueError as error:
        print(error, file=sys.stderr)
        return 2
    # Hide the SDK's warnings about retries: some measures cause 503s.
    logging.getLogger('keystoneauth').setLevel(logging.ERROR)
    sizes = runs.QUICK if arguments.quick else runs.FULL
    try:
        with lab_command.progress() as show:
            results = suite.execute(names, sizes, data, show)
            show(f'Wrote {data}')
            production = results.get('production')
            if production and production.samples:
                plot.draw(production.samples, picture)
                show(f'Wrote {picture}')
    except KeyboardInterrupt:
        return 130
    errors = {k: r.error for k, r in results.items() if r.error}
    for name, error in errors.items():
        print(f'{name} could not be measured: {error}', file=sys.stderr)
    _print((row for r in results.values() for row in r.rows), arguments.format)
    return 1 if errors else 0


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog='./run bench', description=__doc__)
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
        help='take only this measure; can be repeated: '
        + ', '.join(suite.MEASURES),
    )
    parser.add_argument(
        '--quick',
        action='store_true',
        help='use small sizes and few samples, to see that it runs; the '
        'targets are meant for the full sizes',
    )
    parser.add_argument(
        '-f',
        '--format',
        choices=('table', 'json'),
        default='table',
        help='how the rows are printed (default: %(default)s)',
    )
    return parser.parse_args(argv)


def _files(directory: pathlib.Path) -> tuple[pathlib.Path, pathlib.Path]:
    """Refuse a directory now rather than after the first measure."""
    picture = directory / 'bench.png'
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
        # Remove an earlier run's plot, which would look like this run's.
        picture.unlink(missing_ok=True)
    except OSError as error:
        raise ValueError(
            f'Cannot write to the directory {directory}: {error.strerror}.'
        ) from None
    return directory / 'bench.json', picture


def _print(rows: Iterable[figures.Row], form: str) -> None:
    lines = [
        (row.measure, row.stock, row.ours, row.target, _VERDICTS[row.met])
        for row in rows
    ]
    if form == 'json':
        named = [dict(zip(_COLUMNS, line, strict=True)) for line in lines]
        print(json.dumps(named, indent=2))
        return
    table = rich.table.Table(*_COLUMNS)
    for line in lines:
        table.add_row(*line)
    # A file or a pipe gets each row on one line.
    width = None if sys.stdout.isatty() else 250
    rich.console.Console(markup=False, emoji=False, width=width).print(table)


if __name__ == '__main__':
    sys.exit(main())

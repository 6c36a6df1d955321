"""What the commands that print a table have in common.

Whatever ends a command, standard output gets one valid table in the format
asked for, and whatever is in a cell stays text.
"""

import abc
import argparse
from collections.abc import Iterable, Sequence
import contextlib
import logging
import re
import shutil
import types
from typing import Any, TextIO

from cliff import lister

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import layout
from ironic_neutron_sync.model import explain

LOG = logging.getLogger(__name__)

Row = Sequence[object]

# Matches a cell that a spreadsheet would run as a formula, even if quoted.
_FORMULA = re.compile(r' *[-+=@].')


class Table(lister.Lister):
    columns: Sequence[str]
    #: The exit code once the table is printed.
    code = failures.Exit.OK
    _printed = False

    @abc.abstractmethod
    def rows(self, args: argparse.Namespace) -> Iterable[Row]:
        """Do the work, or raise CommandError.

        What a generator has yielded is printed even if it then fails or is
        interrupted.
        """

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        if self.app.stdout.isatty():
            parser.set_defaults(fit_width=True)
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Row]]:
        rows = []
        try:
            self._check_columns(parsed_args)
            for row in self.rows(parsed_args):
                rows.append(row)
        except (Exception, KeyboardInterrupt):
            # Print the rows so far. Skip an empty table, which would be only a
            # blank line.
            if rows or not (self._printed or parsed_args.formatter == 'table'):
                self.produce_output(parsed_args, self.columns, rows)
            raise
        return self.columns, rows

    def run(self, parsed_args: argparse.Namespace) -> int:
        try:
            super().run(parsed_args)
        except failures.CommandError as failure:
            LOG.error('%s', failure)
            return failure.code
        return self.code

    def produce_output(
        self,
        parsed_args: argparse.Namespace,
        column_names: Sequence[str],
        data: Iterable[Row],
    ) -> int:
        if self._printed and parsed_args.formatter == 'yaml':
            self.app.stdout.write('---\n')
        self._printed = True
        csv = parsed_args.formatter == 'csv'
        rows: list[Row] = [
            [_cell(value, csv) for value in row] for row in data
        ]
        self.emit(parsed_args, column_names, rows)
        return 0

    def emit(
        self, args: argparse.Namespace, columns: Sequence[str], rows: list[Row]
    ) -> None:
        """Print rows whose cells have been made safe."""
        if args.formatter == 'table':
            # cliff selects and sorts. Its table splits ids and prints "None".
            self.formatter: Any = types.SimpleNamespace(emit_list=self._table)
        super().produce_output(args, columns, rows)

    def _table(
        self,
        columns: Sequence[str],
        data: Iterable[Row],
        out: TextIO,
        args: argparse.Namespace,
    ) -> None:
        if most := width(args):
            for line in layout.table(columns, data, most):
                print(line, file=out)
        else:
            rows = [['' if x is None else x for x in row] for row in data]
            boxed: Any = self._formatter_plugins['table'].obj
            boxed.emit_list(columns, rows, out, args)

    def print_empty(self, argv: Sequence[str]) -> None:
        """Print an empty document after a usage error, if ``-f`` is valid."""
        parser = super().get_parser('')
        parser.exit_on_error = parser.allow_abbrev = False
        with contextlib.suppress(argparse.ArgumentError):
            args, _ = parser.parse_known_args(argv)
            if args.formatter != 'table':
                formatter: Any = self._formatter_plugins[args.formatter].obj
                formatter.emit_list(self.columns, [], self.app.stdout, args)

    def _check_columns(self, args: argparse.Namespace) -> None:
        # Check -c now: cliff would check it only after the work is done.
        try:
            self._generate_columns_and_selector(args, self.columns)
        except ValueError as exc:
            args.columns = []
            raise failures.CommandError(str(exc)) from None


def width(args: argparse.Namespace) -> int:
    """The most characters on a line; 0 for no limit, as in a pipe."""
    if args.max_width > 0:
        return int(args.max_width)
    return shutil.get_terminal_size().columns if args.fit_width else 0


def printable(text: str) -> str:
    return text if text.isprintable() else explain.plain(text, len(text))


def _cell(value: object, csv: bool) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = printable(str(value))
    return f"'{text}" if csv and _FORMULA.match(text) else text

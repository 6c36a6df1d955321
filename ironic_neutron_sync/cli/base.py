"""What the commands that print a table have in common."""

import abc
import argparse
from collections.abc import Iterable, Sequence
import logging
from typing import Any, ClassVar

from cliff import lister

from ironic_neutron_sync.cli import failures

LOG = logging.getLogger(__name__)

Row = Sequence[Any]


class Table(lister.Lister):
    columns: ClassVar[Sequence[str]]
    #: The exit code once the table is printed.
    code = failures.Exit.OK

    @abc.abstractmethod
    def rows(self, args: argparse.Namespace) -> Iterable[Row]:
        """Do the work, or raise Failure."""

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.set_defaults(os_cloud=self.app.options.os_cloud)
        if self.app.stdout.isatty():
            parser.set_defaults(fit_width=True)
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Row]]:
        return self.columns, list(self.rows(parsed_args))

    def run(self, parsed_args: argparse.Namespace) -> int:
        try:
            self._check_columns(parsed_args)
            super().run(parsed_args)
        except failures.Failure as failure:
            LOG.error('%s', failure)
            return failure.code
        return self.code

    def _check_columns(self, args: argparse.Namespace) -> None:
        # cliff would notice only after the work has been done.
        try:
            self._generate_columns_and_selector(args, self.columns)
        except ValueError as exc:
            raise failures.Failure(str(exc)) from None

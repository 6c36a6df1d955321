"""The entry point."""

import argparse
import importlib.metadata
import io
import logging
import sys
from typing import Any

from cliff import app
from cliff import command
from cliff import commandmanager

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli.cloud import os_options
from ironic_neutron_sync.neutron import redaction

_PACKAGE = 'ironic_neutron_sync'


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = redaction.redact(super().format(record)).split('\n')
        return '\n'.join(map(base.printable, lines))


class Application(app.App):
    LOG = logging.getLogger(__name__)
    _command: command.Command | None = None

    def __init__(self) -> None:
        super().__init__(
            "Make Ironic wait until Neutron has wired a node's ports.",
            importlib.metadata.version('ironic-neutron-sync'),
            commandmanager.CommandManager(f'{_PACKAGE}.cli'),
            deferred_help=True,
        )

    def build_option_parser(
        self, *args: Any, **kwargs: Any
    ) -> argparse.ArgumentParser:
        parser = super().build_option_parser(*args, **kwargs)
        # cliff finds these before the command and after it.
        os_options.add_arguments(parser)
        return parser

    def configure_logging(self) -> None:
        """Show this package's messages only.

        The libraries' messages repeat each error, and can hold a credential.
        """
        if self.options.debug:
            self.options.verbose_level = 2
        root = logging.getLogger()
        others = set(root.handlers)
        super().configure_logging()
        logging.captureWarnings(True)
        for handler in set(root.handlers) - others:
            handler.addFilter(logging.Filter(_PACKAGE))
            to_file = isinstance(handler, logging.FileHandler)
            handler.setFormatter(
                _Redacting(self.LOG_FILE_MESSAGE_FORMAT if to_file else None)
            )

    def initialize_app(self, argv: list[str]) -> None:
        # With no command, print the help. cliff would open a shell.
        if not argv:
            self.options.deferred_help = True
        # Escape what the locale cannot encode, so that the whole table prints.
        if isinstance(self.stdout, io.TextIOWrapper):
            self.stdout.reconfigure(errors='backslashreplace')

    def prepare_to_run_command(self, cmd: command.Command) -> None:
        self._command = cmd

    def run_subcommand(self, argv: list[str]) -> int:
        try:
            return super().run_subcommand(argv)
        except SystemExit as exc:  # From argparse.
            if exc.code and isinstance(self._command, base.Table):
                self._command.print_empty(argv)
            raise


def main(argv: list[str] | None = None) -> int:
    return Application().run(sys.argv[1:] if argv is None else argv)

"""The entry point."""

import argparse
import importlib.metadata
import logging
import sys
from typing import Any

from cliff import app
from cliff import commandmanager

from ironic_neutron_sync.cli import failures

_PACKAGE = 'ironic_neutron_sync'


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return failures.redact(super().format(record))


class Application(app.App):
    LOG = logging.getLogger(__name__)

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
        # By habit it comes before the command.
        parser.add_argument(
            '--os-cloud',
            metavar='NAME',
            type=str.strip,
            help='a cloud in clouds.yaml',
        )
        return parser

    def configure_logging(self) -> None:
        """Show this package's messages only.

        The libraries' repeat each error, and can hold a credential.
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
        # With no command cliff would open a shell.
        if not argv:
            self.options.deferred_help = True


def main(argv: list[str] | None = None) -> int:
    return Application().run(sys.argv[1:] if argv is None else argv)

"""The entry point."""

import importlib.metadata
import sys

from cliff import app
from cliff import commandmanager


def main(argv: list[str] | None = None) -> int:
    application = app.App(
        description="Make Ironic wait until Neutron has wired a node's ports.",
        version=importlib.metadata.version('ironic-neutron-sync'),
        command_manager=commandmanager.CommandManager(
            'ironic_neutron_sync.cli'
        ),
        deferred_help=True,
    )
    arguments = sys.argv[1:] if argv is None else argv
    # With no arguments cliff would open a shell.
    return application.run(arguments or ['--help'])

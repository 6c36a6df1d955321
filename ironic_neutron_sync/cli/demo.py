"""``ironic-neutron-sync demo``."""

import argparse
import logging

from cliff import command
from rich import console

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import lab_command

LOG = logging.getLogger(__name__)


class Demo(command.Command):
    """Watch a real Ironic deploy a node, with and without the plugin.

    Starts both on loopback with simulated hardware, deploys a node with the
    stock interface and with neutron-sync, then one whose port fails to bind,
    and draws what happened. Takes about a minute and a half and needs the
    [lab] extra. Exits with 1 if a node was powered on too soon.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> int:
        try:
            lab_command.require_extra()
        except failures.Failure as failure:
            LOG.error('%s', failure)
            return failure.code
        from ironic_neutron_sync.lab.demo import page
        from ironic_neutron_sync.lab.demo import script

        with lab_command.progress() as show:
            story = script.play(show)
        page.show(story, console.Console(file=self.app.stdout))
        return failures.Exit.NO if story.breaches() else failures.Exit.OK

"""``ironic-neutron-sync demo``."""

import argparse
import logging

from cliff import command
import openstack.connection
from rich import console

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.cli.commands import lab_command
from ironic_neutron_sync.cli.nodes import description
from ironic_neutron_sync.cli.nodes import node_view

LOG = logging.getLogger(__name__)


class Demo(command.Command):
    """Watch a real Ironic deploy a node, with and without the plugin.

    Starts both on loopback with simulated hardware, deploys a node with the
    stock interface and with neutron-sync, then one whose switch fails once,
    two that lose their first boot and one whose port fails to bind. Draws what
    happened, and explains the failure. Takes about two minutes and needs the
    [lab] extra. Exits with 1 if a node was powered on too soon, or a scene did
    not end as it should.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> int:
        try:
            lab_command.require_extra()
        except failures.CommandError as failure:
            LOG.error('%s', failure)
            return failure.code
        from ironic_neutron_sync.lab.demo import page
        from ironic_neutron_sync.lab.demo import script

        with lab_command.progress() as show:
            story = script.play(show, _explain)
        page.show(story, console.Console(file=self.app.stdout))
        return failures.Exit.NO if story.breaches() else failures.Exit.OK


def _explain(
    connection: openstack.connection.Connection, node: str, width: int
) -> list[str]:
    """What the ``explain`` command prints."""
    cloud = access.Cloud(
        ironic_api.Ironic(connection, access.TIMEOUT),
        neutron_api.Neutron(connection, access.TIMEOUT),
    )
    facts = description.facts(node_view.gather(cloud, node), once=True)
    return '\n'.join(description.page(facts, width)).splitlines()

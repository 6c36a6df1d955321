"""``explain``: what is wrong with one node, and what to do next."""

import argparse
from collections.abc import Iterable, Sequence
import logging

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.nodes import description
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import node_search
from ironic_neutron_sync.cli.nodes import node_view

LOG = logging.getLogger(__name__)


class Explain(base.Table):
    """Describe a node's wiring, why it waits or failed, and what to do."""

    columns = ('Section', 'Field', 'Value')

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.epilog = access.EPILOG
        parser.add_argument('node', metavar='NODE', help=node_search.HELP)
        return parser

    def rows(self, args: argparse.Namespace) -> Iterable[base.Row]:
        cloud = access.connect(self.app.options)
        with progress.shown('Reading Ironic and Neutron') as say:
            view = node_view.gather(cloud, args.node, say)
        hidden = node_ports.is_hidden(view.node) and node_ports.REDACTED
        for problem in filter(
            None, (view.history.missing, view.outage, hidden)
        ):
            LOG.error('%s', problem)
            self.code = failures.Exit.SERVICE
        return description.facts(view, once=_as_page(args))

    def emit(
        self,
        args: argparse.Namespace,
        columns: Sequence[str],
        rows: list[base.Row],
    ) -> None:
        if not _as_page(args):
            return super().emit(args, columns, rows)
        for line in description.page(rows, base.width(args)):
            print(line, file=self.app.stdout)


def _as_page(args: argparse.Namespace) -> bool:
    """For people, a page reads better than a table of three columns."""
    return args.formatter == 'table' and not (
        args.columns or args.sort_columns
    )

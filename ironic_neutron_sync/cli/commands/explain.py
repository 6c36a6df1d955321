"""``explain``: one node's ports, its last hold, and what to do next."""

import argparse
from collections.abc import Iterable, Sequence
import logging
import shutil

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.nodes import diagnosis

LOG = logging.getLogger(__name__)


class Explain(base.Table):
    """Describe a node's wiring, why it waits or failed, and what to do."""

    columns = ('Section', 'Field', 'Value')

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        access.add_arguments(parser)
        parser.add_argument('node', metavar='NODE', help='name or UUID')
        return parser

    def rows(self, args: argparse.Namespace) -> Iterable[base.Row]:
        cloud = access.connect(self.app.options, args.neutron_cloud)
        with progress.shown('Reading Ironic and Neutron'):
            view = diagnosis.gather(cloud, args.node)
        for problem in filter(None, (view.history.missing, view.outage)):
            LOG.error('%s', problem)
            self.code = failures.Exit.SERVICE
        return diagnosis.facts(view)

    def emit(
        self,
        args: argparse.Namespace,
        columns: Sequence[str],
        rows: list[base.Row],
    ) -> None:
        """For people, a page reads better than a table of three columns."""
        if args.formatter != 'table' or args.columns or args.sort_columns:
            return super().emit(args, columns, rows)
        width = args.max_width
        if width < 1 and args.fit_width:
            width = shutil.get_terminal_size().columns - 1
        for line in diagnosis.page(rows, width):
            print(line, file=self.app.stdout)

"""``status``: which nodes wait, and why."""

import argparse
from collections.abc import Callable, Iterable, Sequence
import dataclasses
import functools
import logging
import time

from oslo_utils import timeutils
from rich import console

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import last_hold
from ironic_neutron_sync.cli.nodes import link_index
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import node_search
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import links

LOG = logging.getLogger(__name__)

_WATCH_EVERY = 2.0


@dataclasses.dataclass(frozen=True)
class _View:
    lines: Sequence[node_ports.Reason] = ()
    notes: Sequence[str] = ()
    failure: str | None = None

    def without_times(self) -> '_View':
        lines = [x._replace(waited=0, left=0, silent=0) for x in self.lines]
        return dataclasses.replace(self, lines=lines)

    def rows(self) -> list[base.Row]:
        return [
            (
                *(x.node, x.phase, x.port, x.link, x.waited, x.left, x.text),
                *(x.number, x.script, x.silent),
            )
            for x in self.lines
        ]


class Status(base.Table):
    """Show which nodes wait for Neutron ports or are booting, and why."""

    columns = (
        *('Node', 'Phase', 'Port', 'Link', 'Waited', 'Left', 'Cause'),
        *('Try', 'Script', 'Silent'),
    )

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.epilog = access.EPILOG
        node_search.add_nodes(parser)
        parser.add_argument(
            '--failed',
            action='store_true',
            help='show the nodes that have failed instead, with each cause',
        )
        parser.add_argument(
            '--switch',
            help='only nodes with a NIC on this switch_info or switch_id',
        )
        parser.add_argument(
            '--watch', action='store_true', help='go on until interrupted'
        )
        return parser

    def rows(self, args: argparse.Namespace) -> Iterable[base.Row]:
        cloud = access.connect(self.app.options)
        with progress.shown('Reading Ironic and Neutron') as say:
            named = node_search.nodes(cloud.ironic, args.nodes, say)
            among = None if args.switch is None else _on(cloud, args.switch)
            look = functools.partial(_look, cloud, args, among)
            view = look(named or cloud.ironic.nodes(say=say), say)
        if args.watch:
            uuids = [node.uuid for node in named]
            self._watch(lambda: look(cloud.ironic.nodes(uuids)), args, view)
        _log_notes(view)
        if view.failure:
            self.code = failures.Exit.SERVICE
        return view.rows()

    def _watch(
        self, look: Callable[[], _View], args: argparse.Namespace, view: _View
    ) -> None:
        """Redraw on a terminal; in a pipe, print only changes."""
        out = self.app.stdout
        shown = None
        while True:
            if out.isatty() or view.without_times() != shown:
                shown = view.without_times()
                if out.isatty():
                    console.Console(file=out).clear()
                if view.lines or not view.failure:
                    self.produce_output(args, self.columns, view.rows())
                    out.flush()
                _log_notes(view)
            time.sleep(_WATCH_EVERY)
            try:
                view = look()
            except failures.CommandError as failure:
                if failure.code is not failures.Exit.SERVICE:
                    raise
                view = _View(failure=str(failure))


def _on(cloud: access.Cloud, switch: str) -> set[str]:
    """The UUIDs of the nodes that have a NIC on a switch."""
    pairs = [(n.node, x) for n in cloud.ironic.every_nic() for x in n.links]
    names = link_index.switch_called(switch, (link for _, link in pairs))
    return {node for node, link in pairs if names & links.switch_names(link)}


def _look(
    cloud: access.Cloud,
    args: argparse.Namespace,
    among: set[str] | None,
    read: Sequence[inventory.ApiNode],
    say: progress.Say = progress.quiet,
) -> _View:
    nodes = [node for node in read if among is None or node.uuid in among]
    failed = [node for node in nodes if node.failed]
    none = 'No node'
    if args.switch:
        none += f' on {explain.plain(args.switch.strip(), 160)}'
    if args.failed:
        notes = [] if failed else [f'{none} is in a failed state.']
        lines, failure = _failures(cloud, failed, say)
        return _View(lines, notes, failure)
    lines, failure = _waits(
        cloud, list(filter(node_ports.may_wait, nodes)), say
    )
    now = timeutils.utcnow(with_timezone=True)
    lines += [x for node in nodes for x in node_ports.of_boot(node, now)]
    if any(map(node_ports.is_hidden, nodes)):
        failure = failure or node_ports.REDACTED
    if args.nodes:
        held = {line.node for line in lines}
        notes = [_not_waiting(n) for n in nodes if n.name not in held]
        more, unread = _failures(cloud, failed, say)
        return _View([*lines, *more], notes, failure or unread)
    notes = [] if lines or failure else [f'{none} is waiting.']
    if failed:
        notes.append(
            f'Failed: {explain.listing([n.name for n in failed])}. "status '
            '--failed" lists them all, with each cause.'
        )
    return _View(lines, notes, failure)


def _failures(
    cloud: access.Cloud, nodes: Sequence[inventory.ApiNode], say: progress.Say
) -> tuple[list[node_ports.Reason], str | None]:
    """The lines, and why some node's history could not be read."""
    lines, unread = [], None
    for number, node in enumerate(nodes, 1):
        say(f'Reading the history of failed node {number} of {len(nodes)}')
        last = last_hold.read(cloud.ironic, node)
        lines += node_ports.of_failure(node, last_hold.failure(node, last))
        unread = unread or last.missing
    return lines, unread


def _waits(
    cloud: access.Cloud, nodes: Sequence[inventory.ApiNode], say: progress.Say
) -> tuple[list[node_ports.Reason], str | None]:
    """The lines, and why Neutron could not be read."""
    say(f'Reading the ports of {len(nodes)} nodes')
    found = cloud.ironic.nics(list(filter(node_ports.needs_nics, nodes)))
    pairs = [(node, found.get(node.uuid, [])) for node in nodes]
    seen, failure = None, None
    try:
        seen = cloud.neutron.observe_bound(
            key for node, nics in pairs for key in node_ports.keys(node, nics)
        )
    except failures.CommandError as exc:
        # Go on without Neutron: the list matters most during an outage.
        failure = str(exc)
    now = timeutils.utcnow(with_timezone=True)
    lines = [
        x for n, nics in pairs for x in node_ports.reasons(n, nics, seen, now)
    ]
    return lines, failure


def _not_waiting(node: inventory.ApiNode) -> str:
    text = f'{node.name} is not waiting ({node.state}, on {node.interface}).'
    if node.last_error:
        text += f' Its last error: {explain.plain(node.last_error, 2000)}'
    return text


def _log_notes(view: _View) -> None:
    for note in view.notes:
        LOG.info('%s', note)
    if view.failure:
        LOG.error('%s', view.failure)

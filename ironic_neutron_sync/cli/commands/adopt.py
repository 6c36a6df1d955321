"""``adopt``: move nodes between the stock interfaces and ours."""

import argparse
import collections
from collections.abc import Callable, Iterable, Sequence
import logging
import time
from typing import NamedTuple

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.cli.nodes import interface_change
from ironic_neutron_sync.neutron import client

LOG = logging.getLogger(__name__)

# How often a request is tried. Try harder to end our own maintenance.
_TRIES = 3
_TRIES_TO_RESTORE = 20
_PAUSE = 1.0
# The node is locked, or the conductor has no free worker.
_TRY_LATER = (409, 503)
_REFUSED = (400, 403, 404)
_RERUN = 'Run the same command again to finish.'
_STILL_IN_MAINTENANCE = 'The node is still in maintenance. ' + _RERUN


class _AdoptRow(NamedTuple):
    node: str
    old: str
    new: str
    result: str
    detail: str = ''


class Adopt(base.Table):
    """Move nodes to neutron-sync and flat-sync, or back."""

    columns = ('Node', 'From', 'To', 'Result', 'Detail')

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.epilog = access.EPILOG
        parser.add_argument(
            'nodes', nargs='*', metavar='NODE', help='name or UUID'
        )
        for flag, text in {
            '--all': 'every node, child nodes included',
            '--revert': 'move back to neutron and flat',
            '--include-active': 'also move nodes that are in use',
            '--apply': 'make the changes (default: only print the plan)',
        }.items():
            parser.add_argument(flag, action='store_true', help=text)
        for field in interface_change.FILTERS:
            parser.add_argument(
                f'--{field.replace("_", "-")}',
                action='extend',
                type=lambda text: text.split(','),
                metavar='NAME',
                help=f'the nodes with this {field.replace("_", " ")}; can be '
                'repeated',
            )
        return parser

    def rows(self, args: argparse.Namespace) -> Iterable[base.Row]:
        filters = {
            f: v for f in interface_change.FILTERS if (v := getattr(args, f))
        }
        if bool(args.nodes) == bool(args.all or filters):
            raise failures.CommandError(
                'Give either nodes or --all. A filter, such as --shard, '
                'stands for --all.'
            )
        ironic = access.connect(self.app.options).ironic
        with progress.shown('Reading Ironic') as say:
            nodes = interface_change.select(ironic.nodes(args.nodes), filters)
            policy = interface_change.InterfaceChange(
                args.revert, args.include_active, ironic.enabled_interfaces()
            )
            if policy.enabled is None:
                LOG.info(
                    'These credentials cannot list the drivers, so an '
                    'interface that is not enabled shows only with --apply.'
                )
                if not args.nodes:
                    LOG.warning('%s', ironic_api.PARTIAL_VIEW)
            if args.apply:
                lines = _apply_all(ironic, policy, nodes, say)
            else:
                lines = [_plan(policy, node) for node in nodes]
        results = collections.Counter(line.result for line in lines)
        counts = ', '.join(f'{n} {result}' for result, n in results.items())
        LOG.info('Nodes: %s.', counts or 'none')
        if results['planned']:
            LOG.info('Nothing was changed. Add --apply to carry this out.')
        if results['failed'] or (args.apply and results['skipped']):
            self.code = failures.Exit.NO
        return [x for x in lines if args.nodes or x.result != 'unchanged']


def _plan(
    policy: interface_change.InterfaceChange, node: inventory.ApiNode
) -> _AdoptRow:
    old = node.interface
    line = _AdoptRow(node.name, old, policy.target(old), 'planned')
    if interface_change.in_our_maintenance(node):
        detail = 'Ends the maintenance that an interrupted run began.'
        return line._replace(detail=detail)
    if not policy.changes(node):
        return line._replace(result='unchanged')
    if detail := policy.obstacle(node) or '':
        return line._replace(result='failed', detail=detail)
    if detail := policy.reason_to_skip(node) or '':
        return line._replace(result='skipped', detail=detail)
    notes = []
    if node.override:
        own = policy.target(node.network_interface)
        notes.append(f"Set in instance_info; the node's own will be {own}.")
    if interface_change.needs_maintenance(node):
        notes.append('Passes through maintenance.')
    return line._replace(detail=' '.join(notes))


def _apply_all(
    ironic: ironic_api.Ironic,
    policy: interface_change.InterfaceChange,
    nodes: Sequence[inventory.ApiNode],
    say: progress.Say,
) -> list[_AdoptRow]:
    lines = []
    for number, node in enumerate(nodes, 1):
        line = _plan(policy, node)
        if line.result == 'planned':
            say(f'Node {number} of {len(nodes)}: {node.name}')
            try:
                line = _apply(ironic, policy, node.uuid, line)
            except ironic_api.UnknownNode:
                line = line._replace(result='skipped', detail='It is gone.')
            except (failures.CommandError, KeyboardInterrupt):
                LOG.error(
                    'Stopped at %s, which may be left in maintenance. %s',
                    node.name,
                    _RERUN,
                )
                raise
            LOG.info('%s: %s', node.name, line.result)
        lines.append(line)
    return lines


def _apply(
    ironic: ironic_api.Ironic,
    policy: interface_change.InterfaceChange,
    uuid: str,
    line: _AdoptRow,
) -> _AdoptRow:
    def restore(node: inventory.ApiNode) -> interface_change.NodeUpdate | None:
        return (
            interface_change.END_MAINTENANCE
            if interface_change.in_our_maintenance(node)
            else None
        )

    node, refusal = _update(ironic, uuid, policy.next_step, _TRIES)
    if refusal:
        node, stuck = _update(ironic, uuid, restore, _TRIES_TO_RESTORE)
        if stuck:
            detail = f'Ironic refused ({stuck}). {_STILL_IN_MAINTENANCE}'
            return line._replace(result='failed', detail=detail)
    if not policy.changes(node):
        return line._replace(result='moved')
    if refusal:
        result = 'skipped' if refusal.status in _TRY_LATER else 'failed'
        detail = f'Ironic refused ({refusal}).'
        return line._replace(result=result, detail=detail)
    return _plan(policy, node)


def _update(
    ironic: ironic_api.Ironic,
    uuid: str,
    next_step: Callable[
        [inventory.ApiNode], interface_change.NodeUpdate | None
    ],
    tries: int,
) -> tuple[inventory.ApiNode, client.RequestFailed | None]:
    """Send updates until none is left, or Ironic refuses one for good."""
    # Read the node again before each request: the plan may be minutes old.
    while step := next_step(node := ironic.node(uuid)):
        path = f'/nodes/{uuid}{step.path}'
        try:
            ironic.request(step.method, path, json=step.body)
        except client.RequestFailed as exc:
            if exc.status not in _TRY_LATER + _REFUSED:
                raise failures.of_service('Ironic', exc) from None
            tries -= 1
            if exc.status in _REFUSED or not tries:
                return node, exc
            time.sleep(_PAUSE)
    return node, None

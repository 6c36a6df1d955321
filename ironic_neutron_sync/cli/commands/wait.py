"""``wait``: the waiter, for scripts."""

import argparse
from collections.abc import Iterable, Mapping, Sequence
import contextlib
import logging
import math
import time

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import lookup
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.cli.nodes import node_wait
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.waiter import thread

LOG = logging.getLogger(__name__)

_TIMEOUT = 600.0
_CODES = {
    errors.PortFailed: failures.Exit.NO,
    errors.WaitTimeout: failures.Exit.TIMEOUT,
}
_OTHER_KINDS = [kind for kind in kinds.Kind if kind is not kinds.Kind.PORT]


class WaitForPorts(base.Table):
    """Wait until ports or other Neutron resources are ACTIVE."""

    columns = ('Port', 'Link', 'State', 'Detail')

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.epilog = access.EPILOG
        parser.add_argument(
            'ports', nargs='*', metavar='PORT', help='name or UUID in Neutron'
        )
        parser.add_argument(
            '--node', help='wait for the ports that this node needs now'
        )
        for kind in _OTHER_KINDS:
            parser.add_argument(
                f'--{kind}',
                dest=kind,
                action='append',
                default=[],
                metavar=kind.upper(),
                help=f'{lookup.known_by(kind)} or UUID; can be repeated',
            )
        parser.add_argument(
            '--timeout',
            type=_seconds,
            metavar='SECONDS',
            help='0 looks once (default: 600; with --node, as long as the '
            'conductor waits)',
        )
        return parser

    def rows(self, args: argparse.Namespace) -> Iterable[base.Row]:
        names = {kinds.Kind.PORT: args.ports}
        names.update((kind, getattr(args, kind)) for kind in _OTHER_KINDS)
        if any(names.values()) == (args.node is not None):
            raise failures.CommandError(
                'Give either ports or --node. Other resources, such as '
                '--router, count as ports.'
            )
        cloud = access.connect(self.app.options)
        with progress.shown('Looking for what to wait for') as say:
            if args.node is None:
                timeout = _TIMEOUT if args.timeout is None else args.timeout
                result = _wait(cloud.neutron, names, timeout, say)
            else:
                wait = node_wait.NodeWait(cloud, args.node, args.timeout, say)
                result = wait.run()
        self.code = result.code
        if result.message:
            level = logging.ERROR if result.code else logging.WARNING
            LOG.log(level, '%s', result.message)
        return result.rows


def _wait(
    neutron: neutron_api.Neutron,
    names: Mapping[kinds.Kind, Sequence[str]],
    timeout: float,
    say: progress.Say,
) -> node_wait.WaitResult:
    deadline = time.monotonic() + timeout
    wanted = lookup.expectations(neutron, names)
    left = max(0.0, deadline - time.monotonic())
    LOG.info('Waiting up to %.0f s for %s.', left, explain.names(wanted))
    with thread.Waiter(
        neutron.connection,
        poll_interval=node_wait.POLL,
        read_timeout=neutron.timeout,
    ) as waiter:
        future = waiter.watch(
            wanted, left, on_progress=lambda r: say(node_wait.progress_of(r))
        )
        try:
            code, report, message = failures.Exit.OK, future.result(), ''
        except errors.WaitError as exc:
            code = _CODES.get(type(exc), failures.Exit.SERVICE)
            report, message = exc.report, str(exc)
    return node_wait.WaitResult(code, node_wait.rows(report.ports), message)


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (seconds := float(text)) < math.inf:
            return seconds
    raise argparse.ArgumentTypeError(f'{text!r} is not a number of seconds')

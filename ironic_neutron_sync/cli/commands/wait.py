"""``wait``: the waiter, for scripts."""

import argparse
from collections.abc import Iterable, Sequence
import contextlib
import logging
import math
import time

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import lookup
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import node_wait
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.waiter import thread

LOG = logging.getLogger(__name__)

_POLL = 1.0
_CODES = {
    errors.PortFailed: failures.Exit.NO,
    errors.WaitTimeout: failures.Exit.TIMEOUT,
}
_OTHER_KINDS = [kind for kind in kinds.Kind if kind is not kinds.Kind.PORT]

_Ports = Sequence[rules.Expectation]
_Result = rules.Report | errors.WaitError


class WaitForPorts(base.Table):
    """Wait until ports or other Neutron resources are ACTIVE."""

    columns = ('Port', 'Link', 'State', 'Detail')

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        access.add_arguments(parser)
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
            default=600.0,
            metavar='SECONDS',
            help='0 looks once (default: 600)',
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
        cloud = access.connect(self.app.options, args.neutron_cloud)
        deadline = time.monotonic() + args.timeout
        try:
            with progress.shown('Looking for what to wait for') as say:
                if args.node is None:
                    wanted = lookup.expectations(cloud.neutron, names)
                    _announce(wanted, deadline)
                    result = _wait(cloud, wanted, deadline, say)
                else:
                    result = _follow(cloud, args.node, deadline, say)
        except node_wait.Answered as answer:
            LOG.error('%s', answer)
            self.code = answer.code
            late = answer.code is failures.Exit.TIMEOUT
            state = rules.State.PENDING if late else rules.State.FAILED
            return [(x.port, x.link, state, x.text) for x in answer.lines]
        if isinstance(result, errors.WaitError):
            LOG.error('%s', result)
            self.code = _CODES.get(type(result), failures.Exit.SERVICE)
            result = result.report
        return [
            (
                port.expectation.port_id,
                explain.plain(port.expectation.label, 160),
                port.state,
                node_ports.condition(port),
            )
            for port in result.ports
        ]


def _wait(
    cloud: access.Cloud, ports: _Ports, deadline: float, say: progress.Say
) -> _Result:
    left = max(0.0, deadline - time.monotonic())
    with thread.Waiter(
        cloud.neutron.connection,
        poll_interval=_POLL,
        read_timeout=cloud.neutron.timeout,
    ) as waits:
        future = waits.watch(
            ports, left, on_progress=lambda report: say(_count(report))
        )
        try:
            return future.result()
        except errors.WaitError as exc:
            return exc


def _follow(
    cloud: access.Cloud, name: str, deadline: float, say: progress.Say
) -> _Result:
    """A port has not failed while the conductor may still bind it again."""
    ports = node_wait.needed_ports(cloud, name, deadline, say)
    _announce(ports, deadline)
    result = _wait(cloud, ports, deadline, say)
    mended = True
    while (
        mended
        and isinstance(result, errors.PortFailed)
        and time.monotonic() + _POLL < deadline
    ):
        if mended := node_ports.being_mended(cloud.ironic.node(name)):
            time.sleep(_POLL)
        again = _wait(cloud, ports, deadline, say)
        # The conductor deletes the boot ports that it has given up on.
        if isinstance(again, errors.PortFailed) and any(
            port.cause is rules.Cause.DELETED for port in again.report.ports
        ):
            break
        result = again
    if isinstance(result, errors.PortFailed):
        # Neutron may show only the clean-up, and not what it followed.
        with contextlib.suppress(failures.CommandError):
            node_wait.check_outcome(cloud, name, deadline)
    return result


def _announce(ports: _Ports, deadline: float) -> None:
    LOG.info(
        'Waiting up to %.0f s for %s.',
        max(0.0, deadline - time.monotonic()),
        explain.names(ports),
    )


def _count(report: rules.Report) -> str:
    ready = sum(port.state is rules.State.READY for port in report.ports)
    return f'{ready} of {len(report.ports)} ready after {report.elapsed:.0f} s'


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (seconds := float(text)) < math.inf:
            return seconds
    raise argparse.ArgumentTypeError(f'{text!r} is not a number of seconds')

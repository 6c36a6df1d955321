"""``wait``: the waiter, for scripts."""

import argparse
from collections.abc import Iterable, Sequence
import contextlib
import logging
import math
import time

from ironic_neutron_sync import errors
from ironic_neutron_sync import explain
from ironic_neutron_sync import rules
from ironic_neutron_sync import stored
from ironic_neutron_sync import waiter
from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import cloud as clouds
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import needs
from ironic_neutron_sync.cli import neutron_api
from ironic_neutron_sync.cli import progress

LOG = logging.getLogger(__name__)

_POLL = 1.0
_CODES = {
    errors.PortFailed: failures.Exit.NO,
    errors.WaitTimeout: failures.Exit.TIMEOUT,
}

_Ports = Sequence[rules.Expectation]


class Wait(base.Table):
    """Wait until Neutron ports are ACTIVE."""

    columns = ('Port', 'Link', 'State', 'Detail')

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        clouds.add_arguments(parser)
        parser.add_argument(
            'ports', nargs='*', metavar='PORT', help='name or UUID in Neutron'
        )
        parser.add_argument(
            '--node', help='wait for the ports that this node needs now'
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
        if bool(args.ports) == (args.node is not None):
            raise failures.Failure('Give either ports or --node.')
        cloud = clouds.connect(args)
        deadline = time.monotonic() + args.timeout
        with progress.shown('Looking for the ports') as say:
            if args.ports:
                ports = _named(cloud.neutron, args.ports)
            else:
                ports = _of_node(cloud, args.node, deadline)
            report = self._wait(cloud, ports, deadline, say)
        return [
            (
                port.expectation.port_id,
                explain.plain(port.expectation.label, 160),
                str(port.state),
                f'The port {explain.condition(port)}.',
            )
            for port in report.ports
        ]

    def _wait(
        self,
        cloud: clouds.Cloud,
        ports: _Ports,
        deadline: float,
        say: progress.Say,
    ) -> rules.Report:
        left = max(0.0, deadline - time.monotonic())
        LOG.info(
            'Waiting up to %.0f s for port %s.',
            left,
            explain.listing([explain.name(port) for port in ports]),
        )
        with waiter.Waiter(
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
                LOG.error('%s', exc)
                self.code = _CODES.get(type(exc), failures.Exit.SERVICE)
                return exc.report


def _named(neutron: neutron_api.Neutron, names: Sequence[str]) -> _Ports:
    ids = list(dict.fromkeys(_port_id(neutron, n.strip()) for n in names))
    # This first read is not retried, so that a wrong address shows at once.
    seen = neutron.observe(ids)
    if missing := [port_id for port_id in ids if port_id not in seen]:
        raise _unknown(explain.listing(missing))
    return [rules.Expectation(port_id) for port_id in ids]


def _port_id(neutron: neutron_api.Neutron, name: str) -> str:
    with contextlib.suppress(ValueError):
        return rules.canonical_id(name)
    # An empty name would match every port that has none.
    found = list(neutron.ports(['id'], name=name)) if name else []
    if not found:
        raise _unknown(f'"{explain.plain(name)}"')
    if len(found) > 1:
        raise failures.Failure(
            f'{len(found)} ports are named "{explain.plain(name)}". Give the '
            'UUID.'
        )
    return str(found[0]['id'])


def _unknown(ports: str) -> failures.Failure:
    return failures.Failure(
        f'Neutron has no port {ports} that these credentials may see. For a '
        'node, use --node.'
    )


def _of_node(cloud: clouds.Cloud, name: str, deadline: float) -> _Ports:
    """A node that has just set out is given time to bind its ports."""
    # This first look is not retried, so that a wrong address shows at once.
    ports = _bound_ports(cloud, name, deadline)
    while not ports:
        time.sleep(_POLL)
        try:
            ports = _bound_ports(cloud, name, deadline)
        except failures.Failure as failure:
            outage = failure.code is failures.Exit.SERVICE
            if not outage or time.monotonic() >= deadline:
                raise
    return ports


def _bound_ports(cloud: clouds.Cloud, name: str, deadline: float) -> _Ports:
    """A node's ports, or none if it is too soon to say."""
    node = cloud.ironic.node(name)
    try:
        needed = needs.of(node, cloud.ironic.nics([node])[node.uuid])
    except stored.Unreadable as exc:
        raise failures.Failure(str(exc), failures.Exit.NO) from None
    ports = needed.ports if needed else []
    seen = cloud.neutron.observe_bound(port.port_id for port in ports)
    verdict = rules.decide(rules.assess(ports, seen), expired=False)
    # Until Ironic has bound a VIF, what Neutron says of it is stale.
    stale = node.locked and verdict is rules.Verdict.FAILED
    late = time.monotonic() >= deadline
    if not ports and (late or not node.in_transition):
        raise failures.Failure(
            f'{node.name} has no bound Neutron port to wait for '
            f'({node.state}, on {node.interface}).',
            failures.Exit.TIMEOUT if node.in_transition else failures.Exit.NO,
        )
    return ports if late or not stale else []


def _count(report: rules.Report) -> str:
    ready = sum(port.state is rules.State.READY for port in report.ports)
    return (
        f'{ready} of {len(report.ports)} ports ready after '
        f'{report.elapsed:.0f} s'
    )


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (seconds := float(text)) < math.inf:
            return seconds
    raise argparse.ArgumentTypeError(f'{text!r} is not a number of seconds')

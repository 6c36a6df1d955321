"""Follow a node until it has ports to wait for, or cannot get any."""

from collections.abc import Sequence
import time

from oslo_utils import timeutils

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import last_hold
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import stored

_POLL = 1.0
# Seconds that Ironic gets to go from a failed port to a failed node.
_CLEAN_UP = 30.0

_Ports = Sequence[rules.Expectation]


class Answered(Exception):
    """The node's own state ends the wait."""

    def __init__(
        self, lines: Sequence[node_ports.Reason], code: failures.Exit
    ) -> None:
        super().__init__(lines[0].text)
        self.lines = lines
        self.code = code


def needed_ports(
    cloud: access.Cloud, name: str, deadline: float, say: progress.Say
) -> _Ports:
    """A node that has just set out is given time to bind its ports."""
    # This first look is not retried, so that a wrong address shows at once.
    ports = _bound_ports(cloud, name, deadline)
    while not ports:
        say("Waiting for the node's ports to be bound")
        time.sleep(_POLL)
        try:
            ports = _bound_ports(cloud, name, deadline)
        except failures.CommandError as failure:
            outage = failure.code is failures.Exit.SERVICE
            if not outage or time.monotonic() >= deadline:
                raise
    return ports


def _bound_ports(cloud: access.Cloud, name: str, deadline: float) -> _Ports:
    """A node's ports, or none if it is too soon to say."""
    node = cloud.ironic.node(name)
    _check_alive(cloud, node)
    try:
        wanted = node_ports.needed(node, cloud.ironic.nics([node])[node.uuid])
    except stored.Unreadable as exc:
        raise failures.CommandError(str(exc), failures.Exit.NO) from None
    ports = wanted.ports if wanted else []
    seen = cloud.neutron.observe_bound(port.key for port in ports)
    _check_wired(cloud, node, ports)
    verdict = rules.decide(rules.assess(ports, seen), expired=False)
    # Until Ironic has bound a VIF, what Neutron says of it is stale.
    stale = node.locked and verdict is rules.Verdict.FAILED
    late = time.monotonic() >= deadline
    if not ports and (late or not node.in_transition):
        _check_bound(node)
        raise failures.CommandError(
            f'{node.name} has no bound Neutron port to wait for '
            f'({node.state}, on {node.interface}).',
            failures.Exit.TIMEOUT if node.in_transition else failures.Exit.NO,
        )
    return ports if late or not stale else []


def check_outcome(cloud: access.Cloud, name: str, deadline: float) -> None:
    """Once a port has failed, raise Answered if the node fails too."""
    give_up = min(deadline, time.monotonic() + _CLEAN_UP)
    node = cloud.ironic.node(name)
    while node.locked and node.in_transition and time.monotonic() < give_up:
        time.sleep(_POLL)
        node = cloud.ironic.node(name)
    _check_alive(cloud, node)


def _check_alive(cloud: access.Cloud, node: inventory.ApiNode) -> None:
    if last_hold.has_failed(node):
        fault = last_hold.fault(node, last_hold.read(cloud.ironic, node))
        raise Answered(node_ports.of_fault(node, fault), failures.Exit.NO)


def _check_wired(
    cloud: access.Cloud, node: inventory.ApiNode, ports: _Ports
) -> None:
    if node.state != 'active':
        return
    described = cloud.neutron.described(port.port_id for port in ports)
    if lines := node_ports.of_unwired(node, ports, described):
        raise Answered(lines, failures.Exit.NO)


def _check_bound(node: inventory.ApiNode) -> None:
    now = timeutils.utcnow(with_timezone=True)
    if lines := list(node_ports.reasons(node, [], None, now)):
        raise Answered(lines, failures.Exit.TIMEOUT)

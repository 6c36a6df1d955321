"""``wait --node``: follow a node's ports, and the conductor that holds it.

Ready ports end the wait at once. While a Hold lasts, nothing else in Neutron
does: only the conductor knows its grace period, its retries and its mode. So
the wait ends with the Hold, and as the Hold's summary says. Without a summary,
the node's state tells.

A node with no Hold is judged by its ports, with the core's rules.
"""

from collections.abc import Iterable, Sequence
import logging
import time
from typing import NamedTuple, cast

from oslo_utils import timeutils

from ironic_neutron_sync import conf
from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import last_hold
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.model import summary

LOG = logging.getLogger(__name__)

#: Seconds between two looks.
POLL = 1.0

_CONDUCTORS_TIMEOUT = cast(
    float, next(opt.default for opt in conf.OPTS if opt.name == 'timeout')
)

_Reports = tuple[rules.PortReport, ...]


class WaitResult(NamedTuple):
    code: failures.Exit
    rows: Sequence[base.Row]
    #: For standard error.
    message: str = ''


def rows(ports: Iterable[rules.PortReport]) -> list[base.Row]:
    return [
        (
            port.expectation.port_id,
            explain.plain(port.expectation.label, 160),
            port.state,
            node_ports.condition(port),
        )
        for port in ports
    ]


def progress_of(report: rules.Report) -> str:
    ready = sum(port.state is rules.State.READY for port in report.ports)
    return f'{ready} of {len(report.ports)} ready after {report.elapsed:.0f} s'


class NodeWait:
    """One wait for a node.

    :param timeout: None waits for as long as the node has a Hold, and
        otherwise for the conductor's default timeout.
    """

    def __init__(
        self,
        cloud: access.Cloud,
        name: str,
        timeout: float | None,
        say: progress.Say,
    ) -> None:
        self._cloud, self._name, self._say = cloud, name, say
        self._timeout = timeout
        self._began = time.monotonic()
        self._deadline = self._began + (
            _CONDUCTORS_TIMEOUT if timeout is None else timeout
        )
        #: The ports being followed, and the operation's target at that time.
        self._needed: node_ports.NeededPorts | None = None
        self._target: str | None = None
        #: The summary of the Hold that ended before this wait began.
        self._earlier: summary.Summary | None = None

    def run(self) -> WaitResult:
        # The first look is not retried, so that a wrong address shows at once.
        result = self._look()
        while not result:
            time.sleep(max(0.0, min(POLL, self._deadline - time.monotonic())))
            try:
                result = self._look()
            except failures.CommandError as failure:
                if failure.code is not failures.Exit.SERVICE or self._late:
                    raise
        return result

    @property
    def _late(self) -> bool:
        return time.monotonic() >= self._deadline

    def _look(self) -> WaitResult | None:
        """Read the node once. None means that the wait goes on."""
        node = self._cloud.ironic.node(self._name)
        if node.failed:
            last = last_hold.read(self._cloud.ironic, node)
            failure = last_hold.failure(node, last)
            return _failed(node_ports.of_failure(node, failure))
        followed = self._needed.hold if self._needed else None
        try:
            hold = node_ports.live_hold(node)
        except stored.Unreadable as exc:
            # A node loses its Hold just before it leaves a gate.
            gone = stored.KEY not in node.driver_internal_info
            if node.info_hidden:
                raise failures.CommandError(
                    node_ports.REDACTED, failures.Exit.SERVICE
                ) from None
            if not gone or (self._late and not followed):
                raise failures.CommandError(
                    str(exc), failures.Exit.NO
                ) from None
            return self._after_hold(node, followed, None) if followed else None
        if hold and self._timeout is None:
            self._deadline = time.monotonic() + _CONDUCTORS_TIMEOUT
        if followed and not (hold and hold.attempt == followed.attempt):
            return self._after_hold(node, followed, hold)
        return self._in_hold(node, hold) if hold else self._without_hold(node)

    def _in_hold(
        self, node: inventory.ApiNode, hold: holds.Hold
    ) -> WaitResult | None:
        needed = node_ports.of_hold(hold)
        if not needed.ports:
            self._needed = None
            return self._no_ports(node)
        ports = node_ports.assess(needed, self._read(needed))
        self._follow(node, needed)
        if rules.decide(ports, expired=False) is rules.Verdict.PASSED:
            return WaitResult(failures.Exit.OK, rows(ports))
        if node.maintenance and self._late:
            text = ' '.join(node_ports.paused(node))
            return WaitResult(failures.Exit.TIMEOUT, rows(ports), text)
        return self._undecided(ports)

    def _after_hold(
        self,
        node: inventory.ApiNode,
        old: holds.Hold,
        new: holds.Hold | None,
    ) -> WaitResult | None:
        """The Hold that was followed is gone. Did the node go on?"""
        ended = last_hold.read(self._cloud.ironic, node).hold
        if ended and ended.attempt != old.attempt:
            ended = None
        if ended and ended.reported:
            # Neutron may now show only the clean-up, so it is not read.
            failure = last_hold.NodeFailure(history.safe(ended.error), ended)
            return _failed(node_ports.of_error(node, failure))
        needed = node_ports.of_hold(old)
        ports = rules.assess(needed.ports, self._read(needed))
        if ended and last_hold.went_on(ended):
            return _went_on(ports, ended)
        if self._target not in (node.target_state, node.state):
            text = (
                f'The node went to "{node.state}" before its {old.phase} '
                'ports were ready.'
            )
            return WaitResult(failures.Exit.NO, rows(ports), text)
        if new and new.phase is old.phase:
            return self._in_hold(node, new)  # The operation has started over.
        if not new and (node.locked or node_ports.parked_in(node)):
            return self._undecided(ports)  # It may be about to fail.
        # A failed attach of a VIF does not change the node's state.
        if self._target or snapshots.enough(ports):
            return _went_on(ports, ended)
        return self._not_ready(failures.Exit.NO, ports)

    def _without_hold(self, node: inventory.ApiNode) -> WaitResult | None:
        needed = self._needed or node_ports.needed(
            node, self._cloud.ironic.nics([node])[node.uuid]
        )
        if not needed:
            return self._no_ports(node)
        ports = rules.assess(needed.ports, self._read(needed))
        verdict = rules.decide(ports, expired=self._late)
        if not self._needed:
            if reasons := self._never_wired(node, needed):
                return _failed(reasons)
            if node.in_transition and verdict is not rules.Verdict.PASSED:
                self._earlier = last_hold.read(self._cloud.ironic, node).hold
        let_go = self._was_let_go(node, needed.phase, ports)
        # Under the lock, a failure may be left over from a VIF's last binding,
        # or be the clean-up of a node that is about to fail.
        unsure = node.locked and verdict is rules.Verdict.FAILED
        if unsure and not (let_go or self._late):
            return None
        self._follow(node, needed)
        if verdict is rules.Verdict.PASSED:
            return WaitResult(failures.Exit.OK, rows(ports))
        if let_go:
            return _went_on(ports, self._earlier)
        if verdict is rules.Verdict.FAILED:
            return self._not_ready(failures.Exit.NO, ports)
        return self._undecided(ports)

    def _was_let_go(
        self, node: inventory.ApiNode, phase: needs.Phase, ports: _Reports
    ) -> bool:
        """Whether this operation has gone on without the unready ports."""
        if not node.in_transition:
            return False
        ended = self._earlier
        states = {p.id: p.state for p in ended.ports} if ended else {}
        ids = {port.expectation.port_id for port in ports}
        if not (ended and ended.phase is phase and ids <= states.keys()):
            # A gated node with no Hold and no lock is past its gate.
            return node.gated and not node.locked and snapshots.enough(ports)
        # A VIF outlives an operation, so its summary may be an earlier one's.
        flat = node.family == 'flat'
        if node.locked and needs.kept_as(flat, phase) is needs.Phase.TENANT:
            return False
        return last_hold.went_on(ended) and all(
            port.state in rules.GOOD
            or states[port.expectation.port_id] not in rules.GOOD
            for port in ports
        )

    def _never_wired(
        self, node: inventory.ApiNode, needed: node_ports.NeededPorts
    ) -> list[node_ports.Reason]:
        if node.state != 'active':
            return []
        ids = [port.port_id for port in needed.ports]
        described = self._cloud.neutron.described(ids)
        return node_ports.of_unwired(node, needed.ports, described)

    def _no_ports(self, node: inventory.ApiNode) -> WaitResult | None:
        """Give an operation that has just begun time to bind its ports."""
        binding = node_ports.live_hold(node)
        if (node.in_transition or binding) and not self._late:
            self._say("Waiting for the node's ports to be bound")
            return None
        now = timeutils.utcnow(with_timezone=True)
        if reasons := list(node_ports.reasons(node, [], None, now)):
            pending = _reason_rows(reasons, rules.State.PENDING)
            return WaitResult(failures.Exit.TIMEOUT, pending, reasons[0].text)
        raise failures.CommandError(
            f'{node.name} has no bound Neutron port to wait for '
            f'({node.state}, on {node.interface}).',
            failures.Exit.TIMEOUT if node.in_transition else failures.Exit.NO,
        )

    def _read(
        self, needed: node_ports.NeededPorts
    ) -> dict[str, rules.Observation]:
        keys = [port.key for port in needed.ports]
        # Only the first read checks that these credentials can see the ports.
        if self._needed:
            return self._cloud.neutron.observe(keys)
        return self._cloud.neutron.observe_bound(keys)

    def _follow(
        self, node: inventory.ApiNode, needed: node_ports.NeededPorts
    ) -> None:
        if not (self._needed and self._needed.ports == needed.ports):
            left = max(0.0, self._deadline - time.monotonic())
            limit = f'up to {left:.0f} s'
            if needed.hold and self._timeout is None:
                limit = 'with the conductor'
            LOG.info('Waiting %s for %s.', limit, explain.names(needed.ports))
        self._needed, self._target = needed, node.target_state

    def _undecided(self, ports: _Reports) -> WaitResult | None:
        if self._late:
            return self._not_ready(failures.Exit.TIMEOUT, ports)
        self._say(progress_of(self._report(ports)))
        return None

    def _not_ready(self, code: failures.Exit, ports: _Reports) -> WaitResult:
        text = explain.problems(self._report(ports))
        return WaitResult(code, rows(ports), text)

    def _report(self, ports: _Reports) -> rules.Report:
        elapsed = time.monotonic() - self._began
        return rules.Report(ports, elapsed, rules.Trigger.POLL)


def _went_on(ports: _Reports, ended: summary.Summary | None) -> WaitResult:
    text = ''
    if ended and ended.error:
        text = f'The node went on all the same. {history.safe(ended.error)}'
    elif any(port.state not in rules.GOOD for port in ports):
        text = 'The node went on without the ports that are not ready.'
    return WaitResult(failures.Exit.OK, rows(ports), text)


def _failed(reasons: Sequence[node_ports.Reason]) -> WaitResult:
    failed = _reason_rows(reasons, rules.State.FAILED)
    return WaitResult(failures.Exit.NO, failed, reasons[0].text)


def _reason_rows(
    reasons: Iterable[node_ports.Reason], state: rules.State
) -> list[base.Row]:
    return [(each.port, each.link, state, each.text) for each in reasons]

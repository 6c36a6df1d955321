"""``report``: rank the Holds and boots in a period's node history."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent import futures
import contextlib
import dataclasses
import datetime
import functools
import math
import statistics
from typing import Any, NamedTuple

from ironic_neutron_sync import conf
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.cli.nodes import last_hold
from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.neutron import shapes

# Ironic gives the two dates only in a full listing, not through "fields".
_FIELDS: shapes.Types = {
    'uuid': str,
    'name': str | None,
    'created_at': str | None,
    'updated_at': str | None,
    'provision_state': str,
    'provision_updated_at': str | None,
    'network_interface': str,
}

# Nodes read in parallel. Ironic lists history only one node at a time.
_AT_ONCE = 8
# The default of [conductor]node_history_max_entries.
_KEPT = 300

_Node = Mapping[str, Any]
_Ended = summary.Summary | boot_summary.BootSummary

USUAL_GROUPS = ('switch', 'phase', 'cause', 'sign', 'boot')
GROUPS = (*USUAL_GROUPS, 'node')

# A failure counts as this many seconds in the ranking. So a switch that is
# always slow comes before one that has failed once in a thousand Holds.
_FAILURE = 600
# Two Holds that are further apart may not have met the same fault.
_ONE_FAULT = datetime.timedelta(hours=2)
_NO_SWITCH = '(none)'


@dataclasses.dataclass(frozen=True)
class Period:
    start: datetime.datetime
    end: datetime.datetime

    def __str__(self) -> str:
        return f'from {history.stamp(self.start)} to {history.stamp(self.end)}'


@dataclasses.dataclass
class Coverage:
    """How much one node's history has of the period."""

    uuid: str
    name: str
    holds: int = 0
    boots: int = 0
    entries: int = 0
    unreadable: int = 0
    #: The oldest entry that was read.
    oldest: datetime.datetime | None = None
    hidden: bool = False
    #: Ironic may have deleted entries of the period.
    cut: bool = False
    #: It became active on one of our interfaces, and no entry says so.
    silent: bool = False


def read(
    ironic: ironic_api.Ironic, period: Period, say: progress.Say
) -> Iterator[tuple[list[_Ended], Coverage]]:
    # Skip nodes that have not changed in the period: a Hold changes its node.
    nodes = [
        {field: node[field] for field in _FIELDS}
        for node in ironic.each_node(_FIELDS, say, in_full=True)
        if not _before(node['updated_at'], period.start)
    ]
    pool = futures.ThreadPoolExecutor(_AT_ONCE)
    with contextlib.ExitStack() as stack:
        stack.callback(pool.shutdown, cancel_futures=True)
        results = pool.map(functools.partial(_read, ironic, period), nodes)
        for number, result in enumerate(results, 1):
            say(f'Read the history of {number} of {len(nodes)} nodes')
            yield result


def _read(
    ironic: ironic_api.Ironic, period: Period, node: _Node
) -> tuple[list[_Ended], Coverage]:
    found = Coverage(node['uuid'], node['name'] or node['uuid'])
    ended: list[_Ended] = []
    try:
        for entry in ironic.history(node['uuid']):
            found.oldest = entry.at
            if entry.at < period.start:
                break
            found.entries += 1
            if entry.at <= period.end:
                found.unreadable += entry.unreadable
                if isinstance(entry.timing, summary.Summary):
                    found.holds += 1
                    ended.append(entry.timing)
                elif entry.boot:
                    found.boots += 1
                    ended.append(entry.boot)
        else:
            older = _before(node['created_at'], period.start)
            found.cut = found.entries >= (1 if older else _KEPT)
    except history.HistoryUnavailable:
        return [], Coverage(found.uuid, found.name, hidden=True)
    found.silent = (
        not found.entries
        and node['network_interface'] in conf.INTERFACES
        and node['provision_state'] == 'active'
        and not _before(node['provision_updated_at'], period.start)
    )
    return ended, found


def _before(text: str | None, time: datetime.datetime) -> bool:
    with failures.decoding('Ironic'):
        return bool(text and datetime.datetime.fromisoformat(text) < time)


def gaps(nodes: Sequence[Coverage], period: Period) -> Iterator[str]:
    """Say what a report on these nodes may have missed."""
    oldest = min((node.oldest for node in nodes if node.oldest), default=None)
    if not all(node.hidden for node in nodes) and not any(
        node.entries for node in nodes
    ):
        yield (
            'No node that changed in the period has any history since it '
            'began. If any was deployed or cleaned, check that '
            '[conductor]node_history is on.'
        )
    elif silent := [node for node in nodes if node.silent]:
        yield (
            'Became active in the period, with no history of it: '
            f'{_names(silent)}. Unless that was an adoption, check that '
            '[conductor]node_history is on.'
        )
    if oldest and oldest > period.start:
        yield (
            'The history of the nodes that changed in the period reaches '
            f'back only to {history.stamp(oldest)}.'
        )
    if cut := [node for node in nodes if node.cut]:
        yield (
            f'The history of {_names(cut)} begins inside the period. Ironic '
            'deletes all but [conductor]node_history_max_entries entries of '
            'a node, so earlier holds may be missing.'
        )
    if hidden := [node for node in nodes if node.hidden]:
        yield (
            'Left out, as deleted since or hidden from these credentials: '
            f'{_names(hidden)}.'
        )
    if unreadable := sum(node.unreadable for node in nodes):
        yield (
            'Entries left out as damaged or from a later release: '
            f'{unreadable}.'
        )


def _names(nodes: Sequence[Coverage]) -> str:
    return explain.listing([explain.plain(node.name) for node in nodes])


class StatsRow(NamedTuple):
    by: str
    name: str
    holds: int
    #: Both are in seconds.
    median: float
    p95: float
    retries: int
    degraded: int
    failures: int
    longest: float


@dataclasses.dataclass
class _Tally:
    seconds: list[float] = dataclasses.field(default_factory=list)
    retries: int = 0
    degraded: int = 0
    failures: int = 0

    @property
    def cost(self) -> float:
        return sum(self.seconds) + _FAILURE * self.failures


class Tallies:
    """Counts Holds and boots by group. To save memory, it keeps only times."""

    def __init__(self) -> None:
        self._groups: dict[str, dict[str, _Tally]] = {
            by: collections.defaultdict(_Tally) for by in GROUPS
        }

    def add(self, node: str, ended: Sequence[_Ended]) -> None:
        """:param ended: all of one node's, newest first."""
        holds = [each for each in ended if isinstance(each, summary.Summary)]
        for index, hold in enumerate(holds):
            near = [
                each
                for each in holds[max(0, index - 1) : index + 2]
                if abs(each.began - hold.began) < _ONE_FAULT
            ]
            self._add_hold(node, hold, near)
        for each in ended:
            if isinstance(each, boot_summary.BootSummary):
                before = (hold for hold in holds if hold.began <= each.began)
                self._add_boot(node, each, next(before, None))

    def _add_boot(
        self,
        node: str,
        boot: boot_summary.BootSummary,
        wired: summary.Summary | None,
    ) -> None:
        own = self._groups['boot'][f'{boot.phase}: {boot.outcome}']
        own.seconds.append(boot.total)
        # A fetched script shows that the switch has done its part.
        unread = boot.script is boots.Script.UNREAD
        switches = {
            _name(port.switches)
            for port in (wired.ports if wired and unread else ())
            if port.label in boot.labels
        }
        charged = (self._groups['switch'][name] for name in switches)
        for tally in own, self._groups['node'][node], *charged:
            tally.retries += boot.outcome is boot_summary.BootOutcome.REPEATED
            tally.failures += boot.outcome is boot_summary.BootOutcome.LOST
        signs = {'script': boot.script_after, 'agent': boot.agent_after}
        for sign, seconds in signs.items():
            if seconds is not None:
                tally = self._groups['sign'][f'{boot.phase}: {sign}']
                tally.seconds.append(seconds)

    def _add_hold(
        self, node: str, hold: summary.Summary, near: Sequence[summary.Summary]
    ) -> None:
        whole = hold, list(hold.ports), hold.total, True
        self._count('node', node, *whole)
        self._count('phase', hold.phase, *whole)
        if hold.outcome is not summary.Outcome.PASSED:
            cause = ': '.join(filter(None, (hold.outcome, hold.cause)))
            self._count('cause', cause, *whole)
        blamed = last_hold.failed_at_switch(hold)
        for switch, ports in _by_switch(hold, near).items():
            seconds = max(port.seconds for port in ports)
            guilty = any(port in blamed for port in ports)
            self._count('switch', switch, hold, ports, seconds, guilty)

    def lines(self, by: str) -> Iterator[StatsRow]:
        """Worst first: by the mean cost of a hold, and causes by their sum."""

        def rank(item: tuple[str, _Tally]) -> tuple[float, str]:
            name, tally = item
            shares = 1 if by == 'cause' else max(1, len(tally.seconds))
            return -tally.cost / shares, name

        for name, tally in sorted(self._groups[by].items(), key=rank):
            # A node can have a boot in the period, and its Hold before it.
            seconds = sorted(tally.seconds) or [0.0]
            yield StatsRow(
                by,
                name,
                len(tally.seconds),
                round(statistics.median(seconds), 1),
                round(seconds[math.ceil(0.95 * len(seconds)) - 1], 1),
                tally.retries,
                tally.degraded,
                tally.failures,
                round(seconds[-1], 1),
            )

    def _count(
        self,
        by: str,
        name: str,
        hold: summary.Summary,
        ports: list[summary.PortTiming],
        seconds: float,
        guilty: bool,
    ) -> None:
        tally = self._groups[by][str(name)]
        tally.seconds.append(seconds)
        tally.retries += sum(max(0, port.tries - 1) for port in ports)
        if guilty:
            tally.degraded += hold.outcome is summary.Outcome.DEGRADED
            tally.failures += hold.outcome not in last_hold.PASSED


def _by_switch(
    hold: summary.Summary, near: Sequence[summary.Summary]
) -> dict[str, list[summary.PortTiming]]:
    """A bond is one port, and Neutron does not say which leaf failed it.

    So its leaves count as a pair, unless the boot ports of the Hold before or
    after it, which have one link each, failed on only some of them.
    """
    suspects = {
        port.switches[0]
        for each in near
        for port in last_hold.failed_at_switch(each)
        if len(port.switches) == 1
    }
    found = collections.defaultdict(list)
    failed = last_hold.failed_at_switch(hold)
    for port in hold.ports:
        switches = set(port.switches)
        if port in failed:
            switches = switches & suspects or switches
        # Leave out a custom step's resources with none: they may be routers.
        if switches or hold.phase is not needs.Phase.REQUESTED:
            found[_name(switches)].append(port)
    return found


def _name(switches: Iterable[str]) -> str:
    return ' + '.join(sorted(set(switches))) or _NO_SWITCH

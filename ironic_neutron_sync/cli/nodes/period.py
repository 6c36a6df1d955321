"""Read a fleet's holds of one period, and tell what the history lacks."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent import futures
import contextlib
import dataclasses
import datetime
import functools
from typing import Any

from ironic_neutron_sync import conf
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import summary

# Ironic gives the two dates only in a full listing, not through "fields".
_FIELDS = (
    'uuid',
    'name',
    'created_at',
    'updated_at',
    'provision_state',
    'provision_updated_at',
    'network_interface',
)

# Ironic has no listing of all history, so each node takes a request.
_AT_ONCE = 8
# The default of [conductor]node_history_max_entries.
_KEPT = 300

_Node = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Period:
    start: datetime.datetime
    end: datetime.datetime

    def __str__(self) -> str:
        return f'from {stamp(self.start)} to {stamp(self.end)}'


@dataclasses.dataclass
class Coverage:
    """How much one node's history has of the period."""

    name: str
    holds: int = 0
    entries: int = 0
    unreadable: int = 0
    #: The oldest entry that was read.
    oldest: datetime.datetime | None = None
    hidden: bool = False
    #: Ironic may have deleted entries of the period.
    cut: bool = False
    #: It became active on one of our interfaces, and no entry says so.
    silent: bool = False


def stamp(time: datetime.datetime) -> str:
    return f'{time.astimezone(datetime.timezone.utc):%Y-%m-%d %H:%M:%S} UTC'


def read(
    ironic: ironic_api.Ironic, period: Period, say: progress.Say
) -> Iterator[tuple[list[summary.Summary], Coverage]]:
    # A hold is saved in the node, so one that has not changed has had none.
    nodes = [
        {field: node[field] for field in _FIELDS}
        for node in ironic.each_node(None, say)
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
) -> tuple[list[summary.Summary], Coverage]:
    found, holds = Coverage(node['name'] or node['uuid']), []
    try:
        for entry in ironic.history(node['uuid']):
            found.oldest = entry.at
            if entry.at < period.start:
                break
            found.entries += 1
            if entry.at <= period.end:
                found.unreadable += entry.unreadable
                if isinstance(entry.timing, summary.Summary):
                    holds.append(entry.timing)
        else:
            older = _before(node['created_at'], period.start)
            found.cut = found.entries >= (1 if older else _KEPT)
    except history.Unavailable:
        return [], Coverage(found.name, hidden=True)
    found.holds = len(holds)
    found.silent = (
        not found.entries
        and node['network_interface'] in conf.INTERFACES
        and node['provision_state'] == 'active'
        and not _before(node['provision_updated_at'], period.start)
    )
    return holds, found


def _before(text: str | None, time: datetime.datetime) -> bool:
    return text is not None and datetime.datetime.fromisoformat(text) < time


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
            f'back only to {stamp(oldest)}.'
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

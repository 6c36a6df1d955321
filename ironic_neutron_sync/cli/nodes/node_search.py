"""Find a node by whatever an alert, a log or a tenant has given."""

import argparse
from collections.abc import Iterable
import dataclasses
import datetime
import itertools
import logging
import re

from oslo_utils import timeutils
from oslo_utils import uuidutils

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.cli.nodes import hold_stats
from ironic_neutron_sync.cli.nodes import last_hold
from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import summary

LOG = logging.getLogger(__name__)

HELP = (
    "a node's name or UUID, its instance's UUID, a MAC, or the first 8 or "
    "more characters of a port's UUID"
)

_DAYS = 7
_HEX = re.compile('[0-9a-f]{8,32}')


@dataclasses.dataclass(frozen=True)
class Departure:
    """What became of a port or an instance that has left a node."""

    #: Its last Hold there, or the boot that followed.
    last: summary.Summary | boot_summary.BootSummary
    #: The first error after that, if it came before the node's next Hold.
    error: history.Entry | None


@dataclasses.dataclass(frozen=True)
class Match:
    node: inventory.ApiNode
    departure: Departure | None = None


def find(
    ironic: ironic_api.Ironic, text: str, say: progress.Say = progress.quiet
) -> Match:
    try:
        return Match(ironic.node(text))
    except ironic_api.UnknownNode:
        if not _HEX.fullmatch(digits := _digits(text)):
            raise
    shown = explain.plain(text.strip())
    uuids = _on_record(ironic, digits)
    if len(uuids) > 1:
        raise failures.CommandError(
            f'"{shown}" fits the nodes {explain.listing(sorted(uuids))}. '
            'Give more of it.'
        )
    if uuids:
        return Match(ironic.node(uuids.pop()))
    if found := _in_history(ironic, digits, say):
        if found.departure:
            LOG.info('%s was last on %s.', shown, found.node.name)
        return found
    raise ironic_api.UnknownNode(
        f'Ironic has no node "{shown}" that these credentials may see. Nor '
        'has any node such an instance, MAC or port, now or in its history of '
        f'the last {_DAYS} days.'
    )


def add_nodes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'nodes',
        nargs='*',
        metavar='NODE',
        help=f'{HELP} (default: every node)',
    )


def nodes(
    ironic: ironic_api.Ironic, texts: Iterable[str], say: progress.Say
) -> list[inventory.ApiNode]:
    found = (find(ironic, text, say).node for text in texts)
    return list({node.uuid: node for node in found}.values())


def _digits(text: str | None) -> str:
    """A UUID or a MAC in any notation, without its separators."""
    return re.sub('[-:.…]', '', (text or '').strip().lower())


def _fits(digits: str, ids: Iterable[str | None]) -> bool:
    return any(_digits(id_).startswith(digits) for id_ in ids)


def _on_record(ironic: ironic_api.Ironic, digits: str) -> set[str]:
    if uuidutils.is_uuid_like(digits) and (uuid := ironic.host_of(digits)):
        return {uuid}
    return {
        nic.node
        for nic in ironic.every_nic(portgroups=True)
        if digits == _digits(nic.mac)
        or _fits(digits, (nic.uuid, *nic.vifs.values()))
    }


def _in_history(
    ironic: ironic_api.Ironic, digits: str, say: progress.Say
) -> Match | None:
    """Nova takes a failed instance and its ports off the node at once."""
    now = timeutils.utcnow(with_timezone=True)
    period = hold_stats.Period(now - datetime.timedelta(days=_DAYS), now)
    found, hidden = [], []
    for newest_first, node in hold_stats.read(ironic, period, say):
        hidden += [node.name] * node.hidden
        for later, each in itertools.pairwise([None, *newest_first]):
            if isinstance(each, summary.Summary) and _fits(
                digits, (each.instance, *(port.id for port in each.ports))
            ):
                booted = isinstance(later, boot_summary.BootSummary)
                last = later if later and booted and not each.error else each
                found.append((node.uuid, last))
    if hidden and not found:
        raise failures.CommandError(
            'No node has that on record now, and these credentials may not '
            f'read the history of {explain.listing(hidden)}.',
            failures.Exit.SERVICE,
        )
    if not found:
        return None
    uuid, last = max(found, key=lambda pair: pair[1].began)
    present = ironic.node(uuid)
    if _fits(digits, [present.instance]):
        return Match(present)
    error = last_hold.error_after(ironic.history(uuid), last)
    return Match(present, Departure(last, error))

"""``report``: where the time and the failures are."""

import argparse
from collections.abc import Iterable
import datetime
import logging
import re

from oslo_utils import timeutils

from ironic_neutron_sync.cli import base
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.nodes import hold_stats

LOG = logging.getLogger(__name__)

_AGO = re.compile(r'(\d+(?:\.\d+)?) *([a-z]+)(?: ago)?')
_UNITS = {
    'seconds': 's sec secs second',
    'minutes': 'm min mins minute',
    'hours': 'h hr hrs hour',
    'days': 'd day',
    'weeks': 'w week',
}


class ReportHolds(base.Table):
    """Sum up past waits by switch, phase and cause, and past boots."""

    columns = (
        'By',
        'Name',
        'Holds',
        'Median',
        'P95',
        'Retries',
        'Degraded',
        'Failures',
        'Max',
    )

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.epilog = access.EPILOG
        parser.add_argument(
            '--since',
            type=_time,
            default='24h',
            metavar='TIME',
            help='how long ago, as in 90m or 7d, or an ISO 8601 time, by '
            'default in UTC (default: %(default)s)',
        )
        parser.add_argument(
            '--until',
            type=_time,
            metavar='TIME',
            help='the same, for the end (default: now)',
        )
        parser.add_argument(
            '--by',
            action='append',
            type=lambda text: text.strip().lower(),
            choices=hold_stats.GROUPS,
            help='only these rows; can be repeated (default: all but node)',
        )
        return parser

    def rows(self, args: argparse.Namespace) -> Iterable[base.Row]:
        end = args.until or timeutils.utcnow(with_timezone=True)
        period = hold_stats.Period(args.since, end)
        if period.start >= period.end:
            raise failures.CommandError(f'The period {period} is empty.')
        ironic = access.connect(self.app.options).ironic
        counted, nodes = hold_stats.Tallies(), []
        with progress.shown('Reading Ironic') as say:
            for ended, coverage in hold_stats.read(ironic, period, say):
                nodes.append(coverage)
                counted.add(coverage.name, ended)
        LOG.info(
            'Counted %s. Waits for ports: %d. Nodes that waited: %d. Boots: '
            '%d. Times are in seconds, and the worst comes first.',
            period,
            sum(node.holds for node in nodes),
            sum(node.holds > 0 for node in nodes),
            sum(node.boots for node in nodes),
        )
        for gap in hold_stats.gaps(nodes, period):
            LOG.warning('%s', gap)
        if nodes and all(node.hidden for node in nodes):
            self.code = failures.Exit.SERVICE
        elif nodes and not any(node.oldest for node in nodes):
            self.code = failures.Exit.NO
        groups = dict.fromkeys(args.by or hold_stats.USUAL_GROUPS)
        return [line for by in groups for line in counted.lines(by)]


def _time(text: str) -> datetime.datetime:
    now = timeutils.utcnow(with_timezone=True)
    try:
        if ago := _AGO.fullmatch(text.strip().lower()):
            for unit, spellings in _UNITS.items():
                if ago[2] in (unit, *spellings.split()):
                    return now - datetime.timedelta(**{unit: float(ago[1])})
        # Refuse a bare number: the parser would read "3600" as a year.
        elif not text.strip().isdigit():
            return timeutils.parse_isotime(text.strip().upper())
    except (OverflowError, ValueError):
        pass
    raise argparse.ArgumentTypeError(
        f'{text!r} is neither a time ago, such as 90m, 24h or 7d, nor a date, '
        'such as 2026-03-01 or 2026-03-01T14:00'
    )

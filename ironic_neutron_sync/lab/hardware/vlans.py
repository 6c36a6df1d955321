"""The switch's memory: which network each link carried, and when.

The journal is that memory, so it outlasts a restart of Neutron. A VLAN goes by
the name of its network, and None is no VLAN.
"""

import collections
from collections.abc import Iterable
import math

from ironic_neutron_sync.lab import journal


class History:
    def __init__(self, records: Iterable[journal.LabRecord]) -> None:
        """Take records of any kind, oldest first."""
        self._changes: dict[str, list[journal.LabRecord]] = (
            collections.defaultdict(list)
        )
        for record in records:
            if record.kind != 'link':
                continue
            known = self._changes[record['link']]
            if record['network'] != (known[-1]['network'] if known else None):
                known.append(record)

    def at(self, link: str, time: float = math.inf) -> str | None:
        past = self.changes(link, until=time)
        return past[-1]['network'] if past else None

    def changes(
        self, link: str, since: float = 0, until: float = math.inf
    ) -> list[journal.LabRecord]:
        """Work that left the link's VLAN as it was is not a change."""
        found = self._changes.get(link, ())
        return [each for each in found if since <= each.time <= until]


def peak_sessions(sessions: Iterable[journal.LabRecord]) -> dict[str, int]:
    """The most that each switch was asked for at once, refused or not."""
    peaks: dict[str, int] = {}
    for each in sessions:
        peaks[each['switch']] = max(each['open'], peaks.get(each['switch'], 0))
    return peaks


def switch_of(link: str) -> str:
    return link.partition(' ')[0]

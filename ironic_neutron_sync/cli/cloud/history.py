"""The entries of a node's history, as plain values."""

from collections.abc import Mapping
import dataclasses
import datetime
from typing import Any

from typing_extensions import Self

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.neutron import redaction
from ironic_neutron_sync.neutron import shapes

FIELDS: shapes.Types = {
    'created_at': str,
    'severity': str | None,
    'event_type': str | None,
    'event': str | None,
}
_NOTE = 'neutron-sync'


class HistoryUnavailable(failures.CommandError):
    """The node is gone, or these credentials may not read its history."""


@dataclasses.dataclass(frozen=True)
class Entry:
    #: MySQL keeps only whole seconds, so sort by position and not by this.
    at: datetime.datetime
    #: Ironic's ``event_type``; empty if there is none.
    kind: str
    text: str
    #: Ironic made it the node's ``last_error``.
    is_error: bool
    #: The plugin wrote it, for people.
    is_note: bool
    timing: summary.Summary | summary.PowerOn | None
    boot: boot_summary.BootSummary | None
    #: It should have one of those two, but is damaged or from a later release.
    unreadable: bool

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Self:
        kind, text = entry['event_type'] or '', entry['event'] or ''
        # Go by the type alone: an error can quote a tenant's fake summary.
        timed = kind == summary.EVENT_TYPE
        timing = summary.parse(text) if timed else None
        of_boot = kind == boot_summary.EVENT_TYPE
        boot = boot_summary.parse(text) if of_boot else None
        return cls(
            at=datetime.datetime.fromisoformat(entry['created_at']),
            kind=kind,
            text=text,
            # Skip "deployment_end" and the like, which only repeat an error.
            is_error=entry['severity'] == 'ERROR'
            and not kind.endswith('_end'),
            is_note=kind == _NOTE,
            timing=timing,
            boot=boot,
            unreadable=(timed or of_boot) and not (timing or boot),
        )


def stamp(time: datetime.datetime) -> str:
    return f'{time.astimezone(datetime.timezone.utc):%Y-%m-%d %H:%M:%S} UTC'


def safe(text: str) -> str:
    """Make an error or a note one line, and redact any URL's password."""
    return explain.plain(redaction.redact(' '.join(text.split())), 2000)

"""The entries of a node's history, as plain values."""

from collections.abc import Mapping
import dataclasses
import datetime
from typing import Any

from typing_extensions import Self

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.neutron import redaction

_NOTE = 'neutron-sync'


class HistoryUnavailable(failures.CommandError):
    """The node is gone, or these credentials may not read its history."""


@dataclasses.dataclass(frozen=True)
class Entry:
    #: MySQL keeps whole seconds, so only the order tells what came first.
    at: datetime.datetime
    #: Ironic's ``event_type``; empty if there is none.
    kind: str
    text: str
    #: Ironic made it the node's ``last_error``.
    is_error: bool
    #: The plugin wrote it, for people.
    is_note: bool
    timing: summary.Summary | summary.PowerOn | None
    #: It should have a ``timing``, but is damaged or from a later release.
    unreadable: bool

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Self:
        kind, text = entry['event_type'] or '', entry['event'] or ''
        # An error can quote a tenant's text, so only the type is trusted.
        timed = kind == summary.EVENT_TYPE
        timing = summary.parse(text) if timed else None
        return cls(
            at=datetime.datetime.fromisoformat(entry['created_at']),
            kind=kind,
            text=text,
            # Ironic follows an error with a summary, such as "deployment_end".
            is_error=entry['severity'] == 'ERROR'
            and not kind.endswith('_end'),
            is_note=kind == _NOTE,
            timing=timing,
            unreadable=timed and timing is None,
        )


def safe(text: str) -> str:
    """An error or a note as one line. Ironic may have quoted a URL."""
    return explain.plain(redaction.redact(' '.join(text.split())), 2000)

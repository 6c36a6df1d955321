"""What ``machine`` can ask the runner to do.

An effect that brings an event says so. If it does, the effects after it are
not carried out.
"""

import dataclasses
import datetime

from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.model import summary


@dataclasses.dataclass(frozen=True)
class Save:
    """Write the Hold to the node's record."""


@dataclasses.dataclass(frozen=True)
class Forget:
    """Remove the Hold from the node's record."""


@dataclasses.dataclass(frozen=True)
class Note:
    """Tell operators, in the log and, unless it is routine, in history."""

    text: str
    routine: bool = False


@dataclasses.dataclass(frozen=True)
class FirstRead:
    """Give the first read a moment. It brings ``SnapshotTaken``."""


@dataclasses.dataclass(frozen=True)
class AwaitRead:
    """Wait in place for news. It brings ``SnapshotTaken`` or ``CutShort``."""


@dataclasses.dataclass(frozen=True)
class DiscardReads:
    """Only reads that are sent from now on count."""


@dataclasses.dataclass(frozen=True)
class PutOff:
    """The node does not go on before this time, whatever is read."""

    until: datetime.datetime


@dataclasses.dataclass(frozen=True)
class FollowClock:
    """Move the times of late requests, and forget those of past reads.

    During a wait it brings ``SnapshotTaken``.
    """

    by: datetime.timedelta


@dataclasses.dataclass(frozen=True)
class KeepWorker:
    """Take a place. It brings ``SnapshotTaken`` or ``CutShort``."""


@dataclasses.dataclass(frozen=True)
class SendRepairs:
    """Send each through the door, once. It brings ``RepairsSent``."""

    repairs: tuple[decide.Repair, ...]


@dataclasses.dataclass(frozen=True)
class CheckOtherPorts:
    """Clear stale bindings. It brings ``OtherPortsChecked``."""


@dataclasses.dataclass(frozen=True)
class SettleLinks:
    """Update the record of tenants' links by what these boot ports showed."""

    active: tuple[needs.Binding, ...]
    declined: tuple[needs.Binding, ...]


@dataclasses.dataclass(frozen=True)
class Park:
    """Leave the node in its waiting state, with no lock and no worker."""


@dataclasses.dataclass(frozen=True)
class Unpark:
    """In one write, remove the Hold and leave the waiting state."""


@dataclasses.dataclass(frozen=True)
class WithholdPower:
    """Do not make the power-on that was asked for; the Hold has it."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecordEnd:
    """Put the end of a Hold into history, the log and the metrics."""

    hold: holds.Hold
    outcome: summary.Outcome
    progress: snapshots.Progress | None = None
    #: Set if the ports are ready.
    report: rules.Report | None = None
    failure: errors.HoldFailure | None = None
    #: The failure ends the operation.
    upheld: bool = False
    #: Why it ended, if neither a report nor a failure says.
    note: str = ''


@dataclasses.dataclass(frozen=True)
class RecordBoot:
    """Put the end of a boot into history, the log and the metrics."""

    entry: boot_summary.BootSummary


@dataclasses.dataclass(frozen=True)
class WatchScript:
    """Look often at an instance's script: nothing else tells of its boot."""

    hold: holds.Hold
    #: The deploy goes on meanwhile, and the end is only recorded.
    detached: bool = False


@dataclasses.dataclass(frozen=True)
class EndLostBoot:
    """Save the Hold, and power the node off. Its next Holds get the boot."""

    hold: holds.Hold


@dataclasses.dataclass(frozen=True)
class Proceed:
    """Let the operation go on, with the power-on that the Hold had."""

    power: str | None = None
    #: None if the node goes on although its ports are not ready.
    report: rules.Report | None = None


@dataclasses.dataclass(frozen=True)
class StartOver:
    """Prepare the boot again, on this conductor."""


@dataclasses.dataclass(frozen=True)
class Fail:
    """Remove the boot ports, and fail the operation."""

    failure: errors.HoldFailure


Effect = (
    Save
    | Forget
    | Note
    | FirstRead
    | AwaitRead
    | DiscardReads
    | PutOff
    | FollowClock
    | KeepWorker
    | SendRepairs
    | CheckOtherPorts
    | SettleLinks
    | Park
    | Unpark
    | WithholdPower
    | RecordEnd
    | RecordBoot
    | WatchScript
    | EndLostBoot
    | Proceed
    | StartOver
    | Fail
)

"""What can happen to a Hold. ``machine`` says what follows from each."""

from collections.abc import Mapping, Sequence
import dataclasses
import datetime
import enum

from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import snapshots

_Options = frozenset[holds.DhcpOption]


class Standing(enum.Enum):
    """How a stored Hold relates to what Ironic is doing with the node."""

    #: It belongs to the operation that is running.
    CURRENT = enum.auto()
    #: An abort or a crash has left it behind.
    LEFTOVER = enum.auto()
    #: Its operation is not running. It may be parked.
    IDLE = enum.auto()


@dataclasses.dataclass(frozen=True)
class BindStarted:
    """A network hook is about to send its first request."""

    hold: holds.Hold


@dataclasses.dataclass(frozen=True, kw_only=True)
class BindFailed:
    """The hook's requests have failed, and the hook is going to raise."""

    failure: errors.HoldFailure
    #: The NICs whose requests Neutron refused.
    refused: frozenset[str] = frozenset()


@dataclasses.dataclass(frozen=True, kw_only=True)
class BindReturned:
    """The hook's requests have returned."""

    node: needs.Node
    #: The ports that are now on the node's record, with their tries.
    bindings: tuple[needs.Binding, ...]
    #: The options that the boot ports were created with.
    dhcp: _Options = frozenset()
    #: The options that OVN has to be seen to serve, if any.
    to_prove: _Options = frozenset()
    #: The PXE ports that will get no lease, each with the reason.
    unserved: Mapping[str, str] = dataclasses.field(default_factory=dict)
    left_out: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptionsWritten:
    """The boot interface is about to write its DHCP options."""

    node: needs.Node
    options: _Options
    standing: Standing
    #: A Hold for the tenant's ports, in case their wait is already over.
    rebuilt: holds.Hold | None = None
    unserved: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: The OVN proof is configured.
    ovn: bool = False
    #: The ports have yet to be bound, as in a boot from a volume.
    bind_follows: bool = False
    #: ``[neutron]port_setup_delay``
    delay: float = 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class GateReached:
    """A deploy has come to one of the plugin's two steps."""

    phase: needs.Phase
    #: The operation whose hook has just run, if any has.
    operation: str | None
    #: That operation's Hold, in case the stored one was lost.
    rebuilt: holds.Hold | None = None
    #: Ironic has marked the steps as validated, as each of its resumes does.
    resumed_by_ironic: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class PowerOnRequested:
    """Ironic is about to power the node on, or to reboot it."""

    action: str
    standing: Standing
    #: The operation whose preparation ends with this power-on, if any does.
    ends: str | None = None
    #: A gate follows, which can make the power-on instead.
    gate_follows: bool = False
    #: That operation's Hold, in case the stored one was lost.
    rebuilt: holds.Hold | None = None
    #: The node's timeout, for a wait that begins now.
    timeout: float = 0.0


@dataclasses.dataclass(frozen=True)
class WaitRequested:
    """A VIF attach or another package has bound ports, and wants to wait."""

    hold: holds.Hold


@dataclasses.dataclass(frozen=True)
class SnapshotTaken:
    """There may be news of the ports. Events and timers only lead to this."""

    #: None before the first read.
    progress: snapshots.Progress | None


@dataclasses.dataclass(frozen=True)
class RepairsSent:
    #: By Neutron's port.
    tries: Mapping[str, needs.Tries]


@dataclasses.dataclass(frozen=True, kw_only=True)
class OtherPortsChecked:
    """The ports were ready, and the node's other bindings were cleared."""

    progress: snapshots.Progress
    #: Unanswered requests that may leave a link on another network.
    late: Sequence[policy.Late] = ()
    #: Why the node may be on another network, and if an outage is the cause.
    error: str = ''
    outage: bool = False
    #: The check began before the deadline, so it may be repeated.
    in_time: bool = False


@dataclasses.dataclass(frozen=True)
class PoweredOn:
    """The node has been powered on, or rebooted."""

    #: Set if that begins a boot which is followed.
    hold: holds.Hold | None
    #: Somebody else has rebooted a node that is being waited for.
    again: bool = False


@dataclasses.dataclass(frozen=True)
class BootStepReached:
    """A deploy has come to the step that waits for its instance's boot."""


@dataclasses.dataclass(frozen=True)
class SignsChecked:
    """There may be news of a boot: a heartbeat, a read script, or a time."""


@dataclasses.dataclass(frozen=True)
class CallbackTimedOut:
    """Ironic is about to fail the node. It does so unless the Hold stays."""


@dataclasses.dataclass(frozen=True)
class ClockStepped:
    by: datetime.timedelta


@dataclasses.dataclass(frozen=True)
class CutShort:
    """A wait in place cannot go on: the conductor stops, or has no worker."""

    reason: str
    progress: snapshots.Progress | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Adopted:
    """The conductor that has the parked node's boot files is gone."""

    #: This conductor can make the boot files again.
    restartable: bool


@dataclasses.dataclass(frozen=True)
class FoundUnreadable:
    """A node is parked, but its Hold cannot be opened."""

    reason: str


@dataclasses.dataclass(frozen=True)
class Dropped:
    """Nothing is left to wait for, as when the ports are removed."""


Event = (
    BindStarted
    | BindFailed
    | BindReturned
    | OptionsWritten
    | GateReached
    | PowerOnRequested
    | WaitRequested
    | SnapshotTaken
    | RepairsSent
    | OtherPortsChecked
    | PoweredOn
    | BootStepReached
    | SignsChecked
    | CallbackTimedOut
    | ClockStepped
    | CutShort
    | Adopted
    | FoundUnreadable
    | Dropped
)

"""The records that the waiter's parts share: a wait, and a read of some."""

from collections.abc import Callable, Mapping
import dataclasses
import math

from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.neutron import client


@dataclasses.dataclass(eq=False, slots=True)
class Wait:
    expectations: tuple[rules.Expectation, ...]
    listener: 'Listener'
    started: float
    deadline: float
    read_at: float
    eager_until: float = -math.inf
    trigger: rules.Trigger = rules.Trigger.START
    settled: int = 0
    #: The numbers of the latest read sent for it, and the latest answered.
    sent: int = 0
    answered: int = 0
    #: What has gone wrong since that answer.
    failure: client.RequestFailed | None = None
    #: The log has named its ports as unreadable.
    singled_out: bool = False

    def __lt__(self, other: 'Wait') -> bool:
        return self.deadline < other.deadline


#: Takes each snapshot of a wait, and stops the wait once it is decided. It
#: returns how many of the ports have settled, as the others may follow soon.
Listener = Callable[[Wait, snapshots.Snapshot], int]


@dataclasses.dataclass(eq=False, slots=True)
class Read:
    #: Counts from 1, in the order of sending.
    number: int
    waits: Mapping[Wait, rules.Trigger]
    started: float
    #: Its waits are read apart from the rest, as suspects.
    apart: bool
    #: It has taken so long that its waits are being read again.
    stalled: bool = False

    @property
    def port_ids(self) -> list[str]:
        """Other resources are among them, as ``kinds.key`` names them."""
        return [x.key for wait in self.waits for x in wait.expectations]

"""The state that a switch is in: away, slow, late or limited to one session.

A session is one visit to a switch, to plug a link into a network or to unplug
it. Every condition that matches a session applies to it.
"""

from collections.abc import Collection
import dataclasses
import pathlib
from typing import Literal

from ironic_neutron_sync.lab.services import control

Kind = Literal['away', 'slow', 'late', 'one session']
Action = Literal['plug', 'unplug']


@dataclasses.dataclass(frozen=True)
class Condition:
    id: str
    kind: Kind
    #: The switches, links and Neutron ports that it applies to. None is all.
    keys: Collection[str] | None
    #: None is both.
    action: Action | None = None
    #: How many sessions it applies to. None is all.
    times: int | None = None
    #: How long a session with a slow switch takes.
    seconds: float = 0.0

    def matches(self, action: Action, *keys: str | None) -> bool:
        return self.action in (None, action) and (
            self.keys is None or any(key in self.keys for key in keys)
        )


def orders(root: pathlib.Path) -> control.Orders:
    return control.Orders(root, 'switch-conditions')

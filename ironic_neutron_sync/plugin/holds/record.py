"""Read a node's Hold from its record, and tell what the node waits for."""

import contextlib
import dataclasses
import datetime

from ironic.common import states
from ironic.db import api

from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import operations


@dataclasses.dataclass(frozen=True)
class Parked:
    operation: operations.Operation
    #: The Hold, or why there is none to go by.
    hold: holds.Hold | stored.Unreadable


@dataclasses.dataclass(frozen=True)
class Booting:
    operation: operations.Operation
    #: None if a deploy rests at the boot's step, and has lost its Hold.
    hold: holds.Hold | None

    @property
    def is_instance(self) -> bool:
        return self.operation.boot_kind is boots.BootKind.INSTANCE


def find(node: protocols.NodeRow) -> holds.Hold | None:
    """The node's Hold, if it has one that can be read."""
    with contextlib.suppress(stored.Unreadable):
        return _load(node)
    return None


def parked(node: protocols.NodeRow) -> Parked | None:
    here = [o for o in operations.ALL.values() if o.in_waiting_state(node)]
    if not here:
        return None
    try:
        return _parked_in(node, here)
    except stored.Unreadable as exc:
        # Only parking brings a node to rest at a gate. In the other states,
        # a node that has booted is waiting for its agent.
        at_gate = isinstance(here[0], operations.Gated)
        kept_off = (
            stored.KEY in node.driver_internal_info
            and node.power_state == states.POWER_OFF
        )
        return Parked(here[0], exc) if at_gate or kept_off else None


def booting(node: protocols.NodeRow) -> Booting | None:
    """Set if the node is in its waiting state, and its boot is followed."""
    here = (o for o in operations.BOOTS.values() if o.in_waiting_state(node))
    if (operation := next(here, None)) is None:
        return None
    hold = find(node)
    if (
        hold
        and hold.stage is holds.Stage.BOOTING
        and hold.operation == operation.name
        and not operation.outlived(node, hold)
    ):
        return Booting(operation, hold)
    lost = Booting(operation, None)
    return lost if lost.is_instance else None


def is_parked(node: protocols.NodeRow) -> bool:
    return parked(node) is not None


def affinity(node: protocols.NodeRow) -> str:
    """The conductor that last prepared a deploy of the node."""
    conductors = api.get_instance().get_conductor_list()
    hosts = {each.id: each.hostname for each in conductors}
    return str(hosts.get(node.conductor_affinity, 'unknown'))


def _load(node: protocols.NodeRow) -> holds.Hold:
    since = node.provision_updated_at
    return stored.load(
        node.driver_internal_info,
        since and since.replace(tzinfo=datetime.timezone.utc),
        lambda: affinity(node),
    )


def _parked_in(
    node: protocols.NodeRow, here: list[operations.Operation]
) -> Parked | None:
    hold = _load(node)
    operation = operations.ALL.get(hold.operation)
    if hold.stage is holds.Stage.PARKED:
        if operation is None:
            name = hold.operation
            raise stored.too_new(f'is for an unknown operation ({name})')
        if operation in here and not operation.outlived(node, hold):
            return Parked(operation, hold)
    if isinstance(here[0], operations.Gated):
        raise stored.Unreadable(
            f'The wait stored in driver_internal_info/{stored.KEY} is not '
            "this step's. Repeat the operation."
        )
    return None

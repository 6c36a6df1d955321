"""Tell from a node's record whether it is parked, and whose job it is."""

import dataclasses
import datetime
import enum

from ironic.common import states
from oslo_config import cfg

from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.plugin import record
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.holds import operations


@dataclasses.dataclass(frozen=True)
class Parked:
    operation: operations.Operation
    #: The Hold, or why there is none to go by.
    hold: holds.Hold | stored.Unreadable


class Duty(enum.Enum):
    NONE = enum.auto()
    WATCH = enum.auto()
    #: Its owner is gone: prepare its boot again here, or fail it.
    INHERIT = enum.auto()


def find(node: protocols.NodeRow) -> Parked | None:
    here = [o for o in operations.ALL.values() if o.in_waiting_state(node)]
    if not here:
        return None
    try:
        return _holding(node, here)
    except stored.Unreadable as exc:
        # Only parking brings a node to rest at a gate. In the other states,
        # a node that has booted is waiting for its agent.
        at_gate = isinstance(here[0], operations.Gated)
        kept_off = (
            stored.KEY in node.driver_internal_info
            and node.power_state == states.POWER_OFF
        )
        return Parked(here[0], exc) if at_gate or kept_off else None


def is_parked(node: protocols.NodeRow) -> bool:
    return find(node) is not None


def is_paused(node: protocols.NodeRow) -> bool:
    """Maintenance pauses an operation, unless it is set to abort it."""
    allowed = cfg.CONF.conductor.allow_provisioning_in_maintenance
    return bool(node.maintenance and allowed)


def duty(
    manager: protocols.Manager,
    node: protocols.NodeRow,
    parked: Parked,
    now: datetime.datetime,
) -> Duty:
    """What this conductor has to do about a parked node."""
    operation, hold = parked.operation, parked.hold
    if not operation.portable and owner(manager, node, parked) == manager.host:
        return Duty.WATCH
    if not seams.ring_names(
        manager, node.uuid, node.driver, node.conductor_group
    ):
        return Duty.NONE
    if operation.portable:
        return Duty.WATCH
    may_return = isinstance(hold, holds.Hold) and hold.remaining(now) > 0
    if may_return and not operation.restartable:
        return Duty.NONE
    online = manager.dbapi.get_online_conductors()
    return (
        Duty.NONE if owner(manager, node, parked) in online else Duty.INHERIT
    )


def owner(
    manager: protocols.Manager, node: protocols.NodeRow, parked: Parked
) -> str:
    """The conductor that has the node's boot files."""
    if isinstance(parked.hold, holds.Hold) and parked.hold.owner:
        return parked.hold.owner
    if node.conductor_affinity == manager.conductor.id:
        return manager.host
    hosts = {c.id: c.hostname for c in manager.dbapi.get_conductor_list()}
    return hosts.get(node.conductor_affinity or 0, 'unknown')


def _holding(
    node: protocols.NodeRow, here: list[operations.Operation]
) -> Parked | None:
    hold = record.load(node)
    operation = operations.ALL.get(hold.operation)
    parked = hold.stage is holds.Stage.PARKED
    if parked and operation is None:
        raise stored.too_new(f'is for an unknown operation ({hold.operation})')
    if parked and operation in here and not operation.outlived(node, hold):
        return Parked(operation, hold)
    if isinstance(here[0], operations.Gated):
        raise stored.Unreadable(
            f'The wait stored in driver_internal_info/{stored.KEY} is not '
            "this step's. Repeat the operation."
        )
    return None

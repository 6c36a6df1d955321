"""Read and write the Hold in a node's record."""

import contextlib

from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin.compat import protocols


def find(node: protocols.NodeRow) -> holds.Hold | None:
    """The node's Hold, if it has one that can be read."""
    with contextlib.suppress(stored.Unreadable):
        return stored.load(node.driver_internal_info)
    return None


def names_current_ports(task: protocols.Task, hold: holds.Hold) -> bool:
    """Whether the Hold's ports are still on the NICs' records.

    Ironic does not know our key, so an abort can leave a Hold behind. Boot
    ports are new for each operation, which tells such a Hold from a live one.
    """
    current = needs.needs(nics.describe(task), hold.phase)
    held = {binding.port for binding in hold.bindings}
    return not held.isdisjoint(binding.port for binding in current)


def put(node: protocols.Node, hold: holds.Hold) -> None:
    """Set the Hold, for a caller that is about to save the node anyway."""
    node.set_driver_internal_info(stored.KEY, stored.dump(hold))


def save(node: protocols.Node, hold: holds.Hold) -> None:
    put(node, hold)
    node.save()


def drop(node: protocols.Node) -> None:
    """Remove the Hold, for a caller that is about to save the node anyway."""
    node.del_driver_internal_info(stored.KEY)


def forget(node: protocols.Node) -> None:
    if stored.KEY in node.driver_internal_info:
        drop(node)
        node.save()

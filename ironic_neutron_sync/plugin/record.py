"""Read and write the Hold in a node's record."""

import contextlib
import datetime

from ironic.db import api

from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin.compat import protocols


def load(node: protocols.NodeRow) -> holds.Hold:
    """The node's Hold, or raise stored.Unreadable."""
    since = node.provision_updated_at
    return stored.load(
        node.driver_internal_info,
        since and since.replace(tzinfo=datetime.timezone.utc),
        lambda: affinity(node),
    )


def affinity(node: protocols.NodeRow) -> str:
    """The conductor that last prepared a deploy of the node."""
    conductors = api.get_instance().get_conductor_list()
    hosts = {each.id: each.hostname for each in conductors}
    return str(hosts.get(node.conductor_affinity, 'unknown'))


def find(node: protocols.NodeRow) -> holds.Hold | None:
    """The node's Hold, if it has one that can be read."""
    with contextlib.suppress(stored.Unreadable):
        return load(node)
    return None


def names_current_ports(task: protocols.Task, hold: holds.Hold) -> bool:
    """Whether the Hold's ports are still on the NICs' records.

    Ironic does not know our key, so an abort can leave a Hold behind. Boot
    ports are new for each operation, which tells such a Hold from a live one.
    """
    current = needs.needs(nics.describe(task), hold.phase)
    held = {binding.port for binding in hold.bindings}
    return not held.isdisjoint(binding.port for binding in current)


def put(node: protocols.IronicNode, hold: holds.Hold) -> None:
    """Set the Hold, for a caller that is about to save the node anyway."""
    node.set_driver_internal_info(stored.KEY, stored.dump(hold))


def save(node: protocols.IronicNode, hold: holds.Hold) -> None:
    put(node, hold)
    node.save()


def drop(node: protocols.IronicNode) -> None:
    """Remove the Hold, for a caller that is about to save the node anyway."""
    node.del_driver_internal_info(stored.KEY)


def forget(node: protocols.IronicNode) -> None:
    if stored.KEY in node.driver_internal_info:
        drop(node)
        node.save()

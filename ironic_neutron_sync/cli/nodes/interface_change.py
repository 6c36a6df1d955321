"""``adopt``: select nodes, and plan the change of their network interface.

Each change is one request, chosen from the node alone, so a run can stop
anywhere and the next one carries on.

Outside a few states, Ironic changes an interface only in maintenance. A node
that is in maintenance already is left in it, with its reason and fault. Any
other is put there with ``REASON``. That reason is the only record needed: it
says that the maintenance is ours to end, and an operator who replaces it has
taken the maintenance over.
"""

from collections.abc import Mapping, Sequence
import dataclasses
import re
from typing import NamedTuple

from ironic_neutron_sync import conf
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.model import explain

#: Later releases have to recognise this text.
REASON = (
    'ironic-neutron-sync adopt is changing the network interface. '
    'If this stays, run it again.'
)

_CHANGEABLE = ('enroll', 'manageable', 'available')
_NO_WORKLOAD = (
    *_CHANGEABLE,
    'clean failed',
    'inspect failed',
    'deploy failed',
)
_OVERRIDE = '/instance_info/network_interface'

FILTERS = ('conductor_group', 'shard', 'resource_class')


class NodeUpdate(NamedTuple):
    method: str
    #: Relative to the node's URL.
    path: str
    body: object = None


BEGIN_MAINTENANCE = NodeUpdate('PUT', '/maintenance', {'reason': REASON})
END_MAINTENANCE = NodeUpdate('DELETE', '/maintenance')


@dataclasses.dataclass(frozen=True)
class InterfaceChange:
    revert: bool
    include_active: bool
    #: Each hardware type's enabled interfaces; None leaves it to Ironic.
    enabled: Mapping[str, Sequence[str]] | None

    def target(self, interface: str) -> str:
        if self.revert:
            return conf.INTERFACES.get(interface, interface)
        ours = {stock: name for name, stock in conf.INTERFACES.items()}
        return ours.get(interface, interface)

    def changes(self, node: inventory.ApiNode) -> dict[str, str]:
        """The fields to change. Ironic loads both, so both have to move."""
        now = {
            '/network_interface': node.network_interface,
            _OVERRIDE: node.override,
        }
        return {
            path: self.target(name)
            for path, name in now.items()
            if name and self.target(name) != name
        }

    def obstacle(self, node: inventory.ApiNode) -> str | None:
        """Why the conductors would not take the change."""
        if self.enabled is None or not self.changes(node):
            return None
        if node.driver not in self.enabled:
            return f'No running conductor has the {node.driver} driver.'
        for name in self.changes(node).values():
            if name not in self.enabled[node.driver]:
                return (
                    f'{name} is not enabled for {node.driver}. Add it to '
                    'enabled_network_interfaces and restart the conductors.'
                )
        return None

    def reason_to_skip(self, node: inventory.ApiNode) -> str | None:
        if not self.changes(node):
            return None
        if node.in_transition:
            return f'Busy ({node.state}). Run this again later.'
        in_use = node.instance or node.state not in _NO_WORKLOAD
        if in_use and not self.include_active:
            return f'In use ({node.state}). Add --include-active to move it.'
        return None

    def next_step(self, node: inventory.ApiNode) -> NodeUpdate | None:
        """The next request; None if there is no more that may be done."""
        changes = self.changes(node)
        if not changes or self.obstacle(node) or self.reason_to_skip(node):
            return END_MAINTENANCE if in_our_maintenance(node) else None
        if needs_maintenance(node):
            return BEGIN_MAINTENANCE
        patch = [
            {'op': 'add', 'path': path, 'value': value}
            for path, value in changes.items()
        ]
        return NodeUpdate('PATCH', '', patch)


def in_our_maintenance(node: inventory.ApiNode) -> bool:
    return node.maintenance and node.maintenance_reason == REASON


def needs_maintenance(node: inventory.ApiNode) -> bool:
    return node.state not in _CHANGEABLE and not node.maintenance


def select(
    nodes: Sequence[inventory.ApiNode], filters: Mapping[str, Sequence[str]]
) -> list[inventory.ApiNode]:
    """The nodes that have, for every field given, one of its values.

    Ironic's own filters are not used. They take one group or class at a time,
    treat case as the database does, and answer a typing error with an empty
    list, which would look like a fleet that needs no change.
    """
    admitted = {
        field: {
            value for text in typed for value in _meant(field, text, nodes)
        }
        for field, typed in filters.items()
    }
    chosen = [
        node
        for node in nodes
        if all(getattr(node, f) in values for f, values in admitted.items())
    ]
    if filters and not chosen:
        raise failures.CommandError('No node matches all of the filters.')
    return chosen


def _meant(
    field: str, text: str, nodes: Sequence[inventory.ApiNode]
) -> set[str]:
    """The values in use that the text stands for; an exact one, if any."""
    used: set[str] = {getattr(node, field) for node in nodes}
    if text in used:
        return {text}
    if alike := {v for v in used if _loose(field, v) == _loose(field, text)}:
        return alike
    known = [f'"{explain.plain(value)}"' for value in sorted(used)]
    raise failures.CommandError(
        f'No node has the {field.replace("_", " ")} "{explain.plain(text)}". '
        f'In use: {explain.listing(known) if known else "none"}.'
    )


def _loose(field: str, value: str) -> str:
    value = value.strip().casefold()
    if field == 'resource_class':
        # A flavor spells baremetal.gold as CUSTOM_BAREMETAL_GOLD.
        return re.sub(r'\W+', '_', value).removeprefix('custom_')
    return value

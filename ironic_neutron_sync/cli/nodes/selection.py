"""Pick nodes by conductor group, shard and resource class.

This is not left to Ironic's filters. They take one group or class at a time,
mind case or not as the database does, and answer a typing error with an empty
list, which would pass for a fleet that needs no change.
"""

from collections.abc import Mapping, Sequence
import re

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.model import explain

FIELDS = ('conductor_group', 'shard', 'resource_class')


def select(
    nodes: Sequence[inventory.Node], filters: Mapping[str, Sequence[str]]
) -> list[inventory.Node]:
    """The nodes that have, for every field given, one of its values."""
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
        raise failures.Failure('No node matches all of the filters.')
    return chosen


def _meant(field: str, text: str, nodes: Sequence[inventory.Node]) -> set[str]:
    """The values in use that the text stands for; an exact one, if any."""
    used: set[str] = {getattr(node, field) for node in nodes}
    if text in used:
        return {text}
    if alike := {v for v in used if _loose(field, v) == _loose(field, text)}:
        return alike
    known = [f'"{explain.plain(value)}"' for value in sorted(used)]
    raise failures.Failure(
        f'No node has the {field.replace("_", " ")} "{explain.plain(text)}". '
        f'In use: {explain.listing(known) if known else "none"}.'
    )


def _loose(field: str, value: str) -> str:
    value = value.strip().casefold()
    if field == 'resource_class':
        # A flavor spells baremetal.gold as CUSTOM_BAREMETAL_GOLD.
        return re.sub(r'\W+', '_', value).removeprefix('custom_')
    return value

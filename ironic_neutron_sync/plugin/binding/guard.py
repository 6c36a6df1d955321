"""One link, one node: refuse an operation before its first request.

The door would refuse each bind too, but by then others may have been sent, or
the disk written.
"""

from collections.abc import Sequence
import dataclasses

from ironic.common import exception

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import link_records


def check(door: doors.Door, wanted: Sequence[links.Link]) -> None:
    """Raise NetworkError if another node is using one of these links.

    Otherwise the node holds them, so that a node which is enrolled later
    cannot stop the operation half-way.
    """
    node = door.task.node
    settings = door.conductor.settings_for(node)
    if settings.mode is holds.Mode.OFF or not settings.guard_links:
        return
    if not (found := taken(door, wanted)):
        link_records.hold(node, wanted)
        return
    text = (
        f'A bind could cut another node off: {explain.listing(found)}, which '
        'a NIC of this node names too. Check the cabling, and correct the '
        'local_link_connection that is wrong'
    )
    if settings.mode is holds.Mode.ENFORCE:
        raise exception.NetworkError(text)
    telemetry.note(node, f'{text}. Going on, as the mode is warn.')


def taken(door: doors.Door, wanted: Sequence[links.Link]) -> list[str]:
    """A clause for each of these links that another node is using."""
    held = link_records.held(door.task.node)
    new = [link for link in wanted if not links.among(link, held)]
    facts = door.facts_for_links(new)
    if any(policy.taken_by(link, facts) for link in new):
        bound = door.retrier.require(
            'Listing the bound ports', door.bound_ports
        )
        own = [link for port in bound for link in door.links_held_by(port)]
        facts = dataclasses.replace(facts, held=[*held, *own])
    clauses = (
        f'node {other} is using {explain.place(link)}'
        for link in new
        if (other := policy.taken_by(link, facts))
    )
    return list(dict.fromkeys(clauses))

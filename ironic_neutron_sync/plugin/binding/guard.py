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
    held = link_records.held(node)
    new = [link for link in wanted if not links.among(link, held)]
    facts = door.facts_for_links(new)
    if any(policy.taken_by(link, facts) for link in new):
        bound = door.retrier.call('Listing the bound ports', door.bound_ports)
        own = [link for port in bound for link in door.links_held_by(port)]
        facts = dataclasses.replace(facts, held=[*held, *own])
    taken = [
        f'node {other} is using {explain.place(link)}'
        for link in new
        if (other := policy.taken_by(link, facts))
    ]
    if not taken:
        link_records.hold(node, new)
        return
    text = (
        f'A bind could cut another node off: {explain.listing(taken)}, which '
        'a NIC of this node names too. Check the cabling, and correct the '
        'local_link_connection that is wrong'
    )
    if settings.mode is holds.Mode.ENFORCE:
        raise exception.NetworkError(text)
    telemetry.note(node, f'{text}. Going on, as the mode is warn.')

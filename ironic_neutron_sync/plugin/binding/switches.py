"""Split a node's NICs into sets that have no switch in common.

Ports are unplugged side by side only across such sets. A switch may take one
session at a time, and an unplug that it refuses cannot be repeated: Neutron
has dropped the binding by then, and even answers the DELETE with success.
"""

import copy

from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin.compat import protocols

# Ironic demands a switch_id, so operators who go by switch_info enter this.
_NO_ID = '00:00:00:00:00:00'


def split(task: protocols.Task) -> list[protocols.Task]:
    """The task as it would be if the node had only one set, for each set."""
    ties = {p.uuid: _ties(p) | _switch(p, task.ports) for p in task.ports}
    ties |= {
        group.uuid: _ties(group) | {f'portgroup {group.id}'}
        for group in task.portgroups
    }
    sets: list[set[str]] = []
    for own in ties.values():
        joined = own.union(*(other for other in sets if other & own))
        sets = [*(other for other in sets if not other & own), joined]
    views = []
    for shared in sets:
        view = copy.copy(task)
        view.ports = [p for p in task.ports if ties[p.uuid] & shared]
        view.portgroups = [g for g in task.portgroups if ties[g.uuid] & shared]
        views.append(view)
    return views


def _ties(nic: protocols.Nic) -> set[str]:
    """One Neutron port can span NICs, and then reaches all their switches."""
    names = {'vif': nics.vif_of(nic)}
    names['portgroup'] = getattr(nic, 'portgroup_id', None)
    return {f'{kind} {name}' for kind, name in names.items() if name}


def _switch(port: protocols.Port, others: list[protocols.Port]) -> set[str]:
    """Drivers look a switch up by either name, so one in common is enough."""
    own = _names(port)
    if not own:
        return {'no switch'}
    ties = {f'switch {name}' for name in own.values()}
    # An id alone and a name alone may well mean the same switch.
    if any(own.keys().isdisjoint(o) for o in map(_names, others) if o):
        ties.add('any switch')
    return ties


def _names(port: protocols.Port) -> dict[str, str]:
    link = port.local_link_connection or {}
    names = {
        key: str(link.get(key) or '').strip().lower()
        for key in ('switch_id', 'switch_info')
    }
    return {k: name for k, name in names.items() if name not in ('', _NO_ID)}

"""Keep the node's two lists of links in its ``driver_internal_info``.

The *held* links are those that it may bind in this operation, although another
node names them too. ``model/isolation.py`` has the rules for the other list,
of links that may be on a tenant's network.

Nothing here saves the node.
"""

from collections.abc import Iterable, Sequence

from ironic.common import states

from ironic_neutron_sync.model import isolation
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams


def begin(conductor: process.Conductor, task: protocols.Task) -> bool:
    """Forget the last operation's links, if this task starts a new one.

    :returns: whether the node was in use before. If not, another node may have
        been given its link, although its own port there is still ACTIVE.
    """
    if task not in conductor.was_in_use:
        state = seams.previous_state(task) or task.node.provision_state
        in_use = conductor.was_in_use[task] = policy.in_use(state, True)
        if (state == states.ACTIVE or not in_use) and not task.shared:
            store(task.node, stored.HELD_LINKS, [])
    return conductor.was_in_use[task]


def held(node: protocols.IronicNode) -> list[links.Link]:
    return stored.load_held_links(node.driver_internal_info)


def hold(node: protocols.IronicNode, more: Iterable[links.Link]) -> bool:
    known = held(node)
    for link in filter(links.port, more):
        if not links.among(link, known):
            known.append(link)
    return store(node, stored.HELD_LINKS, known)


def tenant_links(
    node: protocols.IronicNode, described: needs.Node
) -> list[isolation.TenantLink]:
    record = stored.load_tenant_links(node.driver_internal_info)
    return isolation.follow(record, described)


def add_tenant_links(
    conductor: process.Conductor,
    node: protocols.IronicNode,
    described: needs.Node,
    used: Sequence[links.Link],
) -> bool:
    if described.flat or not (used and conductor.settings.prove_isolation):
        return False
    record = isolation.add(tenant_links(node, described), described, used)
    return store(node, stored.TENANT_LINKS, record)


def store(
    node: protocols.IronicNode, key: str, entries: Iterable[object]
) -> bool:
    """Set or remove a list, and return whether that is a change."""
    value = stored.dump_list(entries)
    if value == node.driver_internal_info.get(key, []):
        return False
    if value:
        node.set_driver_internal_info(key, value)
    else:
        node.del_driver_internal_info(key)
    return True

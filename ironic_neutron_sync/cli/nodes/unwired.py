"""Tell a VIF that Ironic has never wired from one that failed to bind.

Attaching a VIF to a node that is not active sends Neutron only the host, and
leaves the link to the deploy. Adoption makes the node active with no deploy,
so the link is never sent. Whatever the port's status, the NIC is not to blame.
"""

from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.model import ports


def diagnosis(node: inventory.Node, vif: ports.Port | None) -> str | None:
    """What to say of a VIF on the node's record, if it was never wired."""
    # ``flat`` never sends a link, and a lock may be that of an attach.
    due = node.family == 'neutron' and node.state == 'active'
    if not due or node.locked or not vif or vif.links or vif.host != node.uuid:
        return None
    return (
        'The VIF was never wired: it was attached before the node became '
        'active, and no deploy followed, as in an adoption. Detach it and '
        'attach it again, with "openstack baremetal node vif detach '
        f'{node.uuid} {vif.id}" and the same with "attach".'
    )

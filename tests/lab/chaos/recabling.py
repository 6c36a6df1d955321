"""Move a node to a new link, and leave a bound port that names the old one."""

from collections.abc import Mapping
import dataclasses

from ironic_neutron_sync.lab.hardware import enrolment
from ironic_neutron_sync.lab.hardware import nodes
from tests import lab as labs
from tests.lab.chaos import leftovers
from tests.lab.chaos import plan

#: No tenant of the run is on it, so a port there can keep a NIC's MAC.
NETWORK = 'former-tenant'


@dataclasses.dataclass(frozen=True)
class Move:
    #: The Neutron port that is left behind, and the link that it names.
    port: str
    link: Mapping[str, str]


def recable(lab: labs.Lab, node: labs.Node, left: plan.Left) -> Move:
    """The NIC's record is corrected, so no two nodes name one link."""
    port = _leave(lab, node, left)
    lab.wait_until(
        lambda: lab.cloud.network.get_port(port).status == 'ACTIVE',
        'the port that is to be left behind',
    )
    path = f'/ports/{node.nics[0].id}'
    old = nodes.call(lab.cloud, 'GET', path)['local_link_connection']
    new = old | {'port_id': f'{old["port_id"]}/2'}
    patch = [{'op': 'add', 'path': '/local_link_connection', 'value': new}]
    maintenance = f'/nodes/{node.id}/maintenance'
    nodes.call(lab.cloud, 'PUT', maintenance, {})
    moved = nodes.call(lab.cloud, 'PATCH', path, patch)
    nodes.call(lab.cloud, 'DELETE', maintenance)
    node.nics = [enrolment.EnrolledNic.from_json(moved), *node.nics[1:]]
    return Move(port, old)


def _leave(lab: labs.Lab, node: labs.Node, left: plan.Left) -> str:
    if left is plan.Left.VIF:
        for verb, state in ('manage', 'manageable'), ('provide', 'available'):
            node.provision(verb)
            node.wait_for(state)
        vif = node.attach_vif(node.create_vif(NETWORK), nic=node.nics[0])
        node.deploy()
        return vif
    if left is plan.Left.TENANT_PORT:
        owner = 'compute:nova'
        return leftovers.wire(lab, node, 0, NETWORK, device_owner=owner)
    # The run rescues no node, so only the cleaning port is in the way.
    network = 'cleaning' if left is plan.Left.MAC_HOLDER else 'rescuing'
    return leftovers.wire(
        lab, node, 0, network, device_owner='baremetal:none', device_id=node.id
    )

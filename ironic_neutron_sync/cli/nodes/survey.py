"""Read what ``audit`` judges: a whole cloud, or one node again."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from oslo_utils import uuidutils
import tenacity

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import port_index
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import ports


def whole(cloud: access.Cloud, say: progress.Say) -> port_index.PortIndex:
    nodes = cloud.ironic.nodes(say=say)
    say(f'Read {len(nodes)} nodes; their NICs are next')
    nics = cloud.ironic.nics(nodes)
    # Only credentials that see every node may list the drivers.
    complete = cloud.ironic.enabled_interfaces() is not None
    # A listing ends in 404 if the last port of a page has since been deleted.
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(neutron_api.PageMarkerGone),
        stop=tenacity.stop_after_attempt(3),
        reraise=True,
    )
    return retrying(
        lambda: port_index.PortIndex(
            nodes, nics, _every_port(cloud.neutron, say), complete=complete
        )
    )


def _alone(
    neutron: neutron_api.Neutron,
    node: inventory.ApiNode,
    nics: Sequence[inventory.ApiNic],
    port_ids: Iterable[str],
) -> port_index.PortIndex:
    """One node, with those ports and all that have its host or a MAC of it."""
    filters = {
        'id': [id_ for id_ in port_ids if uuidutils.is_uuid_like(id_)],
        neutron_api.HOST: node.uuid,
        'mac_address': [nic.mac for nic in nics if nic.mac],
    }
    found = {
        port.id: port
        for field, value in filters.items()
        if value  # An empty filter would list every port.
        for port in neutron.matching(**{field: value})
    }
    by_node = {node.uuid: list(nics)}
    return port_index.PortIndex(
        [node], by_node, found.values(), complete=False
    )


def problems(
    neutron: neutron_api.Neutron,
    node: inventory.ApiNode,
    nics: Sequence[inventory.ApiNic],
) -> list[findings.Finding]:
    """One node's findings. Do not apply their fixes: no other node is read."""
    recorded = [id_ for nic in nics for id_ in nic.vifs.values()]
    fleet = _alone(neutron, node, nics, recorded)
    if not (
        fleet.ports or neutron.shows_bindings() or neutron.shows_segments()
    ):
        raise neutron_api.hidden()
    return findings.find(fleet, ())


def again(
    cloud: access.Cloud,
    finding: findings.Finding,
    boot_networks: Collection[str],
) -> port_index.PortIndex | None:
    """The finding's node and its ports, if nothing about it has changed."""
    node = cloud.ironic.node(finding.uuid)
    nics = cloud.ironic.nics([node])[node.uuid]
    fleet = _alone(cloud.neutron, node, nics, [finding.port])
    stands = any(
        (now.key, now.fix, now.revision)
        == (finding.key, finding.fix, finding.revision)
        for now in findings.find(fleet, boot_networks)
    )
    # Check the node last: the write itself checks only the port's revision.
    return fleet if stands and at_rest_since(cloud, node) else None


def at_rest_since(cloud: access.Cloud, node: inventory.ApiNode) -> bool:
    """Whether Ironic has begun nothing on a node since it was read."""
    now = cloud.ironic.node(node.uuid)
    before = node.state, node.since, node.instance, node.powered_off
    same = (now.state, now.since, now.instance, now.powered_off) == before
    return same and not now.locked


def _every_port(
    neutron: neutron_api.Neutron, say: progress.Say
) -> Iterator[ports.Port]:
    """List all ports, as no filter finds those of a deleted node."""
    count = 0
    for count, port in enumerate(neutron.matching(), 1):
        if count % 500 == 0:
            say(f'Read {count} ports')
        yield port
    if not count and not neutron.shows_segments():
        raise neutron_api.hidden()


def network_ids(
    neutron: neutron_api.Neutron, names: Iterable[str]
) -> set[str]:
    ids = set()
    for name in names:
        found = neutron.networks_called(name.strip())
        if len(found) != 1:
            raise failures.CommandError(
                f'Neutron has {len(found) or "no"} networks with the name or '
                f'UUID "{explain.plain(name)}" that these credentials may see.'
            )
        ids.update(found)
    return ids

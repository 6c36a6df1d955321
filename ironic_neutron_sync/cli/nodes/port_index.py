"""Work out which node a Neutron port has to do with.

A port's network is never used for this, since one network can serve for
provisioning, cleaning and tenants alike.
"""

import collections
from collections.abc import Iterable, Mapping, Sequence

from oslo_utils import uuidutils

from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import link_index
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports

_SMART_NIC = 'smart-nic'


def bare_metal(port: ports.Port) -> bool:
    return port.vnic_type in ('baremetal', _SMART_NIC)


def active_on(link: links.Link, found: Iterable[ports.Port]) -> set[str]:
    """The hosts of those of the ports that are ACTIVE on a link."""
    return {
        port.host
        for port in found
        if port.host and port.status == 'ACTIVE'
        if links.among(link, port.links)
    }


class PortIndex:
    """Nodes and the ports that concern them, indexed for one pass.

    :param complete: these are all the nodes that Ironic has.
    """

    def __init__(
        self,
        nodes: Iterable[inventory.ApiNode],
        nics: Mapping[str, Sequence[inventory.ApiNic]],
        found: Iterable[ports.Port],
        *,
        complete: bool,
    ) -> None:
        self.nodes = {node.uuid: node for node in nodes}
        self.nics = nics
        #: By id: each port that is claimed or on a node's record.
        self.ports: dict[str, ports.Port] = {}
        #: By node: the ports that are bound to it, or were made for it.
        self.claimed = collections.defaultdict[str, list[ports.Port]](list)
        #: Ports that some Ironic has used, for none of these nodes.
        self.orphans: list[ports.Port] = []
        self.complete = complete
        self._by_mac: dict[str | None, inventory.ApiNic] = {}
        #: The NICs that name a switch port, by that port's name alone.
        self._by_link = collections.defaultdict[str, list[inventory.ApiNic]](
            list
        )
        self._smart_hosts: set[str] = set()
        self._subports: set[str] = set()
        self._records = collections.defaultdict[str, set[str]](set)
        #: By a switch port's name and then by host: the links that a NIC, a
        #: portgroup or a binding names, each once.
        self._claims: dict[str, dict[str, list[links.Link]]] = (
            collections.defaultdict(dict)
        )
        #: By ``link_index.keys``: the ports that are bound there.
        self._bound = collections.defaultdict[
            tuple[str, str], list[ports.Port]
        ](list)
        for uuid in self.nodes:
            for nic in nics[uuid]:
                self._add_nic(nic)
        for port in found:
            self._add_port(port)
        # Only now are all trunks known. A subport follows its parent.
        self.orphans = [p for p in self.orphans if not self.is_subport(p)]

    def phase_of(self, node: str, port: str) -> needs.Phase | None:
        """What a node has a port on record for."""
        records = (
            item for nic in self.nics[node] for item in nic.vifs.items()
        )
        return next((phase for phase, id_ in records if id_ == port), None)

    def nic_of(self, node: str, port: ports.Port) -> inventory.ApiNic | None:
        """The node's NIC that a port names, by its MAC or else its link."""
        return next((n for n in self._named(port) if n.node == node), None)

    def has_mac(self, node: str, port: ports.Port) -> bool:
        return any(nic.mac == port.mac for nic in self.nics[node])

    def hosts(self, node: str) -> set[str]:
        """Each ``binding:host_id`` that Ironic gives a node's ports."""
        return node_ports.describe(self.nodes[node], self.nics[node]).hosts

    def is_subport(self, port: ports.Port) -> bool:
        # Not every trunk driver gives its subports the owner.
        return port.owner == ports.SUBPORT_OWNER or port.id in self._subports

    def recorded_elsewhere(self, node: str, port: ports.Port) -> bool:
        return bool(self._records.get(port.id, set()) - {node})

    def claims(self, node: str, port: ports.Port) -> list[policy.Claim]:
        """The other hosts that name a switch port of the same name.

        All count as in use: we hold no lock, so any can begin an operation.
        """
        own = self.hosts(node)
        return [
            policy.Claim(host, link, in_use=True)
            for name in set(map(links.port, port.links))
            for host, named in self._claims[name].items()
            if host not in own
            for link in named
        ]

    def active_on(self, link: links.Link) -> set[str]:
        """The hosts of the ACTIVE ports on a link."""
        keys = link_index.keys(link)
        return active_on(link, (p for k in keys for p in self._bound[k]))

    def may_be_two_clouds(self) -> bool:
        """Whether Neutron has none of several ports that are on record."""
        return len(self._records) > 1 and self.ports.keys().isdisjoint(
            self._records
        )

    def _add_nic(self, nic: inventory.ApiNic) -> None:
        self._by_mac[nic.mac] = nic
        if nic.smart_nic_host:
            self._smart_hosts.add(nic.smart_nic_host.lower())
        for port_id in nic.vifs.values():
            self._records[port_id].add(nic.node)
        for link in nic.links:
            self._by_link[links.port(link)].append(nic)
            self._claim(nic.node, link)

    def _claim(self, host: str, link: links.Link) -> None:
        named = self._claims[links.port(link)].setdefault(host, [])
        if not links.among(link, named):
            named.append(link)

    def _add_port(self, port: ports.Port) -> None:
        self._subports.update(port.subports or ())
        node = self._claimant(port)
        if node:
            self.claimed[node].append(port)
        if node or port.id in self._records:
            self.ports[port.id] = port
        elif self.complete and self._looks_like_ironics(port):
            self.orphans.append(port)
        if port.host and port.owner != ports.SUBPORT_OWNER:
            for link in port.links:
                self._claim(port.host, link)
                for key in link_index.keys(link):
                    self._bound[key].append(port)

    def _claimant(self, port: ports.Port) -> str | None:
        if port.host in self.nodes:
            # Skip a VM's port: its hypervisor can be named by the node's UUID.
            guest = not (bare_metal(port) or port.links)
            return None if guest and port.plugged else port.host
        twin = self._by_mac.get(port.mac)
        if twin and (not port.host or port.host in self.hosts(twin.node)):
            return twin.node
        if not port.host:
            made_for = bare_metal(port) and port.device in self.nodes
            return port.device if made_for else None
        # Go by MAC or link only for Ironic's ports. A VM that plays a node has
        # a port with the node's MAC.
        if self._looks_like_ironics(port):
            return next((nic.node for nic in self._named(port)), None)
        return None

    def _looks_like_ironics(self, port: ports.Port) -> bool:
        """Tell Ironic's ``baremetal`` ports from Manila's and Neutron's."""
        if port.may_be_boot_port and uuidutils.is_uuid_like(port.device):
            return True
        owner = '' if port.owner == ports.BOOT_OWNER else port.owner
        if owner and not owner.startswith('compute:'):
            return False
        if port.vnic_type == _SMART_NIC:
            return bool(port.host) and port.host not in self._smart_hosts
        return bare_metal(port) and uuidutils.is_uuid_like(port.host)

    def _named(self, port: ports.Port) -> list[inventory.ApiNic]:
        # In reverse, a portgroup comes before its members.
        by_link = (
            nic
            for link in filter(links.port, port.links)
            for nic in reversed(self._by_link[links.port(link)])
            if links.among(link, nic.links)
        )
        return list(filter(None, [self._by_mac.get(port.mac), *by_link]))

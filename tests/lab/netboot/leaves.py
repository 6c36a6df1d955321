"""Several switches of Open vSwitch, with simulated machines on them."""

from collections.abc import Sequence
import math
from typing import Any

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.hardware import switch
from tests.lab.netboot import needs
from tests.lab.netboot import top_of_rack


class Leaves(labs.Component):
    """Needs a lab with ``generic_switches``, whose devices it replaces.

    A VLAN goes by the name of its network, and None is no VLAN.
    """

    def prepare(self, lab: labs.Lab) -> None:
        needs.check()
        lab.neutron_server = 'tests.lab.netboot.neutron_server'
        self._lab = lab
        self._cabled: set[str] = set()
        names = map(settings.switch_name, range(lab.switch_count))
        self._switches = {n: top_of_rack.TopOfRack(lab.site, n) for n in names}

    def neutron_options(self) -> settings.Options:
        return settings.merged(
            *(
                # By default the driver tries to connect for a minute.
                each.device_options(ngs_ssh_connect_timeout=0)
                for each in self._switches.values()
            )
        )

    def __getitem__(self, name: str) -> top_of_rack.TopOfRack:
        return self._switches[name]

    def enroll(
        self, nics: Sequence[labs.NicSpec], **fields: Any
    ) -> labs.LabNode:
        """Add a node in ``enroll``, and the switch ports that it names."""
        node = self._lab.enroll(nics, state='enroll', **fields)
        for link in set(node.links) - self._cabled:
            leaf, port = self._find(link)
            leaf.add_cableless_port(port)
            self._cabled.add(link)
        return node

    def vlans(
        self, node: labs.LabNode, at: float = math.inf
    ) -> list[str | None]:
        """The VLAN on each of the node's links, now or at a past time."""
        names = {
            network.provider_segmentation_id: network.name
            for network in self._lab.cloud.network.networks()
        }
        found = []
        for leaf, port in map(self._find, node.links):
            past = [tag for time, tag in leaf.changes(port) if time <= at]
            tag = leaf.vlan(port) if at == math.inf else [None, *past][-1]
            found.append(names[tag] if tag else None)
        return found

    def changed(self, cabled: switch.Cabled, since: float) -> bool:
        """Whether the VLAN of any of its links has, even for a moment."""
        return any(
            time >= since
            for leaf, port in map(self._find, cabled.links)
            for time, _ in leaf.changes(port)
        )

    def replace(self, name: str) -> None:
        """Leave a switch as a new one would be: no server's port is set."""
        for leaf, port in map(self._find, self._cabled):
            if leaf.name == name:
                leaf.forget_vlan(port)

    def _find(self, link: str) -> tuple[top_of_rack.TopOfRack, str]:
        leaf, port = link.split()
        return self._switches[leaf], port

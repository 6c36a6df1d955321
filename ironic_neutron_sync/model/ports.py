"""A Neutron port, with its owner and its binding."""

from collections.abc import Mapping, Sequence
import dataclasses
import json
import types
from typing import Any

from typing_extensions import Self

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import rules

#: The ``device_owner`` of the boot ports that Ironic and the plugin create.
BOOT_OWNER = 'baremetal:none'
SUBPORT_OWNER = 'trunk:subport'

#: What ``Port.from_json`` reads. Neutron leaves out a field that a policy
#: hides, or whose extension it lacks.
TYPES: Mapping[str, type | types.UnionType] = {
    'id': str,
    'status': str,
    'admin_state_up': bool,
    'network_id': str,
    'mac_address': str,
    'device_owner': str,
    'device_id': str,
    'description': str | None,
    'revision_number': int | None,
    'trunk_details': dict | None,
    'binding:host_id': str | None,
    'binding:vif_type': str | None,
    'binding:vif_details': dict | None,
    'binding:vnic_type': str | None,
    'binding:profile': dict | None,
}
FIELDS = tuple(TYPES)


def signature(node_uuid: str) -> str:
    """The description of the boot ports that the plugin makes for a node."""
    return f'Boot port of Ironic node {node_uuid}'


def links_in(profile: Mapping[str, Any] | None) -> list[links.Link]:
    """The links of a ``binding:profile``, in which Neutron checks nothing."""
    found = (profile or {}).get('local_link_information')
    entries = found if isinstance(found, list) else []
    return [link for link in entries if isinstance(link, dict)]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Port:
    id: str
    network: str
    mac: str
    owner: str
    device: str
    description: str = ''
    #: In lower case; empty if the port is not bound.
    host: str
    vif_type: str | None
    vnic_type: str | None = None
    profile: Mapping[str, Any]
    status: str = 'DOWN'
    enabled: bool = True
    #: The mechanism drivers that have bound it.
    drivers: tuple[str, ...] = ()
    #: Neutron raises it with every change of the port.
    revision: int | None = None
    #: None unless it is the parent of a trunk.
    subports: tuple[str, ...] | None = None

    @classmethod
    def from_json(cls, port: Mapping[str, Any]) -> Self:
        details = port.get('binding:vif_details') or {}
        trunk = port.get('trunk_details')
        return cls(
            id=port['id'],
            network=port['network_id'],
            mac=port['mac_address'].lower(),
            owner=port['device_owner'],
            device=port['device_id'],
            description=port.get('description') or '',
            host=(port.get('binding:host_id') or '').lower(),
            vif_type=port.get('binding:vif_type'),
            vnic_type=port.get('binding:vnic_type'),
            profile=port.get('binding:profile') or {},
            status=port['status'],
            enabled=port['admin_state_up'],
            drivers=tuple(details.get('bound_drivers', {}).values()),
            revision=port.get('revision_number'),
            subports=tuple(s['port_id'] for s in trunk.get('sub_ports', ()))
            if trunk
            else None,
        )

    @property
    def links(self) -> Sequence[links.Link]:
        return links_in(self.profile)

    @property
    def may_be_boot_port(self) -> bool:
        """Tenants use that owner too, but Ironic names a device and a host."""
        return self.owner == BOOT_OWNER and bool(self.device or self.host)

    @property
    def plugged(self) -> bool:
        """Whether a mechanism driver has bound it."""
        return self.vif_type not in (None, 'unbound', 'binding_failed')

    @property
    def observation(self) -> rules.Observation:
        return rules.Observation(
            self.status, self.enabled, self.host, self.vif_type, self.drivers
        )

    @property
    def label(self) -> str:
        return explain.plain(
            f'{self.id} (network {self.network}, MAC {self.mac}, device '
            f'{self.device or "none"})',
            400,
        )

    @property
    def binding(self) -> str:
        """All that it takes to bind the port again, for node history."""
        return explain.plain(
            f'host {self.host}, vnic_type {self.vnic_type}, profile '
            f'{json.dumps(self.profile)}',
            4000,
        )

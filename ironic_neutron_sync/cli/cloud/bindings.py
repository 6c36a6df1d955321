"""Neutron's ports with their bindings, as plain values."""

from collections.abc import Mapping
import dataclasses
from typing import Any

from typing_extensions import Self

from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import stale

FIELDS = (
    'id',
    'network_id',
    'mac_address',
    'device_owner',
    'device_id',
    'status',
    'admin_state_up',
    'revision_number',
    'trunk_details',
    'binding:host_id',
    'binding:vif_type',
    'binding:vif_details',
    'binding:vnic_type',
    'binding:profile',
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Port(stale.Port):
    vnic_type: str | None
    #: Neutron raises it with every change of the port.
    revision: int | None
    #: If it is the parent of a trunk.
    subports: tuple[str, ...]
    observation: rules.Observation

    @property
    def plugged(self) -> bool:
        """Whether a mechanism driver has bound it."""
        return self.vif_type not in (None, 'unbound', 'binding_failed')

    @classmethod
    def from_json(cls, port: Mapping[str, Any]) -> Self:
        host = port['binding:host_id'] or ''
        vif_type = port.get('binding:vif_type')
        details = port.get('binding:vif_details') or {}
        # Neutron checks nothing in a profile.
        profile = port.get('binding:profile') or {}
        links = profile.get('local_link_information')
        links = links if isinstance(links, list) else []
        trunk = port.get('trunk_details') or {}
        return cls(
            id=port['id'],
            network=port['network_id'],
            mac=port['mac_address'].lower(),
            owner=port['device_owner'],
            device=port['device_id'],
            host=host.lower(),
            vif_type=vif_type,
            links=[link for link in links if isinstance(link, dict)],
            vnic_type=port.get('binding:vnic_type'),
            revision=port.get('revision_number'),
            subports=tuple(s['port_id'] for s in trunk.get('sub_ports', ())),
            observation=rules.Observation(
                port['status'],
                port['admin_state_up'],
                host,
                vif_type,
                tuple(details.get('bound_drivers', {}).values()),
            ),
        )

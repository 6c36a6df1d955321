"""Ironic's nodes and their NICs, as plain values."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
import dataclasses
import datetime
import re
from typing import Any

from typing_extensions import Self

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.neutron import shapes

_TEXT, _OBJECT = str | None, dict | None
NODE_FIELDS: shapes.Types = {
    'uuid': str,
    'name': _TEXT,
    'driver': str,
    'conductor_group': _TEXT,
    'shard': _TEXT,
    'resource_class': _TEXT,
    'parent_node': _TEXT,
    'network_interface': str,
    'deploy_interface': _TEXT,
    'boot_interface': _TEXT,
    'network_data': _OBJECT,
    'instance_info': _OBJECT,
    'instance_uuid': _TEXT,
    # Ironic redacts fields for an owner unless these are asked for too.
    'owner': _TEXT,
    'lessee': _TEXT,
    'provision_state': str,
    'target_provision_state': _TEXT,
    'provision_updated_at': _TEXT,
    'power_state': _TEXT,
    'reservation': _TEXT,
    'maintenance': bool,
    'maintenance_reason': _TEXT,
    'deploy_step': _OBJECT,
    'clean_step': _OBJECT,
    'service_step': _OBJECT,
    'inspection_started_at': _TEXT,
    'driver_info': _OBJECT,
    'driver_internal_info': _OBJECT,
    'last_error': _TEXT,
}
NIC_FIELDS: shapes.Types = {
    'uuid': str,
    'node_uuid': str,
    'address': _TEXT,
    'internal_info': _OBJECT,
    'updated_at': _TEXT,
}
PORT_FIELDS: shapes.Types = {
    **NIC_FIELDS,
    'portgroup_uuid': _TEXT,
    'local_link_connection': _OBJECT,
    'pxe_enabled': bool | None,
    'is_smartnic': bool | None,
}

# Boot interfaces that do not use PXE. The API shows only their names.
_MEDIA = re.compile('virtual-media|https')
# The one key of a field that Ironic has redacted.
_REDACTED = 'content'
# The keys of driver_internal_info that we read, beside the plugin's own.
_KEPT = (_REDACTED, 'deploy_step_index', boots.TOKEN, boots.HEARTBEAT)

_Json = Mapping[str, Any]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ApiNode:
    uuid: str
    #: The UUID, if the node has no name.
    name: str
    driver: str
    #: Each of these three is empty if it is not set.
    conductor_group: str
    shard: str
    resource_class: str
    #: The UUID of its parent node, if it has one.
    parent: str | None
    network_interface: str
    #: ``instance_info/network_interface``, which wins over the node's own.
    override: str | None
    deploy_interface: str
    boots_by_pxe: bool
    static_macs: frozenset[str]
    instance: str | None
    state: str
    target_state: str | None
    since: datetime.datetime | None
    powered_off: bool
    locked: bool
    #: Ironic hides from these credentials whether there is a lock.
    lock_hidden: bool
    maintenance: bool
    maintenance_reason: str | None
    deploy_step: _Json
    clean_step: _Json
    service_step: _Json
    inspection_started: datetime.datetime | None
    overrides: conf.Overrides
    #: Only the keys that we read, to save memory on a large fleet.
    driver_internal_info: _Json
    last_error: str | None
    #: Read only for a single node, as it costs Ironic a look-up for each.
    conductor: str | None

    @classmethod
    def from_json(cls, node: _Json) -> Self:
        instance_info = node['instance_info'] or {}
        override = instance_info.get('network_interface')
        boot = instance_info.get('boot_interface') or node['boot_interface']
        # A lessee gets "** Redacted ...", whether or not these are set.
        lock, error = node['reservation'] or '', node['last_error'] or ''
        return cls(
            uuid=node['uuid'],
            name=explain.plain(node['name'] or node['uuid'], 255),
            driver=node['driver'],
            conductor_group=node['conductor_group'] or '',
            shard=node['shard'] or '',
            resource_class=node['resource_class'] or '',
            parent=node['parent_node'],
            network_interface=node['network_interface'],
            override=explain.plain(override) if override else None,
            deploy_interface=instance_info.get('deploy_interface')
            or node['deploy_interface'],
            boots_by_pxe=boots_by_pxe(str(boot)),
            static_macs=needs.static_macs(node['network_data']),
            instance=node['instance_uuid'],
            state=node['provision_state'],
            target_state=node['target_provision_state'],
            since=_time(node['provision_updated_at']),
            powered_off=node['power_state'] == 'power off',
            locked=bool(lock) and not lock.startswith('**'),
            lock_hidden=lock.startswith('**'),
            maintenance=node['maintenance'],
            maintenance_reason=node['maintenance_reason'],
            deploy_step=node['deploy_step'] or {},
            clean_step=node['clean_step'] or {},
            service_step=node['service_step'] or {},
            inspection_started=_time(node['inspection_started_at']),
            overrides=conf.overrides(node['driver_info'] or {}),
            driver_internal_info={
                key: value
                for key, value in (node['driver_internal_info'] or {}).items()
                if key.startswith(stored.KEY) or key in _KEPT
            },
            last_error=None if error.startswith('**') else error or None,
            conductor=node.get('conductor'),
        )

    @property
    def interface(self) -> str:
        """The network interface in force."""
        return self.override or self.network_interface

    @property
    def gated(self) -> bool:
        """Whether the node's record names one of our interfaces.

        ``gate_stock_interfaces`` gates other nodes too, but the API hides it.
        """
        twin = conf.twin_of(self.network_interface, self.override)
        return self.interface in conf.INTERFACES or twin is not None

    @property
    def family(self) -> str:
        """The interface in force; for one of ours, its stock parent."""
        return conf.INTERFACES.get(self.interface, self.interface)

    @property
    def managed(self) -> bool:
        """Whether Ironic binds the node's ports, and not its operator."""
        return self.family in ('neutron', 'flat')

    @property
    def info_hidden(self) -> bool:
        """Whether Ironic has redacted ``driver_internal_info``."""
        return set(self.driver_internal_info) == {_REDACTED}

    @property
    def failed(self) -> bool:
        return self.state.endswith('failed') or self.state == 'error'

    @property
    def in_use(self) -> bool:
        # Ironic does not keep the power state up to date in maintenance.
        off = self.powered_off and not self.maintenance
        return policy.in_use(self.state, off)

    @property
    def in_transition(self) -> bool:
        # A node that has failed keeps its target.
        return bool(self.target_state) and not self.failed


@dataclasses.dataclass(frozen=True, kw_only=True)
class ApiNic(needs.Nic):
    node: str
    updated: datetime.datetime | None


def nics(
    ports: Sequence[_Json], portgroups: Iterable[_Json]
) -> Iterator[ApiNic]:
    members = collections.defaultdict(list)
    for port in ports:
        members[port['portgroup_uuid']].append(port)
        yield _nic(port, [port])
    for group in portgroups:
        yield _nic(group, members[group['uuid']])


def _nic(nic: _Json, members: Sequence[_Json]) -> ApiNic:
    links = [port['local_link_connection'] or {} for port in members]
    smart = nic.get('is_smartnic')
    vifs = needs.recorded_vifs(nic['internal_info'] or {})
    return ApiNic(
        uuid=nic['uuid'],
        node=nic['node_uuid'],
        mac=nic['address'],
        label=explain.cabling(nic['address'], links),
        # Ironic keeps a VIF's id as it was typed.
        vifs={phase: vif.lower() for phase, vif in vifs.items()},
        pxe_enabled=any(port['pxe_enabled'] for port in members),
        in_portgroup=bool(nic.get('portgroup_uuid')),
        is_portgroup='portgroup_uuid' not in nic,
        smart_nic_host=links[0].get('hostname') if smart else None,
        links=links,
        updated=_time(nic['updated_at']),
    )


def boots_by_pxe(boot_interface: str) -> bool:
    return not _MEDIA.search(boot_interface)


def _time(text: str | None) -> datetime.datetime | None:
    return datetime.datetime.fromisoformat(text) if text else None

"""Ironic's nodes and their NICs, as plain values."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
import dataclasses
import datetime
from typing import Any, Self

from ironic_neutron_sync import conf
from ironic_neutron_sync import explain
from ironic_neutron_sync import stored

NODE_FIELDS = (
    'uuid',
    'name',
    'driver',
    'network_interface',
    'deploy_interface',
    'instance_info',
    'instance_uuid',
    # Ironic redacts fields for an owner unless these are asked for too.
    'owner',
    'lessee',
    'provision_state',
    'target_provision_state',
    'provision_updated_at',
    'power_state',
    'reservation',
    'maintenance',
    'maintenance_reason',
    'deploy_step',
    'driver_internal_info',
    'last_error',
)
NIC_FIELDS = ('uuid', 'node_uuid', 'address', 'internal_info', 'updated_at')
PORT_FIELDS = (
    *NIC_FIELDS,
    'portgroup_uuid',
    'local_link_connection',
    'pxe_enabled',
    'is_smartnic',
)

_Json = Mapping[str, Any]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Node:
    uuid: str
    #: The UUID, if the node has no name.
    name: str
    driver: str
    network_interface: str
    #: ``instance_info/network_interface``, which wins over the node's own.
    override: str | None
    deploy_interface: str
    instance: str | None
    state: str
    target_state: str | None
    since: datetime.datetime | None
    powered_off: bool
    locked: bool
    maintenance: bool
    maintenance_reason: str | None
    deploy_step: _Json
    driver_internal_info: _Json
    last_error: str | None

    @classmethod
    def from_json(cls, node: _Json) -> Self:
        instance_info = node['instance_info'] or {}
        override = instance_info.get('network_interface')
        # A lessee gets "** Redacted ...", whether or not there is a lock.
        lock = node['reservation'] or ''
        return cls(
            uuid=node['uuid'],
            name=explain.plain(node['name'] or node['uuid'], 255),
            driver=node['driver'],
            network_interface=node['network_interface'],
            override=explain.plain(override) if override else None,
            deploy_interface=instance_info.get('deploy_interface')
            or node['deploy_interface'],
            instance=node['instance_uuid'],
            state=node['provision_state'],
            target_state=node['target_provision_state'],
            since=_time(node['provision_updated_at']),
            powered_off=node['power_state'] == 'power off',
            locked=bool(lock) and not lock.startswith('**'),
            maintenance=node['maintenance'],
            maintenance_reason=node['maintenance_reason'],
            deploy_step=node['deploy_step'] or {},
            driver_internal_info=node['driver_internal_info'] or {},
            last_error=node['last_error'],
        )

    @property
    def interface(self) -> str:
        """The network interface in force."""
        return self.override or self.network_interface

    @property
    def family(self) -> str:
        """The same, with each of ours counted as its stock parent."""
        return conf.INTERFACES.get(self.interface, self.interface)

    @property
    def in_transition(self) -> bool:
        # A node that has failed keeps its target.
        failed = self.state.endswith('failed') or self.state == 'error'
        return bool(self.target_state) and not failed


@dataclasses.dataclass(frozen=True, kw_only=True)
class Nic:
    """An Ironic port or portgroup."""

    node: str
    mac: str | None
    #: Its MAC and switch ports, for people.
    label: str
    #: The Neutron port that Ironic has on record for each phase.
    vifs: Mapping[stored.Phase, str]
    pxe_enabled: bool
    in_portgroup: bool
    smart_nic_host: str | None
    updated: datetime.datetime | None


def nics(ports: Sequence[_Json], portgroups: Iterable[_Json]) -> Iterator[Nic]:
    members = collections.defaultdict(list)
    for port in ports:
        members[port['portgroup_uuid']].append(port)
        yield _nic(port, [port])
    for group in portgroups:
        yield _nic(group, members[group['uuid']])


def _nic(nic: _Json, members: Sequence[_Json]) -> Nic:
    links = [port['local_link_connection'] or {} for port in members]
    info = nic['internal_info'] or {}
    smart = nic.get('is_smartnic')
    return Nic(
        node=nic['node_uuid'],
        mac=nic['address'],
        label=explain.cabling(nic['address'], links),
        vifs={p: info[p.vif_key] for p in stored.Phase if info.get(p.vif_key)},
        pxe_enabled=any(port['pxe_enabled'] for port in members),
        in_portgroup=bool(nic.get('portgroup_uuid')),
        smart_nic_host=links[0].get('hostname') if smart else None,
        updated=_time(nic['updated_at']),
    )


def _time(text: str | None) -> datetime.datetime | None:
    return datetime.datetime.fromisoformat(text) if text else None

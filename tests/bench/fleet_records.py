"""The nodes, NICs, ports and history of ``fleet_server``, by number."""

import datetime
from typing import Any
import uuid

from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.model import summary

Json = dict[str, Any]

NICS = 2
#: For each node: one on each NIC, and as many of virtual machines.
PORTS = 2 * NICS
#: Of so many nodes, one is parked and one has ports left behind.
ONE_IN = 50
HOLDS = needs.Phase.CLEANING, needs.Phase.PROVISIONING, needs.Phase.TENANT

_PARKED, _LITTERED = 0, 1
_NODE, _NIC, _PORT, _OTHER = range(1, 5)
_NOW = datetime.datetime.now(datetime.timezone.utc)
_LATELY = _NOW - datetime.timedelta(hours=1)
# Ironic keeps the agent's steps in each node, which makes most of its size.
_STEPS = [
    {
        'step': f'erase_devices_metadata_{index}',
        'priority': index,
        'interface': 'deploy',
        'reboot_requested': False,
        'abortable': True,
        'argsinfo': {'config': {'description': 'x' * 80, 'required': True}},
    }
    for index in range(20)
]


def number(id_: str) -> int:
    return uuid.UUID(id_).node


def nics_of(node: int) -> range:
    return range(node * NICS, (node + 1) * NICS)


def node(index: int) -> Json:
    info: Json = {'agent_cached_clean_steps': {'deploy': _STEPS}}
    record = dict.fromkeys(inventory.NODE_FIELDS) | {
        'uuid': _id(_NODE, index),
        'name': f'node-{index}',
        'driver': 'ipmi',
        'network_interface': 'neutron-sync',
        'deploy_interface': 'direct',
        'boot_interface': 'ipxe',
        'provision_state': 'active',
        'power_state': 'power on',
        'maintenance': False,
        'instance_info': {'image_source': _id(_OTHER, 0), 'root_gb': 100},
        'driver_internal_info': info,
        'created_at': _LATELY.isoformat(),
        'updated_at': _LATELY.isoformat(),
        'provision_updated_at': _LATELY.isoformat(),
    }
    if index % ONE_IN == _LITTERED:
        record['provision_state'] = 'available'
    elif index % ONE_IN == _PARKED:
        info[stored.KEY] = stored.dump(_hold(index))
        record |= {
            'provision_state': 'wait call-back',
            'target_provision_state': 'active',
            'power_state': 'power off',
            'deploy_step': {
                'interface': 'network',
                'step': 'wait_for_tenant_ports',
            },
        }
    return record


def nic(index: int) -> Json:
    owner = index // NICS
    vif = {needs.Phase.TENANT.vif_key: _vif(index)}
    return {
        'uuid': _id(_NIC, index),
        'node_uuid': _id(_NODE, owner),
        'address': _mac('52:54:00', index),
        'internal_info': {} if owner % ONE_IN == _LITTERED else vif,
        'local_link_connection': _link(index),
        'pxe_enabled': True,
    }


def port(index: int) -> Json:
    on, virtual = divmod(index, 2)
    owner = on // NICS
    record = {
        'id': _id(_PORT, index),
        'network_id': _id(_OTHER, 1),
        'mac_address': _mac('52:54:00', on),
        'device_owner': 'compute:nova',
        'device_id': _id(_OTHER, owner),
        'status': 'DOWN' if owner % ONE_IN == _PARKED else 'ACTIVE',
        'admin_state_up': True,
        'revision_number': 7,
        'binding:host_id': _id(_NODE, owner),
        'binding:vif_type': 'other',
        'binding:vif_details': {'bound_drivers': {'0': 'genericswitch'}},
        'binding:vnic_type': 'baremetal',
        'binding:profile': {'local_link_information': [_link(on)]},
    }
    if virtual:
        record |= {
            'mac_address': _mac('fa:16:3e', on),
            'binding:host_id': 'compute-1',
            'binding:vif_type': 'ovs',
            'binding:vnic_type': 'normal',
            'binding:profile': {},
        }
    return record


def history(index: int) -> list[Json]:
    entries = [_summary(index, phase, f'{index}-{phase}') for phase in HOLDS]
    return [
        {
            'uuid': _id(_OTHER, count),
            'created_at': _LATELY.isoformat(),
            'severity': 'INFO',
            'event_type': summary.EVENT_TYPE,
            'event': summary.event(entry),
        }
        for count, entry in enumerate(entries)
    ]


def _summary(index: int, phase: needs.Phase, attempt: str) -> summary.Summary:
    ports = tuple(
        summary.PortTiming(
            id=_vif(each),
            label=_mac('MAC 52:54:00', each),
            switches=(_link(each)['switch_info'],),
            driver='genericswitch',
            state=rules.State.READY,
            cause=None,
            tries=1,
            seconds=4.0,
        )
        for each in nics_of(index)
    )
    return summary.Summary(
        attempt=attempt,
        phase=phase,
        operation='deploy',
        outcome=summary.Outcome.PASSED,
        cause=None,
        began=_LATELY,
        total=4.0,
        bind=3.0,
        active=1.0,
        proofs={},
        ports=ports,
    )


def _hold(index: int) -> holds.Hold:
    host = _id(_NODE, index)
    wanted = (rules.Expectation(_vif(each), host) for each in nics_of(index))
    return holds.Hold(
        attempt=host,
        operation='deploy',
        owner='conductor-1',
        phase=needs.Phase.TENANT,
        stage=holds.Stage.PARKED,
        bindings=tuple(map(needs.Binding.of, wanted)),
        since=_NOW,
        deadline=_NOW + datetime.timedelta(hours=1),
    )


def _id(kind: int, index: int) -> str:
    return f'{kind:08x}-0000-4000-8000-{index:012x}'


def _vif(nic: int) -> str:
    return _id(_PORT, 2 * nic)


def _mac(prefix: str, index: int) -> str:
    return f'{prefix}:{index.to_bytes(3, "big").hex(":")}'


def _link(nic: int) -> dict[str, str]:
    switch, place = divmod(nic, 48)
    return {
        'switch_id': _mac('0a:00:00', switch),
        'switch_info': f'leaf-{switch}',
        'port_id': f'Ethernet1/{place}',
    }

"""Turning a description of a machine into an Ironic node with ports."""

from collections.abc import Mapping, Sequence
import dataclasses
import hashlib
from typing import Any

from ironic_neutron_sync.lab import site
from ironic_neutron_sync.lab import switch
from ironic_neutron_sync.lab.hardware import machine

_IMAGE = b'Nothing boots from this.\n'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Nic:
    pxe_enabled: bool = True
    #: False leaves out the local_link_connection.
    linked: bool = True
    #: NICs that give the same name share a portgroup.
    portgroup: str | None = None
    smart: bool = False
    client_id: str | None = None
    #: Laid over the fields of the Ironic port.
    fields: Mapping[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Port:
    """An enrolled NIC."""

    id: str
    mac: str
    links: Sequence[str]
    portgroup_id: str | None

    @classmethod
    def from_json(cls, port: Mapping[str, Any]) -> 'Port':
        connection = port['local_link_connection']
        links = [switch.link_name(connection)] if connection else []
        return cls(
            port['uuid'], port['address'], links, port['portgroup_uuid']
        )


def create_images(where: site.Site) -> None:
    (where.directory('http') / 'image').write_bytes(_IMAGE)


def image(where: site.Site) -> str:
    # Ironic's cache clean-up fails a deploy if it meets another download. One
    # HTTP URL for every image is fetched once; file:// is fetched each time.
    return f'{where.url("agents")}/image'


def driver_info(where: site.Site, node: str, driver: str) -> dict[str, Any]:
    images = {
        f'{mode}_{part}': image(where)
        for mode in ('deploy', 'rescue')
        for part in ('kernel', 'ramdisk')
    }
    if driver == 'redfish':
        return images | {
            'redfish_address': where.url('redfish'),
            'redfish_system_id': f'/redfish/v1/Systems/{node}',
            'redfish_auth_type': 'basic',
        }
    # The simulated ipmitool tells machines apart by the user name.
    return images | {
        'ipmi_address': site.HOST,
        'ipmi_username': node,
        'ipmi_password': 'unused',
    }


def instance_info(where: site.Site, deploy_interface: str) -> dict[str, Any]:
    if deploy_interface == 'ramdisk':
        return {part: image(where) for part in ('kernel', 'ramdisk')}
    return {
        'image_source': image(where),
        'image_type': 'whole-disk',
        'image_disk_format': 'raw',
        'image_os_hash_algo': 'sha256',
        'image_os_hash_value': hashlib.sha256(_IMAGE).hexdigest(),
    }


def port_fields(
    nic: Nic, node: str, number: int, index: int, switches: int
) -> dict[str, Any]:
    """The Ironic port for a NIC of the lab's number-th node."""
    leaf = index % switches
    link = {
        'switch_id': f'02:00:00:00:00:{leaf + 1:02x}',
        'switch_info': switch.name(leaf),
        'port_id': f'Ethernet{number}/{index + 1}',
    }
    if nic.smart:
        link['hostname'] = machine.SMART_NIC_PREFIX + node
    suffix = number.to_bytes(2) + bytes([(index + 1) % 256])
    return {
        'node_uuid': node,
        'address': f'52:54:00:{suffix.hex(":")}',
        'pxe_enabled': nic.pxe_enabled,
        'is_smartnic': nic.smart,
        'local_link_connection': link if nic.linked else {},
        'extra': {'client-id': nic.client_id} if nic.client_id else {},
        **nic.fields,
    }

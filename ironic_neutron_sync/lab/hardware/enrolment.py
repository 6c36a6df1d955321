"""Turning a description of a machine into an Ironic node with ports."""

from collections.abc import Mapping, Sequence
import dataclasses
import hashlib
from typing import Any

from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.hardware import machine
from ironic_neutron_sync.lab.hardware import switch
from ironic_neutron_sync.lab.services import site

_IMAGE = b'Nothing boots from this.\n'


@dataclasses.dataclass(frozen=True, kw_only=True)
class NicSpec:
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
class EnrolledNic:
    """An enrolled NIC."""

    id: str
    mac: str
    links: Sequence[str]
    portgroup_id: str | None

    @classmethod
    def from_json(cls, port: Mapping[str, Any]) -> 'EnrolledNic':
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


def ramdisk_info(where: site.Site) -> dict[str, Any]:
    return {
        f'{mode}_{part}': image(where)
        for mode in ('deploy', 'rescue')
        for part in ('kernel', 'ramdisk')
    }


def ipmi_info(node: str, number: int) -> dict[str, Any]:
    """The BMC of the lab's number-th node."""
    high, low = divmod(number, 256)
    return {
        # Nothing is sent there, but Ironic paces its commands by address.
        'ipmi_address': f'127.1.{high}.{low}',
        # The simulated ipmitool tells machines apart by the user name.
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
    nic: NicSpec, node: str, number: int, index: int, switches: int
) -> dict[str, Any]:
    """The Ironic port for a NIC of the lab's number-th node."""
    leaf = index % switches
    link = {
        'switch_id': f'02:00:00:00:00:{leaf + 1:02x}',
        'switch_info': settings.switch_name(leaf),
        'port_id': f'Ethernet{number}/{index + 1}',
    }
    if nic.smart:
        link['hostname'] = machine.SMART_NIC_PREFIX + node
    suffix = number.to_bytes(2, 'big') + bytes([(index + 1) % 256])
    return {
        'node_uuid': node,
        'address': f'52:54:00:{suffix.hex(":")}',
        'pxe_enabled': nic.pxe_enabled,
        'is_smartnic': nic.smart,
        'local_link_connection': link if nic.linked else {},
        'extra': {'client-id': nic.client_id} if nic.client_id else {},
        **nic.fields,
    }

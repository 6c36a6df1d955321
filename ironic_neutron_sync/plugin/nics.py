"""Describe a task's node and NICs in the terms of ``needs``."""

from collections.abc import Iterable, Sequence

from ironic.common import neutron
from ironic.common import states
from ironic.drivers.modules.network import flat
from oslo_config import cfg

from ironic_neutron_sync import releases
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams


def describe(
    task: protocols.Task, only: Iterable[protocols.IronicPort] | None = None
) -> needs.Node:
    """The node with all its ports and portgroups, or with ``only`` some."""
    node = task.node
    nics = [_port(port) for port in (task.ports if only is None else only)]
    if only is None:
        nics += [_portgroup(task, group) for group in task.portgroups]
    # A conductor that died has left its step, but a new deploy lists none yet.
    listed = node.driver_internal_info.get('deploy_steps')
    return needs.Node(
        uuid=node.uuid,
        nics=nics,
        flat=is_flat(task),
        boots_by_pxe=boots_by_pxe(task),
        static_macs=needs.static_macs(node.network_data),
        state=node.provision_state,
        deploy_interface=node.get_interface('deploy'),
        deploy_step=(node.deploy_step or {}).get('step') if listed else None,
    )


def is_flat(task: protocols.Task) -> bool:
    return isinstance(task.driver.network, flat.FlatNetwork)


def claims(node_uuid: str, wanted: Sequence[links.Link]) -> list[policy.Claim]:
    """The NICs of other nodes that may name one of these links."""
    names = set(filter(None, map(links.port, wanted)))
    # Ironic does not keep the power state up to date in maintenance.
    return [
        policy.Claim(
            uuid,
            link,
            policy.in_use(state, power == states.POWER_OFF and not paused),
        )
        for link, uuid, state, power, paused in seams.nics_naming(names)
        if uuid != node_uuid
    ]


def vif_of(nic: protocols.IronicNic) -> str | None:
    """The tenant's Neutron port on a NIC."""
    vif: str | None = nic.internal_info.get(needs.Phase.TENANT.vif_key)
    return vif


def members(
    task: protocols.Task, group: protocols.IronicNic
) -> list[protocols.IronicPort]:
    return [port for port in task.ports if port.portgroup_id == group.id]


def smart_nic_host(port: protocols.IronicPort) -> str | None:
    """The host that Ironic binds a smart NIC's Neutron port to."""
    if not neutron.is_smartnic_port(port):
        return None
    host: str | None = (port.local_link_connection or {}).get('hostname')
    return host


def given_boot_ports(task: protocols.Task) -> list[protocols.IronicPort]:
    """The NICs that stock Ironic creates and deletes boot ports for."""
    every = cfg.CONF.neutron.add_all_ports or needs_no_pxe_flag(task)
    return [nic for nic in task.ports if every or nic.pxe_enabled]


def needs_no_pxe_flag(task: protocols.Task) -> bool:
    return releases.installed().all_ports_without_pxe and not boots_by_pxe(
        task
    )


def boots_by_pxe(task: protocols.Task) -> bool:
    return 'pxe_boot' in task.driver.boot.capabilities


def label(
    nic: protocols.IronicNic, ports: Iterable[protocols.IronicPort]
) -> str:
    """What an operator needs to find a NIC's cables."""
    return explain.cabling(nic.address, _links(ports))


def _links(ports: Iterable[protocols.IronicPort]) -> list[protocols.Json]:
    return [port.local_link_connection or {} for port in ports]


def _port(port: protocols.IronicPort) -> needs.Nic:
    return needs.Nic(
        uuid=port.uuid,
        mac=port.address,
        label=label(port, [port]),
        vifs=needs.recorded_vifs(port.internal_info),
        pxe_enabled=port.pxe_enabled,
        in_portgroup=bool(port.portgroup_id),
        smart_nic_host=smart_nic_host(port),
        links=_links([port]),
    )


def _portgroup(task: protocols.Task, group: protocols.IronicNic) -> needs.Nic:
    ports = members(task, group)
    return needs.Nic(
        uuid=group.uuid,
        mac=group.address,
        label=label(group, ports),
        vifs=needs.recorded_vifs(group.internal_info),
        pxe_enabled=any(port.pxe_enabled for port in ports),
        in_portgroup=False,
        is_portgroup=True,
        smart_nic_host=None,
        links=_links(ports),
    )

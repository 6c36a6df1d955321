"""Describe a task's node and NICs in the terms of ``needs``."""

from collections.abc import Collection, Iterable, Sequence

from ironic.common import neutron
from ironic.common import states
from ironic.drivers.modules.network import flat
from oslo_config import cfg

from ironic_neutron_sync import conf
from ironic_neutron_sync import releases
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams

# Any more on one link, or one switch, would change no verdict.
_ENOUGH_NICS = 100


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


def claims(
    task: protocols.Task, wanted: Sequence[links.Link]
) -> list[policy.Claim]:
    """The NICs of other nodes that ``policy.rivals`` needs for these links."""
    node = task.node
    claimed: dict[int, policy.Claim] = {}

    def look(link: links.Link, *choices: Collection[str]) -> bool:
        """:returns: whether there may be more."""
        rows = seams.nics_naming(choices, _ENOUGH_NICS)
        for row in rows:
            if row.node != node.uuid:
                claimed.setdefault(row.id, _claim(task, link, row))
        return len(rows) == _ENOUGH_NICS

    for link in filter(links.port, wanted):
        port, names = [links.port(link)], links.switch_names(link)
        ids = names & {links.switch_id(link)}
        # The NICs that share a made-up id can crowd out one with the name.
        if names and look(link, port, names) and ids and names - ids:
            look(link, port, names - ids)
        # Another name for the same id: see if the id is made up.
        if ids and any(
            links.may_be_same(link, claim.link)
            and not links.same(link, claim.link)
            for claim in claimed.values()
        ):
            look(link, ids)
    return list(claimed.values())


def _claim(
    task: protocols.Task, link: links.Link, row: seams.NicRow
) -> policy.Claim:
    node = task.node
    # Ironic does not keep the power state up to date in maintenance.
    off = row.power_state == states.POWER_OFF and not row.maintenance
    related = (node.parent_node or node.uuid) == (row.parent_node or row.node)
    smart = row.is_smartnic or any(
        smart_nic_host(port) and links.same(link, port.local_link_connection)
        for port in task.ports
    )
    family = conf.INTERFACES.get(row.network_interface, row.network_interface)
    return policy.Claim(
        row.node,
        row.link,
        in_use=policy.in_use(row.provision_state, off),
        shares=policy.may_share(
            related=related,
            smart=smart,
            family='flat' if is_flat(task) else 'neutron',
            other_family=family,
        ),
    )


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

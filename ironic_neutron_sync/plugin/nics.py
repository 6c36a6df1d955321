"""Describe a node's NICs (Ironic's ports and portgroups) to the waiter."""

from typing import Any

from ironic import objects
from ironic.common import exception
from ironic.common import neutron

from ironic_neutron_sync import explain
from ironic_neutron_sync import rules
from ironic_neutron_sync import stored


def vif_of(nic: Any) -> str | None:
    """The tenant's Neutron port on a NIC."""
    vif: str | None = nic.internal_info.get(stored.Phase.TENANT.vif_key)
    return vif


def members(task: Any, nic: Any) -> list[Any]:
    """The physical ports behind a NIC."""
    if isinstance(nic, objects.Portgroup):
        return [port for port in task.ports if port.portgroup_id == nic.id]
    return [nic]


def binding_host(task: Any, nic: Any) -> str:
    """The host that Ironic binds a NIC's Neutron port to, given its link."""
    if neutron.is_smartnic_port(nic):
        return str(nic.local_link_connection['hostname'])
    return str(task.node.uuid)


def boots_by_pxe(task: Any) -> bool:
    return 'pxe_boot' in task.driver.boot.capabilities


def expect(
    task: Any,
    nic: Any,
    port_id: str,
    host: str,
    need: rules.Need = rules.Need.REQUIRED,
    skip: frozenset[rules.Cause] = frozenset(),
) -> rules.Expectation:
    try:
        return rules.Expectation(
            port_id, host, need=need, skip=skip, label=label(task, nic)
        )
    except ValueError as exc:
        raise exception.NetworkError(f'Neutron {exc}') from None


def label(task: Any, nic: Any) -> str:
    """What an operator needs to find a NIC's cable."""
    return explain.cabling(
        nic.address,
        [port.local_link_connection or {} for port in members(task, nic)],
    )

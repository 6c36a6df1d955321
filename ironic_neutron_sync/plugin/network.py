"""The ``neutron-sync`` and ``flat-sync`` network interfaces."""

from collections.abc import Callable
from typing import Any

from ironic.drivers.modules.network import flat
from ironic.drivers.modules.network import neutron
from oslo_config import cfg

from ironic_neutron_sync import rules
from ironic_neutron_sync import stored
from ironic_neutron_sync.plugin import hooks
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import seams
from ironic_neutron_sync.plugin import vifs

_Phase = stored.Phase
_Vifs = dict[str, str]


class NeutronSyncNetwork(hooks.SyncNetwork, neutron.NeutronNetwork):
    """Ironic's ``neutron`` interface, waiting until its ports are ACTIVE."""

    name = 'neutron-sync'
    parent = neutron.NeutronNetwork

    def __init__(self) -> None:
        super().__init__()
        seams.validate_ports_as_neutron(self.name)

    def add_provisioning_network(self, task: Any) -> None:
        self._add(task, _Phase.PROVISIONING)

    def add_cleaning_network(self, task: Any) -> _Vifs:
        return self._add(task, _Phase.CLEANING)

    def add_inspection_network(self, task: Any) -> _Vifs:
        return self._add(task, _Phase.INSPECTION)

    def add_rescuing_network(self, task: Any) -> _Vifs:
        return self._add(task, _Phase.RESCUING)

    def add_servicing_network(self, task: Any) -> _Vifs:
        return self._add(task, _Phase.SERVICING)

    def remove_provisioning_network(self, task: Any) -> None:
        stock = super().remove_provisioning_network
        self._remove_ports(task, _Phase.PROVISIONING, stock)

    def remove_rescuing_network(self, task: Any) -> None:
        stock = super().remove_rescuing_network
        self._remove_ports(task, _Phase.RESCUING, stock)

    def remove_servicing_network(self, task: Any) -> None:
        stock = super().remove_servicing_network
        self._remove_ports(task, _Phase.SERVICING, stock)

    def configure_tenant_networks(self, task: Any) -> None:
        found = vifs.carriers(self._tenant_nics(task))
        stock = super().configure_tenant_networks
        vifs.bind(task, stock, found, with_members=True)
        ports = [
            self._expect_tenant(task, nic, vif, nics.binding_host(task, nic))
            for vif, (*_, nic) in found.items()
        ]
        self._wait(task, _Phase.TENANT, ports)

    def _tenant_nics(self, task: Any) -> list[Any]:
        alone = [port for port in task.ports if not port.portgroup_id]
        return [*alone, *task.portgroups]

    def _add(self, task: Any, phase: stored.Phase) -> _Vifs:
        groups = cfg.CONF.neutron[f'{phase}_network_security_groups']
        return self._add_ports(task, phase, groups)


class FlatSyncNetwork(hooks.SyncNetwork, flat.FlatNetwork):
    """Ironic's ``flat`` interface, waiting for the ports that get bound."""

    name = 'flat-sync'
    parent = flat.FlatNetwork
    # Most flat clouds have no driver that binds these ports, and need none.
    tolerated = frozenset({rules.Cause.BINDING_FAILED})

    def add_provisioning_network(self, task: Any) -> None:
        stock = super().add_provisioning_network
        self._boot_from_vifs(task, _Phase.PROVISIONING, stock)

    def add_cleaning_network(self, task: Any) -> _Vifs:
        return self._add_ports(task, _Phase.CLEANING)

    def add_inspection_network(self, task: Any) -> _Vifs:
        return self._add_ports(task, _Phase.INSPECTION)

    def add_rescuing_network(self, task: Any) -> None:
        stock = super().add_rescuing_network
        self._boot_from_vifs(task, _Phase.RESCUING, stock)

    def add_servicing_network(self, task: Any) -> None:
        stock = super().add_servicing_network
        self._boot_from_vifs(task, _Phase.SERVICING, stock)

    def remove_provisioning_network(self, task: Any) -> None:
        self._unbind_vifs(task, super().remove_provisioning_network)

    def remove_rescuing_network(self, task: Any) -> None:
        self._unbind_vifs(task, super().remove_rescuing_network)

    def remove_servicing_network(self, task: Any) -> None:
        self._unbind_vifs(task, super().remove_servicing_network)

    def configure_tenant_networks(self, task: Any) -> None:
        bound = self._bind(task, super().configure_tenant_networks)
        ports = [
            self._expect_tenant(task, nic, vif, task.node.uuid)
            for vif, nic in bound.items()
        ]
        self._wait(task, _Phase.TENANT, ports)

    def _tenant_nics(self, task: Any) -> list[Any]:
        return [*task.ports, *task.portgroups]

    def _bind(
        self, task: Any, stock: Callable[[Any], object]
    ) -> dict[str, Any]:
        found = vifs.carriers(self._tenant_nics(task))
        vifs.bind(task, stock, found, with_members=False)
        return {vif: nic for vif, (*_, nic) in found.items()}

    def _boot_from_vifs(
        self, task: Any, phase: stored.Phase, stock: Callable[[Any], object]
    ) -> None:
        bound = self._bind(task, stock)
        # With no VIF on a PXE NIC the boot does not go through Neutron, and
        # nothing tells which of the VIFs matters.
        bootable = {
            vif
            for vif, nic in bound.items()
            if nics.boots_by_pxe(task)
            and any(port.pxe_enabled for port in nics.members(task, nic))
        } or set(bound)
        ports = [
            nics.expect(
                task,
                nic,
                vif,
                task.node.uuid,
                rules.Need.ANY if vif in bootable else rules.Need.OPTIONAL,
                self.tolerated,
            )
            for vif, nic in bound.items()
        ]
        self._wait(task, phase, ports)

"""The ``neutron-sync`` and ``flat-sync`` network interfaces."""

import functools

from ironic.drivers.modules.network import flat
from ironic.drivers.modules.network import neutron
from oslo_config import cfg

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.plugin import hooks
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import triggers
from ironic_neutron_sync.plugin.holds import twins

_Phase = needs.Phase
_Task = protocols.Task
_Vifs = dict[str, str]


class NeutronSyncNetwork(hooks.SyncNetwork, neutron.NeutronNetwork):
    """Ironic's ``neutron`` interface, waiting until its ports are ACTIVE."""

    name = 'neutron-sync'
    parent = neutron.NeutronNetwork
    binds_members = True

    def __init__(self) -> None:
        super().__init__()
        patches.validate_ports_as_neutron(self.name)
        patches.substitute_network_interface(_twin)

    def add_provisioning_network(self, task: _Task) -> None:
        self._add(task, _Phase.PROVISIONING)

    def add_cleaning_network(self, task: _Task) -> _Vifs:
        return self._add(task, _Phase.CLEANING)

    def add_inspection_network(self, task: _Task) -> _Vifs:
        return self._add(task, _Phase.INSPECTION)

    def add_rescuing_network(self, task: _Task) -> _Vifs:
        return self._add(task, _Phase.RESCUING)

    def add_servicing_network(self, task: _Task) -> _Vifs:
        return self._add(task, _Phase.SERVICING)

    def remove_provisioning_network(self, task: _Task) -> None:
        triggers.before_the_switch(task)
        self._remove_ports(task, _Phase.PROVISIONING)

    def remove_rescuing_network(self, task: _Task) -> None:
        self._remove_ports(task, _Phase.RESCUING)

    def remove_servicing_network(self, task: _Task) -> None:
        self._remove_ports(task, _Phase.SERVICING)

    def _add(self, task: _Task, phase: _Phase) -> _Vifs:
        groups = cfg.CONF.neutron[f'{phase}_network_security_groups']
        return self._add_ports(task, phase, groups)


class FlatSyncNetwork(hooks.SyncNetwork, flat.FlatNetwork):
    """Ironic's ``flat`` interface, waiting for the ports that get bound."""

    name = 'flat-sync'
    parent = flat.FlatNetwork
    binds_members = False

    def __init__(self) -> None:
        super().__init__()
        patches.substitute_network_interface(_twin)

    def add_provisioning_network(self, task: _Task) -> None:
        stock = super().add_provisioning_network
        self._bind_vifs(task, _Phase.PROVISIONING, stock)

    def add_cleaning_network(self, task: _Task) -> _Vifs:
        return self._add_ports(task, _Phase.CLEANING)

    def add_inspection_network(self, task: _Task) -> _Vifs:
        return self._add_ports(task, _Phase.INSPECTION)

    def add_rescuing_network(self, task: _Task) -> None:
        stock = super().add_rescuing_network
        self._bind_vifs(task, _Phase.RESCUING, stock)

    def add_servicing_network(self, task: _Task) -> None:
        stock = super().add_servicing_network
        self._bind_vifs(task, _Phase.SERVICING, stock)

    def remove_provisioning_network(self, task: _Task) -> None:
        triggers.before_the_switch(task)
        self._unbind_vifs(task, super().remove_provisioning_network)

    def remove_rescuing_network(self, task: _Task) -> None:
        self._unbind_vifs(task, super().remove_rescuing_network)

    def remove_servicing_network(self, task: _Task) -> None:
        self._unbind_vifs(task, super().remove_servicing_network)


def _twin(node: protocols.IronicNode) -> hooks.SyncNetwork | None:
    name = twins.choose(process.current(), node)
    return _instance(name) if name else None


@functools.cache
def _instance(name: str) -> hooks.SyncNetwork:
    # Make it here, as Ironic's factory has only the enabled interfaces.
    return (
        NeutronSyncNetwork()
        if name == NeutronSyncNetwork.name
        else FlatSyncNetwork()
    )

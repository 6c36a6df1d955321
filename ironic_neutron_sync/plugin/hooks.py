"""What ``neutron-sync`` and ``flat-sync`` add to their stock parents."""

import abc
from collections.abc import Callable, Sequence
import contextlib
import sys
import time
from typing import Any, ClassVar

from futurist import periodics
from ironic.common import exception
from ironic.common import neutron
from ironic.common import states
from ironic.drivers import base
from oslo_config import cfg

from ironic_neutron_sync import conf
from ironic_neutron_sync import rules
from ironic_neutron_sync import stored
from ironic_neutron_sync.plugin import adoption
from ironic_neutron_sync.plugin import boot_ports
from ironic_neutron_sync.plugin import dhcp
from ironic_neutron_sync.plugin import events  # noqa: F401 (registers)
from ironic_neutron_sync.plugin import gate
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import release
from ironic_neutron_sync.plugin import resume
from ironic_neutron_sync.plugin import runtime
from ironic_neutron_sync.plugin import seams
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin import vifs
from ironic_neutron_sync.plugin import waits

# The clean-up of a failed servicing rebinds the tenant's ports and powers the
# node on. It gets this long; after that the node stays off.
_CLEAN_UP_TIMEOUT = 10.0
_DEFAULT_RPC_TIMEOUT = 60


class SyncNetwork(base.NetworkInterface):
    """Goes in front of a stock interface in the list of bases."""

    name: ClassVar[str]
    parent: ClassVar[type]
    #: Causes that skip a port in any phase.
    tolerated: ClassVar[frozenset[rules.Cause]] = frozenset()

    def __init__(self) -> None:
        super().__init__()
        seams.verify()
        runtime.settings()
        seams.support_wherever(self.parent, type(self))
        seams.collect_network_deploy_steps()
        seams.make_stock_wait_optional()
        seams.review_dhcp_updates(dhcp.up_to_date)

    def get_properties(self) -> dict[str, str]:
        return {**super().get_properties(), **conf.NODE_PROPERTIES}

    def validate(self, task: Any) -> None:
        runtime.settings_for(task.node)
        super().validate(task)

    @periodics.periodic(spacing=adoption.PERIOD, run_immediately=True)
    def _adopt_parked_nodes(self, manager: Any, context: Any) -> None:
        # Ironic collects this once for each enabled interface.
        enabled = cfg.CONF.enabled_network_interfaces
        if self.name == next(n for n in enabled if n in conf.INTERFACES):
            adoption.reconcile(manager, context)

    def get_deploy_steps(self, task: Any) -> list[dict[str, Any]]:
        """Both gates, whatever the mode.

        Ironic lists the steps again mid-deploy and keeps its place by index.
        """
        first = {'priority': gate.first_priority(task)}
        return [
            {**step, **first} if step['priority'] == gate.FIRST else step
            for step in super().get_deploy_steps(task)
        ]

    @base.deploy_step(priority=gate.FIRST)  # type: ignore[untyped-decorator]
    def wait_for_provisioning_ports(self, task: Any) -> str | None:
        """Hold the deploy until the provisioning ports are ACTIVE."""
        return gate.run(task, stored.Phase.PROVISIONING)

    @base.deploy_step(priority=gate.AFTER_SWITCH)  # type: ignore[untyped-decorator]
    def wait_for_tenant_ports(self, task: Any) -> str | None:
        """Hold the deploy until the tenant's ports are ACTIVE."""
        return gate.run(task, stored.Phase.TENANT)

    def remove_cleaning_network(self, task: Any) -> None:
        stock = super().remove_cleaning_network
        self._remove_ports(task, stored.Phase.CLEANING, stock)

    def remove_inspection_network(self, task: Any) -> None:
        stock = super().remove_inspection_network
        self._remove_ports(task, stored.Phase.INSPECTION, stock)

    def unconfigure_tenant_networks(self, task: Any) -> None:
        gate.forget(task.node)
        self._unbind_vifs(task, super().unconfigure_tenant_networks)

    def vif_attach(self, task: Any, vif_info: dict[str, Any]) -> None:
        _refuse_while_parked(task.node)
        started = time.monotonic()
        with seams.stock_wait_off():
            super().vif_attach(task, vif_info)
        if task.node.provision_state != states.ACTIVE:
            return
        # Trait-based networking may have made a portgroup for it.
        task.ports = task.portgroups = None
        vif = vif_info['id']
        ports = [
            self._expect_tenant(task, nic, vif, nics.binding_host(task, nic))
            for nic in vifs.carriers(task.ports + task.portgroups).get(vif, [])
        ]
        left = _rpc_timeout() / 2 - (time.monotonic() - started)
        timeout = min(runtime.settings_for(task.node).timeout, max(0, left))
        try:
            waits.in_place(task, stored.Phase.TENANT, ports[-1:], timeout)
        except exception.NetworkError as exc:
            if not waits.neutron_is_down(exc):
                self._undo_attach(task, vif, len(ports))
            raise

    def vif_detach(self, task: Any, vif_id: str) -> None:
        _refuse_while_parked(task.node)
        super().vif_detach(task, vif_id)
        release.check(task, [vif_id])

    def _undo_attach(self, task: Any, vif: str, times: int) -> None:
        with contextlib.suppress(exception.NetworkError):
            # Ironic forgets a VIF before it unbinds it, and a VIF that
            # cannot be unbound must stay on record.
            neutron.unbind_neutron_port(vif, context=task.context)
            for _ in range(times):
                super().vif_detach(task, vif)

    @abc.abstractmethod
    def _tenant_nics(self, task: Any) -> list[Any]:
        """The NICs whose VIFs the parent binds."""

    def _expect_tenant(
        self, task: Any, nic: Any, vif: str, host: str
    ) -> rules.Expectation:
        skip = self.tolerated | {rules.Cause.DISABLED}
        return nics.expect(task, nic, vif, host, skip=skip)

    def _unbind_vifs(self, task: Any, stock: Callable[[Any], object]) -> None:
        stock(task)
        release.check(task, list(vifs.carriers(self._tenant_nics(task))))

    def _add_ports(
        self,
        task: Any,
        phase: stored.Phase,
        security_groups: Sequence[str] = (),
    ) -> dict[str, str]:
        network = getattr(self, f'get_{phase}_network_uuid')(task)
        created, ports = boot_ports.create(
            task, phase, network, list(security_groups), self.tolerated
        )
        try:
            self._wait(task, phase, ports)
        except exception.NetworkError as exc:
            boot_ports.discard(task, phase, exc)
            raise
        return created

    def _remove_ports(
        self, task: Any, phase: stored.Phase, stock: Callable[[Any], object]
    ) -> None:
        port_ids = boot_ports.recorded(task, phase)
        stock(task)
        release.check(task, port_ids)

    def _wait(
        self,
        task: Any,
        phase: stored.Phase,
        ports: Sequence[rules.Expectation],
    ) -> None:
        gate.forget(task.node)
        if gate.put_off(task, phase, ports):
            return
        if not _cleaning_up_servicing(task.node):
            waits.in_place(task, phase, ports)
            return
        timeout = runtime.settings_for(task.node).timeout
        try:
            waits.in_place(task, phase, ports, min(timeout, _CLEAN_UP_TIMEOUT))
        except exception.NetworkError as exc:
            # Ironic keeps the first error, and only logs this one.
            telemetry.note(task.node, f'{exc}. The node is left off.')
            raise


def _refuse_while_parked(node: Any) -> None:
    # Ironic would not unbind here, leaving the switch on the tenant's VLAN.
    if resume.is_parked(node):
        raise exception.NodeLocked(
            f'Node {node.uuid} is waiting for its Neutron ports. Retry when '
            'the deploy has gone on, or abort it.'
        )


def _cleaning_up_servicing(node: Any) -> bool:
    # A servicing that ends well rebinds in SERVICING. So does Ironic's error
    # handler at times, but then from inside an except block.
    if node.provision_state == states.SERVICING:
        return sys.exception() is not None
    return node.provision_state in states.SERVICING_STATES


def _rpc_timeout() -> float:
    """How long the API waits for the conductor's answer."""
    timeout = None
    if cfg.CONF.rpc_transport == 'json-rpc':
        timeout = cfg.CONF.json_rpc.timeout
    elif cfg.CONF.rpc_transport == 'oslo':
        timeout = getattr(cfg.CONF, 'rpc_response_timeout', None)
    return float(timeout or _DEFAULT_RPC_TIMEOUT)

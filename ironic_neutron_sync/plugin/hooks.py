"""What ``neutron-sync`` and ``flat-sync`` add to their stock parents."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from futurist import periodics
from ironic.common import exception
from ironic.common import states
from ironic.conductor import utils
from ironic.drivers import base
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import isolation
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.plugin import attach
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin import tenant_view
from ironic_neutron_sync.plugin.binding import boot_ports
from ironic_neutron_sync.plugin.binding import clearing
from ironic_neutron_sync.plugin.binding import dhcp
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import guard
from ironic_neutron_sync.plugin.binding import leftovers
from ironic_neutron_sync.plugin.binding import link_records
from ironic_neutron_sync.plugin.binding import occupancy
from ironic_neutron_sync.plugin.binding import removal
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.binding import vifs
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.events import receiver  # noqa: F401 (registers)
from ironic_neutron_sync.plugin.holds import boot_triggers
from ironic_neutron_sync.plugin.holds import conditions
from ironic_neutron_sync.plugin.holds import history
from ironic_neutron_sync.plugin.holds import operations
from ironic_neutron_sync.plugin.holds import parking
from ironic_neutron_sync.plugin.holds import signs
from ironic_neutron_sync.plugin.holds import triggers

LOG = log.getLogger(__name__)

# The highest priority that a deploy template can hold.
_FIRST = 2**31 - 1
# Just after ``switch_to_tenant_network``.
_AFTER_SWITCH = 29
# Just after ``boot_instance``.
_AFTER_BOOT = 19

_T = TypeVar('_T')
_Task = protocols.Task
_Stock = Callable[[_Task], object]


class SyncNetwork(base.NetworkInterface):
    """Goes in front of a stock interface in the list of bases."""

    name: ClassVar[str]
    parent: ClassVar[type]
    #: The parent's binding of a portgroup looks at its members.
    binds_members: ClassVar[bool]

    def __init__(self) -> None:
        super().__init__()
        seams.verify()
        process.current()  # A bad option stops the start-up.
        patches.support_wherever(self.parent, type(self))
        patches.collect_network_deploy_steps(holds.is_our_step)
        patches.make_port_updates_divertible()
        patches.make_stock_wait_optional()
        patches.review_dhcp_updates(_review_dhcp)
        patches.intercept_power_ons(_withhold_power, _powering_on, _powered_on)
        for each in operations.ALL.values():
            if function := each.last_function():
                patches.name_power_ons(function, each.name)
        patches.mark_clean_ups()
        patches.overhear_power_reads()
        patches.screen_heartbeats(_heartbeat)
        patches.screen_boot_retries(_keeps_retry_off)
        patches.screen_callback_timeouts(_callback_timed_out)

    def get_properties(self) -> dict[str, str]:
        return {**super().get_properties(), **conf.NODE_PROPERTIES}

    @tenant_view.guarded
    def validate(self, task: _Task) -> None:
        _check_overrides(task)
        occupancy.mark(task)  # Each deploy's preparation validates.
        _retried('Validating the networks', super().validate, task)

    def validate_rescue(self, task: _Task) -> None:
        try:
            with tenant_view.guard(task):
                _check_overrides(task)
        except exception.InvalidParameterValue as exc:
            if task.shared:
                raise
            # Ironic would answer 500. It has stored the password by now, and
            # removes it only for the errors that it catches.
            utils.remove_node_rescue_password(task.node, save=True)
            raise exception.InstanceRescueFailure(
                str(exc), code=exc.code
            ) from None
        super().validate_rescue(task)

    def validate_inspection(self, task: _Task) -> None:
        _check_overrides(task)
        stock = super().validate_inspection
        _retried('Looking the inspection network up', stock, task)

    @tenant_view.guarded
    def get_node_network_data(self, task: _Task) -> object:
        stock = super().get_node_network_data
        return _retried("Reading the ports' addresses", stock, task)

    @periodics.periodic(spacing=parking.PERIOD, run_immediately=True)
    def _adopt_parked_nodes(
        self, manager: protocols.Manager, context: protocols.Context
    ) -> None:
        # Ironic collects this once for each enabled interface.
        enabled = cfg.CONF.enabled_network_interfaces
        if self.name == next(n for n in enabled if n in conf.INTERFACES):
            parking.adopt(process.current(), manager, context)

    def get_deploy_steps(self, task: _Task) -> list[dict[str, Any]]:
        """Both gates, and the boot's step where it applies, in any mode.

        Ironic lists the steps again mid-deploy and keeps its place by index.
        """
        asked = task.node.driver_internal_info.get('user_deploy_steps') or ()
        first = {'priority': max([_FIRST, *(s['priority'] for s in asked)])}
        by_script = signs.has_script(task) and conditions.instance_netboots(
            task
        )
        return [
            {**step, **first} if step['priority'] == _FIRST else step
            for step in super().get_deploy_steps(task)
            if by_script or not holds.is_boot_step(step)
        ]

    @base.deploy_step(priority=_FIRST)  # type: ignore[untyped-decorator]
    @tenant_view.guarded
    def wait_for_provisioning_ports(self, task: _Task) -> str | None:
        """Hold the deploy until the provisioning ports are ACTIVE."""
        conductor = process.current()
        if conditions.has_no_boot_phase(task) and triggers.prove_links(
            conductor, task, at_gate=True
        ):
            return str(states.DEPLOYWAIT)
        return triggers.gate(conductor, task, needs.Phase.PROVISIONING)

    @base.deploy_step(priority=_AFTER_SWITCH)  # type: ignore[untyped-decorator]
    @tenant_view.guarded
    def wait_for_tenant_ports(self, task: _Task) -> str | None:
        """Hold the deploy until the tenant's ports are ACTIVE."""
        return triggers.gate(process.current(), task, needs.Phase.TENANT)

    @base.deploy_step(priority=_AFTER_BOOT)  # type: ignore[untyped-decorator]
    def wait_for_boot(self, task: _Task) -> str | None:
        """Hold the deploy until the instance has fetched its boot script."""
        return boot_triggers.boot_step(process.current(), task)

    def remove_cleaning_network(self, task: _Task) -> None:
        self._remove_ports(task, needs.Phase.CLEANING)

    def remove_inspection_network(self, task: _Task) -> None:
        self._remove_ports(task, needs.Phase.INSPECTION)

    def configure_tenant_networks(self, task: _Task) -> None:
        stock = super().configure_tenant_networks
        if not conditions.cleaning_up_servicing(task):
            return self._bind_vifs(task, needs.Phase.TENANT, stock)
        try:
            self._bind_vifs(task, needs.Phase.TENANT, stock, clean_up=True)
        except exception.NetworkError as exc:
            # Ironic keeps the first error, and only logs this one.
            telemetry.note(task.node, f'{exc}. The node is left off.')
            raise

    def unconfigure_tenant_networks(self, task: _Task) -> None:
        self._unbind_vifs(task, super().unconfigure_tenant_networks)

    def vif_attach(self, task: _Task, vif_info: dict[str, Any]) -> None:
        attach.refuse_while_parked(task, attaching=vif_info['id'])
        stock = attach.Stock(super().vif_attach, super().vif_detach)
        attach.attach(process.current(), task, vif_info, stock)

    @tenant_view.guarded
    def vif_detach(self, task: _Task, vif_id: str) -> None:
        attach.refuse_while_parked(task)
        _record_wired_links(task, [vif_id])
        door, stock = _door(task, needs.Phase.TENANT), super().vif_detach
        door.stock(lambda: stock(task, vif_id), tear_down=True)
        leftovers.check(door.conductor, task, [vif_id])

    def port_changed(
        self, task: _Task, port_obj: protocols.IronicPort
    ) -> None:
        door, stock = _door(task, needs.Phase.TENANT), super().port_changed
        door.stock(lambda: stock(task, port_obj))

    def portgroup_changed(
        self, task: _Task, portgroup_obj: protocols.IronicNic
    ) -> None:
        door, stock = (
            _door(task, needs.Phase.TENANT),
            super().portgroup_changed,
        )
        door.stock(lambda: stock(task, portgroup_obj))

    def bind_vif(self, task: _Task, vif: str) -> None:
        """One try at Ironic's own binding of one VIF."""
        view = vifs.narrow(task, vif, self.binds_members)
        super().configure_tenant_networks(view)

    @tenant_view.guarded
    def remove_borrowed_ports(self, task: _Task) -> None:
        """Delete the ports that only proved a link."""
        removal.remove(_door(task, needs.Phase.PROVISIONING), [])

    @tenant_view.guarded
    def _bind_vifs(
        self,
        task: _Task,
        phase: needs.Phase,
        stock: _Stock,
        clean_up: bool = False,
    ) -> None:
        door = _door(task, phase)
        conductor, node = door.conductor, door.facts.node
        waited_for = (
            conductor.settings_for(task.node).mode is not holds.Mode.OFF
        )
        if not waited_for and task.node.network_interface == 'neutron':
            # Bind and wait as stock does. The node has this interface only
            # because its deploy began with gates.
            triggers.drop(process.current(), task)
            door.stock(lambda: stock(task), waits=True)
            return
        running = door.facts.occupancy is policy.Occupancy.RUNNING
        vifs.check_none_is_skipped(door)
        if not node.flat:
            guard.check(door, isolation.tenant_links(node))
        # For a deploy whose first gate was left out, or could not tell.
        triggers.prove_links(conductor, task, at_gate=False)
        with triggers.binding(door, needs.needs(node, phase)) as hold:
            clearing.clear(door, must_bind=running)
            # Do not unbind in a clean-up, which only has to bring the server
            # back.
            if waited_for and not clean_up:
                vifs.drop_old_bindings(door)
            tried = vifs.bind(door, stock, self.binds_members, waited_for)
        triggers.bound(door, hold, tried)

    @tenant_view.guarded
    def _unbind_vifs(self, task: _Task, stock: _Stock) -> None:
        triggers.drop(process.current(), task)
        _record_wired_links(task, vifs.attached(task))
        door = _door(task, needs.Phase.TENANT)
        vifs.unbind(door, stock)
        leftovers.check(door.conductor, task, vifs.attached(task))

    @tenant_view.guarded
    def _add_ports(
        self,
        task: _Task,
        phase: needs.Phase,
        security_groups: Sequence[str] = (),
    ) -> dict[str, str]:
        door = _door(task, phase)
        # Find out now what would stop a deploy after its disk is written.
        later = []
        if phase is needs.Phase.PROVISIONING:
            vifs.check_none_is_skipped(door)
            later = isolation.tenant_links(door.facts.node)
        network = door.network(phase)
        plan = boot_ports.plan(task, phase, network, list(security_groups))
        # By now a server is off and unwired, so do not fail it for a spare.
        vacant = door.facts.occupancy is policy.Occupancy.VACANT
        if door.facts.guarded and not vacant:
            plan = boot_ports.without_taken_spares(door, plan)
        usable = nics.describe(task, plan.usable)
        guard.check(door, [*usable.links, *later])
        wanted = needs.planned(usable, phase)
        with triggers.binding(door, wanted) as hold:
            created = boot_ports.create(door, plan, hold.patient)
        triggers.bound(door, hold, created.tried, created)
        return created.vifs

    @tenant_view.guarded
    def _remove_ports(self, task: _Task, phase: needs.Phase) -> None:
        triggers.drop(process.current(), task)
        door = _door(task, phase)
        removal.remove(door, [door.network(phase)])


def _check_overrides(task: _Task) -> None:
    if faults := conf.overrides(task.node.driver_info or {}).faults:
        raise exception.InvalidParameterValue(' '.join(faults).rstrip('.'))


def _record_wired_links(task: _Task, leaving: Sequence[str]) -> None:
    """The door records a link too, but only if Neutron's port still names it.

    The port may be gone, or the server was wired before it was adopted.
    """
    node, described = task.node, nics.describe(task)
    used = [link for vif in leaving for link in described.links_of(vif)]
    if occupancy.had_instance(node) and link_records.add_tenant_links(
        process.current(), node, described, used
    ):
        node.save()


def _door(task: _Task, phase: needs.Phase) -> doors.Door:
    return doors.Door(process.current(), task, phase)


def _retried(what: str, stock: Callable[[_Task], _T], task: _Task) -> _T:
    retrier = retries.Retrier(process.current(), task)
    return retrier.call(what, lambda: stock(task))


def _review_dhcp(
    task: _Task, options: dhcp.Options
) -> patches.DhcpReview | None:
    if not isinstance(task.driver.network, SyncNetwork):
        return None
    return triggers.options_written(process.current(), task, options)


def _withhold_power(task: _Task, request: patches.PowerRequest) -> bool:
    return triggers.power_on(process.current(), task, request)


def _powering_on(task: _Task) -> Callable[[], None]:
    return boot_triggers.powering_on(process.current(), task)


def _powered_on(task: _Task) -> None:
    history.powered_on(process.current(), task)


def _heartbeat(task: _Task) -> bool:
    return boot_triggers.heartbeat(process.current(), task)


def _keeps_retry_off(node: protocols.IronicNode) -> bool:
    return boot_triggers.keeps_retry_off(process.current(), node)


def _callback_timed_out(task: _Task) -> str | None:
    try:
        return boot_triggers.callback_timed_out(process.current(), task)
    except Exception:
        # Ironic's check starts with the oldest node, so an error here would
        # keep every node behind this one from timing out.
        LOG.exception('The boot of node %s was not judged.', task.node.uuid)
        return ''

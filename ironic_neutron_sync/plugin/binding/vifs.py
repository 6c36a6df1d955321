"""Bind and unbind the Neutron ports that a tenant attached to a node."""

from collections.abc import Callable
import copy
import functools

from ironic.common import exception
from ironic.common import states

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.compat import protocols

_Stock = Callable[[protocols.Task], object]


def attached(task: protocols.Task) -> list[str]:
    """The VIFs that the node's interface binds."""
    wanted = needs.needs(nics.describe(task), needs.Phase.TENANT)
    return [binding.port for binding in wanted if binding.port]


def check_none_is_skipped(door: doors.Door) -> None:
    """Fail a deploy that would leave a VIF unbound.

    Any other operation only takes note, as it has a server to bring back.
    """
    node = door.task.node
    mode = door.conductor.settings_for(node).mode
    for vif, nic in needs.skipped_vifs(door.facts.node).items():
        text = (
            f'VIF {explain.plain(vif)} ({nic.label}) cannot be bound, as its '
            'NIC is in a portgroup. Detach it, and attach it to the portgroup'
        )
        if mode is holds.Mode.ENFORCE and (
            node.provision_state == states.DEPLOYING
        ):
            raise exception.NetworkError(text)
        if mode is not holds.Mode.OFF:
            telemetry.note(node, f'{text}.')


def drop_old_bindings(door: doors.Door) -> None:
    """Unbind the VIFs that an earlier attempt has left bound to their links.

    Neutron would take the new bind for no change, and keep an old ACTIVE.
    """
    facts, mode = door.facts, door.conductor.settings_for(door.task.node).mode
    if facts.node.flat or facts.occupancy is policy.Occupancy.RUNNING:
        return

    def unbind(port: ports.Port) -> None:
        try:
            door.unbind(port.id)
        except doors.NotSent as exc:
            # Fail only for a port that stays ACTIVE here, since a new bind of
            # that one would prove nothing.
            kept = exc.rule is not policy.Rule.OTHER_HOST
            if kept and port.status == 'ACTIVE' and mode is holds.Mode.ENFORCE:
                raise

    def attempt() -> None:
        found = door.find({'id': attached(door.task)}, as_stock=True)
        wired = [port for port in found if port.host and port.links]
        for outcome in door.each(
            unbind, wired, lambda port: port.links, stop_at_failure=True
        ):
            outcome.result()

    what = "Unbinding the tenant's ports from an earlier attempt"
    door.retrier.require(what, attempt, at_least=retries.stock_tries())


def bind(
    door: doors.Door, stock_bind: _Stock, with_members: bool, waited_for: bool
) -> dict[str, needs.Tries]:
    """Run Ironic's own binding for each VIF.

    If the VIFs are ``waited_for``, a bind that got HTTP 500 or was held back
    is returned: the Hold mends it, or fails with the NIC and its switch port.
    """
    task, clock = door.task, door.conductor.clock
    views = {vif: narrow(task, vif, with_members) for vif in attached(task)}
    if not views:
        stock_bind(task)  # For Ironic's own error.

    def bind_one(vif: str) -> needs.Tries:
        work = functools.partial(stock_bind, views[vif])
        try:
            door.retrier.call(
                f'Binding port {vif}', lambda: door.stock(work), bind=True
            )
        except exception.NetworkError as exc:
            if not (waited_for and failures.classify(exc).mendable):
                raise
            return retries.after_failure(needs.Tries(), exc, clock.now())
        return needs.Tries().accepted(clock.now())

    outcomes = door.each(
        bind_one, list(views), door.facts.node.links_of, stop_at_failure=True
    )
    return {
        vif: outcome.result()
        for vif, outcome in zip(views, outcomes, strict=True)
    }


def unbind(door: doors.Door, stock_unbind: _Stock) -> None:
    """Run Ironic's own unbinding for each VIF.

    As in its loop, none begins after a failure, so that a hung Neutron holds
    an undeploy up for one request only.
    """
    task = door.task
    views = {vif: narrow(task, vif, False) for vif in attached(task)}

    def unbind_one(vif: str) -> None:
        work = functools.partial(stock_unbind, views[vif])
        door.retrier.call(
            "Unbinding the tenant's ports",
            lambda: door.stock(work, tear_down=True),
        )

    for outcome in door.each(
        unbind_one, list(views), door.facts.node.links_of, stop_at_failure=True
    ):
        outcome.result()


def narrow(
    task: protocols.Task, vif: str, with_members: bool
) -> protocols.Task:
    """The task as it would be if the node had only the NICs with this VIF.

    Trait-based networking can attach one VIF to several.
    """
    view = copy.copy(task)
    view.portgroups = [g for g in task.portgroups if nics.vif_of(g) == vif]
    groups = {group.id for group in view.portgroups if with_members}
    view.ports = [
        port
        for port in task.ports
        if nics.vif_of(port) == vif or port.portgroup_id in groups
    ]
    return view

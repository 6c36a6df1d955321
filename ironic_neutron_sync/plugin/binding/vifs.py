"""Bind the Neutron ports that a tenant attached to a node."""

from collections.abc import Callable
import copy
import functools

from ironic.common import exception

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import tries
from ironic_neutron_sync.plugin import conductor as conductors
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin.binding import fanout
from ironic_neutron_sync.plugin.binding import patience as patiences
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams


def attached(task: protocols.Task) -> list[str]:
    """The VIFs that the node's interface binds."""
    wanted = needs.needs(nics.describe(task), needs.Phase.TENANT)
    return [binding.port for binding in wanted if binding.port]


def bind(
    conductor: conductors.Conductor,
    task: protocols.Task,
    stock_bind: Callable[[protocols.Task], object],
    with_members: bool,
    waited_for: bool,
) -> dict[str, tries.Tries]:
    """Run Ironic's own binding for all VIFs at once, one on each thread.

    If the VIFs are ``waited_for``, a refusal is returned: the Hold mends it,
    or fails with the NIC and the switch port in its error.
    """
    views = {vif: narrow(task, vif, with_members) for vif in attached(task)}
    if not views:
        stock_bind(task)  # For Ironic's own error.
    patience = patiences.Patience(conductor, task)

    def bind_one(vif: str) -> tries.Tries:
        work = functools.partial(stock_bind, views[vif])
        try:
            patience.call(f'Binding port {vif}', work, bind=True)
        except exception.NetworkError as exc:
            if not (waited_for and patiences.is_refusal(exc)):
                raise
            failure = str(seams.neutron_failure(exc))
            return tries.Tries().refused(conductor.clock.now(), failure)
        return tries.Tries().accepted(conductor.clock.now())

    at_once = conductor.settings.bind_concurrency
    outcomes = fanout.each(task, bind_one, list(views), at_once)
    return {
        vif: outcome.result()
        for vif, outcome in zip(views, outcomes, strict=True)
    }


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

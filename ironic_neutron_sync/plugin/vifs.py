"""Bind the Neutron ports that a tenant attached to a node."""

from collections.abc import Callable, Iterable
import copy
from typing import Any

from ironic import objects

from ironic_neutron_sync.plugin import fanout
from ironic_neutron_sync.plugin import nics


def carriers(candidates: Iterable[Any]) -> dict[str, list[Any]]:
    """The NICs that carry each VIF.

    Trait-based networking can attach one VIF to several. Ironic binds them
    in turn, so the last one's binding is the one that stands.
    """
    found: dict[str, list[Any]] = {}
    for nic in candidates:
        if vif := nics.vif_of(nic):
            found.setdefault(vif, []).append(nic)
    return found


def bind(
    task: Any,
    stock_bind: Callable[[Any], object],
    vifs: dict[str, list[Any]],
    with_members: bool,
) -> None:
    """Run Ironic's own binding for all VIFs at once, one on each thread."""
    if not vifs:
        stock_bind(task)  # For Ironic's own error.
    views = [_narrow(task, group, with_members) for group in vifs.values()]
    for outcome in fanout.each(task, stock_bind, views):
        outcome.result()


def _narrow(task: Any, group: list[Any], with_members: bool) -> Any:
    """The task as it would be if the node had only these NICs."""
    view = copy.copy(task)
    view.portgroups = [n for n in group if isinstance(n, objects.Portgroup)]
    view.ports = [n for n in group if isinstance(n, objects.Port)]
    if with_members:
        for portgroup in view.portgroups:
            view.ports += nics.members(task, portgroup)
    return view

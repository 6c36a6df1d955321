"""Attach a VIF, and on an active node answer only once it is wired."""

from collections.abc import Callable
import dataclasses
import datetime
import math
from typing import Any

from ironic.common import exception
from ironic.common import states
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import events
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import tenant_text
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import tenant_view
from ironic_neutron_sync.plugin.binding import clearing
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import guard
from ironic_neutron_sync.plugin.binding import removal
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.binding import vifs
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.holds import record
from ironic_neutron_sync.plugin.holds import runner
from ironic_neutron_sync.plugin.holds import triggers

LOG = log.getLogger(__name__)

# Seconds kept for undoing an attach. A driver may log in to the switch.
_TIME_TO_UNDO = 15


@dataclasses.dataclass(frozen=True)
class Stock:
    """The parent interface's own methods."""

    attach: Callable[[protocols.Task, dict[str, Any]], object]
    detach: Callable[[protocols.Task, str], object]


def refuse_while_parked(
    task: protocols.Task, attaching: str | None = None
) -> None:
    """Ironic would not unbind here, leaving the switch on a tenant's VLAN."""
    node = task.node
    waits = holds.is_boot_step(node.deploy_step) or record.is_parked(node)
    if node.provision_state != states.DEPLOYWAIT or not waits:
        return
    text = (
        f'Node {node.uuid} is waiting for its Neutron ports, or to boot. '
        'Retry when the deploy has gone on, or abort it.'
    )
    # Nova takes a 409 to mean that the VIF is attached already.
    if node.instance_uuid and attaching not in (None, *vifs.attached(task)):
        raise exception.InvalidParameterValue(text)
    raise exception.NodeLocked(text)


def attach(
    conductor: process.Conductor,
    task: protocols.Task,
    vif_info: dict[str, Any],
    stock: Stock,
) -> None:
    # A bad request is the caller's to read.
    with tenant_view.guard(task, exception.InvalidParameterValue):
        _attach(conductor, task, vif_info, stock)


def _attach(
    conductor: process.Conductor,
    task: protocols.Task,
    vif_info: dict[str, Any],
    stock: Stock,
) -> None:
    node, vif = task.node, vif_info['id']
    door = doors.Door(conductor, task, needs.Phase.TENANT)
    if (
        node.provision_state != states.ACTIVE
        or conductor.settings_for(node).mode is holds.Mode.OFF
    ):
        clearing.free_macs(door, vif)
        door.stock(lambda: stock.attach(task, vif_info))
        return
    allowed = min(conductor.settings_for(node).timeout, _time_to_answer())
    try:
        clearing.clear(door)
    except exception.NetworkError as exc:
        raise _refusal(node, str(exc)) from None
    clearing.free_macs(door, vif)
    began = conductor.clock.now()
    tried = _bind(door, vif_info, stock)
    # Ironic picks the NIC as it binds, so only the door can refuse in time.
    if not (door.facts.guarded or door.facts.node.flat):
        guard.check(door, nics.describe(task).links_of(vif))
    timeout = max(0, allowed - door.retrier.spent)
    if failure := _wait(conductor, task, vif, tried, began, timeout):
        raise _undo(conductor, task, vif, stock, failure)


def _refusal(
    node: protocols.IronicNode, text: str, short: str = tenant_text.NOT_SET_UP
) -> Exception:
    """HTTP 400: after any other error Nova keeps the dead interface."""
    return tenant_view.error(
        exception.InvalidParameterValue, node, text, short
    )


def _bind(
    door: doors.Door, vif_info: dict[str, Any], stock: Stock
) -> needs.Tries:
    """Ironic records the VIF and then binds it; the Hold can redo the bind."""
    task, clock = door.task, door.conductor.clock
    vif, done = vif_info['id'], needs.Tries()
    attached_before = vif in vifs.attached(task)
    try:
        door.stock(lambda: stock.attach(task, vif_info))
    except Exception as exc:
        if (failure := failures.classify(exc).request) is None:
            raise
        _reload(task)
        if attached_before or vif not in vifs.attached(task):
            raise _refusal(
                task.node,
                f'VIF {explain.plain(vif)} was not attached, as a request to '
                f'Neutron failed: {failure}',
            ) from None
        return retries.after_failure(done, exc, clock.now())
    _reload(task)
    return done.accepted(clock.now())


def _reload(task: protocols.Task) -> None:
    # None has them loaded anew: trait-based networking may have made a
    # portgroup for the VIF.
    task.ports = task.portgroups = None  # type: ignore[assignment]


def _wait(
    conductor: process.Conductor,
    task: protocols.Task,
    vif: str,
    tried: needs.Tries,
    began: datetime.datetime,
    timeout: float,
) -> errors.HoldFailure | None:
    """Ironic picks the NIC as it binds, so this Hold begins as bound."""
    phase = needs.Phase.TENANT
    wanted = [
        dataclasses.replace(binding, tries=tried)
        for binding in needs.needs(nics.describe(task), phase)
        if binding.port == vif
    ]
    if not wanted:
        return None
    hold = triggers.new_hold(conductor, task, phase, wanted, timeout=timeout)
    run = runner.Runner(conductor, task, record.find(task.node))
    run.send(events.WaitRequested(dataclasses.replace(hold, began=began)))
    return run.failure


def _undo(
    conductor: process.Conductor,
    task: protocols.Task,
    vif: str,
    stock: Stock,
    failure: errors.HoldFailure,
) -> Exception:
    """Detach a VIF that could not be wired, and return the error to raise."""
    node = task.node
    door = doors.Door(conductor, task, needs.Phase.TENANT, attaching=[vif])
    try:
        if failure.port_taken:
            removal.strike_off(task, [vif])
        elif door.late() and not door.facts.deployed:
            # The port looks unbound, and may be bound when Nova comes to it.
            return _kept(node, failure, 'its bind may yet take a link in use')
        elif not failure.neutron_is_down:
            _detach(door, vif, stock)
    except doors.NotSent as exc:
        if exc.rule is policy.Rule.OTHER_HOST:
            removal.strike_off(task, [vif])
        else:
            return _kept(node, failure, exc.reason)
    except (client.RequestFailed, exception.NetworkError) as exc:
        LOG.warning('VIF %s was not detached again: %s', vif, exc)
    _reload(task)
    if vif not in vifs.attached(task):
        return _refusal(node, failure.text, failure.short)
    left_over = 'It is still attached; detach it once Neutron answers.'
    # Only where nothing was wired by hand may Nova go on to unbind the port.
    kind = exception.InvalidParameterValue
    return tenant_view.error(
        kind if door.facts.deployed else exception.NetworkError,
        node,
        f'{failure.text} {left_over}',
        tenant_text.STILL_ATTACHED,
    )


def _kept(
    node: protocols.IronicNode, failure: errors.HoldFailure, reason: str
) -> Exception:
    """HTTP 500, as from stock. After a 400 Nova would unbind the port."""
    return tenant_view.error(
        exception.NetworkError,
        node,
        f'{failure.text} It is still attached, as {reason}, which a detach '
        'would reset.',
        tenant_text.STILL_ATTACHED,
    )


def _detach(door: doors.Door, vif: str, stock: Stock) -> None:
    task = door.task
    carriers = [
        n for n in (*task.ports, *task.portgroups) if nics.vif_of(n) == vif
    ]
    # Ironic forgets a VIF before it unbinds it, and a VIF that cannot be
    # unbound must stay on record.
    door.release(vif)
    for _ in carriers:
        door.stock(lambda: stock.detach(task, vif))


def _time_to_answer() -> float:
    """How long the API waits for the conductor, less the time to undo."""
    timeout = None
    if cfg.CONF.rpc_transport == 'json-rpc':
        timeout = cfg.CONF.json_rpc.timeout
    elif cfg.CONF.rpc_transport == 'oslo':
        timeout = seams.rpc_response_timeout()
    if not timeout:
        return math.inf
    return float(max(timeout / 2, timeout - _TIME_TO_UNDO))

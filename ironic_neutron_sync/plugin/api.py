"""The wait for other Ironic drivers and for custom steps."""

from collections.abc import Iterable
import contextlib
import dataclasses
import math

from ironic.common import exception
from ironic.common import states

from ironic_neutron_sync.model import events
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.events import receiver  # noqa: F401 (registers)
from ironic_neutron_sync.plugin.holds import operations
from ironic_neutron_sync.plugin.holds import record
from ironic_neutron_sync.plugin.holds import triggers

__all__ = ['park_until_ready', 'wait_for_ports']

# The longest timeout, about thirty years, so that a deadline is a valid date.
_LONGEST = 1e9


def wait_for_ports(
    task: protocols.Task,
    ports: Iterable[rules.Expectation | str] | None = None,
    timeout: float | None = None,
) -> rules.Report | None:
    """Block until Neutron reports a node's ports ACTIVE.

    Call it after the bind requests have returned. It follows the node's mode
    and records the outcome in node history.

    :param task: the Ironic task that holds the node.
    :param ports: by default, the Neutron port that each NIC has now, judged
        as the network interfaces judge it. A bare id has to be ACTIVE on this
        node.
    :param timeout: seconds; by default the node's.
    :returns: the report; None if the mode is ``off``, if it is ``warn`` and
        the wait failed, or if there are no ports.
    :raises NetworkError: Ironic's, if the wait failed.
    """
    conductor = process.current()
    hold = _hold(conductor, task, ports, timeout)
    return _in_place(conductor, task, hold) if hold else None


def park_until_ready(
    task: protocols.Task,
    resources: Iterable[rules.Expectation | str],
    timeout: float | None = None,
) -> str | None:
    """End a deploy step with a wait that holds no lock and no worker.

    The step must return the result. Once the resources are ready the deploy
    goes on with the next step; if they fail, so does this one.

    :param resources: as ``wait_for_ports`` takes them.
    :param timeout: seconds; by default the node's.
    :raises NetworkError: Ironic's, if the wait failed before it could park.
    """
    conductor = process.current()
    if (hold := _hold(conductor, task, resources, timeout)) is None:
        return None
    operation = operations.CUSTOM
    node, other = task.node, record.find(task.node)
    if (
        operation.can_park(task)
        # A node has one stored Hold, and a power-on may depend on that one.
        and (
            other is None
            or other.operation == operation.name
            or other.stage is holds.Stage.BOOTING
        )
        and any(b.need is not rules.Need.OPTIONAL for b in hold.bindings)
    ):
        step = holds.step_of(node.deploy_step, node.driver_internal_info)
        hold = dataclasses.replace(hold, operation=operation.name, step=step)
        event = events.WaitRequested(hold)
        run = triggers.send(conductor, task, other, event, operation)
        return str(states.DEPLOYWAIT) if run.parked else None
    _in_place(conductor, task, hold)
    return None


def _hold(
    conductor: process.Conductor,
    task: protocols.Task,
    ports: Iterable[rules.Expectation | str] | None,
    timeout: float | None,
) -> holds.Hold | None:
    settings = conductor.settings_for(task.node)
    try:
        wanted = (
            triggers.as_configured(settings, _current(task))
            if ports is None
            else tuple(_named(task, ports))
        )
    except ValueError as exc:
        raise exception.InvalidParameterValue(str(exc)) from None
    if not wanted or settings.mode is holds.Mode.OFF:
        return None
    phase = needs.Phase.REQUESTED
    hold = triggers.new_hold(
        conductor, task, phase, wanted, timeout=_seconds(timeout)
    )
    return dataclasses.replace(
        hold,
        # The caller made the requests, so they cannot be repeated from here.
        retries=None,
        # An optional port that is named is promised the whole timeout.
        grace=hold.grace if ports is None else None,
    )


def _in_place(
    conductor: process.Conductor, task: protocols.Task, hold: holds.Hold
) -> rules.Report | None:
    event = events.WaitRequested(hold)
    return triggers.send(conductor, task, None, event).report


def _current(task: protocols.Task) -> list[needs.Binding]:
    node = nics.describe(task)
    # On ``flat``, how much a VIF is needed depends on the phase.
    phases = [*needs.STATES, needs.current_phase(node) or needs.Phase.TENANT]
    known = {b.port: b for phase in phases for b in needs.needs(node, phase)}
    wanted = {}
    for nic, described in zip(
        (*task.ports, *task.portgroups), node.nics, strict=True
    ):
        vif = task.driver.network.get_current_vif(task, nic)
        if vif in known:
            wanted[vif] = known[vif]
        elif vif and vif not in described.vifs.values():
            # Another package's interface keeps its ports elsewhere.
            wanted[vif] = _required(node, described, vif)
    return list(wanted.values())


def _named(
    task: protocols.Task, ports: Iterable[rules.Expectation | str]
) -> list[needs.Binding]:
    node = nics.describe(task)
    carriers = {vif: nic for nic in node.nics for vif in nic.vifs.values()}
    return [
        needs.Binding.of(port)
        if isinstance(port, rules.Expectation)
        else _required(node, carriers.get(rules.canonical_id(port)), port)
        for port in ([ports] if isinstance(ports, str) else ports)
    ]


def _required(
    node: needs.Node, nic: needs.Nic | None, port: str
) -> needs.Binding:
    host = (nic and nic.smart_nic_host) or node.uuid
    label = nic.label if nic else ''
    return needs.Binding.of(rules.Expectation(port, host, label=label))


def _seconds(timeout: float | None) -> float | None:
    if timeout is None:
        return None
    with contextlib.suppress(TypeError, ValueError):
        if 0 <= (seconds := float(timeout)) < math.inf:
            return min(seconds, _LONGEST)
    raise exception.InvalidParameterValue(
        f'timeout must be a positive number of seconds, not {timeout!r}'
    )

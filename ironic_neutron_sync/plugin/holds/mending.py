"""Make the repairs that ``decide`` asks for. The caller holds the lock."""

from collections.abc import Mapping
import dataclasses
import functools

from ironic.common import exception
from oslo_log import log

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import tries
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import conductor as conductors
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import record
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import boot_request
from ironic_neutron_sync.plugin.binding import fanout
from ironic_neutron_sync.plugin.binding import patience
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.waiter import observer as observers

LOG = log.getLogger(__name__)


def mend(
    conductor: conductors.Conductor,
    task: protocols.Task,
    observer: observers.Observer,
    decision: decide.Mend,
) -> None:
    """Send each request once. After a rebind, only later reads count."""
    hold, node, repairs = observer.hold, task.node, decision.repairs
    for repair in repairs:
        telemetry.note(node, _announcement(hold, repair))
        if repair.remedy is decide.Remedy.REBIND:
            telemetry.bound_again()
    # A port that a crash leaves unbound must not pass for somebody's doing.
    now = conductor.clock.now()
    if interrupted := {
        repair.port_id: repair.binding.tries.refused(now, tries.INTERRUPTED)
        for repair in repairs
        if repair.remedy is decide.Remedy.REBIND
    }:
        observer.discard_reads()
        record.save(node, _with_tries(hold, interrupted))
    # The threads must not be the first to load these.
    on_vifs = needs.kept_as(nics.describe(task).flat, hold.phase)
    request = functools.partial(
        _request, conductor, task, on_vifs is needs.Phase.TENANT
    )
    outcomes = fanout.each(
        task, request, repairs, conductor.settings.bind_concurrency
    )
    observer.hold = _with_tries(
        hold,
        {
            repair.port_id: outcome.result()
            for repair, outcome in zip(repairs, outcomes, strict=True)
        },
    )
    record.save(node, observer.hold)


def _announcement(hold: holds.Hold, repair: decide.Repair) -> str:
    port = repair.port
    subject = (
        f'{hold.phase.capitalize()} port {explain.name(port.expectation)} '
        f'{explain.condition(port)}'
    )
    if repair.remedy is decide.Remedy.NUDGE:
        return (
            f'{subject}. Sending an empty update, in case Neutron lost track.'
        )
    done, allowed = repair.binding.tries.count, (hold.retries or 0) + 1
    return f'{subject}. That was try {done} of {allowed}. Binding it again.'


def _with_tries(
    hold: holds.Hold, changed: Mapping[str, tries.Tries]
) -> holds.Hold:
    bindings = tuple(
        dataclasses.replace(b, tries=changed.get(want.port_id, b.tries))
        for b, want in zip(hold.bindings, hold.ports, strict=True)
    )
    return dataclasses.replace(hold, bindings=bindings)


def _request(
    conductor: conductors.Conductor,
    task: protocols.Task,
    is_vif: bool,
    repair: decide.Repair,
) -> tries.Tries:
    before, clock = repair.binding.tries, conductor.clock
    nudge = repair.remedy is decide.Remedy.NUDGE
    # The answer to a nudge says nothing, and is not worth a long lock.
    api = (
        conductor.neutron_for_reads if nudge else conductor.neutron_for_writes
    )
    update = functools.partial(
        api().request,
        'PUT',
        f'/ports/{repair.port_id}',
        global_request_id=task.context.global_id,
    )
    if nudge:
        try:
            update(json={'port': {}})
        except client.RequestFailed as exc:
            LOG.warning('Port %s was not updated: %s', repair.port_id, exc)
        return before.nudged(clock.now())
    unbound = False
    try:
        # An update of a port that is bound already gets 200 even if the switch
        # fails again. Only a new bind gets an answer that tells.
        if repair.port.observation and repair.port.observation.host:
            update(json={'port': {'binding:host_id': ''}})
        unbound = True
        if is_vif:
            task.driver.network.bind_vif(task, repair.binding.port)
        else:
            nic = _nic(task, repair.binding)
            update(json={'port': boot_request.binding(task, nic)})
    except Exception as exc:  # noqa: BLE001 (it becomes the Hold's failure)
        failure = seams.neutron_failure(exc)
        text = explain.plain(failure or exc, 300)
        if failure and failure.transient:
            return before.unanswered(clock.now(), text, owed=not unbound)
        return before.refused(clock.now(), text, not patience.is_refusal(exc))
    return before.accepted(clock.now())


def _nic(task: protocols.Task, binding: needs.Binding) -> protocols.Port:
    for port in task.ports:
        if port.uuid == binding.nic:
            return port
    raise exception.PortNotFound(port=binding.nic)

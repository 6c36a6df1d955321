"""A Hold's life inside a hook: save it, bind, then wait or leave it."""

from collections.abc import Iterable, Iterator, Mapping
import contextlib
import dataclasses
import datetime

from ironic.common import exception
from oslo_utils import uuidutils

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import record
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import boot_ports
from ironic_neutron_sync.plugin.binding import dhcp
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import failing
from ironic_neutron_sync.plugin.holds import in_place
from ironic_neutron_sync.plugin.holds import operations
from ironic_neutron_sync.plugin.holds import outcome
from ironic_neutron_sync.plugin.holds import timing
from ironic_neutron_sync.waiter import feeds


def new(
    conductor: process.Conductor,
    task: protocols.Task,
    phase: needs.Phase,
    wanted: Iterable[needs.Binding],
    operation: str = operations.IN_PLACE,
    timeout: float | None = None,
) -> holds.Hold:
    """A Hold that starts now, by default with the node's timeout."""
    settings = conductor.settings_for(task.node)
    now = conductor.clock.now()
    seconds = settings.timeout if timeout is None else timeout
    bindings = tuple(wanted)
    if phase is not needs.Phase.REQUESTED:
        bindings = as_configured(settings, bindings)
    try:
        needs.expectations(bindings)
    except ValueError as exc:
        raise exception.NetworkError(f'Neutron {exc}') from None
    return holds.Hold(
        attempt=uuidutils.generate_uuid(),
        operation=operation,
        owner=conductor.host,
        phase=phase,
        stage=holds.Stage.BINDING,
        bindings=bindings,
        since=now,
        deadline=now + datetime.timedelta(seconds=seconds),
        grace=settings.grace_period,
        retries=0
        if settings.mode is holds.Mode.OFF
        else settings.bind_retries,
    )


def as_configured(
    settings: conf.Settings, wanted: Iterable[needs.Binding]
) -> tuple[needs.Binding, ...]:
    """A node's own ports, with the proofs that the options ask of them."""
    return tuple(
        dataclasses.replace(
            binding,
            subports=settings.wait_for_subports,
            drivers=settings.trusted_drivers,
        )
        for binding in wanted
    )


def with_ovn(
    task: protocols.Task,
    hold: holds.Hold,
    options: frozenset[holds.DhcpOption],
) -> holds.Hold:
    """Ask for proof that OVN serves these options to the booting node."""
    served = needs.booted_from(nics.describe(task), hold.bindings)
    bindings = (dataclasses.replace(b, ovn=b in served) for b in hold.bindings)
    return dataclasses.replace(hold, bindings=tuple(bindings), options=options)


def without(
    task: protocols.Task, hold: holds.Hold, unserved: Mapping[str, str]
) -> holds.Hold:
    """Note the PXE ports that will get no lease, and rely on the others."""
    bindings = needs.without_dhcp(hold.bindings, unserved)
    for old, now, port in zip(
        hold.bindings, bindings, hold.ports, strict=True
    ):
        if reason := unserved.get(str(old.port)):
            telemetry.note(
                task.node,
                f'{hold.phase.capitalize()} port {explain.name(port)} '
                f'{reason}, so Neutron will not offer it a boot file.'
                + (' Relying on the other ports.' if now != old else ''),
            )
    return dataclasses.replace(hold, bindings=bindings)


@contextlib.contextmanager
def binding(
    door: doors.Door, wanted: Iterable[needs.Binding]
) -> Iterator[holds.Hold]:
    """Save a Hold before the block sends its requests; then call ``bound``."""
    conductor, task, phase = door.conductor, door.task, door.phase
    settings = conductor.settings_for(task.node)
    off = settings.mode is holds.Mode.OFF
    operation = operations.IN_PLACE if off else operations.choose(task, phase)
    left = max(0.0, settings.timeout - door.retrier.spent)
    hold = new(conductor, task, phase, wanted, operation, left)
    record.save(task.node, hold)
    try:
        yield hold
    except Exception as exc:
        record.forget(task.node)
        _account(conductor, task, hold, exc)
        raise


def _account(
    conductor: process.Conductor,
    task: protocols.Task,
    hold: holds.Hold,
    error: Exception,
) -> None:
    """Record a Hold that ends in its requests, and which NICs' failed."""
    now = conductor.clock.now()
    refused = error.nics if isinstance(error, retries.Refused) else ()
    bindings = tuple(
        dataclasses.replace(b, tries=b.tries.refused(now, ''))
        if b.nic in refused
        else b
        for b in hold.bindings
    )
    name = summary.Outcome.BIND_FAILED
    if retries.is_outage(error):
        name = summary.Outcome.NEUTRON_UNAVAILABLE
    timing.ended(
        conductor, task, dataclasses.replace(hold, bindings=bindings), name
    )


def bound(
    conductor: process.Conductor,
    task: protocols.Task,
    hold: holds.Hold,
    tried: Mapping[str, needs.Tries],
    created: boot_ports.Created | None = None,
) -> None:
    """The requests have returned: wait, unless a threshold is going to."""
    node, now = task.node, conductor.clock.now()
    settings = conductor.settings_for(node)
    wanted = as_configured(
        settings, needs.needs(nics.describe(task), hold.phase)
    )
    if not wanted:
        return record.forget(node)
    hold = dataclasses.replace(
        hold,
        stage=holds.Stage.BOUND,
        bindings=tuple(
            dataclasses.replace(b, tries=tried[str(b.port)]) for b in wanted
        ),
        # A driver may have worked on the switch inside the requests.
        began=hold.since,
        since=now,
        deadline=max(hold.deadline, now),
    )
    if created:
        hold = dataclasses.replace(
            hold, dhcp=created.options, left_out=created.left_out
        )
    if settings.mode is not holds.Mode.OFF:
        waiting = hold = without(
            task, hold, created.unserved if created else {}
        )
        # Any other VIF's options come later, which ``boot_options`` sees.
        if settings.ovn and (
            written := hold.dhcp or dhcp.of_volume_boot(task)
        ):
            waiting = with_ovn(task, hold, written)
        record.save(node, waiting)
        if hold.operation != operations.IN_PLACE:
            return
        finish(conductor, task, conductor.observe(waiting))
    if hold.dhcp:
        passed = holds.Stage.PASSED
        record.save(
            node,
            dataclasses.replace(
                hold, operation=operations.IN_PLACE, stage=passed
            ),
        )
    else:
        record.forget(node)


def prove_late_options(
    conductor: process.Conductor, task: protocols.Task, passed: holds.Hold
) -> None:
    """At a power-on: wait in place for options written since the wait."""
    earlier = conductor.last_holds.get(task) or passed
    hold = dataclasses.replace(
        new(conductor, task, passed.phase, ()),
        attempt=earlier.attempt,
        stage=holds.Stage.BOUND,
        bindings=passed.bindings,
        options=passed.options,
        # The spare ports have had their time, and all have had their repairs.
        grace=0,
        retries=None,
    )
    record.save(task.node, hold)
    finish(conductor, task, conductor.observe(hold))


def finish(
    conductor: process.Conductor,
    task: protocols.Task,
    observer: feeds.Observer,
) -> None:
    """Wait in place and remove the Hold; raise NetworkError if it failed."""
    try:
        result = in_place.wait(conductor, task, observer)
    finally:
        record.forget(task.node)
    if isinstance(result, outcome.Failure):
        failing.shut(conductor, task, observer.hold.phase, result)
        raise result.exception(task.node)

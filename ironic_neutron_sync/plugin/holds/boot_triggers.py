"""Turn what Ironic does around a boot into the events of the node's Hold."""

from collections.abc import Callable
import dataclasses

from ironic.common import states
from ironic.drivers.modules import pxe_base

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import boot_text
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import events
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import tenant_text
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import tenant_view
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import conditions
from ironic_neutron_sync.plugin.holds import operations
from ironic_neutron_sync.plugin.holds import record
from ironic_neutron_sync.plugin.holds import signs
from ironic_neutron_sync.plugin.holds import triggers

_Task = protocols.Task
# The phases whose boot ``[pxe]boot_retry_timeout`` repeats.
_PXE_RETRY = (
    needs.Phase.PROVISIONING,
    needs.Phase.CLEANING,
    needs.Phase.RESCUING,
)


def powering_on(
    conductor: process.Conductor, task: _Task
) -> Callable[[], None]:
    """Before any node's power-on is made. Call the result after it."""
    hold = _new_hold(conductor, task)

    def powered_on() -> None:
        found, node = record.find(task.node), task.node
        if hold and hold.boot:
            # A reboot has only now removed the last agent's token.
            pregenerated = boots.TOKEN in node.driver_internal_info
            boot = dataclasses.replace(
                hold.boot,
                pregenerated=pregenerated,
                pxe_retry=hold.boot.pxe_retry and not pregenerated,
            )
            event = events.PoweredOn(dataclasses.replace(hold, boot=boot))
        elif found:
            event = events.PoweredOn(None, again=bool(record.booting(node)))
        else:
            return
        triggers.send(conductor, task, found, event)

    return powered_on


def _new_hold(conductor: process.Conductor, task: _Task) -> holds.Hold | None:
    """The Hold for this power-on, if it begins a boot that is followed."""
    node, latest = task.node, conductor.latest.get(task)
    if not _is_gated(conductor, task) or patches.is_cleaning_up(task):
        return None
    operation = operations.booted_by(task, latest.phase if latest else None)
    if not (operation and operation.boot_kind):
        return None
    described = nics.describe(task)
    wanted = needs.booted_from(
        described, needs.needs(described, operation.phase)
    )
    if not wanted:
        return None
    script = signs.arm(conductor, task)
    instance = operation.boot_kind is boots.BootKind.INSTANCE
    if instance and script is boots.Script.UNKNOWN:
        return None
    hold = triggers.new_hold(
        conductor, task, operation.phase, wanted, operation.name, timeout=0
    )
    lost = hold.boot
    boot = boots.Boot(
        kind=operation.boot_kind,
        began=hold.since,
        number=lost.number + 1 if lost else 1,
        first=lost.first if lost else hold.since,
        script=script,
        heartbeat=node.driver_internal_info.get(boots.HEARTBEAT),
        pxe_retry=operation.phase in _PXE_RETRY
        and isinstance(task.driver.boot, pxe_base.PXEBaseMixin),
    )
    return dataclasses.replace(hold, boot=boot)


def _is_gated(conductor: process.Conductor, task: _Task) -> bool:
    ours = getattr(task.driver.network, 'name', None) in conf.INTERFACES
    return ours and conductor.mode_for(task.node) is not holds.Mode.OFF


def boot_step(conductor: process.Conductor, task: _Task) -> str | None:
    """The body of the deploy step that waits for an instance's boot."""
    event = events.BootStepReached()
    run = triggers.send(conductor, task, record.find(task.node), event)
    return str(states.DEPLOYWAIT) if run.parked else None


def heartbeat(conductor: process.Conductor, task: _Task) -> bool:
    """Under the lock of any node's heartbeat: False if it is to be ignored."""
    if parked := record.parked(task.node):
        # It may start the first step, an erase, of a node that is off.
        return not parked.operation.keeps_off
    booting = record.booting(task.node)
    if booting and booting.is_instance:
        # In stock Ironic the node would be active, and no steps be asked for.
        return False
    if booting and booting.hold:
        triggers.send(conductor, task, booting.hold, events.SignsChecked())
    return True


def keeps_retry_off(
    conductor: process.Conductor, node: protocols.NodeRow
) -> bool:
    """Whether ``[pxe]boot_retry_timeout`` has to leave a node alone."""
    if not (booting := record.booting(node)):
        return record.is_parked(node)
    # In stock Ironic, such an instance would be active by now.
    if booting.hold is None or booting.is_instance:
        return True
    facts = signs.gather(conductor, node, booting.hold)
    return boots.is_ours_to_repeat(booting.hold.current_boot, facts)


def callback_timed_out(
    conductor: process.Conductor, task: _Task
) -> str | None:
    """Ironic is about to fail a node that it has waited too long for.

    :returns: what to put before Ironic's error; None if it is not to fail.
    """
    node, whole = task.node, ''
    if not _is_gated(conductor, task) or record.is_parked(node):
        return ''
    if (booting := record.booting(node)) and booting.hold:
        event = events.CallbackTimedOut()
        run = triggers.send(conductor, task, booting.hold, event)
        if run.hold:
            return None
        whole = run.boot_ended.error if run.boot_ended else ''
        called = not whole
    elif conditions.needs_no_agent(task):
        return ''
    else:
        called = 'agent_url' in node.driver_internal_info
    if whole:
        # The boot's own entry in history has the whole text.
        told = tenant_view.wording(node, whole, tenant_text.NO_BOOT)
    else:
        described = nics.describe(task)
        phase = needs.current_phase(described)
        if not (phase and (wanted := needs.needs(described, phase))):
            return ''
        whole = boot_text.unfollowed(called, wanted)
        told = tenant_view.text(node, whole, tenant_text.SILENT)
    return f'{told.rstrip(".")}. Ironic reports: '

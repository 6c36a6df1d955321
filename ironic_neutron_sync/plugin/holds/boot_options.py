"""Follow the DHCP options that the boot interface writes.

Neutron gives no sign when it serves options that were written to an existing
port. With OVN a proof of ours can tell, so the Hold asks for it from then on.
Otherwise node history says that nothing is proven.
"""

import dataclasses
import functools
import logging

from oslo_config import cfg

from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import record
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import dhcp
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import holding

_REWRITTEN = (
    'the boot interface wrote other DHCP options than the ports were created '
    'with'
)
_EXISTED = 'the ports existed before their boot options were written'


def review(
    conductor: process.Conductor,
    task: protocols.Task,
    options: dhcp.Options,
) -> patches.DhcpReview:
    """Compare what the boot interface is about to write with the Hold."""
    node, written = task.node, dhcp.comparable(options)
    phase = needs.current_phase(nics.describe(task))
    door = doors.Door(conductor, task, phase or needs.Phase.TENANT)
    send = functools.partial(dhcp.send, door)
    before = record.find(node)
    if before and not _in_preparation(task, before, phase):
        before = None
    if before and before.since:
        door.retrier.limit((before.deadline - before.since).total_seconds())
    if (hold := before or _after_a_wait(conductor, task)) is None:
        return patches.DhcpReview(send)
    families = {family for _, _, family in hold.dhcp}
    if (
        not hold.dhcp
        or not {o for o in written if o[2] in families} <= hold.dhcp
    ):
        hold = _for_new_options(conductor, task, hold, written, before is None)
    # Ironic means its sleep to follow ACTIVE, which is still to come.
    waiting = hold.stage is holds.Stage.BOUND
    if waiting:
        delay = cfg.CONF.neutron.port_setup_delay
        hold = dataclasses.replace(hold, delay=delay)
    if hold != before and (before or hold.owes_ovn):
        record.save(node, hold)
    created = [port.port_id for port in hold.ports] if hold.dhcp else []
    return patches.DhcpReview(send, up_to_date=created, delay_taken=waiting)


def _for_new_options(
    conductor: process.Conductor,
    task: protocols.Task,
    hold: holds.Hold,
    written: frozenset[holds.DhcpOption],
    made_here: bool,
) -> holds.Hold:
    reason = _REWRITTEN if hold.dhcp else _EXISTED
    hold = dataclasses.replace(hold, dhcp=frozenset())
    node, settings = nics.describe(task), conductor.settings_for(task.node)
    on_vifs = needs.kept_as(node.flat, hold.phase) is needs.Phase.TENANT
    # A reboot in mid-operation writes to boot ports what they already have.
    if settings.mode is holds.Mode.OFF or (made_here and not on_vifs):
        return hold
    if on_vifs:
        pxe = {nic.uuid for nic in node.nics if nic.pxe_enabled}
        vifs = [str(b.port) for b in hold.bindings if b.nic in pxe]
        hold = holding.without(task, hold, dhcp.unserved_vifs(conductor, vifs))
    if settings.ovn:
        # The Hold of the bind that is still to come will ask for the proof.
        unbound = dhcp.of_volume_boot(task)
        return hold if unbound else holding.with_ovn(task, hold, written)
    delay = cfg.CONF.neutron.port_setup_delay
    telemetry.note(
        task.node,
        f'DHCP readiness is not proven: {reason}. If the node fails to '
        f'boot, {"raise" if delay else "set"} [neutron]port_setup_delay.',
        logging.INFO if delay else logging.WARNING,
    )
    return hold


def _in_preparation(
    task: protocols.Task, hold: holds.Hold, phase: needs.Phase | None
) -> bool:
    """Whether a Hold is the present operation's, and not a leftover."""
    return (
        hold.stage in (holds.Stage.BOUND, holds.Stage.PASSED)
        and hold.phase is phase
        and record.names_current_ports(task, hold)
    )


def _after_a_wait(
    conductor: process.Conductor, task: protocols.Task
) -> holds.Hold | None:
    """A Hold for ports that were waited for in place, if a boot follows."""
    if task.shared or task.node.provision_state not in retries.WORKING:
        return None
    node = nics.describe(task)
    # A boot from volume has no provisioning ports.
    for phase in needs.current_phase(node), needs.Phase.TENANT:
        if phase and (wanted := needs.needs(node, phase)):
            hold = holding.new(conductor, task, phase, wanted)
            return dataclasses.replace(hold, stage=holds.Stage.PASSED)
    return None

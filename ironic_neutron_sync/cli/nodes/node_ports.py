"""Which Neutron ports a node needs now, and why it is still waiting.

A Hold names the ports. For a node with no Hold, its NICs' records do.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import contextlib
import dataclasses
import datetime
import shlex
from typing import NamedTuple

from oslo_utils import uuidutils

from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import last_hold
from ironic_neutron_sync.model import boot_text
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.model import stored

#: The one key in the profile of a VIF that ``rewire`` has unbound. It has the
#: links on which the VIF was ACTIVE, its switches, and the request's time.
REWIRING = 'neutron_sync_rewiring'

# The states in which a node can be parked.
_WAITING = ('wait call-back', 'clean wait', 'inspect wait')

# Each is a cause and its advice.
_UNREAD = (
    'Neutron cannot be read from here.',
    'If the conductor cannot read it either, that is what the node waits for.',
)
_RESUMING = (
    'All that the node waits for is ready.',
    'If the node stays here, check that its conductor is running.',
)
_UNPROVEN = (
    'Neutron shows the ports ready, and the conductor has yet to prove that '
    'OVN serves them.',
    explain.advice(rules.Cause.UNPROVEN),
)
_DELAYED = 'The ports are ready, and [neutron]port_setup_delay is running.', ''
_BINDING = (
    'Neutron has yet to answer the request to bind the port. Some mechanism '
    'drivers configure the switch inside it.',
    'If it lasts, check the Neutron server log, and that it can reach the '
    'switch.',
)
_BOOTING = {
    boots.Script.UNREAD: 'It has yet to fetch its boot script.',
    boots.Script.READ: (
        'It has fetched its boot script, and its agent has yet to call.'
    ),
    boots.Script.UNKNOWN: (
        'It is not known whether it has fetched its boot script.'
    ),
}
REDACTED = (
    'These credentials may not read driver_internal_info, so it is not known '
    "what a node waits for. Use the system's scope, or the node's owner."
)
VIF_GONE = (
    'Detach the VIF, through Nova if Nova attached it, and attach another.'
)


@dataclasses.dataclass(frozen=True)
class NeededPorts:
    phase: needs.Phase
    ports: Sequence[rules.Expectation]
    hold: holds.Hold | None = None


def parked_in(node: inventory.ApiNode) -> needs.Phase | None:
    """The phase in which a node is parked, even if its Hold is unreadable."""
    if node.state == 'wait call-back':
        custom = needs.Phase.REQUESTED if _at_custom_step(node) else None
        if at_step := holds.gate_of(node.deploy_step) or custom:
            return at_step
    if node.state not in _WAITING or not (phase := _before_agent(node)):
        return None
    try:
        hold = _load(node)
    except stored.Unreadable:
        kept_off = stored.KEY in node.driver_internal_info and node.powered_off
        return phase if kept_off else None
    parked = hold.stage is holds.Stage.PARKED and hold.phase is phase
    return phase if parked else None


def _before_agent(node: inventory.ApiNode) -> needs.Phase | None:
    """The phase, if the node is where it waits for its agent's first call."""
    step = node.deploy_step
    waits = {
        'wait call-back': step.get('interface')
        == step.get('step')
        == 'deploy',
        'clean wait': not node.clean_step,
        'service wait': not node.service_step,
        'inspect wait': True,
        'rescue wait': True,
    }
    if not waits.get(node.state):
        return None
    return next(p for p in needs.STATES if node.state in needs.STATES[p])


def _at_boot_step(node: inventory.ApiNode) -> bool:
    waiting = node.state == 'wait call-back'
    return waiting and holds.is_boot_step(node.deploy_step)


def live_boot(node: inventory.ApiNode) -> holds.Hold | None:
    """The Hold of a boot in progress. One that is left over means nothing."""
    phase = needs.Phase.TENANT if _at_boot_step(node) else _before_agent(node)
    if not phase:
        return None
    try:
        hold = _load(node)
    except stored.Unreadable:
        return None
    if hold.stage is not holds.Stage.BOOTING or hold.phase is not phase:
        return None
    if hold.is_of_earlier_inspection(node.inspection_started):
        return None
    boot = hold.current_boot
    called = boots.agent_called(boot, node.driver_internal_info)
    signs = boots.BootFacts(script=boot.script, called=called)
    return None if boots.is_over(boot, signs) else hold


def _at_custom_step(node: inventory.ApiNode) -> bool:
    """A Hold that names any other step is left over from that one."""
    info = node.driver_internal_info
    data = info.get(stored.KEY)
    step = holds.step_of(node.deploy_step, info)
    return isinstance(data, dict) and data.get('step') == step


def describe(
    node: inventory.ApiNode, nics: Sequence[inventory.ApiNic]
) -> needs.Node:
    return needs.Node(
        uuid=node.uuid,
        nics=nics,
        flat=node.family == 'flat',
        boots_by_pxe=node.boots_by_pxe,
        static_macs=node.static_macs,
        state=node.state,
        deploy_interface=node.deploy_interface,
        deploy_step=node.deploy_step.get('step'),
    )


def needed(
    node: inventory.ApiNode, nics: Sequence[inventory.ApiNic]
) -> NeededPorts | None:
    """What a node needs, if anything; or raise stored.Unreadable."""
    if hold := live_hold(node):
        return of_hold(hold)
    if not node.managed:
        return None
    described = describe(node, nics)
    if not (phase := needs.current_phase(described)):
        return None
    ports = needs.expectations(
        binding
        for binding in needs.needs(described, phase)
        if uuidutils.is_uuid_like(binding.port or '')
    )
    return NeededPorts(phase, ports) if ports else None


def of_hold(hold: holds.Hold) -> NeededPorts:
    # What Neutron says of a VIF is stale until its bind has returned.
    binding = hold.stage is holds.Stage.BINDING
    return NeededPorts(hold.phase, () if binding else hold.ports, hold)


def assess(
    wanted: NeededPorts, seen: Mapping[str, rules.Observation] | None
) -> tuple[rules.PortReport, ...]:
    """Judge the ports as the conductor would."""
    ports = rules.assess(wanted.ports, seen)
    if wanted.hold and ports:
        return tuple(map(snapshots.with_request, wanted.hold.bindings, ports))
    return ports


def _being_bound(
    node: inventory.ApiNode, hold: holds.Hold
) -> Sequence[needs.Binding]:
    """The ports whose first or repeated bind Neutron has yet to answer."""
    if hold.stage is holds.Stage.BINDING:
        return hold.bindings
    # The conductor saves this failure before each request, in case it dies.
    return [
        binding
        for binding in hold.bindings
        if node.locked and binding.tries.failure == needs.INTERRUPTED
    ]


def live_hold(node: inventory.ApiNode) -> holds.Hold | None:
    """The Hold of a wait that is going on; or raise stored.Unreadable."""
    if parked_in(node):
        return _load(node)
    # Any other Hold is live only under the lock; a crash can leave one.
    with contextlib.suppress(stored.Unreadable):
        hold = _load(node)
        live = hold.stage in (holds.Stage.BINDING, holds.Stage.BOUND)
        if live and _may_wait_in_place(node):
            return hold
    return None


def _may_wait_in_place(node: inventory.ApiNode) -> bool:
    return node.locked and any(node.state in s for s in needs.STATES.values())


def _load(node: inventory.ApiNode) -> holds.Hold:
    return stored.load(
        node.driver_internal_info,
        node.since,
        lambda: node.conductor or 'unknown',
    )


class Reason(NamedTuple):
    """Why a node waits or has failed: one row of ``status``."""

    node: str
    phase: str | None
    port: str | None = None
    link: str | None = None
    #: Both are in seconds.
    waited: int | None = None
    left: int | None = None
    cause: str = ''
    advice: str = ''
    #: Which power-on of the operation it is, and how far that boot has got.
    number: int | None = None
    script: str | None = None
    #: Seconds since the power-on, or since the script was read.
    silent: int | None = None

    def because(self, cause: str, advice: str) -> 'Reason':
        return self._replace(cause=cause, advice=advice)

    def about(self, port: str | None, label: str) -> 'Reason':
        return self._replace(port=port, link=explain.plain(label, 160))

    @property
    def text(self) -> str:
        return f'{self.cause} {self.advice}'.strip()


def may_wait(node: inventory.ApiNode) -> bool:
    """Whether the node has a Hold, or may be in ``wait_for_ports``."""
    if parked_in(node) or live_hold(node):
        return True
    return node.gated and _may_wait_in_place(node) and not live_boot(node)


def needs_nics(node: inventory.ApiNode) -> bool:
    """Whether ``keys`` and ``reasons`` need the NICs. With a Hold, no."""
    with contextlib.suppress(stored.Unreadable):
        return not live_hold(node)
    return True


def keys(
    node: inventory.ApiNode, nics: Sequence[inventory.ApiNic]
) -> list[str]:
    """What to read from Neutron."""
    try:
        wanted = needed(node, nics)
    except stored.Unreadable:
        return []
    return [port.key for port in wanted.ports] if wanted else []


def reasons(
    node: inventory.ApiNode,
    nics: Sequence[inventory.ApiNic],
    seen: Mapping[str, rules.Observation] | None,
    now: datetime.datetime,
) -> Iterator[Reason]:
    """One for each port that holds a node up; ``seen`` is None if unread."""
    parked = parked_in(node)
    # Ironic saves a NIC when it gives it a port, just before the wait.
    times = [node.since, *(nic.updated for nic in nics)]
    waited = _seconds(max(filter(None, times), default=None), now)
    try:
        wanted = needed(node, nics)
    except stored.Unreadable as exc:
        cause = REDACTED if node.info_hidden else str(exc)
        yield Reason(node.name, str(parked), waited=waited, cause=cause)
        return
    if wanted is None:
        return
    hold = wanted.hold
    if hold:
        waited = _seconds(hold.began or hold.since, now)
    number = hold.boot.number + 1 if hold and hold.boot else None
    line = Reason(node.name, str(wanted.phase), waited=waited, number=number)
    if parked and node.maintenance:
        yield from of_pause(line, node)
        return
    if hold and (binding := _being_bound(node, hold)):
        for each in binding:
            yield line.about(each.port, each.label).because(*_BINDING)
        return
    ports = assess(wanted, seen)
    verdict = rules.decide(ports, expired=False)
    mended = hold and hold.retries and verdict is rules.Verdict.FAILED
    passed = verdict is rules.Verdict.PASSED
    beyond = _beyond_neutron(node, hold, now) if passed else None
    if not (parked or mended or beyond or verdict is rules.Verdict.PENDING):
        return
    line = line._replace(left=_seconds(now, hold.deadline if hold else None))
    if passed:
        yield line.because(*beyond or _RESUMING)
    else:
        yield from of_ports(line, ports)


def of_boot(node: inventory.ApiNode, now: datetime.datetime) -> list[Reason]:
    """A reason for each port that a booting node can boot over."""
    if not (hold := live_boot(node)):
        if not _at_boot_step(node):
            return []
        line = Reason(node.name, str(needs.Phase.TENANT))
        why = (REDACTED, '') if node.info_hidden else _RESUMING
        return [line._replace(waited=_seconds(node.since, now)).because(*why)]
    boot = hold.current_boot
    line = Reason(
        node.name,
        str(hold.phase),
        waited=_seconds(boot.began, now),
        cause=f'The node was powered on to boot. {_BOOTING[boot.script]}',
        advice='Allow for its self-test. ' * (not boot.read_at)
        + f'If it stays silent: {boot_text.advice(boot.script)}',
        number=boot.number,
        script=str(boot.script),
        silent=silent_for(boot, now),
    )
    if node.maintenance:
        line = line.because(*paused(node))
    return [line.about(each.port, each.label) for each in hold.bindings]


def of_pause(line: Reason, node: inventory.ApiNode) -> Iterator[Reason]:
    """Maintenance, and the failed binds that a parked node was mending."""
    yield line.because(*paused(node))
    with contextlib.suppress(stored.Unreadable):
        for each in _load(node).bindings if parked_in(node) else ():
            # No bind is repeated meanwhile, so the failure may be over.
            if each.tries.owed and each.tries.failure:
                why = explain.plain(each.tries.failure, 300)
                yield line.about(each.port, each.label).because(
                    f'Its last bind had failed ({why}).', ''
                )


def paused(node: inventory.ApiNode) -> tuple[str, str]:
    """The cause and the advice, for an operation that maintenance pauses."""
    reason = node.maintenance_reason
    why = f' ({history.safe(reason)})' if reason else ''
    return (
        f'The node is in maintenance{why}, which pauses its operation.',
        f'Unset maintenance, with "baremetal node maintenance unset '
        f'{shlex.quote(node.name)}".',
    )


def is_hidden(node: inventory.ApiNode) -> bool:
    """Whether the node may have a Hold that these credentials cannot see."""
    return node.info_hidden and node.in_transition


def silent_for(boot: boots.Boot, now: datetime.datetime) -> int | None:
    return _seconds(max(boot.began, boot.read_at or boot.began), now)


def of_ports(
    line: Reason, ports: Iterable[rules.PortReport]
) -> Iterator[Reason]:
    """A copy of ``line`` for each port that is pending or has failed."""
    for port in ports:
        if port.state in (rules.State.PENDING, rules.State.FAILED):
            want = port.expectation
            cause = f'{condition(port)} {explain.stake(port.stake)}'.strip()
            why = cause, advice(port, tenants=line.phase == needs.Phase.TENANT)
            yield line.about(want.port_id, want.label).because(
                *_UNREAD if port.cause is rules.Cause.UNREAD else why
            )


def of_unwired(
    node: inventory.ApiNode,
    wanted: Iterable[rules.Expectation],
    described: Mapping[str, ports.Port],
) -> list[Reason]:
    """A reason for each VIF for which Ironic has never sent a link."""
    tenant = str(needs.Phase.TENANT)
    return [
        Reason(node.name, tenant, want.port_id, want.label).because(*why)
        for want in wanted
        if (why := never_wired(node, described.get(want.port_id)))
    ]


def of_failure(
    node: inventory.ApiNode, failure: last_hold.NodeFailure
) -> list[Reason]:
    """At least one reason, for a node that is in a failed state."""
    text = f'The node is in "{node.state}". {failure.text}'
    return of_error(node, dataclasses.replace(failure, text=text))


def of_error(
    node: inventory.ApiNode, failure: last_hold.NodeFailure
) -> list[Reason]:
    """The error once for each port that is to blame, and at least once."""
    line = Reason(node.name, None, cause=failure.text)
    if ended := failure.hold or failure.boot:
        line = line._replace(phase=str(ended.phase), waited=int(ended.total))
    if boot := failure.boot:
        line = line._replace(number=boot.number, script=str(boot.script))
    hold = failure.hold
    blamed = last_hold.blamed(hold) if hold else failure.boot_ports
    return [line._replace(port=p.id, link=p.label) for p in blamed] or [line]


def _beyond_neutron(
    node: inventory.ApiNode, hold: holds.Hold | None, now: datetime.datetime
) -> tuple[str, str] | None:
    """What still holds a node whose ports Neutron shows ready."""
    late = stored.load_late(node.driver_internal_info)
    if hold and (reset := policy.last_reset(late, now)):
        return (
            f'The ports are ready, but {reset}.',
            f'It is taken to be over at {reset.until:%H:%M:%S} UTC.',
        )
    if hold and proofs.Proof.OVN in hold.required_proofs:
        return _UNPROVEN
    return _DELAYED if hold and hold.delay else None


def condition(port: rules.PortReport) -> str:
    noun = port.expectation.kind.replace('-', ' ')
    return f'The {noun} {explain.condition(port)}.'


def advice(port: rules.PortReport, tenants: bool) -> str:
    gone = tenants and port.cause is rules.Cause.DELETED
    return VIF_GONE if gone else explain.advice_on(port)


def condition_and_advice(port: rules.PortReport) -> str:
    return f'{condition(port)} {explain.advice_on(port)}'.strip()


def _seconds(
    start: datetime.datetime | None, end: datetime.datetime | None
) -> int | None:
    if start is None or end is None:
        return None
    return max(0, int((end - start).total_seconds()))


def rewire(nodes: Iterable[inventory.ApiNode]) -> str:
    """The command that rewires these nodes, in quotes."""
    names = shlex.join(node.name for node in nodes)
    return f'"ironic-neutron-sync rewire {names} --apply"'


def half_rewired(vif: ports.Port) -> bool:
    return not vif.host and REWIRING in vif.profile


def never_wired(
    node: inventory.ApiNode, vif: ports.Port | None
) -> tuple[str, str] | None:
    """What to say of a VIF on the node's record, if no bind is coming.

    Attaching a VIF to a node that is not active sends Neutron only the host.
    The deploy sends the link. An adoption has no deploy, so the link is never
    sent, and the NIC is not to blame for the port's status.
    """
    # ``flat`` never sends a link, and a lock may be that of an attach.
    due = node.family == 'neutron' and node.state == 'active'
    if due and vif and half_rewired(vif):
        return (
            '"rewire" has unbound the VIF, and has not bound it again.',
            f'If it is not running any more, run {rewire([node])}.',
        )
    if not due or node.locked or not vif or vif.links or vif.host != node.uuid:
        return None
    return (
        'The VIF was never wired: it was attached before the node became '
        'active, and no deploy followed, as in an adoption.',
        'Detach it and attach it again, with "baremetal node vif detach '
        f'{node.uuid} {vif.id}" and the same with "attach".',
    )

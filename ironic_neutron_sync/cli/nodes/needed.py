"""Work out from outside which Neutron ports a node needs now.

A node with a Hold says so itself. For the others, its NICs' records do.
"""

from collections.abc import Mapping, Sequence
import contextlib
import dataclasses

from oslo_utils import uuidutils

from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import snapshots
from ironic_neutron_sync.model import stored

_WAITING = ('wait call-back', 'clean wait', 'inspect wait')


@dataclasses.dataclass(frozen=True)
class Needed:
    phase: needs.Phase
    ports: Sequence[rules.Expectation]
    hold: holds.Hold | None = None


def parked_in(node: inventory.Node) -> needs.Phase | None:
    """The phase in which a node is parked, even if its Hold is unreadable."""
    if node.state == 'wait call-back':
        custom = needs.Phase.REQUESTED if _at_custom_step(node) else None
        return holds.gate_of(node.deploy_step) or custom
    if node.state not in _WAITING or node.clean_step:
        return None
    phase = next(p for p in needs.STATES if node.state in needs.STATES[p])
    try:
        hold = _load(node)
    except stored.Unreadable:
        kept_off = stored.KEY in node.driver_internal_info and node.powered_off
        return phase if kept_off else None
    parked = hold.stage is holds.Stage.PARKED and hold.phase is phase
    return phase if parked else None


def _at_custom_step(node: inventory.Node) -> bool:
    """A Hold that names any other step is left over from that one."""
    info = node.driver_internal_info
    data = info.get(stored.KEY)
    step = holds.step_of(node.deploy_step, info)
    return isinstance(data, dict) and data.get('step') == step


def describe(
    node: inventory.Node, nics: Sequence[inventory.Nic]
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


def of(node: inventory.Node, nics: Sequence[inventory.Nic]) -> Needed | None:
    """What a node needs, if anything; or raise stored.Unreadable."""
    if hold := live_hold(node):
        # What Neutron says of a VIF is stale until its bind has returned.
        binding = hold.stage is holds.Stage.BINDING
        return Needed(hold.phase, () if binding else hold.ports, hold)
    if node.family not in ('neutron', 'flat'):
        return None
    described = describe(node, nics)
    if not (phase := needs.current_phase(described)):
        return None
    ports = needs.expectations(
        binding
        for binding in needs.needs(described, phase)
        if uuidutils.is_uuid_like(binding.port or '')
    )
    return Needed(phase, ports) if ports else None


def assess(
    wanted: Needed, seen: Mapping[str, rules.Observation] | None
) -> tuple[rules.PortReport, ...]:
    """Judge the ports as the conductor would."""
    ports = rules.assess(wanted.ports, seen)
    if wanted.hold and ports:
        return tuple(map(snapshots.with_request, wanted.hold.bindings, ports))
    return ports


def being_bound(
    node: inventory.Node, hold: holds.Hold
) -> Sequence[needs.Binding]:
    """The ports whose first or repeated bind Neutron has yet to answer."""
    if hold.stage is holds.Stage.BINDING:
        return hold.bindings
    # The conductor notes an interruption beforehand, in case it dies.
    return [
        binding
        for binding in hold.bindings
        if node.locked and binding.tries.failure == needs.INTERRUPTED
    ]


def being_mended(node: inventory.Node) -> bool:
    """Whether the conductor would bind a failed port of this node again."""
    with contextlib.suppress(stored.Unreadable):
        return bool((hold := live_hold(node)) and hold.retries)
    return False


def live_hold(node: inventory.Node) -> holds.Hold | None:
    """The Hold of a wait that is going on; or raise stored.Unreadable."""
    if parked_in(node):
        return _load(node)
    # Any other Hold is live only under the lock; a crash can leave one.
    with contextlib.suppress(stored.Unreadable):
        hold = _load(node)
        live = hold.stage in (holds.Stage.BINDING, holds.Stage.BOUND)
        busy = any(node.state in states for states in needs.STATES.values())
        if live and busy and node.locked:
            return hold
    return None


def _load(node: inventory.Node) -> holds.Hold:
    return stored.load(
        node.driver_internal_info, node.since, lambda: 'unknown'
    )

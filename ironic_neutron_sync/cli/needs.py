"""Work out from outside which Neutron ports a node needs now.

Only a parked node says so itself. For the others this follows what the
network interfaces do in each provision state.
"""

from collections.abc import Sequence
import dataclasses
import datetime

from oslo_utils import uuidutils

from ironic_neutron_sync import rules
from ironic_neutron_sync import stored
from ironic_neutron_sync.cli import inventory

_Phase = stored.Phase

_STATES = {
    _Phase.PROVISIONING: ('deploying', 'wait call-back', 'deploy hold'),
    _Phase.CLEANING: ('cleaning', 'clean wait', 'clean hold'),
    _Phase.INSPECTION: ('inspecting', 'inspect wait'),
    _Phase.RESCUING: ('rescuing', 'rescue wait'),
    _Phase.SERVICING: ('servicing', 'service wait', 'service hold'),
    _Phase.TENANT: ('active', 'rescue', 'unrescuing', 'adopting'),
}
_PHASES = {state: phase for phase in _STATES for state in _STATES[phase]}
# In these, a flat node boots from the tenant's ports.
_FLAT_ON_VIFS = (_Phase.PROVISIONING, _Phase.RESCUING, _Phase.SERVICING)
# These deploy interfaces go straight to the tenant's network.
_NO_AGENT = ('ramdisk', 'anaconda')
_TENANT_STEPS = (
    'switch_to_tenant_network',
    'wait_for_tenant_ports',
    'boot_instance',
)


@dataclasses.dataclass(frozen=True)
class Needs:
    phase: stored.Phase
    ports: Sequence[rules.Expectation]
    #: Known only for a parked node.
    deadline: datetime.datetime | None = None


def parked_at(node: inventory.Node) -> stored.Phase | None:
    waiting = node.state == 'wait call-back'
    return stored.gate_of(node.deploy_step) if waiting else None


def phase_of(node: inventory.Node) -> stored.Phase | None:
    """The network that a node is on, or is being put on."""
    if node.family not in ('neutron', 'flat'):
        return None
    phase = _PHASES.get(node.state)
    if phase is _Phase.PROVISIONING and (
        node.deploy_interface in _NO_AGENT
        or node.deploy_step.get('step') in _TENANT_STEPS
    ):
        return _Phase.TENANT
    return phase


def of(node: inventory.Node, nics: Sequence[inventory.Nic]) -> Needs | None:
    """What a node needs, if anything; or raise stored.Unreadable."""
    if parked_at(node):
        wait = stored.load(node.driver_internal_info)
        return Needs(wait.phase, wait.ports, wait.deadline)
    if not (phase := phase_of(node)):
        return None
    on_vifs = node.family == 'flat' and phase in _FLAT_ON_VIFS
    ports = _expect(node, nics, phase, _Phase.TENANT if on_vifs else phase)
    if not ports and node.state in ('rescuing', 'servicing'):
        # Both end by going back to the tenant's network.
        phase = _Phase.TENANT
        ports = _expect(node, nics, phase, phase)
    return Needs(phase, ports) if ports else None


def _expect(
    node: inventory.Node,
    nics: Sequence[inventory.Nic],
    phase: stored.Phase,
    recorded_as: stored.Phase,
) -> list[rules.Expectation]:
    flat = node.family == 'flat'
    vifs = recorded_as is _Phase.TENANT
    carriers = {
        nic.vifs[recorded_as]: nic
        for nic in nics
        if uuidutils.is_uuid_like(nic.vifs.get(recorded_as, ''))
        and not (vifs and nic.in_portgroup and not flat)
    }
    by_pxe = any(nic.pxe_enabled for nic in carriers.values())
    skip = {rules.Cause.BINDING_FAILED} if flat else set()
    if phase is _Phase.TENANT:
        skip.add(rules.Cause.DISABLED)
    return [
        rules.Expectation(
            vif,
            (None if flat and vifs else nic.smart_nic_host) or node.uuid,
            need=_need(phase, bootable=nic.pxe_enabled or not by_pxe),
            skip=frozenset(skip),
            label=nic.label,
        )
        for vif, nic in carriers.items()
    ]


def _need(phase: stored.Phase, bootable: bool) -> rules.Need:
    if phase is _Phase.TENANT:
        return rules.Need.REQUIRED
    return rules.Need.ANY if bootable else rules.Need.OPTIONAL

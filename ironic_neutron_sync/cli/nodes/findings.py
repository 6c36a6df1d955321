"""Decide what is wrong between Ironic's records and Neutron's ports."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from oslo_utils import uuidutils

from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import port_index
from ironic_neutron_sync.cli.nodes import repair_policy
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import rules

OVERRIDE = 'override'
UNPROVEN = 'unproven'
#: A healthy cloud has such rows, so they are not problems.
NOTICES = (OVERRIDE, UNPROVEN)

_TENANT = needs.Phase.TENANT
# Ironic leaves these boot ports until the node is next told what to do.
_KEPT_AFTER_FAILURE = {
    'deploy failed': needs.Phase.PROVISIONING,
    'rescue failed': needs.Phase.RESCUING,
    'unrescue failed': needs.Phase.RESCUING,
    'service failed': needs.Phase.SERVICING,
}
_NO_NODE = (
    'Ironic has no node for this bare metal port. The node was deleted, or '
    'belongs to another Ironic.',
    'If the former, unbind or delete the port.',
)
_SKIPPED = (
    'Ironic never binds or unbinds this VIF, as its NIC is in a portgroup.',
    'Detach it, and attach it to the portgroup.',
)
_OTHER_CLOUD = (
    'Neutron has none of the ports that Ironic has on record, so it may be '
    "another cloud's.",
    'If it is the right one, detach the VIF.',
)


class Finding(NamedTuple):
    node: str
    problem: str
    port: str
    link: str
    cause: str = ''
    advice: str = ''
    #: The node's UUID; empty for ``no-node``.
    uuid: str = ''
    fix: repair_policy.Fix | None = None
    #: That of the port which was judged.
    revision: int | None = None

    def because(self, cause: str, advice: str) -> 'Finding':
        return self._replace(cause=cause, advice=advice)

    @property
    def detail(self) -> str:
        return f'{self.cause} {self.advice}'.strip()

    @property
    def key(self) -> tuple[str, str, str]:
        return self.uuid, self.problem, self.port or self.link


def judged(node: inventory.ApiNode) -> bool:
    """False while Ironic may be attaching or detaching any of the VIFs."""
    return not node.locked or (node.in_transition and node.state != 'deleting')


def find(
    fleet: port_index.PortIndex, boot_networks: Collection[str]
) -> list[Finding]:
    found = [
        Finding(
            explain.plain(port.host or port.device),
            'no-node',
            port.id,
            explain.cabling(port.mac, port.links),
            *_NO_NODE,
        )
        for port in fleet.orphans
    ]
    for node in filter(judged, fleet.nodes.values()):
        if node.managed and not node.locked:
            found += _of_records(fleet, node)
        found += _of_ports(fleet, node, boot_networks)
    return sorted(found, key=lambda finding: finding[:3])


def of_overrides(node: inventory.ApiNode) -> Iterator[Finding]:
    """A node's owner can set these, and the operator would never know."""
    row = Finding(node.name, 'bad-setting', '', '', uuid=node.uuid)
    if node.managed and node.overrides.faults:
        yield row.because(
            ' '.join(node.overrides.faults),
            'Correct or unset it: a gated node refuses each operation.',
        )
    if node.managed and (text := overrides(node)):
        yield row._replace(problem=OVERRIDE, cause=text)


def overrides(node: inventory.ApiNode) -> str:
    """What a node's ``driver_info`` sets, in sentences; empty if nothing."""
    values = node.overrides.values
    if not values:
        return ''
    named = ', '.join(
        f'{key}={value:g}' if isinstance(value, float) else f'{key}={value}'
        for key, value in values.items()
    )
    text = f'Its driver_info has {named}.'
    if node.overrides.mode not in (None, holds.Mode.ENFORCE):
        text += " So it can boot unwired, or take another node's link."
    if 'neutron_sync_timeout' in values:
        text += " The timeout is kept below Ironic's own."
    return text


def without_detaches(found: Iterable[Finding]) -> list[Finding]:
    """Plan no detach. With another cloud's Neutron, all VIFs seem missing."""
    return [
        finding._replace(fix=None).because(*_OTHER_CLOUD)
        if finding.fix is repair_policy.Fix.DETACH
        else finding
        for finding in found
    ]


def _of_records(
    fleet: port_index.PortIndex, node: inventory.ApiNode
) -> Iterator[Finding]:
    """Is each port on the node's record in Neutron, and as it should be?"""
    nics = fleet.nics[node.uuid]
    reports = {r.expectation.port_id: r for r in _reports(fleet, node)}
    # If several NICs have one VIF, use the last: Ironic binds it last.
    records = {
        i: (nic, phase) for nic in nics for phase, i in nic.vifs.items()
    }
    skipped = needs.skipped_vifs(node_ports.describe(node, nics))
    for port_id, (nic, phase) in records.items():
        port = fleet.ports.get(port_id)
        row = Finding(node.name, '', port_id, nic.label, uuid=node.uuid)
        report = reports.get(port_id)
        if report and (why := _not_active(node, phase, report, port)):
            yield row._replace(problem='not-active').because(*why)
        elif port is None:
            if uuidutils.is_uuid_like(port_id) and not node_ports.parked_in(
                node
            ):
                yield _missing(row, node, phase)
        elif port.host and port.host not in fleet.hosts(node.uuid):
            yield row._replace(problem='bound-elsewhere').because(
                f'The node has it on record as a {phase} port, but it is '
                f'bound to {explain.plain(port.host)}.',
                'Deploying the node or detaching the port would take it from '
                'that host.',
            )
        elif report and (why := _mismatch(node, nic, port)):
            yield row._replace(problem='mismatch').because(*why)
        elif port_id in skipped:
            yield row._replace(problem='mismatch').because(*_SKIPPED)


def _reports(
    fleet: port_index.PortIndex, node: inventory.ApiNode
) -> tuple[rules.PortReport, ...]:
    """How the ports stand that the node needs now."""
    if node_ports.parked_in(node):
        return ()  # The conductor is mending them, as ``status`` shows.
    # A smart NIC's agent runs only while the node has power.
    nics = fleet.nics[node.uuid]
    live = [n for n in nics if not (n.smart_nic_host and node.powered_off)]
    wanted = node_ports.needed(node, live)
    wants = wanted.ports if wanted else ()
    there = filter(None, (fleet.ports.get(want.port_id) for want in wants))
    reports = rules.assess(wants, {p.id: p.observation for p in there})
    # During an operation, report only a failure that dooms it. A port may
    # still be coming up, or be a spare.
    lost = rules.decide(reports, expired=False) is rules.Verdict.FAILED
    return reports if lost or not node.in_transition else ()


def _not_active(
    node: inventory.ApiNode,
    phase: needs.Phase,
    report: rules.PortReport,
    port: ports.Port | None,
) -> tuple[str, str] | None:
    if never_wired := node_ports.never_wired(node, port):
        return never_wired
    if report.state not in (rules.State.PENDING, rules.State.FAILED):
        return None
    advice = node_ports.advice(report, tenants=phase is _TENANT)
    return node_ports.condition(report), advice


def _missing(
    row: Finding, node: inventory.ApiNode, phase: needs.Phase
) -> Finding:
    remedy = repair_policy.RepairPlan(
        None,
        "Until its next such operation, Ironic may send the NIC's DHCP "
        'options there, so run one.',
    )
    if phase is _TENANT:
        remedy = repair_policy.for_missing_vif(node)
    return row._replace(
        problem='missing',
        cause=f'The node has a {phase} port on record that Neutron does not '
        'have.',
        advice=remedy.advice,
        fix=remedy.fix,
    )


def _mismatch(
    node: inventory.ApiNode, nic: inventory.ApiNic, port: ports.Port
) -> tuple[str, str] | None:
    moved = port.links and not same_links(port.links, nic.links)
    other_mac = nic.mac not in (None, port.mac)
    if not (port.host and (moved or other_mac)):
        return None
    theirs = explain.cabling(port.mac, port.links)
    # A detach resets the old link, which another VIF may have just been given.
    advice = f'run {node_ports.rewire([node])}'
    if not moved or node.family != 'neutron':
        advice = 'detach the VIF and attach it again'
    elif node.state != 'active':
        advice += ' once the node is active'
    return (
        f"Neutron has the port with {theirs}, which is not the NIC's.",
        f"Correct Ironic's record, or {advice}.",
    )


def same_links(
    some: Sequence[links.Link], others: Sequence[links.Link]
) -> bool:
    """A link that names no switch port is ignored."""
    return all(
        links.among(link, theirs)
        for ours, theirs in ((some, others), (others, some))
        for link in filter(links.port, ours)
    )


def _of_ports(
    fleet: port_index.PortIndex,
    node: inventory.ApiNode,
    boot_networks: Collection[str],
) -> Iterator[Finding]:
    """Should the node have each port that Neutron has for it?"""
    for port in fleet.claimed[node.uuid]:
        if not (fault := _stray(fleet, node, port)):
            continue
        problem, what = fault
        remedy = repair_policy.for_stray(fleet, node, port, boot_networks)
        nic = fleet.nic_of(node.uuid, port)
        yield Finding(
            node.name,
            problem,
            port.id,
            nic.label if nic else explain.cabling(port.mac, port.links),
            f'The node is in "{node.state}", but {what}.',
            remedy.advice,
            node.uuid,
            remedy.fix,
            port.revision,
        )


def _stray(
    fleet: port_index.PortIndex, node: inventory.ApiNode, port: ports.Port
) -> tuple[str, str] | None:
    phase = fleet.phase_of(node.uuid, port.id)
    boot = port.may_be_boot_port and not fleet.is_subport(port)
    if node.locked and (phase or boot or not port.links):
        return None  # It may be the operation's own.
    if phase is _TENANT:
        # Attaching a VIF binds it to the host early, with no link.
        wired = port.links and port.host in fleet.hosts(node.uuid)
        if not (wired and _off_tenant_networks(fleet, node, port)):
            return None
    elif phase and _in_use(node, phase):
        return None
    elif phase or boot or not (port.host or fleet.has_mac(node.uuid, port)):
        kind = phase or 'boot'
        return 'left-behind', f'Neutron still has a {kind} port for it'
    elif _on_no_record_by_design(fleet, node, port):
        return None
    elif not port.host:
        return 'holds-mac', (
            'an unbound port has its MAC, so no other port on network '
            f'{port.network} can be attached to that NIC'
        )
    return 'still-bound', (
        'the port is bound to it, so the switch may still be on network '
        f'{port.network}'
    )


def _in_use(node: inventory.ApiNode, phase: needs.Phase) -> bool:
    kept = _KEPT_AFTER_FAILURE.get(node.state)
    return phase is kept or node.state in needs.STATES[phase]


def _off_tenant_networks(
    fleet: port_index.PortIndex, node: inventory.ApiNode, vif: ports.Port
) -> bool:
    if node.state in repair_policy.TENANTLESS or repair_policy.vacant(node):
        return True
    boot_ports = [
        (nic, fleet.ports.get(port_id))
        for nic in fleet.nics[node.uuid]
        for phase, port_id in nic.vifs.items()
        if phase is not _TENANT and _in_use(node, phase)
    ]
    if node.in_transition:
        return bool(boot_ports)
    # After a failure, a NIC may have its VIF or its boot port wired, but not
    # both.
    return any(
        port and port.plugged and vif.id in nic.vifs.values()
        for nic, port in boot_ports
    )


def _on_no_record_by_design(
    fleet: port_index.PortIndex, node: inventory.ApiNode, port: ports.Port
) -> bool:
    if not node.managed:
        return not (port.host and repair_policy.vacant(node))
    return fleet.is_subport(port) and not repair_policy.vacant(node)

"""Gather all that is known of one node, and judge it."""

from collections.abc import Mapping, Sequence
import contextlib
import dataclasses
import datetime

from oslo_utils import timeutils
from oslo_utils import uuidutils

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import access as clouds
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import limits
from ironic_neutron_sync.cli.nodes import needed
from ironic_neutron_sync.cli.nodes import past
from ironic_neutron_sync.cli.nodes import survey
from ironic_neutron_sync.cli.nodes import waiting
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.model import summary

_BY_OUTCOME = {
    summary.Outcome.NEUTRON_UNAVAILABLE: (
        'Check the Neutron API, and the route to it from the conductor.'
    ),
    summary.Outcome.NOT_AUTHORIZED: (
        'Check the [neutron] section of ironic.conf with "ironic-neutron-sync '
        'check".'
    ),
    summary.Outcome.BIND_FAILED: explain.advice(rules.Cause.REFUSED),
}
_NOT_A_HOLD = (
    'History has no failed wait for Neutron behind this error. Go by its '
    "words, and by the conductor's log."
)
# Whether a repair is safe depends on other nodes, which only audit reads.
_AUDIT = '"audit --fix" tells more, and whether a repair is safe.'
_RECOVERY = {
    'deploy failed': 'Then deploy again, or undeploy.',
    'clean failed': (
        'Then end the maintenance, if any, "manage" the node and clean it '
        'again.'
    ),
    'inspect failed': 'Then inspect it again.',
    'error': 'Then undeploy again.',
}


@dataclasses.dataclass(frozen=True)
class Subject:
    """A port of the node, or a NIC that has none."""

    id: str | None
    label: str
    nic: inventory.Nic | None = None
    need: rules.Need | None = None
    #: History does not say of what kind a custom step's resources were.
    kind: kinds.Kind | None = kinds.Kind.PORT


@dataclasses.dataclass
class Case:
    node: inventory.Node
    nics: Sequence[inventory.Nic]
    history: past.Past
    now: datetime.datetime
    wanted: needed.Needed | None = None
    fault: past.Fault | None = None
    subjects: Sequence[Subject] = ()
    #: None if Neutron could not be read, and then ``outage`` says why.
    seen: Mapping[str, rules.Observation] | None = None
    described: Mapping[str, ports.Port] = dataclasses.field(
        default_factory=dict
    )
    outage: str | None = None
    #: What ``audit`` has against a node that is at rest.
    problems: Sequence[findings.Finding] = ()


def gather(cloud: clouds.Cloud, name: str) -> Case:
    node = cloud.ironic.node(name)
    case = Case(
        node,
        cloud.ironic.nics([node])[node.uuid],
        past.read(cloud.ironic, node),
        timeutils.utcnow(with_timezone=True),
    )
    # ``waiting`` says what is wrong with the record.
    with contextlib.suppress(stored.Unreadable):
        case.wanted = needed.of(node, case.nics)
    if past.has_failed(node):
        case.fault = past.fault(node, case.history)
    case.subjects = _subjects(case)
    ids = [s.id for s in case.subjects if s.kind in (kinds.Kind.PORT, None)]
    try:
        case.described = cloud.neutron.described(
            id_ for id_ in ids if id_ and uuidutils.is_uuid_like(id_)
        )
        case.seen = cloud.neutron.observe_bound(waiting.keys(node, case.nics))
        if limits.managed(node) and not (node.locked or node.in_transition):
            case.problems = survey.problems(cloud.neutron, node, case.nics)
    except failures.Failure as failure:
        case.outage = str(failure)
    return case


def _subjects(case: Case) -> list[Subject]:
    """What the node needs; or else what it failed on; or else its NICs."""
    wanted, fault = case.wanted, case.fault
    if wanted and wanted.ports:
        found = [
            Subject(p.port_id, p.label, need=p.need, kind=p.kind)
            for p in wanted.ports
        ]
    elif wanted and wanted.hold:
        planned = wanted.hold.bindings
        found = [Subject(b.port, b.label, need=b.need) for b in planned]
    elif fault and fault.hold:
        named = fault.hold.phase is needs.Phase.REQUESTED
        kind = None if named else kinds.Kind.PORT
        found = [Subject(p.id, p.label, kind=kind) for p in fault.hold.ports]
    else:
        return [
            Subject(nic.vifs.get(needs.Phase.TENANT), nic.label, nic)
            for nic in case.nics
        ]
    return [dataclasses.replace(s, nic=_carrier(case, s)) for s in found]


def _carrier(case: Case, subject: Subject) -> inventory.Nic | None:
    # The record of a boot port goes when the port does.
    for nic in case.nics:
        if subject.id in nic.vifs.values() or subject.label == nic.label:
            return nic
    return None


def verdict(case: Case) -> tuple[str, list[waiting.Line]]:
    """One word, and a line for each thing that is wrong."""
    word, lines = _judge(case)
    named = {line.port for line in lines}
    return word, lines + [
        waiting.Line(case.node.name, None, found.port, found.link).because(
            f'Port {found.port} has the problem "{found.problem}".', _AUDIT
        )
        for found in case.problems
        if found.port not in named
    ]


def _judge(case: Case) -> tuple[str, list[waiting.Line]]:
    node, wanted = case.node, case.wanted
    line = waiting.Line(node.name, None)
    if case.fault:
        return 'failed', [line.because(case.fault.text, _remedy(case))]
    if waiting.may_wait(node) and (
        lines := list(waiting.lines(node, case.nics, case.seen, case.now))
    ):
        return 'waiting', lines
    if case.outage:
        return 'unknown', [line.because(case.outage, '')]
    if not wanted:
        return 'idle', []
    lines = waiting.of_unwired(node, wanted.ports, case.described)
    ports = [
        port
        for port in needed.assess(wanted, case.seen)
        if all(port.expectation.port_id != each.port for each in lines)
    ]
    # A spare boot port that is down is named, and the node is still wired.
    passed = rules.decide(ports, expired=True) is rules.Verdict.PASSED
    word = 'wired' if passed and not lines else 'not wired'
    return word, [*lines, *waiting.of_ports(line, ports)]


def _remedy(case: Case) -> str:
    fault = case.fault
    if not (fault and fault.hold):
        return case.history.missing or _NOT_A_HOLD
    known = {str(cause): cause for cause in rules.Cause}
    advice = explain.advice(known.get(fault.hold.cause or ''))
    if fault.hold.phase is needs.Phase.REQUESTED:
        # That is for ports, and the error has what fits the resource's kind.
        advice = 'Do as the error says.'
    switches = sorted({s for port in fault.ports for s in port.switches})
    steps = (
        _BY_OUTCOME.get(fault.hold.outcome, advice),
        switches
        and f'"report" shows whether others fail on {", ".join(switches)}.',
        _RECOVERY.get(case.node.state, 'Then repeat the operation.'),
    )
    return ' '.join(str(step) for step in steps if step)

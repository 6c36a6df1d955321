"""Gather all that is known of one node, and judge it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import contextlib
import dataclasses
import datetime
import itertools
import textwrap
from typing import Any, NamedTuple

from oslo_utils import timeutils
from oslo_utils import uuidutils

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import hold_stats
from ironic_neutron_sync.cli.nodes import last_hold
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import survey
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

_NEEDS = {
    rules.Need.REQUIRED: 'required',
    rules.Need.ANY: 'can boot the node, and one such port is enough',
    rules.Need.OPTIONAL: 'optional',
}
_NO_HOLD = (
    'Node history has no hold. The node has not been gated yet, or '
    '[conductor]node_history is off.'
)
# A node that keeps failing its power sync would bury the hold.
_MOST_EVENTS = 20
_FIELD_WIDTH = 12
_NARROWEST = 40

_Fields = Iterator[tuple[str, object]]
_Event = tuple[datetime.datetime, str]


@dataclasses.dataclass(frozen=True)
class PortView:
    """A port of the node, or a NIC that has none."""

    id: str | None
    label: str
    nic: inventory.ApiNic | None = None
    need: rules.Need | None = None
    #: History does not say of what kind a custom step's resources were.
    kind: kinds.Kind | None = kinds.Kind.PORT


@dataclasses.dataclass
class NodeView:
    node: inventory.ApiNode
    nics: Sequence[inventory.ApiNic]
    history: last_hold.LastHold
    now: datetime.datetime
    wanted: node_ports.NeededPorts | None = None
    fault: last_hold.NodeFailure | None = None
    subjects: Sequence[PortView] = ()
    #: None if Neutron could not be read, and then ``outage`` says why.
    seen: Mapping[str, rules.Observation] | None = None
    described: Mapping[str, ports.Port] = dataclasses.field(
        default_factory=dict
    )
    outage: str | None = None
    #: What ``audit`` has against a node that is at rest.
    problems: Sequence[findings.Finding] = ()


def gather(cloud: access.Cloud, name: str) -> NodeView:
    node = cloud.ironic.node(name)
    case = NodeView(
        node,
        cloud.ironic.nics([node])[node.uuid],
        last_hold.read(cloud.ironic, node),
        timeutils.utcnow(with_timezone=True),
    )
    # ``waiting`` says what is wrong with the record.
    with contextlib.suppress(stored.Unreadable):
        case.wanted = node_ports.needed(node, case.nics)
    if node.failed:
        case.fault = last_hold.failure(node, case.history)
    case.subjects = _subjects(case)
    ids = [s.id for s in case.subjects if s.kind in (kinds.Kind.PORT, None)]
    try:
        case.described = cloud.neutron.described(
            id_ for id_ in ids if id_ and uuidutils.is_uuid_like(id_)
        )
        case.seen = cloud.neutron.observe_bound(
            node_ports.keys(node, case.nics)
        )
        if node.managed and not (node.locked or node.in_transition):
            case.problems = survey.problems(cloud.neutron, node, case.nics)
    except failures.CommandError as failure:
        case.outage = str(failure)
    return case


def _subjects(case: NodeView) -> list[PortView]:
    """What the node needs; or else what it failed on; or else its NICs."""
    wanted, fault = case.wanted, case.fault
    if wanted and wanted.ports:
        found = [
            PortView(p.port_id, p.label, need=p.need, kind=p.kind)
            for p in wanted.ports
        ]
    elif wanted and wanted.hold:
        planned = wanted.hold.bindings
        found = [PortView(b.port, b.label, need=b.need) for b in planned]
    elif fault and fault.hold:
        named = fault.hold.phase is needs.Phase.REQUESTED
        kind = None if named else kinds.Kind.PORT
        found = [PortView(p.id, p.label, kind=kind) for p in fault.hold.ports]
    else:
        return [
            PortView(nic.vifs.get(needs.Phase.TENANT), nic.label, nic)
            for nic in case.nics
        ]
    return [dataclasses.replace(s, nic=_carrier(case, s)) for s in found]


def _carrier(case: NodeView, subject: PortView) -> inventory.ApiNic | None:
    # The record of a boot port goes when the port does.
    for nic in case.nics:
        if subject.id in nic.vifs.values() or subject.label == nic.label:
            return nic
    return None


def verdict(case: NodeView) -> tuple[str, list[node_ports.Reason]]:
    """One word, and a line for each thing that is wrong."""
    word, lines = _judge(case)
    named = {line.port for line in lines}
    return word, lines + [
        node_ports.Reason(
            case.node.name, None, found.port, found.link
        ).because(
            f'Port {found.port} has the problem "{found.problem}".', _AUDIT
        )
        for found in case.problems
        if found.port not in named
    ]


def _judge(case: NodeView) -> tuple[str, list[node_ports.Reason]]:
    node, wanted = case.node, case.wanted
    line = node_ports.Reason(node.name, None)
    if case.fault:
        return 'failed', [line.because(case.fault.text, _remedy(case))]
    if node_ports.may_wait(node) and (
        lines := list(node_ports.reasons(node, case.nics, case.seen, case.now))
    ):
        return 'waiting', lines
    if case.outage:
        return 'unknown', [line.because(case.outage, '')]
    if not wanted:
        return 'idle', []
    lines = node_ports.of_unwired(node, wanted.ports, case.described)
    ports = [
        port
        for port in node_ports.assess(wanted, case.seen)
        if all(port.expectation.port_id != each.port for each in lines)
    ]
    # A spare boot port that is down is named, and the node is still wired.
    passed = rules.decide(ports, expired=True) is rules.Verdict.PASSED
    word = 'wired' if passed and not lines else 'not wired'
    return word, [*lines, *node_ports.of_ports(line, ports)]


def _remedy(case: NodeView) -> str:
    fault = case.fault
    if not (fault and fault.hold):
        return case.history.missing or _NOT_A_HOLD
    known = {str(cause): cause for cause in rules.Cause}
    advice = explain.advice(known.get(fault.hold.cause or ''))
    if fault.hold.phase is needs.Phase.REQUESTED:
        # That is for ports, and the error has what fits the resource's kind.
        advice = 'Do as the error says.'
    switches = sorted(
        {s for port in last_hold.blamed(fault.hold) for s in port.switches}
    )
    steps = (
        _BY_OUTCOME.get(fault.hold.outcome, advice),
        switches
        and f'"report" shows whether others fail on {", ".join(switches)}.',
        _RECOVERY.get(case.node.state, 'Then repeat the operation.'),
    )
    return ' '.join(str(step) for step in steps if step)


class Fact(NamedTuple):
    section: str
    field: str
    value: object


def facts(case: NodeView) -> Iterator[Fact]:
    sections = {'Node': _node(case)}
    for number, subject in enumerate(case.subjects, 1):
        noun = kinds.TRAITS[subject.kind].noun if subject.kind else 'Resource'
        sections[f'{noun} {number}'] = _port(case, subject)
    sections |= {
        'Hold': _hold(case),
        'Timeline': _timeline(case),
        'Diagnosis': _diagnosis(case),
    }
    for section, fields in sections.items():
        for field, value in fields:
            if value not in (None, ''):
                yield Fact(section, field, value)


def page(rows: Iterable[Sequence[Any]], width: int) -> Iterator[str]:
    """Facts for people. A width below 1 leaves the lines whole."""
    for section, group in itertools.groupby(rows, lambda row: row[0]):
        yield section
        for _, field, value in group:
            yield _line(field, str(value), width)


def _line(field: str, value: str, width: int) -> str:
    head = f'  {field:{_FIELD_WIDTH}} '
    if width < 1:
        return head + value
    return textwrap.fill(
        value,
        max(width, _NARROWEST),
        initial_indent=head,
        subsequent_indent=' ' * (_FIELD_WIDTH + 3),
        # An id has to survive being copied.
        break_on_hyphens=False,
        break_long_words=False,
    )


def _node(case: NodeView) -> _Fields:
    node, wanted = case.node, case.wanted
    yield 'Name', node.name
    yield 'UUID', node.uuid
    yield 'State', node.state
    yield 'Since', node.since and hold_stats.stamp(node.since)
    if node.maintenance:
        yield 'Maintenance', history.safe(node.maintenance_reason or 'on')
    yield 'Interface', node.interface
    if wanted:
        yield 'Needs', _needs(wanted.phase)
    elif case.fault and case.fault.hold:
        yield 'Needs', f'{_needs(case.fault.hold.phase)}, to try again'
    else:
        yield 'Needs', 'no Neutron port at present'


def _needs(phase: needs.Phase) -> str:
    if phase is needs.Phase.REQUESTED:
        return 'what a step or a driver has asked for'
    return f'its {phase} ports ready'


def _port(case: NodeView, subject: PortView) -> _Fields:
    port = case.described.get(subject.id or '')
    key = kinds.key(subject.kind or kinds.Kind.PORT, subject.id or '')
    seen = port.observation if port else (case.seen or {}).get(key)
    yield 'Id', subject.id or 'none yet'
    yield 'NIC' if subject.kind is kinds.Kind.PORT else 'Label', subject.label
    yield 'Need', subject.need and _NEEDS[subject.need]
    if subject.id and (subject.kind or seen):
        yield 'Status', _status(case, seen)
    # Neutron's own link is the one that its drivers act on.
    links: Sequence[Mapping[str, Any]] = (
        subject.nic.links if subject.nic else ()
    )
    links = port.links if port and port.links else links
    yield 'Switch', ', '.join(filter(None, map(explain.switch, links)))
    yield 'Switch port', ', '.join(str(x.get('port_id', '')) for x in links)
    before = _last_time(case, subject)
    drivers = ', '.join(seen.drivers) if seen else ''
    yield 'Driver', drivers or (before and before.driver)
    if before:
        state = ', '.join(filter(None, (before.state, before.cause)))
        tries = '1 try' if before.tries == 1 else f'{before.tries} tries'
        yield 'Last hold', f'{state}, after {before.seconds:.1f} s and {tries}'


def _status(case: NodeView, seen: rules.Observation | None) -> str:
    if seen is None:
        return 'unknown' if case.outage else 'not in Neutron any more'
    parts = [seen.status, '' if seen.admin_state_up else 'disabled']
    if seen.host is not None:
        here = seen.host.lower() == case.node.uuid
        host = 'this node' if here else seen.host or 'no host'
        parts += [f'on {host}', f'vif_type {seen.vif_type}']
    return ', '.join(filter(None, parts))


def _last_time(case: NodeView, subject: PortView) -> summary.PortTiming | None:
    hold = case.history.hold
    for port in hold.ports if hold else ():
        if (port.id, port.label) == (subject.id, subject.label):
            return port
    return None


def _hold(case: NodeView) -> _Fields:
    """The hold that is going on, or else the last."""
    if live := case.wanted and case.wanted.hold:
        yield 'Phase', live.phase
        yield 'Outcome', f'none yet ({live.stage})'
        yield (
            'Began',
            hold_stats.stamp(live.began or live.since),
        )
        yield 'Deadline', hold_stats.stamp(live.deadline)
        yield 'Proofs', ', '.join(sorted(live.required_proofs))
        yield 'Conductor', live.owner
    elif last := case.history.hold:
        yield 'Phase', last.phase
        yield 'Outcome', last.outcome
        yield 'Began', hold_stats.stamp(last.began)
        yield 'Seconds', round(last.total, 1)
        yield 'Tries', last.tries
    else:
        yield 'Outcome', case.history.missing or _NO_HOLD


def _timeline(case: NodeView) -> _Fields:
    past = case.history
    if live := case.wanted and case.wanted.hold:
        began = live.began or live.since
        start = began.replace(microsecond=0)
        entries = [e for e in past.after if e.at >= start and not e.timing]
        events = [(began, f'The {live.phase} hold began.')]
        events += _told(entries)
    elif past.hold:
        events = [*_milestones(past.hold, _told(past.during))]
        events += _remarks(past.hold, past.after)
        events += _told(past.after)
    else:
        events = _told(past.after)[-_MOST_EVENTS:]
    # MySQL drops the fractions. Within a second, the order above stands.
    events.sort(key=lambda event: event[0].replace(microsecond=0))
    if (extra := len(events) - _MOST_EVENTS) > 1:
        half = _MOST_EVENTS // 2
        events[half:-half] = [(events[half][0], f'({extra} more entries)')]
    day = events[0][0].date() if events else None
    for at, text in events:
        at = at.astimezone(datetime.timezone.utc)
        dated = at.date() != day or not (live or past.hold)
        yield f'{at:%Y-%m-%d %H:%M:%S}' if dated else f'{at:%H:%M:%S}', text


def _milestones(
    hold: summary.Summary, notes: Sequence[_Event]
) -> Iterator[_Event]:
    def at(seconds: float) -> datetime.datetime:
        return hold.began + datetime.timedelta(seconds=seconds)

    yield hold.began, f'The {hold.phase} hold began.'
    yield at(hold.bind), f'The bind requests ended after {hold.bind:.1f} s.'
    yield from notes
    if hold.active is not None:
        seconds = hold.bind + hold.active
        # In any other hold, some port or proof never got there.
        passed = hold.outcome is summary.Outcome.PASSED
        which = 'The last port' if passed else 'At least one port'
        yield at(seconds), f'{which} was ACTIVE after {seconds:.1f} s.'
        for name, more in hold.proofs.items() if passed else ():
            when = seconds + more
            yield at(when), f'The {name} proof held after {when:.1f} s.'
    yield at(hold.total), summary.sentence(hold)


def _remarks(
    hold: summary.Summary, after: Sequence[history.Entry]
) -> Iterator[_Event]:
    """The summary's note and error, unless another line has them already."""
    ended = hold.began + datetime.timedelta(seconds=hold.total)
    shown = [summary.sentence(hold), *(entry.text for entry in after)]
    for text in hold.note, hold.error:
        if all(text.removesuffix('.') not in other for other in shown):
            yield ended, history.safe(text)


def _told(entries: Sequence[history.Entry]) -> list[_Event]:
    return [
        (
            e.at,
            summary.sentence(e.timing) if e.timing else history.safe(e.text),
        )
        for e in entries
        if e.timing or e.is_note or e.is_error
    ]


def _diagnosis(case: NodeView) -> _Fields:
    word, lines = verdict(case)
    yield 'Verdict', word
    for line in lines:
        which = line.link or line.port
        yield 'Cause', f'{which}: {line.cause}' if which else line.cause
    for advice in dict.fromkeys(line.advice for line in lines):
        yield 'Next', advice
    if not lines:
        yield 'Next', "Nothing: the node's wiring needs no attention."

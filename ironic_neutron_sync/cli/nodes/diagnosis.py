"""``explain``: read all that is known of one node, and describe it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import contextlib
import dataclasses
import datetime
import functools
import itertools
import textwrap
from typing import NamedTuple

from oslo_utils import timeutils
from oslo_utils import uuidutils

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import hold_stats
from ironic_neutron_sync.cli.nodes import last_hold
from ironic_neutron_sync.cli.nodes import link_findings
from ironic_neutron_sync.cli.nodes import link_index
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import port_index
from ironic_neutron_sync.cli.nodes import survey
from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import boot_text
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import links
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
# Point to audit: a repair's safety depends on other nodes, which it reads.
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
# The longest timeline. Failed power syncs could otherwise bury the Hold.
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
    #: None for a custom step's resource: history does not record its kind.
    kind: kinds.Kind | None = kinds.Kind.PORT
    stake: rules.Stake | None = None


@dataclasses.dataclass
class NodeView:
    node: inventory.ApiNode
    nics: Sequence[inventory.ApiNic]
    history: last_hold.LastHold
    now: datetime.datetime
    wanted: node_ports.NeededPorts | None = None
    failure: last_hold.NodeFailure | None = None
    subjects: Sequence[PortView] = ()
    #: None if Neutron could not be read, and then ``outage`` says why.
    seen: Mapping[str, rules.Observation] | None = None
    described: Mapping[str, ports.Port] = dataclasses.field(
        default_factory=dict
    )
    outage: str | None = None
    #: What ``audit`` has against a node that is at rest.
    problems: Sequence[findings.Finding] = ()
    #: Its links that another node names too, and those that are unproven.
    shared: Sequence[findings.Finding] = ()
    unproven: Sequence[findings.Finding] = ()


def gather(cloud: access.Cloud, name: str) -> NodeView:
    node = cloud.ironic.node(name)
    view = NodeView(
        node,
        cloud.ironic.nics([node])[node.uuid],
        last_hold.read(cloud.ironic, node),
        timeutils.utcnow(with_timezone=True),
    )
    # Ignore an unreadable Hold here. The diagnosis reports it.
    with contextlib.suppress(stored.Unreadable):
        view.wanted = node_ports.needed(node, view.nics)
    if node.failed:
        view.failure = last_hold.failure(node, view.history)
    view.subjects = _port_views(view)
    ids = [s.id for s in view.subjects if s.kind in (kinds.Kind.PORT, None)]
    try:
        view.described = cloud.neutron.described(
            id_ for id_ in ids if id_ and uuidutils.is_uuid_like(id_)
        )
        view.seen = cloud.neutron.observe_bound(
            node_ports.keys(node, view.nics)
        )
        if node.managed and not (node.locked or node.in_transition):
            view.problems = survey.problems(cloud.neutron, node, view.nics)
    except failures.CommandError as exc:
        view.outage = str(exc)
    try:
        _read_links(cloud, view)
    except failures.CommandError as exc:
        view.outage = view.outage or str(exc)
    return view


def _read_links(cloud: access.Cloud, view: NodeView) -> None:
    node, nics = view.node, view.nics
    # Ironic's API cannot be searched by link, so list every NIC.
    index = link_index.LinkIndex(cloud.ironic.every_nic())
    node_of = functools.cache(cloud.ironic.node_if_any)
    view.shared = list(link_findings.shared(node, nics, index, node_of))

    def active_on(link: links.Link) -> set[str]:
        hosts = [nic.node for nic in index.naming(node.uuid, link)]
        if view.outage or not hosts:
            return set()
        found = cloud.neutron.matching(**{neutron_api.HOST: hosts})
        return port_index.active_on(link, found)

    view.unproven = list(link_findings.unproven(node, nics, active_on))


def _port_views(view: NodeView) -> list[PortView]:
    """What the node needs; or else what it failed on; or else its NICs."""
    wanted, failure = view.wanted, view.failure
    if wanted and wanted.ports:
        found = [
            PortView(p.port_id, p.label, need=p.need, kind=p.kind)
            for p in wanted.ports
        ]
    elif wanted and wanted.hold:
        planned = wanted.hold.bindings
        found = [PortView(b.port, b.label, need=b.need) for b in planned]
    elif failure and failure.hold:
        named = failure.hold.phase is needs.Phase.REQUESTED
        kind = None if named else kinds.Kind.PORT
        found = [
            PortView(p.id, p.label, kind=kind) for p in failure.hold.ports
        ]
    elif failure and failure.boot_ports:
        found = [PortView(p.id, p.label) for p in failure.boot_ports]
    else:
        return [
            PortView(nic.vifs.get(needs.Phase.TENANT), nic.label, nic)
            for nic in view.nics
        ]
    held = wanted.hold.bindings if wanted and wanted.hold else ()
    stakes = {(b.port, b.label): b.stake for b in held}
    return [
        dataclasses.replace(
            s, nic=_nic_of(view, s), stake=stakes.get((s.id, s.label))
        )
        for s in found
    ]


def _nic_of(view: NodeView, subject: PortView) -> inventory.ApiNic | None:
    # Match by label too: a deleted boot port is no longer on the NIC's record.
    for nic in view.nics:
        if subject.id in nic.vifs.values() or subject.label == nic.label:
            return nic
    return None


def verdict(view: NodeView) -> tuple[str, list[node_ports.Reason]]:
    """One word, and a line for each thing that is wrong."""
    word, lines = _judge(view)
    if booting := node_ports.of_boot(view.node, view.now):
        word, lines = 'booting', [*booting, *lines]
    elif not (view.failure and view.failure.boot):
        lines += _of_last_boot(view)
    named = {line.port for line in lines}
    lines += [
        node_ports.Reason(view.node.name, None, link=found.link).because(
            'Another node names this link too.', found.detail
        )
        for found in view.shared
    ]
    return word, lines + [
        node_ports.Reason(
            view.node.name, None, found.port, found.link
        ).because(
            f'Port {found.port} has the problem "{found.problem}".', _AUDIT
        )
        for found in view.problems
        if found.port not in named
    ]


def _of_last_boot(view: NodeView) -> Iterator[node_ports.Reason]:
    """A silent boot counts against the node until another has got through."""
    if (boot := view.history.boot) and boot.error:
        ended = boot.began + datetime.timedelta(seconds=boot.total)
        yield node_ports.Reason(view.node.name, None).because(
            f'Its last boot stayed silent. At {hold_stats.stamp(ended)}: '
            f'{history.safe(boot.error)}',
            boot_text.advice(boot.script),
        )


def _judge(view: NodeView) -> tuple[str, list[node_ports.Reason]]:
    node, wanted = view.node, view.wanted
    line = node_ports.Reason(node.name, None)
    if view.failure:
        return 'failed', [line.because(view.failure.text, _next_steps(view))]
    if node_ports.may_wait(node) and (
        lines := list(node_ports.reasons(node, view.nics, view.seen, view.now))
    ):
        return 'waiting', lines
    if view.outage:
        return 'unknown', [line.because(view.outage, '')]
    if not wanted:
        return 'idle', []
    lines = node_ports.of_unwired(node, wanted.ports, view.described)
    ports = [
        port
        for port in node_ports.assess(wanted, view.seen)
        if all(port.expectation.port_id != each.port for each in lines)
    ]
    # A spare boot port that is down is named, and the node is still wired.
    passed = rules.decide(ports, expired=True) is rules.Verdict.PASSED
    word = 'wired' if passed and not lines else 'not wired'
    return word, [*lines, *node_ports.of_ports(line, ports)]


def _next_steps(view: NodeView) -> str:
    failure = view.failure
    recovery = _RECOVERY.get(view.node.state, 'Then repeat the operation.')
    if failure and failure.boot:
        return f'{boot_text.advice(failure.boot.script)} {recovery}'
    if not (failure and failure.hold):
        return view.history.missing or _NOT_A_HOLD
    known = {str(cause): cause for cause in rules.Cause}
    advice = explain.advice(known.get(failure.hold.cause or ''))
    if failure.hold.phase is needs.Phase.REQUESTED:
        # That advice is for ports. The error has advice for other resources.
        advice = 'Do as the error says.'
    switches = sorted(
        {s for port in last_hold.blamed(failure.hold) for s in port.switches}
    )
    steps = (
        _BY_OUTCOME.get(failure.hold.outcome, advice),
        switches
        and f'"report" shows whether others fail on {", ".join(switches)}.',
        recovery,
    )
    return ' '.join(str(step) for step in steps if step)


class Fact(NamedTuple):
    section: str
    field: str
    value: object


def facts(view: NodeView) -> Iterator[Fact]:
    sections = {'Node': _node(view)}
    for number, subject in enumerate(view.subjects, 1):
        noun = kinds.TRAITS[subject.kind].noun if subject.kind else 'Resource'
        sections[f'{noun} {number}'] = _port(view, subject)
    sections |= {
        'Unproven': (('Link', f'{f.link}: {f.detail}') for f in view.unproven),
        'Hold': _hold(view),
        'Boot': _boot(view),
        'Timeline': _timeline(view),
        'Diagnosis': _diagnosis(view),
    }
    for section, fields in sections.items():
        for field, value in fields:
            if value not in (None, ''):
                yield Fact(section, field, value)


def page(rows: Iterable[Sequence[object]], width: int) -> Iterator[str]:
    """Lay the facts out as text. With a width below 1, nothing wraps."""
    for section, group in itertools.groupby(rows, lambda row: row[0]):
        yield str(section)
        for _, field, value in group:
            yield _line(str(field), str(value), width)


def _line(field: str, value: str, width: int) -> str:
    head = f'  {field:{_FIELD_WIDTH}} '
    if width < 1:
        return head + value
    return textwrap.fill(
        value,
        max(width, _NARROWEST),
        initial_indent=head,
        subsequent_indent=' ' * (_FIELD_WIDTH + 3),
        # Never split an id, so that it can be copied.
        break_on_hyphens=False,
        break_long_words=False,
    )


def _node(view: NodeView) -> _Fields:
    node, wanted = view.node, view.wanted
    yield 'Name', node.name
    yield 'UUID', node.uuid
    yield 'State', node.state
    yield 'Since', node.since and hold_stats.stamp(node.since)
    if node.maintenance:
        yield 'Maintenance', history.safe(node.maintenance_reason or 'on')
    yield 'Interface', node.interface
    if wanted:
        yield 'Needs', _needs(wanted.phase)
    elif ended := view.failure and (view.failure.hold or view.failure.boot):
        yield 'Needs', f'{_needs(ended.phase)}, to try again'
    else:
        yield 'Needs', 'no Neutron port at present'


def _needs(phase: needs.Phase) -> str:
    if phase is needs.Phase.REQUESTED:
        return 'what a step or a driver has asked for'
    return f'its {phase} ports ready'


def _port(view: NodeView, subject: PortView) -> _Fields:
    port = view.described.get(subject.id or '')
    key = kinds.key(subject.kind or kinds.Kind.PORT, subject.id or '')
    seen = port.observation if port else (view.seen or {}).get(key)
    yield 'Id', subject.id or 'none yet'
    yield 'NIC' if subject.kind is kinds.Kind.PORT else 'Label', subject.label
    need = subject.need and _NEEDS[subject.need]
    yield 'Need', explain.stake(subject.stake) or need
    if subject.id and (subject.kind or seen):
        yield 'Status', _status(view, seen)
    # Prefer the link in Neutron's port, as the drivers act on that one.
    on_record = subject.nic.links if subject.nic else ()
    named = port.links if port and port.links else on_record
    yield 'Switch', ', '.join(filter(None, map(explain.switch, named)))
    yield 'Switch port', ', '.join(str(x.get('port_id', '')) for x in named)
    before = _in_last_hold(view, subject)
    drivers = ', '.join(seen.drivers) if seen else ''
    yield 'Driver', drivers or (before and before.driver)
    if before:
        state = ', '.join(filter(None, (before.state, before.cause)))
        tries = '1 try' if before.tries == 1 else f'{before.tries} tries'
        yield 'Last hold', f'{state}, after {before.seconds:.1f} s and {tries}'


def _status(view: NodeView, seen: rules.Observation | None) -> str:
    if seen is None:
        return 'unknown' if view.outage else 'not in Neutron any more'
    parts = [seen.status, '' if seen.admin_state_up else 'disabled']
    if seen.host is not None:
        here = seen.host.lower() == view.node.uuid
        host = 'this node' if here else seen.host or 'no host'
        parts += [f'on {host}', f'vif_type {seen.vif_type}']
    return ', '.join(filter(None, parts))


def _in_last_hold(
    view: NodeView, subject: PortView
) -> summary.PortTiming | None:
    hold = view.history.hold
    for port in hold.ports if hold else ():
        if (port.id, port.label) == (subject.id, subject.label):
            return port
    return None


def _hold(view: NodeView) -> _Fields:
    """The hold that is going on, or else the last."""
    if live := view.wanted and view.wanted.hold:
        yield 'Phase', live.phase
        yield 'Outcome', f'none yet ({live.stage})'
        yield (
            'Began',
            hold_stats.stamp(live.began or live.since),
        )
        yield 'Deadline', hold_stats.stamp(live.deadline)
        yield 'Proofs', ', '.join(sorted(live.required_proofs))
        yield 'Conductor', live.owner
        if live.boot:
            yield 'Repeats', f'a silent boot, for try {live.boot.number + 1}'
    elif last := view.history.hold:
        yield 'Phase', last.phase
        yield 'Outcome', last.outcome
        yield 'Began', hold_stats.stamp(last.began)
        yield 'Seconds', round(last.total, 1)
        yield 'Tries', last.tries
    else:
        yield 'Outcome', view.history.missing or _NO_HOLD


def _boot(view: NodeView) -> _Fields:
    """The boot that is going on, or else the last.

    Its fields are named unlike the Hold's, as scripts look for those.
    """
    if live := node_ports.live_boot(view.node):
        boot = live.current_boot
        yield 'Network', live.phase
        yield 'Result', f'none yet ({live.stage})'
        yield 'Powered on', hold_stats.stamp(boot.began)
        yield 'Try', boot.number
        yield 'Script', boot.script
        yield 'Silent', f'{node_ports.silent_for(boot, view.now)} s'
        yield 'Watched by', live.owner
    elif last := view.history.boot:
        yield 'Network', last.phase
        yield 'Result', last.outcome
        yield 'Powered on', hold_stats.stamp(last.began)
        yield 'Try', last.number
        yield 'Script', last.script
        yield 'Took', f'{last.total:.0f} s'


def _timeline(view: NodeView) -> _Fields:
    last = view.history
    if live := view.wanted and view.wanted.hold:
        began = live.began or live.since
        start = began.replace(microsecond=0)
        entries = [e for e in last.after if e.at >= start and not e.timing]
        events = [(began, f'The {live.phase} hold began.')]
        events += _events(entries)
    elif last.hold:
        events = [*_milestones(last.hold, _events(last.during))]
        events += _remarks(last.hold, last.after)
        events += _events(last.after)
    else:
        events = _events(last.after)[-_MOST_EVENTS:]
    # Sort by whole seconds, as MySQL drops the fractions. Ties keep their
    # order.
    events.sort(key=lambda event: event[0].replace(microsecond=0))
    if (extra := len(events) - _MOST_EVENTS) > 1:
        half = _MOST_EVENTS // 2
        events[half:-half] = [(events[half][0], f'({extra} more entries)')]
    day = events[0][0].date() if events else None
    for at, text in events:
        at = at.astimezone(datetime.timezone.utc)
        dated = at.date() != day or not (live or last.hold)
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
        # Unless the Hold passed, some port or proof never became ready.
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


def _events(entries: Sequence[history.Entry]) -> list[_Event]:
    return [
        (e.at, _words(e))
        for e in entries
        if e.timing or e.boot or e.is_note or e.is_error
    ]


def _words(entry: history.Entry) -> str:
    if entry.timing:
        return summary.sentence(entry.timing)
    boot = entry.boot
    return history.safe(boot_summary.sentence(boot) if boot else entry.text)


def _diagnosis(view: NodeView) -> _Fields:
    word, lines = verdict(view)
    yield 'Verdict', word
    for line in lines:
        which = line.link or line.port
        yield 'Cause', f'{which}: {line.cause}' if which else line.cause
    for advice in dict.fromkeys(line.advice for line in lines):
        yield 'Next', advice
    if view.unproven:
        yield 'Next', 'See to the links under "Unproven".'
    elif not lines:
        yield 'Next', 'Nothing: Neutron and node history show no fault.'

"""Put one node's case into facts, in the order in which people read them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import datetime
import itertools
import textwrap
from typing import Any, NamedTuple

from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.nodes import case as cases
from ironic_neutron_sync.cli.nodes import period
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import summary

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


class Fact(NamedTuple):
    section: str
    field: str
    value: object


def facts(case: cases.Case) -> Iterator[Fact]:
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


def _node(case: cases.Case) -> _Fields:
    node, wanted = case.node, case.wanted
    yield 'Name', node.name
    yield 'UUID', node.uuid
    yield 'State', node.state
    yield 'Since', node.since and period.stamp(node.since)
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


def _port(case: cases.Case, subject: cases.Subject) -> _Fields:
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


def _status(case: cases.Case, seen: rules.Observation | None) -> str:
    if seen is None:
        return 'unknown' if case.outage else 'not in Neutron any more'
    parts = [seen.status, '' if seen.admin_state_up else 'disabled']
    if seen.host is not None:
        here = seen.host.lower() == case.node.uuid
        host = 'this node' if here else seen.host or 'no host'
        parts += [f'on {host}', f'vif_type {seen.vif_type}']
    return ', '.join(filter(None, parts))


def _last_time(
    case: cases.Case, subject: cases.Subject
) -> summary.PortTiming | None:
    hold = case.history.hold
    for port in hold.ports if hold else ():
        if (port.id, port.label) == (subject.id, subject.label):
            return port
    return None


def _hold(case: cases.Case) -> _Fields:
    """The hold that is going on, or else the last."""
    if live := case.wanted and case.wanted.hold:
        yield 'Phase', live.phase
        yield 'Outcome', f'none yet ({live.stage})'
        yield 'Began', live.since and period.stamp(live.began or live.since)
        yield 'Deadline', period.stamp(live.deadline)
        yield 'Proofs', ', '.join(sorted(live.required_proofs))
        yield 'Conductor', live.owner
    elif last := case.history.hold:
        yield 'Phase', last.phase
        yield 'Outcome', last.outcome
        yield 'Began', period.stamp(last.began)
        yield 'Seconds', round(last.total, 1)
        yield 'Tries', last.tries
    else:
        yield 'Outcome', case.history.missing or _NO_HOLD


def _timeline(case: cases.Case) -> _Fields:
    past = case.history
    if (live := case.wanted and case.wanted.hold) and live.since:
        began = live.began or live.since
        start = began.replace(microsecond=0)
        entries = [e for e in past.after if e.at >= start and not e.timing]
        events = [(began, f'The {live.phase} hold began.')]
        events += _told(entries)
    elif past.hold:
        events = [*_milestones(past.hold, _told(past.during))]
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


def _told(entries: Sequence[history.Entry]) -> list[_Event]:
    return [
        (
            e.at,
            summary.sentence(e.timing) if e.timing else history.safe(e.text),
        )
        for e in entries
        if e.timing or e.is_note or e.is_error
    ]


def _diagnosis(case: cases.Case) -> _Fields:
    word, lines = cases.verdict(case)
    yield 'Verdict', word
    for line in lines:
        which = line.link or line.port
        yield 'Cause', f'{which}: {line.cause}' if which else line.cause
    for advice in dict.fromkeys(line.advice for line in lines):
        yield 'Next', advice
    if not lines:
        yield 'Next', "Nothing: the node's wiring needs no attention."

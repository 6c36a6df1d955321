"""``explain``: describe a node, with the diagnosis first."""

from collections.abc import Iterable, Iterator, Sequence
import datetime
import itertools
import re
from typing import NamedTuple

from ironic_neutron_sync.cli import layout
from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.nodes import diagnosis
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import node_view
from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import summary

_NEEDS = {
    rules.Need.REQUIRED: 'required',
    rules.Need.ANY: 'can boot the node, and one such port is enough',
    rules.Need.OPTIONAL: 'optional',
}
_NO_HOLD = (
    'Node history has no wait for ports. If the node has booted, it was not '
    'gated, or [conductor]node_history is off.'
)
# The longest timeline. Failed power syncs could otherwise bury the Hold.
_MOST_EVENTS = 20
_PROOFS = {
    proofs.Proof.PORT_STATUS: 'ACTIVE ports',
    proofs.Proof.SUBPORTS: 'ACTIVE subports',
    proofs.Proof.TRUSTED_DRIVERS: 'a trusted driver',
    proofs.Proof.RESOURCE_STATUS: 'the status that a step asked for',
    proofs.Proof.OVN: "OVN's flows for the boot file",
    proofs.Proof.LINKS: 'a bind on each link that a tenant had or will need',
    proofs.Proof.BOOT: 'a sign of the boot',
}
_SENTENCE_END = re.compile(r'(?<=\.) (?=[A-Z"])')

_View = node_view.NodeView
_Event = tuple[datetime.datetime, str]


class Field(NamedTuple):
    name: str
    value: object
    #: Another line has it too, so only a script needs it.
    repeats: bool = False


class Fact(NamedTuple):
    section: str
    field: str
    value: object


_Fields = Iterator[Field]


def facts(view: _View, once: bool = False) -> Iterator[Fact]:
    """:param once: leave out what another line says already."""
    word, lines = diagnosis.verdict(view)
    sections = {
        'Diagnosis': _diagnosis(view, word, lines),
        'Node': _node(view),
    }
    for number, subject in enumerate(view.subjects, 1):
        noun = kinds.TRAITS[subject.kind].noun if subject.kind else 'Resource'
        sections[f'{noun} {number}'] = _port(view, subject)
    sections |= {
        'Hold': _hold(view),
        'Boot': _boot(view),
        'Timeline': _timeline(view, [line.cause for line in lines]),
    }
    for section, fields in sections.items():
        for name, value, repeats in fields:
            if value not in (None, '') and not (once and repeats):
                yield Fact(section, name, value)


def page(rows: Iterable[Sequence[object]], width: int) -> Iterator[str]:
    for title, group in itertools.groupby(rows, lambda row: row[0]):
        yield from layout.section(str(title), (r[1:] for r in group), width)


def _diagnosis(
    view: _View, word: str, lines: Sequence[node_ports.Reason]
) -> _Fields:
    yield Field('Verdict', word)
    advice = ' '.join(diagnosis.next_steps(view, lines))
    steps = dict.fromkeys(_SENTENCE_END.split(advice))
    for line in lines:
        # An error has advice of its own, which "Next" gives.
        cause = ' '.join(
            each
            for each in _SENTENCE_END.split(line.cause)
            if f'{each.removesuffix(".")}.' not in steps
        )
        which = line.link or line.port
        yield Field('Cause', f'{which}: {cause}' if which else cause)
    yield Field('Next', ' '.join(steps))
    yield Field('Rests on', diagnosis.basis(view, word))


def _node(view: _View) -> _Fields:
    node, wanted = view.node, view.wanted
    yield Field('Name', node.name)
    yield Field('UUID', node.uuid, node.uuid == node.name)
    yield Field('Instance', node.instance)
    yield Field('State', node.state)
    yield Field('Since', node.since and history.stamp(node.since))
    if node.maintenance:
        reason = history.safe(node.maintenance_reason or 'on')
        yield Field('Maintenance', reason, diagnosis.is_paused(node))
    yield Field('Interface', node.interface)
    yield Field('Overrides', findings.overrides(node))
    if wanted:
        yield Field('Needs', _needs(wanted.phase))
    elif ended := view.failure and (view.failure.hold or view.failure.boot):
        yield Field('Needs', f'{_needs(ended.phase)}, to try again')
    else:
        yield Field('Needs', 'no Neutron port at present')
    shown = {subject.label for subject in view.subjects}
    for nic in view.nics:
        if not (nic.is_portgroup or nic.label in shown):
            yield Field('NIC', nic.label + ', in a bond' * nic.in_portgroup)


def _needs(phase: needs.Phase) -> str:
    if phase is needs.Phase.REQUESTED:
        return 'what a step or a driver has asked for'
    return f'its {phase} ports ready'


def _port(view: _View, subject: node_view.PortView) -> _Fields:
    port = view.described.get(subject.id or '')
    key = kinds.key(subject.kind or kinds.Kind.PORT, subject.id or '')
    seen = port.observation if port else (view.seen or {}).get(key)
    yield Field('Id', subject.id or 'not created')
    is_port = subject.kind is kinds.Kind.PORT
    yield Field('NIC' if is_port else 'Label', subject.label)
    need = subject.need and _NEEDS[subject.need]
    yield Field('Need', explain.stake(subject.stake) or need)
    if subject.id and (subject.kind or seen):
        yield Field('Status', _status(view, seen))
    # Prefer the link in Neutron's port, as the drivers act on that one.
    on_record = subject.nic.links if subject.nic else ()
    named = port.links if port and port.links else on_record
    same = explain.cabling(None, named) in subject.label
    switches = filter(None, map(explain.switch, named))
    yield Field('Switch', ', '.join(switches), same)
    numbers = (str(link.get('port_id', '')) for link in named)
    yield Field('Switch port', ', '.join(numbers), same)
    before = _in_last_hold(view, subject)
    drivers = ', '.join(seen.drivers) if seen else ''
    yield Field('Driver', drivers or (before and before.driver))
    if before:
        ready = 'ready' if before.state == rules.State.READY else 'not ready'
        tries = summary.tries(before.tries)
        yield Field(
            'Last hold', f'{ready} after {before.seconds:.1f} s and {tries}'
        )


def _status(view: _View, seen: rules.Observation | None) -> str:
    if seen is None:
        return 'unknown' if view.outage else 'not in Neutron any more'
    parts = [seen.status, '' if seen.admin_state_up else 'disabled']
    if seen.vif_type == 'binding_failed':
        parts.append('accepted by no mechanism driver')
    elif seen.host:
        here = seen.host.lower() == view.node.uuid
        parts.append(f'bound to {"this node" if here else seen.host}')
    elif seen.host is not None:
        parts.append('not bound')
    return ', '.join(filter(None, parts))


def _in_last_hold(
    view: _View, subject: node_view.PortView
) -> summary.PortTiming | None:
    hold = view.history.hold
    for port in hold.ports if hold else ():
        if (port.id, port.label) == (subject.id, subject.label):
            return port
    return None


def _hold(view: _View) -> _Fields:
    """The hold that is going on, or else the last, which the timeline has."""
    if live := view.wanted and view.wanted.hold:
        awaited = (_PROOFS[name] for name in sorted(live.required_proofs))
        yield Field('Phase', live.phase, True)
        yield Field('Outcome', 'still waiting', True)
        yield Field('Began', history.stamp(live.began or live.since), True)
        yield Field('Proofs', ', '.join(sorted(live.required_proofs)), True)
        yield Field('Waits for', ', '.join(awaited))
        yield Field('Deadline', history.stamp(live.deadline))
        yield Field('Conductor', live.owner)
        if live.boot:
            number = live.boot.number + 1
            yield Field('Repeats', f'a silent boot, for try {number}')
    elif last := view.history.hold:
        yield Field('Phase', last.phase, True)
        yield Field('Outcome', last.outcome, True)
        yield Field('Began', history.stamp(last.began), True)
        yield Field('Seconds', round(last.total, 1), True)
        yield Field('Tries', last.tries, True)
    else:
        yield Field('Outcome', view.history.missing or _NO_HOLD)


def _boot(view: _View) -> _Fields:
    """The boot that is going on, or else the last.

    Its fields are named unlike the Hold's, as scripts look for those.
    """
    if live := node_ports.live_boot(view.node):
        boot = live.current_boot
        yield Field('Network', live.phase)
        yield Field('Result', 'still booting', True)
        yield Field('Powered on', history.stamp(boot.began))
        yield Field('Try', boot.number)
        yield Field('Script', boot.script, True)
        yield Field('Silent', f'{node_ports.silent_for(boot, view.now)} s')
        yield Field('Watched by', live.owner)
    elif last := view.history.boot:
        told = any(entry.boot is last for entry in view.history.after)
        yield Field('Network', last.phase, told)
        yield Field('Result', last.outcome, told)
        yield Field('Powered on', history.stamp(last.began), told)
        yield Field('Try', last.number, told)
        yield Field('Script', last.script, told)
        yield Field('Took', f'{last.total:.0f} s', told)


def _timeline(view: _View, causes: Sequence[str]) -> _Fields:
    last = view.history
    if live := view.wanted and view.wanted.hold:
        began = live.began or live.since
        start = began.replace(microsecond=0)
        entries = [e for e in last.after if e.at >= start and not e.timing]
        events = [(began, f'{summary.subject(live.phase)} began.')]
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
    day, before = None, None
    for at, text in events:
        at = at.astimezone(datetime.timezone.utc)
        told = any(text.removesuffix('.') in cause for cause in causes)
        if at.date() != day and not told:
            day = at.date()
            yield Field('Date', f'{day}, with times in UTC')
        first, *rest = _SENTENCE_END.split(text)
        short = ' '.join(['The same again.', *rest])
        yield Field(f'{at:%H:%M:%S}', short if first == before else text, told)
        before = None if told else first


def _milestones(
    hold: summary.Summary, notes: Sequence[_Event]
) -> Iterator[_Event]:
    def at(seconds: float) -> datetime.datetime:
        return hold.began + datetime.timedelta(seconds=seconds)

    yield hold.began, f'{summary.subject(hold.phase)} began.'
    asked = f'The first requests to Neutron took {hold.bind:.1f} s.'
    yield at(hold.bind), asked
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
    ending = summary.ENDINGS[hold.outcome]
    yield hold.ended, f'After {hold.total:.1f} s, the wait {ending}.'


def _remarks(
    hold: summary.Summary, after: Sequence[history.Entry]
) -> Iterator[_Event]:
    """The summary's note and error, unless another line has them already."""
    shown = [entry.text for entry in after]
    for text in hold.note, hold.error:
        if text and all(
            text.removesuffix('.') not in other for other in shown
        ):
            yield hold.ended, history.safe(text)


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

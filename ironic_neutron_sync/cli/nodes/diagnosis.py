"""``explain``: the verdict on one node, its causes and the next steps."""

from collections.abc import Iterator, Sequence
import shlex

from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import last_hold
from ironic_neutron_sync.cli.nodes import node_ports
from ironic_neutron_sync.cli.nodes import node_search
from ironic_neutron_sync.cli.nodes import node_view
from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import boot_text
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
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
    'History has no failed wait for Neutron behind this error, so go by its '
    "words and the conductor's log."
)
_ON_THE_AGENT = ('wait call-back', 'clean wait', 'rescue wait', 'service wait')
_STRAY = ('still-bound', 'left-behind', 'holds-mac')
_RECOVERY = {
    'deploy failed': 'Then deploy again, or undeploy.',
    'clean failed': 'Then "manage" the node, and clean it again.',
    'inspect failed': 'Then inspect it again.',
    'error': 'Then undeploy again.',
}


_View = node_view.NodeView


def verdict(view: _View) -> tuple[str, list[node_ports.Reason]]:
    """One word, and a line for each thing that is wrong."""
    node = view.node
    line = node_ports.Reason(node.name, None)
    word, lines = _judge(view)
    if is_paused(node):
        word, lines = 'waiting', list(node_ports.of_pause(line, node))
    elif booting := node_ports.of_boot(node, view.now):
        word, lines = 'booting', [*booting, *lines]
    elif not view.departure:
        lines += (_of_the_past(line, each) for each in _earlier(view, word))
    if view.departure:
        lines[:0] = _of_departure(line, view.departure)
    named = {each.port for each in lines} - {None}
    settings = findings.of_overrides(node)
    for found in *view.doubts, *view.problems, *settings:
        if found.port not in named and found.problem != findings.OVERRIDE:
            lines.append(_of_finding(line, found))
    return word, lines


def next_steps(view: _View, lines: Sequence[node_ports.Reason]) -> list[str]:
    steps = [line.advice for line in lines if line.advice]
    if not lines:
        return [_all_clear(view)]
    if not view.failure:
        return steps
    return [
        *(steps or [view.history.missing or _NOT_A_HOLD]),
        *['Unset maintenance.'] * view.node.maintenance,
        _RECOVERY.get(view.node.state, 'Then repeat the operation.'),
    ]


def is_paused(node: inventory.ApiNode) -> bool:
    """In maintenance, Ironic also ignores the agent's heartbeats."""
    waits = node.state in _ON_THE_AGENT or node_ports.parked_in(node)
    return node.maintenance and bool(waits)


def _all_clear(view: _View) -> str:
    """The next step for a node against which nothing was found."""
    node = view.node
    read = (
        'Neutron shows'
        if view.history.missing
        else 'Neutron and node history show'
    )
    if node.maintenance:
        return (
            f'{read} no fault, but the node is in maintenance. '
            f'{node_ports.paused(node)[1]}'
        )
    if node.state != 'active' or node.family != 'neutron':
        return f'Nothing: {read} no fault.'
    return (
        f'{read} no fault. If the server has no network, its switch may have '
        f'lost its settings: {node_ports.rewire([node])} sets them again.'
    )


def basis(view: _View, word: str) -> str:
    """What a good verdict rests on."""
    if word == 'idle':
        both = "Ironic's and Neutron's records"
        records = both if view.node.managed else "Ironic's record"
        return f'{records}. No switch was read.'
    if word != 'wired' or not view.wanted:
        return ''
    parts = ["Neutron's record of its ports. No switch was read."]
    hold, boot = view.history.hold, view.history.boot
    ids = {port.port_id for port in view.wanted.ports}
    if not (hold and ids & {port.id for port in hold.ports}):
        hold = None
    # A note may say that a port was exempt from the proof.
    if (
        hold
        and proofs.Proof.OVN in hold.proofs
        and not (hold.note or hold.error)
    ):
        parts.append(
            f'At {_ended(hold)}, OVN was proven to serve the boot file.'
        )
    booted = boot and boot.outcome is boot_summary.BootOutcome.BOOTED
    if hold and boot and booted and boot.began >= hold.began:
        parts.append(
            f'At {_ended(boot)}, it was seen to boot over one of them.'
        )
    elif not view.history.missing:
        parts.append('No boot over these ports was seen.')
    return ' '.join(parts)


def _ended(past: summary.Summary | boot_summary.BootSummary) -> str:
    return history.stamp(past.ended)


def _earlier(
    view: _View, word: str
) -> Iterator[summary.Summary | boot_summary.BootSummary]:
    """A failure counts against the node until another try has got through."""
    hold, boot = view.history.hold, view.history.boot
    if hold and hold.error and word in ('wired', 'idle'):
        yield hold
    if boot and boot.error and not (view.failure and view.failure.boot):
        yield boot


def _of_departure(
    line: node_ports.Reason, departure: node_search.Departure
) -> Iterator[node_ports.Reason]:
    yield line.because(
        'What you asked for has left this node. The verdict is about the node '
        'as it is now.',
        '',
    )
    if departure.last.error:
        yield _of_the_past(line, departure.last)
    elif error := departure.error:
        text = f'At {history.stamp(error.at)}: {history.safe(error.text)}'
        yield line.because(text, _NOT_A_HOLD)
    else:
        text = f'Its last wait here passed by {_ended(departure.last)}.'
        yield line.because(text, 'No error followed, so look elsewhere.')


def _of_the_past(
    line: node_ports.Reason, past: summary.Summary | boot_summary.BootSummary
) -> node_ports.Reason:
    if isinstance(past, summary.Summary):
        what, advice = 'A wait failed', _after_hold(past)
    else:
        what, advice = 'A boot stayed silent', boot_text.advice(past.script)
    return line.because(
        f'{what} at {_ended(past)}: {history.safe(past.error)}', advice
    )


def _of_finding(
    line: node_ports.Reason, found: findings.Finding
) -> node_ports.Reason:
    link = f'Port {found.port} ({found.link})' if found.port else found.link
    advice = found.advice
    if found.problem in _STRAY:
        # A repair's safety depends on other nodes, which only audit reads.
        advice = (
            f'"ironic-neutron-sync audit {shlex.quote(line.node)} --fix" '
            'tells whether a repair is safe.'
        )
    return line._replace(link=link).because(found.cause, advice)


def _judge(view: _View) -> tuple[str, list[node_ports.Reason]]:
    node, wanted = view.node, view.wanted
    line = node_ports.Reason(node.name, None)
    if view.failure:
        return 'failed', [
            line.because(view.failure.text, _after_failure(view, view.failure))
        ]
    if node_ports.may_wait(node) and (
        lines := list(node_ports.reasons(node, view.nics, view.seen, view.now))
    ):
        return 'waiting', lines
    if view.outage:
        return 'unknown', [line.because(view.outage, '')]
    if node_ports.is_hidden(node):
        return 'unknown', [line.because(node_ports.REDACTED, '')]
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
    line = line._replace(phase=str(wanted.phase))
    return word, [*lines, *node_ports.of_ports(line, ports)]


def _after_failure(view: _View, failure: last_hold.NodeFailure) -> str:
    if failure.boot:
        return boot_text.advice(failure.boot.script)
    if any(_is_gone(view, nic) for nic in view.nics):
        return node_ports.VIF_GONE
    return _after_hold(failure.hold) if failure.hold else ''


def _is_gone(view: _View, nic: inventory.ApiNic) -> bool:
    """Whether a NIC has a VIF on record that Neutron has no more."""
    vif = nic.vifs.get(needs.Phase.TENANT)
    shown = any(subject.id == vif for subject in view.subjects)
    return (
        bool(vif and shown and not view.outage) and vif not in view.described
    )


def _after_hold(hold: summary.Summary) -> str:
    known = {str(cause): cause for cause in rules.Cause}
    advice = explain.advice(known.get(hold.cause or ''))
    if hold.phase is needs.Phase.REQUESTED:
        # That advice is for ports. The error has advice for other resources.
        advice = 'Do as the error says.'
    advice = _BY_OUTCOME.get(hold.outcome, advice)
    ports = last_hold.failed_at_switch(hold)
    if switches := sorted({name for p in ports for name in p.switches}):
        advice += (
            f' "report" shows whether others fail on {", ".join(switches)}.'
        )
    return advice.strip()

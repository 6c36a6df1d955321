"""Find a node's last Hold and boot in its history, and why the node failed."""

from collections.abc import Iterable, Sequence
import dataclasses
import datetime
import itertools

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.model import tenant_text

#: The outcomes of a Hold that did not fail.
PASSED = (summary.Outcome.PASSED, summary.Outcome.DEGRADED)

# Enough to get past weeks of failed power syncs.
_MOST_ENTRIES = 1000
# Errors of these types fail no operation. A power action's error has no type.
_BACKGROUND = ('', 'monitoring', 'console', 'conductor')
# The limits below are only for errors that no summary names.
# Ironic's clean-up can take this long, before or after it records an error.
_CLEAN_UP = datetime.timedelta(minutes=10)
# Ironic can record an error this long after it has changed the state.
_LATE_ERROR = datetime.timedelta(seconds=10)
# Two of Ironic's handlers can record one error, this far apart.
_SAME_ERROR = datetime.timedelta(seconds=2)
# Causes that come from a user, Neutron or OVN, and not from the switch.
_NOT_THE_SWITCH = (
    rules.Cause.DELETED,
    rules.Cause.DISABLED,
    rules.Cause.OTHER_HOST,
    rules.Cause.HIDDEN,
    rules.Cause.UNREAD,
    rules.Cause.UNPROVEN,
    rules.Cause.DISPROVEN,
)
_NO_CAUSE = 'Neither last_error nor node history says why.'


@dataclasses.dataclass(frozen=True)
class LastHold:
    hold: summary.Summary | None = None
    #: The entries written during that Hold, and after it. Oldest first.
    during: Sequence[history.Entry] = ()
    after: Sequence[history.Entry] = ()
    #: Why the history could not be read.
    missing: str | None = None
    #: The last boot that has ended, if it came after that Hold or led to it.
    boot: boot_summary.BootSummary | None = None


@dataclasses.dataclass(frozen=True)
class NodeFailure:
    """Why a node is in a failed state."""

    text: str
    #: The Hold that failed the node; None if something else did.
    hold: summary.Summary | None = None
    #: The boot whose silence failed it, and the ports that it could boot over.
    boot: boot_summary.BootSummary | None = None
    boot_ports: Sequence[summary.PortTiming] = ()


def read(ironic: ironic_api.Ironic, node: inventory.ApiNode) -> LastHold:
    """Never raises, as the node's own record is still worth showing."""
    try:
        entries = ironic.history(node.uuid)
        return _split(itertools.islice(entries, _MOST_ENTRIES))
    except failures.CommandError as failure:
        return LastHold(missing=str(failure))


def _split(newest_first: Iterable[history.Entry]) -> LastHold:
    hold, boot = None, None
    during: list[history.Entry] = []
    after: list[history.Entry] = []
    for entry in newest_first:
        boot = boot or entry.boot
        if hold:
            earlier = entry.at < hold.began.replace(microsecond=0)
            if entry.timing or (earlier and boot):
                break
            if not earlier:
                during.insert(0, entry)
        elif isinstance(entry.timing, summary.Summary):
            hold = entry.timing
        else:
            after.insert(0, entry)
    return LastHold(hold and _upgraded(hold, after), during, after, boot=boot)


def error_after(
    newest_first: Iterable[history.Entry],
    ended: summary.Summary | boot_summary.BootSummary,
) -> history.Entry | None:
    """The first failure after a Hold or a boot, and before the next Hold."""
    found = None
    for entry in newest_first:
        if ended in (entry.timing, entry.boot):
            break
        if entry.timing:
            found = None
        elif entry.is_error and entry.kind not in _BACKGROUND:
            found = entry
    return found


def went_on(hold: summary.Summary) -> bool:
    """Whether the conductor let the node go on, in whichever mode."""
    # An interrupted operation may start over.
    interrupted = hold.outcome is summary.Outcome.INTERRUPTED
    warned = bool(hold.error) and not interrupted
    return not hold.reported and (hold.outcome in PASSED or warned)


def blamed(hold: summary.Summary) -> list[summary.PortTiming]:
    """The ports that were not ready through their own fault, worst first."""
    states = {rules.State.FAILED}
    # After any other outcome, a pending port may only have lacked time.
    if hold.outcome in (summary.Outcome.TIMED_OUT, summary.Outcome.DEGRADED):
        states.add(rules.State.PENDING)
    ports = [port for port in hold.ports if port.state in states]
    return sorted(ports, key=lambda port: port.cause != hold.cause)


def failed_at_switch(hold: summary.Summary) -> list[summary.PortTiming]:
    return [port for port in blamed(hold) if port.cause not in _NOT_THE_SWITCH]


def failure(node: inventory.ApiNode, last: LastHold) -> NodeFailure:
    """Say why a node is in its failed state."""
    if lost := _lost_boot(node, last):
        return lost
    hold = last.hold
    if hold and (text := _recorded(node, hold.reported, last.after)):
        return NodeFailure(_in_full(hold.error, text), hold)
    return NodeFailure(
        history.safe(
            _other_error(node, last.after) or last.missing or _NO_CAUSE
        )
    )


def _lost_boot(node: inventory.ApiNode, last: LastHold) -> NodeFailure | None:
    boot = last.boot
    if not boot or boot.outcome is not boot_summary.BootOutcome.LOST:
        return None
    after = list(itertools.dropwhile(lambda e: e.boot is not boot, last.after))
    text = _recorded(node, boot.error.rstrip('.'), after)
    text = text or _recorded(node, tenant_text.NO_BOOT, after)
    if not (after and text):
        return None
    wired = last.hold if last.hold and last.hold.phase is boot.phase else None
    ports = [
        port
        for port in (wired.ports if wired else ())
        if port.label in boot.labels
    ]
    # The error says how long ago the power-on was, so say when that was.
    text = f'At {history.stamp(boot.ended)}: {_in_full(boot.error, text)}'
    return NodeFailure(text, None, boot, ports)


def _in_full(whole: str, recorded: str) -> str:
    """If the node has an instance, Ironic got only the tenant's short text."""
    whole, text = history.safe(whole).removesuffix('.'), history.safe(recorded)
    return text if whole in text else f'{whole}.'


def _recorded(
    node: inventory.ApiNode, reported: str, after: Sequence[history.Entry]
) -> str | None:
    """Ironic's record of an error of ours, if no failure has followed it."""
    if not reported:
        return None
    found, noted = None, False
    for entry in after:
        # Many failures give a tenant the same text. But the plugin writes a
        # note before each, so a note between two errors shows a new failure.
        if entry.is_error and reported in entry.text and not noted:
            found = entry.text
        elif found and entry.is_error and entry.kind not in _BACKGROUND:
            return None
        noted = noted or bool(found and entry.is_note)
    # A last_error that is not in history shows that history missed a failure.
    error = node.last_error
    if error and all(error != entry.text for entry in after):
        return error if reported in error else None
    return found


def _other_error(
    node: inventory.ApiNode, entries: Sequence[history.Entry]
) -> str | None:
    """The error that Ironic recorded when the node entered its state.

    History comes first, as a power sync clears or replaces ``last_error``.
    """
    for entry in reversed(entries):
        if entry.is_error and (
            not node.since
            or node.since - _CLEAN_UP <= entry.at <= node.since + _LATE_ERROR
        ):
            return entry.text
    return node.last_error


def _upgraded(
    hold: summary.Summary, after: Sequence[history.Entry]
) -> summary.Summary:
    """Add ``error`` and ``reported`` to a summary from an older release.

    They are taken from the entries that the release wrote next.
    """
    if hold.outcome in PASSED or hold.error or hold.reported or hold.note:
        return hold
    errors = [entry for entry in after if entry.is_error]
    if any(isinstance(entry.timing, summary.PowerOn) for entry in after):
        return dataclasses.replace(hold, error=summary.sentence(hold))
    if not errors or errors[0].at - hold.ended >= _CLEAN_UP:
        return hold
    first = errors[0]
    *_, reported = (e.text for e in errors if e.at - first.at < _SAME_ERROR)
    if first.text in reported:
        reported = first.text
    error = reported
    if (ports := blamed(hold)) and (label := ports[0].label) not in reported:
        notes = (e.text for e in after if e.is_note and label in e.text)
        brief = f'The port on {label} was not ready ({ports[0].cause}).'
        error = next(notes, brief)
    return dataclasses.replace(hold, error=error, reported=reported)

"""What a node's history says of its last hold, and of why it failed."""

from collections.abc import Iterable, Sequence
import dataclasses
import datetime
import itertools

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import history
from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import summary

#: The outcomes after which a node goes on.
WENT_ON = (summary.Outcome.PASSED, summary.Outcome.DEGRADED)

# Enough to get past weeks of failed power syncs.
_MOST_ENTRIES = 1000
# Ports may be deleted between a hold's end, the error and the new state.
_CLEAN_UP = datetime.timedelta(minutes=10)
# Between an error and the change of state.
_MOMENT = datetime.timedelta(seconds=10)
# Between two of Ironic's handlers that each word the same error.
_AT_ONCE = datetime.timedelta(seconds=2)
_NO_CAUSE = 'Neither last_error nor node history says why.'


@dataclasses.dataclass(frozen=True)
class LastHold:
    hold: summary.Summary | None = None
    #: The entries from that hold's start to its end, and those since. Both
    #: are oldest first.
    during: Sequence[history.Entry] = ()
    after: Sequence[history.Entry] = ()
    #: Why the history could not be read.
    missing: str | None = None


@dataclasses.dataclass(frozen=True)
class NodeFailure:
    """Why a node is in a failed state."""

    text: str
    #: The hold that failed it, unless something else did.
    hold: summary.Summary | None = None

    @property
    def ports(self) -> list[summary.PortTiming]:
        return blamed(self.hold) if self.hold else []


def has_failed(node: inventory.ApiNode) -> bool:
    return node.state.endswith('failed') or node.state == 'error'


def read(ironic: ironic_api.Ironic, node: inventory.ApiNode) -> LastHold:
    """Never fails, as the node's own record is still worth showing."""
    try:
        return _of(itertools.islice(ironic.history(node.uuid), _MOST_ENTRIES))
    except failures.CommandError as failure:
        return LastHold(missing=str(failure))


def _of(newest_first: Iterable[history.Entry]) -> LastHold:
    hold = None
    during: list[history.Entry] = []
    after: list[history.Entry] = []
    for entry in newest_first:
        if hold:
            if entry.timing or entry.at < hold.began.replace(microsecond=0):
                break
            during.append(entry)
        elif isinstance(entry.timing, summary.Summary):
            hold = entry.timing
        else:
            after.append(entry)
    return LastHold(hold, during[::-1], after[::-1])


def blamed(hold: summary.Summary) -> list[summary.PortTiming]:
    """The ports that did not get there, by a fault of their own."""
    states = {rules.State.FAILED}
    # After any other end, a port may only have been cut short.
    if hold.outcome in (summary.Outcome.TIMED_OUT, summary.Outcome.DEGRADED):
        states.add(rules.State.PENDING)
    ports = [port for port in hold.ports if port.state in states]
    return sorted(ports, key=lambda port: port.cause != hold.cause)


def fault(node: inventory.ApiNode, past: LastHold) -> NodeFailure:
    """For a node that has failed."""
    errors = [
        entry
        for entry in past.after
        if entry.is_error
        and not (node.since and entry.at > node.since + _MOMENT)
    ]
    if errors and node.since and errors[-1].at < node.since - _CLEAN_UP:
        errors = []  # They are an earlier failure's; history has none of this.
    # A power sync clears last_error, or replaces it with an error of its own.
    text = history.safe(
        errors[-1].text if errors else node.last_error or _NO_CAUSE
    )
    if not (past.hold and _ended_by(past.hold, past.after, errors)):
        return NodeFailure(text)
    ports = blamed(past.hold)
    if ports and ports[0].label not in text:
        text = f'{_in_full(ports[0], past)} Ironic recorded: {text}'
    return NodeFailure(text, past.hold)


def _ended_by(
    hold: summary.Summary,
    after: Sequence[history.Entry],
    errors: Sequence[history.Entry],
) -> bool:
    """Whether the latest error is the hold's, and not a later operation's."""
    # With mode=warn the node is powered on all the same.
    if hold.outcome in WENT_ON or not errors or any(e.timing for e in after):
        return False
    first, last = errors[0], errors[-1]
    ended = hold.began + datetime.timedelta(seconds=hold.total)
    return first.at - ended < _CLEAN_UP and (
        first.text in last.text or last.at - first.at < _AT_ONCE
    )


def _in_full(port: summary.PortTiming, past: LastHold) -> str:
    """The error of a node with an instance is worded for its tenant."""
    for entry in past.after:
        if entry.is_note and port.label in entry.text:
            return history.safe(entry.text).removesuffix('.') + '.'
    return history.safe(
        f'The port on {port.label} was not ready ({port.cause}).'
    )

"""How a Hold went, as node history keeps it for ``explain`` and ``report``.

An entry is a sentence for people, then JSON. Later releases may add keys, and
a reader ignores those that it does not know. Seconds count from just before
the first bind, unless a field says otherwise.
"""

from collections.abc import Mapping
import dataclasses
import datetime
import json

from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import serializing

EVENT_TYPE = 'neutron-sync-timing'

_MARK = ' Data: '


class Outcome(enums.StrEnum):
    """These are also the names of the ``outcome`` metrics."""

    PASSED = 'passed'
    #: The node went on without some of its ports.
    DEGRADED = 'degraded'
    PORT_FAILED = 'port_failed'
    TIMED_OUT = 'timed_out'
    NEUTRON_UNAVAILABLE = 'neutron_unavailable'
    NOT_AUTHORIZED = 'not_authorized'
    #: The requests failed, and no wait began.
    BIND_FAILED = 'bind_failed'
    #: The conductor was stopped or went away, the mode was set to off, or the
    #: parked node was powered on or put into maintenance.
    INTERRUPTED = 'interrupted'


#: Each ends the sentence "The wait ...".
ENDINGS = {
    Outcome.PASSED: 'passed',
    Outcome.DEGRADED: 'passed without some of them',
    Outcome.PORT_FAILED: 'failed',
    Outcome.TIMED_OUT: 'timed out',
    Outcome.NEUTRON_UNAVAILABLE: 'got no answer from Neutron',
    Outcome.NOT_AUTHORIZED: 'was refused by Neutron',
    Outcome.BIND_FAILED: 'failed at the bind',
    Outcome.INTERRUPTED: 'was interrupted',
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class PortTiming:
    #: None for a boot port that was never created.
    id: str | None
    #: The NIC's MAC and switch ports.
    label: str
    #: A portgroup can have several.
    switches: tuple[str, ...]
    driver: str
    #: The values of ``rules.State`` and ``rules.Cause``.
    state: str
    cause: str | None
    tries: int
    #: Until it was ACTIVE, or else until the Hold ended.
    seconds: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Summary:
    attempt: str
    phase: needs.Phase
    operation: str
    outcome: Outcome
    #: The ``rules.Cause`` of the port that is most to blame, if any is.
    cause: str | None
    began: datetime.datetime
    total: float
    #: In the first requests; those that mend a port count under ``active``.
    bind: float
    #: From those until the last port was ACTIVE; None if too few were.
    active: float | None
    #: From then until each further proof held.
    proofs: Mapping[str, float]
    ports: tuple[PortTiming, ...]
    #: The ``rules.Trigger`` of the read that found the ports ready.
    woken_by: str | None = None
    #: For operators: the ports that the node went without, and what is not
    #: proven of the others.
    note: str = ''
    #: For operators: why the Hold failed, in whichever mode.
    error: str = ''
    #: The text with which the operation was failed; for a node with an
    #: instance, that is the tenant's. Empty if the node went on.
    reported: str = ''
    #: The node's ``instance_uuid``, which Nova clears after a failure.
    instance: str | None = None

    @property
    def ended(self) -> datetime.datetime:
        return self.began + datetime.timedelta(seconds=self.total)

    @property
    def tries(self) -> int:
        return max((port.tries for port in self.ports), default=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PowerOn:
    """When the BMC confirmed the power-on that followed a Hold.

    It is only logged, but history may have such entries from older releases.
    """

    attempt: str
    phase: needs.Phase
    seconds: float


def event(entry: Summary, lead: str = '') -> str:
    """The text of the entry, which can ``lead`` with further sentences."""
    return with_data(f'{lead} {sentence(entry)}'.lstrip(), entry)


def with_data(words: str, entry: object) -> str:
    words = words.replace(_MARK, ' Data - ')
    return f'{words}{_MARK}{serializing.converter.dumps(entry)}'


def data_of(text: str | None) -> dict[str, object]:
    _, mark, rest = (text or '').partition(_MARK + '{')
    return dict(json.loads('{' + rest)) if mark else {}


def subject(phase: needs.Phase) -> str:
    things = 'resources' if phase is needs.Phase.REQUESTED else 'ports'
    return f'The wait for the {phase} {things}'


def tries(count: int) -> str:
    return '1 try' if count == 1 else f'{count} tries'


def sentence(entry: Summary | PowerOn) -> str:
    if isinstance(entry, PowerOn):
        return (
            f'Powered on {entry.seconds:.1f} s after the {entry.phase} wait '
            'began.'
        )
    parts = [f'{entry.bind:.1f} s in the bind requests']
    if entry.active is not None:
        parts.append(f'{entry.active:.1f} s more to ACTIVE')
    parts += [f'{s:.1f} s more for {name}' for name, s in entry.proofs.items()]
    parts.append(tries(entry.tries))
    text = (
        f'{subject(entry.phase)} took {entry.total:.1f} s in all, and '
        f'{ENDINGS[entry.outcome]} ({", ".join(parts)}).'
    )
    # Neutron names a driver even if that has failed to reach the switch.
    ready = (port for port in entry.ports if port.state == rules.State.READY)
    drivers = ', '.join(sorted({p.driver for p in ready if p.driver}))
    return f'{text} Bound by {explain.plain(drivers)}.' if drivers else text


def parse(text: str | None) -> Summary | PowerOn | None:
    """None for an entry that is another's, cut short or damaged."""
    try:
        data = data_of(text)
        if 'outcome' in data:
            return serializing.converter.structure(data, Summary)
        return serializing.converter.structure(data, PowerOn)
    except serializing.DAMAGED:
        return None

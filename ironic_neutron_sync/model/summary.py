"""How a Hold went, as node history keeps it for ``explain`` and ``report``.

An entry is a sentence for people, then JSON. Later releases may add keys, and
a reader ignores those that it does not know. Seconds count from just before
the first bind, unless a field says otherwise.
"""

from collections.abc import Mapping
import dataclasses
import datetime
import json
from typing import Any

from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import needs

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
    #: The conductor was stopped or went away, or the mode was set to off.
    INTERRUPTED = 'interrupted'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Port:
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
    ports: tuple[Port, ...]

    @property
    def tries(self) -> int:
        return max((port.tries for port in self.ports), default=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PowerOn:
    """Follows the Summary of the same attempt, once the BMC has confirmed."""

    attempt: str
    phase: needs.Phase
    seconds: float


def event(entry: Summary | PowerOn) -> str:
    data = json.dumps(dataclasses.asdict(entry), default=str)
    return f'{sentence(entry)}{_MARK}{data}'


def sentence(entry: Summary | PowerOn) -> str:
    if isinstance(entry, PowerOn):
        return (
            f'Powered on {entry.seconds:.1f} s after the {entry.phase} hold '
            'began.'
        )
    parts = [f'{entry.bind:.1f} s in the bind']
    if entry.active is not None:
        parts.append(f'{entry.active:.1f} s more to ACTIVE')
    parts += [f'{s:.1f} s more for {name}' for name, s in entry.proofs.items()]
    parts.append('1 try' if entry.tries == 1 else f'{entry.tries} tries')
    text = (
        f'The {entry.phase} hold ended as {entry.outcome} after '
        f'{entry.total:.1f} s: {", ".join(parts)}.'
    )
    drivers = ', '.join(sorted({p.driver for p in entry.ports if p.driver}))
    return f'{text} Bound by {explain.plain(drivers)}.' if drivers else text


def parse(text: str | None) -> Summary | PowerOn | None:
    """None for an entry that is another's, cut short or damaged."""
    _, mark, rest = (text or '').partition(_MARK + '{')
    try:
        data = json.loads('{' + rest) if mark else {}
        return _summary(data) if 'outcome' in data else _power_on(data)
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def _power_on(data: Mapping[str, Any]) -> PowerOn:
    return PowerOn(
        attempt=str(data['attempt']),
        phase=needs.Phase(data['phase']),
        seconds=float(data['seconds']),
    )


def _summary(data: Mapping[str, Any]) -> Summary:
    return Summary(
        attempt=str(data['attempt']),
        phase=needs.Phase(data['phase']),
        operation=str(data['operation']),
        outcome=Outcome(data['outcome']),
        cause=data['cause'] and str(data['cause']),
        began=datetime.datetime.fromisoformat(data['began']),
        total=float(data['total']),
        bind=float(data['bind']),
        active=None if data['active'] is None else float(data['active']),
        proofs={name: float(s) for name, s in data['proofs'].items()},
        ports=tuple(map(_port, data['ports'])),
    )


def _port(data: Mapping[str, Any]) -> Port:
    return Port(
        id=data['id'] and str(data['id']),
        label=str(data['label']),
        switches=tuple(map(str, data['switches'])),
        driver=str(data['driver']),
        state=str(data['state']),
        cause=data['cause'] and str(data['cause']),
        tries=int(data['tries']),
        seconds=float(data['seconds']),
    )

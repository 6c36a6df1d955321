"""Say which nodes wait, and why, from one look at Ironic and Neutron."""

from collections.abc import Iterator, Mapping, Sequence
import datetime
from typing import NamedTuple

from ironic_neutron_sync import conf
from ironic_neutron_sync import explain
from ironic_neutron_sync import rules
from ironic_neutron_sync import stored
from ironic_neutron_sync.cli import inventory
from ironic_neutron_sync.cli import needs

_UNREAD = (
    'Neutron cannot be read from here. If the conductor cannot read it '
    'either, that is what the node waits for.'
)
_RESUMING = (
    'The ports are ready. If the node stays here, check that its conductor '
    'is running and has a free worker.'
)
_REDACTED = 'These credentials may not read driver_internal_info.'


class Line(NamedTuple):
    node: str
    phase: str
    port: str | None
    link: str | None
    #: In seconds, both.
    waited: int | None
    left: int | None
    cause: str


def may_wait(node: inventory.Node) -> bool:
    """A wait in place holds the node's lock; a parked one is at a gate."""
    if needs.parked_at(node):
        return True
    ours = node.interface in conf.INTERFACES
    return ours and node.locked and needs.phase_of(node) is not None


def port_ids(node: inventory.Node, nics: Sequence[inventory.Nic]) -> list[str]:
    try:
        needed = needs.of(node, nics)
    except stored.Unreadable:
        return []
    return [port.port_id for port in needed.ports] if needed else []


def lines(
    node: inventory.Node,
    nics: Sequence[inventory.Nic],
    seen: Mapping[str, rules.Observation] | None,
    now: datetime.datetime,
) -> Iterator[Line]:
    """One for each port that holds a node up; ``seen`` is None if unread."""
    gate = needs.parked_at(node)
    # Ironic saves a NIC when it gives it a port, just before the wait.
    times = [node.since, *(nic.updated for nic in nics)]
    waited = _seconds(max(filter(None, times), default=None), now)
    try:
        needed = needs.of(node, nics)
    except stored.Unreadable as exc:
        hidden = set(node.driver_internal_info) == {'content'}
        cause = _REDACTED if hidden else str(exc)
        yield Line(node.name, str(gate), None, None, waited, None, cause)
        return
    if needed is None:
        return
    ports = rules.assess(needed.ports, seen)
    verdict = rules.decide(ports, expired=False)
    if not gate and verdict is not rules.Verdict.PENDING:
        return
    left = _seconds(now, needed.deadline)
    line = Line(node.name, str(needed.phase), None, None, waited, left, '')
    if verdict is rules.Verdict.PASSED:
        yield line._replace(cause=_RESUMING)
        return
    for port in ports:
        if port.state in (rules.State.PENDING, rules.State.FAILED):
            yield line._replace(
                port=port.expectation.port_id,
                link=explain.plain(port.expectation.label, 160),
                cause=_UNREAD if seen is None else diagnosis(port),
            )


def diagnosis(port: rules.PortReport) -> str:
    text = f'The port {explain.condition(port)}. {explain.advice(port.cause)}'
    return text.strip()


def _seconds(
    start: datetime.datetime | None, end: datetime.datetime | None
) -> int | None:
    if start is None or end is None:
        return None
    return max(0, int((end - start).total_seconds()))

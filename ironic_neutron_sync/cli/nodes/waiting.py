"""Say which nodes wait, and why, from one look at Ironic and Neutron."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
import contextlib
import datetime
from typing import NamedTuple

from ironic_neutron_sync.cli.cloud import inventory
from ironic_neutron_sync.cli.nodes import needed
from ironic_neutron_sync.cli.nodes import past
from ironic_neutron_sync.cli.nodes import unwired
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import stored

# Each is a cause and its advice.
_UNREAD = (
    'Neutron cannot be read from here.',
    'If the conductor cannot read it either, that is what the node waits for.',
)
_RESUMING = (
    'All that the node waits for is ready.',
    'If the node stays here, check that its conductor is running.',
)
_UNPROVEN = (
    'Neutron shows the ports ready, and the conductor has yet to prove that '
    'OVN serves them.',
    explain.advice(rules.Cause.UNPROVEN),
)
_DELAYED = 'The ports are ready, and [neutron]port_setup_delay is running.', ''
_BINDING = (
    'Neutron has yet to answer the request to bind the port. Some mechanism '
    'drivers configure the switch inside it.',
    'If it lasts, check the Neutron server log, and that it can reach the '
    'switch.',
)
_REDACTED = 'These credentials may not read driver_internal_info.'


class Line(NamedTuple):
    node: str
    phase: str | None
    port: str | None = None
    link: str | None = None
    #: In seconds, both.
    waited: int | None = None
    left: int | None = None
    cause: str = ''
    advice: str = ''

    def because(self, cause: str, advice: str) -> 'Line':
        return self._replace(cause=cause, advice=advice)

    @property
    def text(self) -> str:
        return f'{self.cause} {self.advice}'.strip()


def may_wait(node: inventory.Node) -> bool:
    """A Hold tells on any interface; ``wait_for_ports`` shows only a lock."""
    if needed.parked_in(node) or needed.live_hold(node):
        return True
    busy = any(node.state in states for states in needs.STATES.values())
    return node.gated and node.locked and busy


def needs_nics(node: inventory.Node) -> bool:
    """Whether ``keys`` and ``lines`` depend on the NICs. A Hold has it all."""
    with contextlib.suppress(stored.Unreadable):
        hold = needed.live_hold(node)
        return not (hold and hold.since)
    return True


def keys(node: inventory.Node, nics: Sequence[inventory.Nic]) -> list[str]:
    """What to read from Neutron."""
    try:
        wanted = needed.of(node, nics)
    except stored.Unreadable:
        return []
    return [port.key for port in wanted.ports] if wanted else []


def lines(
    node: inventory.Node,
    nics: Sequence[inventory.Nic],
    seen: Mapping[str, rules.Observation] | None,
    now: datetime.datetime,
) -> Iterator[Line]:
    """One for each port that holds a node up; ``seen`` is None if unread."""
    parked = needed.parked_in(node)
    # Ironic saves a NIC when it gives it a port, just before the wait.
    times = [node.since, *(nic.updated for nic in nics)]
    waited = _seconds(max(filter(None, times), default=None), now)
    try:
        wanted = needed.of(node, nics)
    except stored.Unreadable as exc:
        hidden = set(node.driver_internal_info) == {'content'}
        cause = _REDACTED if hidden else str(exc)
        yield Line(node.name, str(parked), waited=waited, cause=cause)
        return
    if wanted is None:
        return
    hold = wanted.hold
    if hold and hold.since:
        waited = _seconds(hold.began or hold.since, now)
    line = Line(node.name, str(wanted.phase), waited=waited)
    if hold and (binding := needed.being_bound(node, hold)):
        for each in binding:
            link = explain.plain(each.label, 160)
            yield line._replace(port=each.port, link=link).because(*_BINDING)
        return
    ports = needed.assess(wanted, seen)
    verdict = rules.decide(ports, expired=False)
    mended = hold and hold.retries and verdict is rules.Verdict.FAILED
    passed = verdict is rules.Verdict.PASSED
    beyond = _beyond_neutron(node, hold, now) if passed else None
    if not (parked or mended or beyond or verdict is rules.Verdict.PENDING):
        return
    line = line._replace(left=_seconds(now, hold.deadline if hold else None))
    if passed:
        yield line.because(*beyond or _RESUMING)
    else:
        yield from of_ports(line, ports)


def of_ports(line: Line, ports: Iterable[rules.PortReport]) -> Iterator[Line]:
    """That line for each of the ports that is in the way."""
    for port in ports:
        if port.state in (rules.State.PENDING, rules.State.FAILED):
            want = port.expectation
            why = condition(port), explain.advice_on(port)
            yield line._replace(
                port=want.port_id, link=explain.plain(want.label, 160)
            ).because(*_UNREAD if port.cause is rules.Cause.UNREAD else why)


def of_unwired(
    node: inventory.Node,
    wanted: Iterable[rules.Expectation],
    described: Mapping[str, ports.Port],
) -> list[Line]:
    """A line for each VIF that Ironic has never sent a link for."""
    tenant = str(needs.Phase.TENANT)
    return [
        Line(node.name, tenant, want.port_id, want.label, cause=text)
        for want in wanted
        if (text := unwired.diagnosis(node, described.get(want.port_id)))
    ]


def of_fault(node: inventory.Node, fault: past.Fault) -> list[Line]:
    """At least one line, for a node that has failed."""
    cause = f'The node is in "{node.state}". {fault.text}'
    line = Line(node.name, None, cause=cause)
    if hold := fault.hold:
        line = line._replace(phase=str(hold.phase), waited=int(hold.total))
    ports = [line._replace(port=p.id, link=p.label) for p in fault.ports]
    return ports or [line]


def _beyond_neutron(
    node: inventory.Node, hold: holds.Hold | None, now: datetime.datetime
) -> tuple[str, str] | None:
    """What still holds a node whose ports Neutron shows ready."""
    late = stored.load_late(node.driver_internal_info)
    if hold and (reset := policy.last_reset(late, now)):
        return (
            f'The ports are ready, but {reset}.',
            f'It is taken to be over at {reset.until:%H:%M:%S} UTC.',
        )
    if hold and proofs.Proof.OVN in hold.required_proofs:
        return _UNPROVEN
    return _DELAYED if hold and hold.delay else None


def condition(port: rules.PortReport) -> str:
    noun = port.expectation.kind.replace('-', ' ')
    return f'The {noun} {explain.condition(port)}.'


def diagnosis(port: rules.PortReport) -> str:
    return f'{condition(port)} {explain.advice_on(port)}'.strip()


def _seconds(
    start: datetime.datetime | None, end: datetime.datetime | None
) -> int | None:
    if start is None or end is None:
        return None
    return max(0, int((end - start).total_seconds()))

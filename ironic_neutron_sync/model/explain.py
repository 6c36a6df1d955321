"""Put reports into words for an operator who has only ``last_error``.

Every message is one line of bounded length, whatever the number of ports and
whatever Neutron or a user wrote into them.
"""

from collections.abc import Iterable, Mapping, Sequence

from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import rules

_PORTS_NAMED = 3

_ADVICE = {
    rules.Cause.NOT_YET: (
        "Check the log of the port's mechanism driver or its agent, then "
        "the network's DHCP agents."
    ),
    rules.Cause.HIDDEN: (
        'Give the user that reads Neutron (in Ironic, the one in [neutron]) '
        'the service or admin role.'
    ),
    rules.Cause.BINDING_FAILED: (
        "Check the port's local_link_connection and physical_network, then "
        'the Neutron server log.'
    ),
    rules.Cause.ERROR: (
        'Check the switch, then the log of the mechanism driver.'
    ),
    rules.Cause.REFUSED: (
        'Check the Neutron server log, and that it can reach the switch.'
    ),
    rules.Cause.DELETED: (
        'Look for the DELETE in the Neutron server log; if there is none, '
        'check that these credentials may see the port.'
    ),
    rules.Cause.OTHER_HOST: (
        'Check whether another node or server uses the port.'
    ),
    rules.Cause.DISABLED: 'Enable it with "openstack port set --enable".',
    rules.Cause.SUBPORT_DOWN: (
        "Check that the port's mechanism driver supports trunks, then its log."
    ),
    rules.Cause.SUBPORT_ERROR: (
        "Check the subport's VLAN on the switch, then the log of the "
        'mechanism driver.'
    ),
    rules.Cause.UNTRUSTED: (
        "Check the port's local_link_connection, and the order of "
        "Neutron's mechanism_drivers."
    ),
    rules.Cause.UNSUPPORTED: "Check Neutron's service_plugins.",
    rules.Cause.UNPROVEN: (
        "Check OVN's databases, ovn-northd and ovn-controller on the gateways."
    ),
}
_STAKES = {
    rules.Stake.ISOLATION: (
        "Its link may still be on an earlier tenant's network, so the node "
        'cannot boot without it.'
    ),
    rules.Stake.DEPLOY: (
        "The tenant's ports will need its link, so the deploy cannot go on "
        'without it.'
    ),
}
_OTHER_KINDS = (
    'Check the Neutron server log, then that of its driver or agent.'
)
_ADVICE_FOR_OTHER_KINDS: dict[rules.Cause | None, str] = {
    rules.Cause.NOT_YET: _OTHER_KINDS,
    rules.Cause.ERROR: _OTHER_KINDS,
    rules.Cause.DELETED: (
        'Check the id, and that these credentials may see the resource.'
    ),
    rules.Cause.DISABLED: 'Enable it.',
    rules.Cause.UNSUPPORTED: _ADVICE[rules.Cause.UNSUPPORTED],
}


def plain(text: object, limit: int = 100) -> str:
    """Make foreign text safe for a log line or a terminal."""
    whole = str(text)
    shown = ''.join(c if c.isprintable() else '?' for c in whole[:limit])
    return shown + '...' if len(whole) > limit else shown


def name(want: rules.Expectation) -> str:
    """A port's id with its label."""
    label = f' ({plain(want.label, 160)})' if want.label else ''
    return want.port_id + label


def noun(want: rules.Expectation, subject: str = 'Port') -> str:
    """What to call a resource, given what a port is called."""
    is_port = want.kind is kinds.Kind.PORT
    return subject if is_port else kinds.TRAITS[want.kind].noun


def names(wanted: Sequence[rules.Expectation], subject: str = 'port') -> str:
    """Some resources, for the middle of a sentence."""
    if all(want.kind is kinds.Kind.PORT for want in wanted):
        return f'{subject.lower()} {listing([name(w) for w in wanted])}'
    return listing([f'{want.kind} {name(want)}' for want in wanted])


def switch(link: Mapping[str, object]) -> str:
    """The switch in a ``local_link_connection``; empty if there is none."""
    return plain(link.get('switch_info') or link.get('switch_id') or '')


def cabling(mac: str | None, links: Iterable[Mapping[str, object]]) -> str:
    """A NIC's label, from its MAC and each ``local_link_connection``."""
    parts = [f'MAC {mac}'] if mac else []
    for link in links:
        known = switch(link)
        where = f'switch {known}' if known else link.get('hostname')
        if where:
            parts.append(f'{where} {link.get("port_id", "")}'.strip())
    return plain(', '.join(parts), 160)


def place(link: Mapping[str, object]) -> str:
    """A link, for the middle of a sentence."""
    return cabling(None, [link]) or 'a link with no switch'


def listing(items: Sequence[str]) -> str:
    """The first few of some ports, and a count of the others."""
    more = len(items) - _PORTS_NAMED
    shown = ', '.join(items[:_PORTS_NAMED])
    return f'{shown} and {more} more' if more > 0 else shown


def culprits(report: rules.Report) -> list[rules.PortReport]:
    """The ports to blame for a wait; those that decided it come first."""
    ports = [p for p in report.ports if p.state is rules.State.FAILED]
    waiting = [p for p in report.ports if p.state is rules.State.PENDING]
    if rules.decide(report.ports, expired=True) is not rules.Verdict.FAILED:
        ports = waiting + ports
    ports.sort(
        key=lambda p: (not p.stake, p.expectation.need is rules.Need.OPTIONAL)
    )
    return ports


def problems(report: rules.Report, subject: str = 'Port') -> str:
    """Say why a wait did not pass, and where to look next."""
    ports = culprits(report)
    steps = dict.fromkeys(map(advice_on, ports[:_PORTS_NAMED]))
    sentences = _sentences(ports, report.elapsed, subject)
    return ' '.join([*sentences, *filter(None, steps)])


def advice(cause: rules.Cause | None) -> str:
    """Where to look next; empty if there is nothing to say."""
    return _ADVICE.get(cause, '') if cause else ''


def advice_on(port: rules.PortReport) -> str:
    """The same, whatever the kind of resource."""
    if port.expectation.kind is kinds.Kind.PORT:
        return advice(port.cause)
    return _ADVICE_FOR_OTHER_KINDS.get(port.cause, '')


def stake(found: rules.Stake | None) -> str:
    """Why a boot port is no spare; empty if it is one."""
    return _STAKES[found] if found else ''


def caveats(report: rules.Report, subject: str = 'Port') -> str:
    """Say what is not known of the ports that passed; empty if nothing."""
    found = []
    for port in report.ports:
        if port.state not in rules.GOOD:
            continue
        which = f'{subject} {name(port.expectation)}'
        if port.observation and port.observation.late_subports:
            found.append(
                f'{which} is the parent of a trunk, and '
                f'{_subports(port.observation)}.'
            )
        if port.detail:
            found.append(
                f'{which} is exempt from the OVN proof: '
                f'{plain(port.detail, 300)}.'
            )
    return ' '.join(found[:_PORTS_NAMED])


def notes(report: rules.Report, subject: str = 'Port') -> str:
    """Say which ports a wait passed without; empty if none."""
    ports = [p for p in report.ports if p.state is not rules.State.READY]
    return ' '.join(_sentences(ports, report.elapsed, subject))


def condition(port: rules.PortReport, when: str = '') -> str:
    """Finish the sentence "The port ...", with ``when`` worked in."""
    seen = port.observation
    if port.cause is rules.Cause.UNREAD:
        return f'could not be read{when}'
    if seen is None:
        return f'was deleted{when}'
    if port.expectation.kind is not kinds.Kind.PORT:
        return _condition_of_other_kind(port.cause, seen, when)
    detail = plain(port.detail, 400)
    match port.cause:
        case rules.Cause.HIDDEN:
            return (
                f'could not be judged{when}: Neutron hides its binding:* '
                'fields from these credentials'
            )
        case rules.Cause.BINDING_FAILED:
            return (
                f'failed to bind{when}: no Neutron mechanism driver '
                'accepted it'
            )
        case rules.Cause.REFUSED:
            return f'could not be bound{when} ({plain(port.detail, 300)})'
        case rules.Cause.ERROR:
            return f'went to ERROR{when} ({_binding(seen)})'
        case rules.Cause.OTHER_HOST:
            found = f'host {plain(seen.host)}' if seen.host else 'no host'
            wanted = plain(port.expectation.host)
            return f'was bound to {found}{when}, not to {wanted}'
        case rules.Cause.DISABLED:
            return f'was administratively down{when}'
        case rules.Cause.NOT_YET:
            also = f'; {detail}' if detail else ''
            status = plain(seen.status)
            return f'was still {status}{when} ({_binding(seen)}{also})'
        case rules.Cause.SUBPORT_DOWN | rules.Cause.SUBPORT_ERROR:
            return f'was ACTIVE{when}, but {_subports(seen)}'
        case rules.Cause.UNTRUSTED:
            trusted = plain(', '.join(sorted(port.expectation.drivers)))
            return (
                f'was bound by no trusted driver{when} ({_binding(seen)}; '
                f'trusted: {trusted})'
            )
        case rules.Cause.UNPROVEN | rules.Cause.DISPROVEN:
            return f'was not proven ready{when}: {detail}'
        case _:
            return f'was {plain(seen.status)}{when}'


def _condition_of_other_kind(
    cause: rules.Cause | None, seen: rules.Observation, when: str
) -> str:
    match cause:
        case rules.Cause.UNSUPPORTED:
            return f'could not be read{when}: Neutron has no such extension'
        case rules.Cause.DISABLED:
            return f'was administratively down{when}'
        case rules.Cause.ERROR:
            return f'went to {plain(seen.status)}{when}'
        case rules.Cause.NOT_YET:
            return f'was still {plain(seen.status)}{when}'
        case _:
            return f'was {plain(seen.status)}{when}'


def _subports(seen: rules.Observation) -> str:
    late = sorted(seen.late_subports, key=lambda port: port[1] != 'ERROR')
    return listing(
        [f'subport {plain(id_)} was {plain(status)}' for id_, status in late]
    )


def _sentences(
    ports: Sequence[rules.PortReport], elapsed: float, subject: str
) -> list[str]:
    when = f' after {elapsed:.1f} s'
    sentences = [
        f'{noun(port.expectation, subject)} {name(port.expectation)} '
        f'{condition(port, when)}. {stake(port.stake)}'.rstrip()
        for port in ports[:_PORTS_NAMED]
    ]
    if len(ports) > _PORTS_NAMED:
        sentences.append(f'Ports not shown: {len(ports) - _PORTS_NAMED}.')
    return sentences


def _binding(seen: rules.Observation) -> str:
    if seen.vif_type == 'unbound':
        return 'not bound'
    return f'driver {plain(", ".join(seen.drivers) or "unknown")}'

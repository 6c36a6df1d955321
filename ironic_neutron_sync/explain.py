"""Put reports into words for an operator who has only ``last_error``.

Every message is one line of bounded length, whatever the number of ports and
whatever Neutron or a user wrote into them.
"""

from collections.abc import Iterable, Mapping, Sequence

from ironic_neutron_sync import rules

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
    rules.Cause.DELETED: (
        'Look for the DELETE in the Neutron server log; if there is none, '
        'check that these credentials may see the port.'
    ),
    rules.Cause.OTHER_HOST: (
        'Check whether another node or server uses the port.'
    ),
    rules.Cause.DISABLED: 'Enable it with "openstack port set --enable".',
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


def cabling(mac: str | None, links: Iterable[Mapping[str, object]]) -> str:
    """A NIC's label, from its MAC and each ``local_link_connection``."""
    parts = [f'MAC {mac}'] if mac else []
    for link in links:
        switch = link.get('switch_info') or link.get('switch_id')
        place = f'switch {switch}' if switch else link.get('hostname')
        if place:
            parts.append(f'{place} {link.get("port_id", "")}'.strip())
    return plain(', '.join(parts), 160)


def listing(items: Sequence[str]) -> str:
    """The first few of some ports, and a count of the others."""
    more = len(items) - _PORTS_NAMED
    shown = ', '.join(items[:_PORTS_NAMED])
    return f'{shown} and {more} more' if more > 0 else shown


def problems(report: rules.Report, subject: str = 'Port') -> str:
    """Say why a wait did not pass, and where to look next."""
    ports = [p for p in report.ports if p.state is rules.State.FAILED]
    waiting = [p for p in report.ports if p.state is rules.State.PENDING]
    if rules.decide(report.ports, expired=True) is not rules.Verdict.FAILED:
        ports = waiting + ports
    # Ports that decided the wait come first.
    ports.sort(key=lambda p: p.expectation.need is rules.Need.OPTIONAL)
    steps = dict.fromkeys(advice(p.cause) for p in ports[:_PORTS_NAMED])
    sentences = _sentences(ports, report.elapsed, subject)
    return ' '.join([*sentences, *filter(None, steps)])


def advice(cause: rules.Cause | None) -> str:
    """Where to look next; empty if there is nothing to say."""
    return _ADVICE.get(cause, '') if cause else ''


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
        case rules.Cause.ERROR:
            return f'went to ERROR{when} ({_binding(seen)})'
        case rules.Cause.OTHER_HOST:
            found = f'host {plain(seen.host)}' if seen.host else 'no host'
            wanted = plain(port.expectation.host)
            return f'was bound to {found}{when}, not to {wanted}'
        case rules.Cause.DISABLED:
            return f'was administratively down{when}'
        case rules.Cause.NOT_YET:
            return f'was still {plain(seen.status)}{when} ({_binding(seen)})'
        case _:
            return f'was {plain(seen.status)}{when}'


def _sentences(
    ports: Sequence[rules.PortReport], elapsed: float, subject: str
) -> list[str]:
    when = f' after {elapsed:.1f} s'
    sentences = [
        f'{subject} {name(port.expectation)} {condition(port, when)}.'
        for port in ports[:_PORTS_NAMED]
    ]
    if len(ports) > _PORTS_NAMED:
        sentences.append(f'Ports not shown: {len(ports) - _PORTS_NAMED}.')
    return sentences


def _binding(seen: rules.Observation) -> str:
    return (
        f'vif_type {plain(seen.vif_type or "unknown")}, '
        f'driver {plain(", ".join(seen.drivers) or "unknown")}'
    )

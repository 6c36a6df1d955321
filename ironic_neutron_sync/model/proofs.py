"""The kinds of readiness that a Hold can ask for.

Neutron's answer shows all but one, and ``rules`` judges those. What only
another service can show comes as a ``ProofResult`` for each port, which can
take readiness away from a port and never gives it.
"""

import dataclasses

from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import rules


class Proof(enums.StrEnum):
    """A Hold that names any other cannot be opened."""

    #: The ports are ACTIVE on the expected host.
    PORT_STATUS = 'port-status'
    #: So are the subports of a port that is a trunk's parent.
    SUBPORTS = 'subports'
    #: One of some mechanism drivers has bound the port.
    TRUSTED_DRIVERS = 'trusted-drivers'
    #: Any resource has reached any goal.
    RESOURCE_STATUS = 'resource-status'
    #: OVN's chassis for the port has the flows that serve its boot options.
    OVN = 'ovn'
    #: Each boot port that is no spare is ACTIVE, or no driver takes it.
    LINKS = 'links'
    #: The node is on, and has yet to be seen to boot.
    BOOT = 'boot'


@dataclasses.dataclass(frozen=True)
class ProofResult:
    """What a proof has found of one port."""

    #: SKIPPED if the proof does not apply to the port.
    state: rules.State
    #: Why it is not READY, as a clause with no full stop.
    text: str = ''
    #: The service could not be read.
    unknown: bool = False


def apply(port: rules.PortReport, found: ProofResult) -> rules.PortReport:
    """A port as Neutron and a finding together show it."""
    # On ``flat`` a port that no driver has bound still needs its DHCP.
    passes = port.state is rules.State.READY or (
        port.state is rules.State.SKIPPED
        and port.cause is rules.Cause.BINDING_FAILED
    )
    # Without a chassis a port stays DOWN, and only the proof can say why.
    late = port.cause is rules.Cause.NOT_YET
    if found.state is rules.State.FAILED and (passes or late):
        state, cause = rules.State.FAILED, rules.Cause.DISPROVEN
    elif found.state is rules.State.PENDING and passes:
        state, cause = rules.State.PENDING, rules.Cause.UNPROVEN
    elif passes or late:
        return dataclasses.replace(port, detail=found.text)
    else:
        return port
    return rules.PortReport(
        port.expectation, state, cause, port.observation, found.text
    )

"""Judge each deploy by Neutron's, the BMC's and Ironic's records.

A failure needs a proven excuse. Without one it is a violation.
"""

import collections
from collections.abc import Collection, Iterable, Mapping, Sequence
import dataclasses
import enum
import re

from ironic_neutron_sync import stored
from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import judge
from ironic_neutron_sync.lab.chaos import plan
from ironic_neutron_sync.lab.chaos import states

#: Seconds from Neutron's return in which a request that it failed can still
#: fail a deploy, as Ironic cleans up first.
AFTERMATH = 30.0

# How Ironic, the SDK and the plugin say that a request got no answer.
_NO_ANSWER = re.compile(
    r'Unable to establish connection|Connection (refused|reset|aborted)'
    r'|version discovery|no answer within|\b503\b'
    # Ironic leaves the cause out of these.
    r'|Failed to set DHCP BOOT|Update (DHCP options|MAC address) on port',
    re.I,
)


class Outcome(enum.StrEnum):
    DEPLOYED = 'deployed'
    KILLED_MID_STEP = 'failed: its conductor was killed mid-step'
    NEUTRON_AWAY = 'failed: Neutron was away for a request outside the gates'
    EARLY = 'powered on before ACTIVE'
    TWICE = 'resumed twice'
    STUCK = 'stuck'
    LOST = 'lost while parked'
    UNEXPLAINED = 'ended wrongly for no known reason'

    @property
    def violation(self) -> bool:
        return self not in (
            Outcome.DEPLOYED,
            Outcome.KILLED_MID_STEP,
            Outcome.NEUTRON_AWAY,
        )


@dataclasses.dataclass(frozen=True)
class Strike:
    """An outage that took place."""

    outage: plan.Outage
    began: float
    ended: float
    #: The nodes that were parked, and depended on what went away.
    parked: frozenset[str] = frozenset()
    #: The nodes that a killed conductor had locked, in "deploying".
    mid_step: frozenset[str] = frozenset()


def outcomes(
    final: Mapping[str, states.State],
    records: Iterable[journal.Record],
    strikes: Sequence[Strike],
    reopened: Collection[str] = (),
) -> dict[str, Outcome]:
    """``reopened`` names the nodes that passed one gate twice."""
    boots = collections.defaultdict(list)
    for boot in judge.power_ons(records):
        boots[boot.node].append(boot)
    return {
        node: _outcome(node, state, boots[node], strikes, node in reopened)
        for node, state in final.items()
    }


def _outcome(
    node: str,
    final: states.State,
    boots: Sequence[judge.PowerOn],
    strikes: Sequence[Strike],
    reopened: bool,
) -> Outcome:
    if any(boot.early for boot in boots):
        return Outcome.EARLY
    # The port bound last, since an outage can leave an older one behind.
    networks = tuple(
        max(boot.ports, key=lambda port: port.time)['network']
        for boot in boots
    )
    if reopened or len(set(networks)) < len(networks):
        return Outcome.TWICE
    if final.state == 'active':
        booted = networks == plan.PHASES
        return Outcome.DEPLOYED if booted else Outcome.UNEXPLAINED
    if final.state != 'deploy failed' or final.locked_by:
        return Outcome.STUCK
    if any(node in strike.mid_step for strike in strikes):
        return Outcome.KILLED_MID_STEP
    if _ended_at_gate(node, final, boots, strikes):
        return Outcome.LOST
    if any(_neutron_failed_it(final, strike) for strike in strikes):
        return Outcome.NEUTRON_AWAY
    return Outcome.UNEXPLAINED


def _ended_at_gate(
    node: str,
    final: states.State,
    boots: Sequence[judge.PowerOn],
    strikes: Sequence[Strike],
) -> bool:
    # What follows either gate is a power-on, with no call to Neutron.
    last_boot = max((boot.time for boot in boots), default=0.0)
    return any(step in final.error for step in stored.GATES) or any(
        node in strike.parked and last_boot < strike.began
        for strike in strikes
    )


def _neutron_failed_it(final: states.State, strike: Strike) -> bool:
    return (
        strike.outage
        in (plan.Outage.NEUTRON_STOPPED, plan.Outage.NEUTRON_HUNG)
        and strike.began <= final.since <= strike.ended + AFTERMATH
        and bool(_NO_ANSWER.search(final.error))
    )

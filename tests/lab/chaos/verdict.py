"""Judge each operation by Neutron's, the BMC's and Ironic's records.

Every fault of a run ends long before a wait's deadline, and no NIC flakes more
often in a row than it may be tried again. So a failure or a refusal needs a
proven excuse, and without one it is a violation.
"""

import collections
from collections.abc import Mapping, Sequence
import re

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import judge
from ironic_neutron_sync.model import enums
from tests.lab.chaos import boots
from tests.lab.chaos import client
from tests.lab.chaos import facts
from tests.lab.chaos import plan

#: Seconds for which Ironic's API can still route by an older hash ring.
RING_LAG = 5.0
#: Seconds that the attach of a VIF to an active node may wait.
ATTACH_DEADLINE = 30.0

_PASSED = re.compile(r'(\w+) (?:ports|resources) ready')


class Outcome(enums.StrEnum):
    DONE = 'done'
    REPEATED = 'done, after the API refused a call during a fault'
    KILLED_MID_STEP = 'failed: its conductor was killed mid-step'
    TRIED_ONCE = 'failed: an undeploy met a fault, and tries only once'
    EARLY = 'powered on or attached before ACTIVE'
    TWO_NETWORKS = 'on two networks'
    DOUBLED = 'a port doubled'
    TWICE = 'resumed twice'
    STUCK = 'stuck'
    LOST = 'lost to a fault that ended in time'
    UNEXPLAINED = 'refused or ended wrongly for no known reason'

    @property
    def violation(self) -> bool:
        return self not in (
            Outcome.DONE,
            Outcome.REPEATED,
            Outcome.KILLED_MID_STEP,
            Outcome.TRIED_ONCE,
        )


def outcomes(run: facts.Facts) -> dict[facts.Operation, Outcome]:
    evidence = _Evidence(run)
    return {each: _outcome(each, evidence) for each in run.operations}


def stray_power_ons(run: facts.Facts) -> list[judge.PowerOn]:
    """Those that fell outside every operation of their node."""
    return [
        boot
        for boot in judge.power_ons(run.records)
        if not any(_during(each, boot) for each in run.operations)
    ]


def ports_left(run: facts.Facts) -> list[Mapping[str, object]]:
    """Any port that Ironic made, and any tenant's that is still wired."""
    return [
        port
        for port in run.ports
        if port['name'] != client.VIF_NAME
        or port['binding:vif_type'] not in ('unbound', 'binding_failed')
    ]


class _Evidence:
    def __init__(self, run: facts.Facts) -> None:
        self.strikes = run.strikes
        self._history = run.history
        self._power_ons = judge.power_ons(run.records)
        self._ports = collections.defaultdict(list)
        self._faulted = []
        self._lost_completions = []
        for record in run.records:
            if record.kind == 'port':
                self._ports[record.port].append(record)
            elif record.kind == 'request' and record['faulted']:
                self._faulted.append(record)
            elif record.kind == 'attempt' and record['flake'] == 'lose':
                self._lost_completions.append(record)

    def power_ons(self, operation: facts.Operation) -> list[judge.PowerOn]:
        return [each for each in self._power_ons if _during(operation, each)]

    def port_at(self, port: str, time: float) -> journal.Record:
        return [each for each in self._ports[port] if each.time <= time][-1]

    def passed_twice(self, operation: facts.Operation) -> bool:
        """Ironic tells the BMC nothing if it resumes a node that is on."""
        passed = [
            match[1]
            for time, text in self._history.get(operation.node, ())
            if operation.began <= time <= operation.ended
            and (match := _PASSED.search(text))
        ]
        return len(set(passed)) < len(passed)

    def neutron_failed(self, node: str, began: float, ended: float) -> bool:
        """Whether it was away, or failed a request that can be the node's."""
        return any(
            each.outage.of_neutron and _overlaps(each, began, ended)
            for each in self.strikes
        ) or any(
            began <= each.time <= ended and self._may_concern(each, node)
            for each in self._faulted
        )

    def lost_completion(self, node: str, began: float, ended: float) -> bool:
        return any(
            each.node == node and began <= each.time <= ended
            for each in self._lost_completions
        )

    def _may_concern(self, request: journal.Record, node: str) -> bool:
        # A request for a network, or a list, does not say whom it is for.
        named = self._ports.get(request['path'].rpartition('/')[2], ())
        owners = {each.node for each in named} - {None}
        return not owners or node in owners


def _outcome(operation: facts.Operation, evidence: _Evidence) -> Outcome:
    power_ons = evidence.power_ons(operation)
    if unsafe := _unsafe(operation, power_ons, evidence):
        return unsafe
    if operation.stuck:
        return Outcome.STUCK
    if not all(_excused(operation, r, evidence) for r in operation.refusals):
        return Outcome.UNEXPLAINED
    if operation.failed:
        return _failure(operation, evidence)
    if len(power_ons) < len(operation.boots):
        return Outcome.UNEXPLAINED
    return Outcome.REPEATED if operation.refusals else Outcome.DONE


def _unsafe(
    operation: facts.Operation,
    power_ons: Sequence[judge.PowerOn],
    evidence: _Evidence,
) -> Outcome | None:
    """What nothing excuses."""
    for power_on, network in zip(power_ons, operation.boots, strict=False):
        boot = boots.Boot(power_on, network, operation.vifs)
        if boot.early:
            return Outcome.EARLY
        if boot.strangers:
            return Outcome.TWO_NETWORKS
        if boot.doubled:
            return Outcome.DOUBLED
    if len(power_ons) > len(operation.boots):
        return Outcome.TWICE
    if operation.boots and evidence.passed_twice(operation):
        return Outcome.TWICE
    if operation.boots or operation.stuck:
        return None
    vifs = [evidence.port_at(vif, operation.ended) for vif in operation.vifs]
    if operation.kind is plan.Kind.ATTACH and vifs[0]['status'] != 'ACTIVE':
        return Outcome.EARLY
    # After a refused detach it falls to the caller to delete the port.
    detached = operation.kind is plan.Kind.DETACH and not operation.refusals
    return Outcome.TWO_NETWORKS if detached and vifs[0]['host'] else None


def _failure(operation: facts.Operation, evidence: _Evidence) -> Outcome:
    node, span = operation.node, (operation.began, operation.ended)
    if any(
        node in each.mid_step and _overlaps(each, *span)
        for each in evidence.strikes
    ):
        return Outcome.KILLED_MID_STEP
    # The cleaning that follows an undeploy would end in "clean failed".
    if operation.failed == 'error' and evidence.neutron_failed(node, *span):
        return Outcome.TRIED_ONCE
    return Outcome.LOST


def _excused(
    operation: facts.Operation, refusal: facts.Refusal, evidence: _Evidence
) -> bool:
    node, began, ended = operation.node, refusal.began, refusal.ended
    if any(
        not each.outage.of_neutron and _overlaps(each, began - RING_LAG, ended)
        for each in evidence.strikes
    ):
        return True
    # A port is nudged only when an attach has run out of time.
    late = ended - began >= ATTACH_DEADLINE - 1
    if late and evidence.lost_completion(node, began, ended):
        return True
    return evidence.neutron_failed(node, began, ended)


def _overlaps(strike: facts.Strike, began: float, ended: float) -> bool:
    return strike.began <= ended and began <= strike.ended


def _during(operation: facts.Operation, boot: judge.PowerOn) -> bool:
    return (
        boot.node == operation.node
        and operation.began <= boot.time <= operation.ended
    )

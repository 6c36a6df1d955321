"""Judge operations by the records of Neutron, the switch, the BMC and Ironic.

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
from tests.lab.chaos import links
from tests.lab.chaos import plan

#: Seconds for which Ironic's API can still route by an older hash ring.
RING_LAG = 5.0
#: Seconds that the attach of a VIF to an active node may wait.
ATTACH_DEADLINE = 30.0
#: Seconds for which a request that got no answer may hold a link back.
LATE = 600.0

_PASSED = re.compile(r'(\w+) (?:ports|resources) ready')
_UNTIL = re.compile(r'until (\d\d):(\d\d):(\d\d) UTC')
_DAY = 24 * 3600
_ON_A_VACANT_NODE = (
    plan.Kind.INSPECT,
    plan.Kind.CLEAN,
    plan.Kind.DEPLOY,
    plan.Kind.UNDEPLOY,
)


class Outcome(enums.StrEnum):
    DONE = 'done'
    REPEATED = 'done, after the API refused a call during a fault'
    KILLED_MID_STEP = 'failed: its conductor was killed mid-step'
    TRIED_ONCE = 'failed: an undeploy met a fault, and tries only once'
    HELD_BACK = 'failed visibly, where going on could do harm'
    EARLY = 'powered on or attached before ACTIVE'
    UNWIRED = 'powered on without its VLAN'
    TWO_NETWORKS = 'on two networks'
    DOUBLED = 'a port doubled'
    CROWDED = 'a second session with a switch that takes one'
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
            Outcome.HELD_BACK,
        )


def outcomes(run: facts.Facts) -> dict[facts.Operation, Outcome]:
    evidence = _Evidence(run)
    return {each: _outcome(each, evidence) for each in run.operations}


def stray_power_ons(run: facts.Facts) -> list[judge.JudgedPowerOn]:
    """Those that fell outside every operation of their node."""
    return [
        boot
        for boot in judge.power_ons(run.records)
        if boot.time >= run.began
        and not any(_during(each, boot) for each in run.operations)
    ]


def inherited_vlans(run: facts.Facts) -> list[links.Inherited]:
    """Nothing excuses these, as a bind can prove every link of the run."""
    evidence = _Evidence(run)
    return [
        links.Inherited(operation, boot.power_on.time, found)
        for operation in run.operations
        if operation.kind in _ON_A_VACANT_NODE
        for boot in evidence.boots(operation)
        if (found := evidence.links.tenant_vlans(boot, operation.links))
    ]


def boots_on_a_kept_vlan(run: facts.Facts) -> int:
    """Boots with a link on a VLAN that its unbind could not take away.

    Neutron answers 200 to such an unbind, so they are counted apart. Those
    that are ``inherited_vlans`` too are violations all the same.
    """
    evidence = _Evidence(run)
    return sum(
        any(
            evidence.links.outlived_unbind(change, boot.power_on.time)
            for change in evidence.links.other_vlans(boot, operation.links)
        )
        for operation in run.operations
        for boot in evidence.boots(operation)
    )


def own_ports_deleted(run: facts.Facts) -> list[str]:
    listed = {port['id'] for port in run.ports}
    return [port for port in run.own_ports if port not in listed]


def ports_left(run: facts.Facts) -> list[Mapping[str, object]]:
    """Any port that Ironic made, and any tenant's that is still wired.

    The ports of bystanders and retired nodes may stay, and those that name a
    bystander's link have to.
    """
    spared = {c.node for c in run.connections if c.bystander}
    spared.update(run.retired)
    return [
        port
        for port in run.ports
        if port.get('id') not in run.left_behind
        and spared.isdisjoint(map(port.get, ('binding:host_id', 'device_id')))
        and (
            port['name'] != client.VIF_NAME
            or port['binding:vif_type'] not in ('unbound', 'binding_failed')
        )
    ]


class _Evidence:
    def __init__(self, run: facts.Facts) -> None:
        self.strikes = run.strikes
        self.links = links.Links(run)
        self._history = run.history
        self._own_ports = run.own_ports
        # A port that names an old link wires its node to nothing.
        self._power_ons = judge.power_ons(
            each for each in run.records if each.port not in run.left_behind
        )
        self._timed_out = []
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
            if record.kind == 'request' and _timed_out(record):
                self._timed_out.append(record)

    def power_ons(
        self, operation: facts.Operation
    ) -> list[judge.JudgedPowerOn]:
        return [each for each in self._power_ons if _during(operation, each)]

    def boots(self, operation: facts.Operation) -> list[boots.Boot]:
        pairs = zip(self.power_ons(operation), operation.boots, strict=False)
        return [
            boots.Boot(power_on, network, operation.vifs, self._own_ports)
            for power_on, network in pairs
        ]

    def left_in_doubt(self, operation: facts.Operation) -> bool:
        """Whether the write that the error blames really got no answer."""
        node, span = operation.node, (operation.began, operation.ended)
        if sent := _blamed_request(operation):
            span = (sent - 1, sent + client.REQUEST_TIMEOUT)
            if any(
                node in each.locked and span[0] <= each.began <= span[1]
                for each in self.strikes
            ):
                return True
        return any(
            span[0] <= each.time <= span[1] and self._may_concern(each, node)
            for each in self._timed_out
        )

    def port_at(self, port: str, time: float) -> journal.LabRecord:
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

    def _may_concern(self, request: journal.LabRecord, node: str) -> bool:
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
    if operation.rival and power_ons:
        return Outcome.UNWIRED
    if operation.failed and _had_to_fail(operation, evidence):
        return Outcome.HELD_BACK
    if not all(_excused(operation, r, evidence) for r in operation.refusals):
        return Outcome.UNEXPLAINED
    if operation.failed:
        return _failure(operation, evidence)
    if len(power_ons) < len(operation.boots):
        return Outcome.UNEXPLAINED
    return Outcome.REPEATED if operation.refusals else Outcome.DONE


def _unsafe(
    operation: facts.Operation,
    power_ons: Sequence[judge.JudgedPowerOn],
    evidence: _Evidence,
) -> Outcome | None:
    """What nothing excuses."""
    switch = evidence.links
    for boot in evidence.boots(operation):
        if boot.early:
            return Outcome.EARLY
        if switch.unwired(boot, operation.links):
            return Outcome.UNWIRED
        if boot.strangers or not all(
            switch.outlived_unbind(change, boot.power_on.time)
            for change in switch.other_vlans(boot, operation.links)
        ):
            return Outcome.TWO_NETWORKS
        if boot.doubled:
            return Outcome.DOUBLED
    if switch.crowded(operation):
        return Outcome.CROWDED
    if len(power_ons) > len(operation.boots):
        return Outcome.TWICE
    if operation.boots and evidence.passed_twice(operation):
        return Outcome.TWICE
    if operation.boots or operation.stuck or operation.failed:
        return None
    vifs = [evidence.port_at(vif, operation.ended) for vif in operation.vifs]
    attaches = plan.Kind.ATTACH, plan.Kind.ATTACH_ADOPTED
    if operation.kind in attaches and vifs[0]['status'] != 'ACTIVE':
        return Outcome.EARLY
    # After a refused detach it falls to the caller to delete the port.
    detached = operation.kind is plan.Kind.DETACH and not operation.refusals
    return Outcome.TWO_NETWORKS if detached and vifs[0]['host'] else None


def _had_to_fail(operation: facts.Operation, evidence: _Evidence) -> bool:
    # To mend or undo the attach of an adopted server could reset its link.
    return (
        operation.may_fail
        or f'node {operation.rival} is using' in operation.error
        or operation.kind is plan.Kind.ATTACH_ADOPTED
        or (operation.held_back and evidence.left_in_doubt(operation))
    )


def _blamed_request(operation: facts.Operation) -> float | None:
    """When it was sent, if the error says until when it holds a link back."""
    if not (match := _UNTIL.search(operation.error)):
        return None
    hours, minutes, seconds = map(int, match.groups())
    time_of_day = 3600 * hours + 60 * minutes + seconds - LATE
    return operation.ended - (operation.ended - time_of_day) % _DAY


def _timed_out(request: journal.LabRecord) -> bool:
    took = request.data.get('queued', 0) + request.data.get('seconds', 0)
    return took >= client.REQUEST_TIMEOUT - 1 and request['method'] != 'GET'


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


def _during(operation: facts.Operation, boot: judge.JudgedPowerOn) -> bool:
    return (
        boot.node == operation.node
        and operation.began <= boot.time <= operation.ended
    )

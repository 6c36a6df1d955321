"""Play a plan's rounds on a running cluster."""

from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
import dataclasses
import itertools
import time

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab.chaos import outages
from ironic_neutron_sync.lab.chaos import plan
from ironic_neutron_sync.lab.chaos import states
from ironic_neutron_sync.lab.chaos import verdict

SETTINGS = labs.Settings(
    conductors=2,
    # Ironic fails only this many of a dead conductor's nodes at a start.
    ironic={'conductor': {'periodic_max_workers': 50}},
)

#: A wait ends when no node has changed for this many seconds.
PATIENCE = 90.0

_States = Mapping[str, states.State]


@dataclasses.dataclass(frozen=True)
class _Group:
    """Nodes under one order, as the switch rereads all orders often."""

    links: Sequence[str]


class Run:
    def __init__(self, lab: labs.Lab, progress: Callable[[str], object]):
        self.strikes: list[verdict.Strike] = []
        self._lab = lab
        self._progress = progress

    def play(self, rounds: Sequence[plan.Round]) -> _States:
        """Return the nodes' final states."""
        for number, round_ in enumerate(rounds, 1):
            self._play(round_)
            hit = self.strikes[-1]
            self._progress(
                f'Round {number} of {len(rounds)}: {hit.outage} for '
                f'{hit.ended - hit.began:.0f} s, with {len(hit.parked)} '
                'nodes parked'
            )
        self._progress('Waiting for the last deploys')
        self._await(lambda now: not any(each.busy for each in now.values()))
        return states.read(self._lab.cloud)

    def _play(self, round_: plan.Round) -> None:
        with futures.ThreadPoolExecutor(4) as pool:
            nodes = list(pool.map(self._enroll, round_.deploys))
        placed = list(zip(nodes, round_.deploys, strict=True))
        self._set_delays(placed)
        targets = [node for node, deploy in placed if deploy.target]
        self._lab.switch.hold(_group(targets), network=round_.gate)
        # The targets go first, so that the rest are at any stage when struck.
        for node in [*targets, *(n for n in nodes if n not in targets)]:
            node.start_deploy()
        self._await(
            lambda now: all(
                (now[n.id].parked and now[n.id].gate == round_.gate)
                or not now[n.id].busy
                for n in targets
            )
        )
        self.strikes.append(
            outages.strike(self._lab, round_, targets, self._await_resume)
        )

    def _enroll(self, deploy: plan.Deploy) -> labs.Node:
        node = self._lab.enroll(deploy.nics)
        node.attach_vifs()
        return node

    def _set_delays(
        self, placed: Sequence[tuple[labs.Node, plan.Deploy]]
    ) -> None:
        for phase, delay in itertools.product(plan.PHASES, plan.SWITCH_DELAYS):
            alike = [n for n, each in placed if each.delays[phase] == delay]
            self._lab.switch.set(_group(alike), delay=delay, network=phase)

    def _await_resume(self, nodes: Sequence[labs.Node]) -> None:
        self._await(lambda now: not any(now[n.id].parked for n in nodes))

    def _await(self, condition: Callable[[_States], bool]) -> None:
        """Give up quietly: the verdict tells what became of the nodes."""
        seen, changed = None, time.monotonic()
        while not condition(now := states.read(self._lab.cloud)):
            self._lab.site.check()
            # Heartbeats lock and unlock a node that is getting nowhere.
            progress = [(each.state, each.since) for each in now.values()]
            if progress != seen:
                seen, changed = progress, time.monotonic()
            elif time.monotonic() - changed > PATIENCE:
                return
            time.sleep(1)


def _group(nodes: Sequence[labs.Node]) -> _Group:
    return _Group([link for node in nodes for link in node.links])

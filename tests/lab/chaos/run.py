"""Play a plan on a running cluster."""

from collections.abc import Callable, Sequence
from concurrent import futures
import dataclasses
import time

from tests import lab as labs
from tests.lab.chaos import bystanders
from tests.lab.chaos import client
from tests.lab.chaos import driver
from tests.lab.chaos import facts
from tests.lab.chaos import flakiness
from tests.lab.chaos import leftovers
from tests.lab.chaos import outages
from tests.lab.chaos import plan
from tests.lab.chaos import recabling
from tests.lab.chaos import states

SETTINGS = labs.Settings(
    conductors=2,
    thrifty=True,
    ironic={
        # Paced, a node spends most of a deploy locked, and a kill fails it.
        **labs.UNPACED,
        # Ironic fails only this many of a dead conductor's nodes at a start.
        'conductor': {'periodic_max_workers': 50},
        'neutron': {'timeout': client.REQUEST_TIMEOUT},
        # The judge accepts no boot on a port that is merely late.
        'neutron_sync': {
            'timeout': client.TIMEOUT,
            'grace_period': client.TIMEOUT,
        },
    },
)
# Seconds for a session with a switch that takes only one, so that two
# requests which are sent together overlap there.
_SESSION = 0.5


@dataclasses.dataclass(frozen=True)
class _Group:
    """Nodes under one order, as the switch rereads all orders often."""

    links: Sequence[str]


class Run:
    def __init__(
        self, lab: labs.Lab, wanted: plan.Plan, progress: Callable[[str], None]
    ) -> None:
        self._lab = lab
        self._plan = wanted
        self._progress = progress
        self._watch = states.Watch(lab)
        self._operations: list[facts.Operation] = []
        self._strikes: list[facts.Strike] = []
        self._drivers: list[driver.Driver] = []
        self._bystanders: list[bystanders.Bystander] = []
        self._miscabled: list[driver.Driver] = []
        self._connections: list[facts.Connection] = []
        self._left_behind: list[str] = []
        self._began = 0.0

    def play(self, until: float) -> facts.Facts:
        """Wind down at that monotonic time, if the plan lasts longer."""
        workers = len(self._plan.machines) + len(self._plan.bystanders)
        with futures.ThreadPoolExecutor(workers) as pool:
            try:
                self._play(pool, until)
            finally:
                self._watch.end()
        ports = self._lab.cloud.network.get('/ports').json()['ports']
        return facts.Facts(
            operations=self._operations,
            records=self._lab.journal.records(),
            strikes=self._strikes,
            history={d.node.id: states.history(d.node) for d in self._drivers},
            ports=ports,
            began=self._began,
            connections=[
                *self._connections,
                *(each for d in self._drivers for each in d.connections),
            ],
            left_behind=self._left_behind,
            own_ports=self._own_ports(),
            retired={d.node.id for d in self._drivers if d.retired},
        )

    def last_act(self) -> leftovers.Outcome:
        self._progress('Planting leftovers for audit --fix --apply')
        return leftovers.play(
            self._lab,
            [d.node for d in self._drivers if not d.retired],
            [each.node for each in self._bystanders],
            dict.fromkeys(self._left_behind, "which names a bystander's link")
            | dict.fromkeys(self._own_ports(), "a tenant's own"),
        )

    def _own_ports(self) -> list[str]:
        return [port for each in self._drivers for port in each.own_ports]

    def _play(self, pool: futures.Executor, until: float) -> None:
        self._set_stage()
        self._began = time.time()
        if self._plan.flaky:
            flakiness.begin(self._lab, self._plan.seed)
        lives = [pool.submit(each.live, until) for each in self._drivers]
        turns = [
            pool.submit(self._take_turn, *each, lives)
            for each in zip(self._bystanders, self._miscabled, strict=True)
        ]
        self._strike_during(lives)
        self._await(lives + turns)
        flakiness.end(self._lab)
        self._await([pool.submit(each.close) for each in self._drivers])

    def _set_stage(self) -> None:
        """Enrol, recable and bring the bystanders up, with no faults yet."""
        lab = self._lab
        self._create_tenant_networks()
        # In order, as a node's number seeds the flakes of its NICs.
        self._drivers = [
            driver.Driver(lab, self._watch, machine, number, self._note)
            for number, machine in enumerate(self._plan.machines)
        ]
        for wanted in self._plan.bystanders:
            link = None
            if wanted.takes_from is not None:
                moved = self._drivers[wanted.takes_from]
                move = recabling.recable(lab, moved.node, moved.machine.left)
                self._left_behind.append(move.port)
                link = move.link
            self._bystanders.append(bystanders.Bystander(lab, wanted, link))
        for each in self._bystanders:
            self._connections += each.await_up()
            machine = plan.newcomer(each.wanted.miscabled)
            self._miscabled.append(
                driver.Driver(
                    lab, self._watch, machine, 0, self._note, each.node
                )
            )
        for each in self._drivers:
            if each.machine.one_session:
                lab.switch.one_session(each.node)
                lab.switch.slow(each.node, seconds=_SESSION)
        self._set_delays()

    def _take_turn(
        self,
        server: bystanders.Bystander,
        miscabled: driver.Driver,
        lives: Sequence[futures.Future[None]],
    ) -> None:
        while len(self._operations) < server.wanted.after:
            if all(each.done() for each in lives):
                return
            self._watch.pause(1)
        miscabled.try_once()
        if server.wanted.server is plan.Server.ADOPTED:
            server.attach(self._watch, self._note)

    def _create_tenant_networks(self) -> None:
        others = bystanders.NETWORK, recabling.NETWORK
        for index, name in enumerate([*driver.TENANT_NETWORKS, *others]):
            if name not in self._lab.networks:
                cidr = f'10.{100 + index}.0.0/20'
                leftovers.add_network(self._lab, name, cidr)

    def _set_delays(self) -> None:
        """End a hold, and give each machine's links their delay."""
        self._lab.switch.release()
        for delay in {each.switch_delay for each in self._plan.machines}:
            links = [
                link
                for each in self._drivers
                if each.machine.switch_delay == delay
                for link in each.node.links
            ]
            self._lab.switch.set(_Group(links), delay=delay)

    def _strike_during(self, lives: Sequence[futures.Future[None]]) -> None:
        striker = outages.Outages(self._lab, self._watch, self._set_delays)
        for number, round_ in enumerate(self._plan.rounds, 1):
            while len(self._operations) < round_.after:
                if self._ended(lives):
                    return
            self._strikes.append(hit := striker.strike(round_))
            self._lab.journal.write(
                'outage',
                outage=hit.outage,
                began=hit.began,
                mid_step=sorted(hit.mid_step),
            )
            self._progress(
                f'Outage {number} of {len(self._plan.rounds)}: {hit.outage} '
                f'for {hit.ended - hit.began:.0f} s, with {len(hit.parked)} '
                f'nodes parked; {len(self._operations)} operations so far'
            )

    def _await(self, work: Sequence[futures.Future[None]]) -> None:
        while not self._ended(work):
            pass

    def _ended(self, work: Sequence[futures.Future[None]]) -> bool:
        """Wait a moment, and raise if a driver or a service has died."""
        done, left = futures.wait(work, timeout=0.5)
        for each in done:
            each.result()
        self._lab.site.check()
        return not left

    def _note(self, operation: facts.Operation) -> None:
        self._operations.append(operation)
        # So that a run which goes wrong can be followed in the journal.
        self._lab.journal.write(
            'operation',
            node=operation.node,
            operation=dataclasses.asdict(operation),
        )

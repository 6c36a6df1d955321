"""The proof's increments make no healthy chassis look dead to Neutron."""

import dataclasses
import math
import random

import pytest

from ironic_neutron_sync.model import rules
from ironic_neutron_sync.ovn import engine
from ironic_neutron_sync.ovn import liveness
from ironic_neutron_sync.ovn import prover
from ironic_neutron_sync.ovn import ration
from ironic_neutron_sync.ovn import view

WALL = 1_000_000
PORT = view.LogicalPort('external', None, frozenset(), {4: {}}, True)
TICK = 0.5


def guard_at(nb_cfg, sb_cfg):
    guard = liveness.Guard(agent_down_time=60)
    guard.observe(view.Counters(nb_cfg, sb_cfg, 0), 0)
    return guard


@pytest.mark.parametrize(
    ('behind', 'age', 'waited', 'endangered'),
    [
        pytest.param(0, 999, 0, False, id='up to date'),
        pytest.param(1, 999, 0, True, id='quiet'),
        pytest.param(1, 59, 0, True, id='about to be quiet'),
        pytest.param(1, 29, 0, False, id='answered lately'),
        pytest.param(1, -999, 0, True, id='a wrong clock'),
        pytest.param(1, 999, 29, True, id='still has time'),
        pytest.param(1, 999, 30, False, id='has had its time'),
        pytest.param(2, 999, 0, False, id='dead already'),
    ],
)
def test_who_is_waited_for(behind, age, waited, endangered):
    answers = [view.Answer('hv', 9 - behind, WALL - age)]
    assert bool(guard_at(9, 9).endangered(answers, waited, WALL)) == endangered


def test_the_time_to_answer_starts_when_northd_passes_the_value_on():
    guard, answers = guard_at(9, 8), [view.Answer('hv', 8, 0)]
    assert guard.endangered(answers, 100, WALL)
    guard.observe(view.Counters(9, 9, 0), 100)
    assert guard.endangered(answers, 129, WALL)
    assert not guard.endangered(answers, 130, WALL)


def test_the_time_to_answer_starts_again_with_each_increment():
    guard = guard_at(9, 9)
    guard.observe(view.Counters(10, 10, 0), 100)
    assert guard.endangered([view.Answer('hv', 9, 0)], 101, WALL)


@dataclasses.dataclass
class Chassis:
    last: view.Answer
    #: The most seconds that it takes to answer.
    slowest: float
    dies: float = math.inf
    #: The answers on their way, with the times at which they arrive.
    coming: list = dataclasses.field(default_factory=list)


class Cloud:
    """OVN, and Neutron's rules for it. The first chassis is the gateway."""

    def __init__(self, dice):
        self.dice, self.now, self.nb_cfg = dice, 0.0, 10
        self.down_time = dice.choice([20, 75, 150])
        self.last_increment = -math.inf
        self.chassis = [self._chassis('gw', 0)]
        for number in range(dice.randrange(1, 6)):
            slowest = dice.choice([1, self.down_time // 2 - TICK])
            self.chassis.append(self._chassis(f'hv{number}', slowest))
            if dice.random() < 0.25:
                self.chassis[-1].dies = dice.uniform(-50, 300)

    def _chassis(self, name, slowest):
        age = self.dice.uniform(0, 3 * self.down_time)
        return Chassis(view.Answer(name, self.nb_cfg, -age), slowest)

    def is_alive(self, chassis):
        """As in Neutron's NeutronAgent.alive."""
        return (
            self.nb_cfg - chassis.last.nb_cfg <= 1
            or self.now - chassis.last.time < self.down_time
        )

    def list_agents(self):
        """As in Neutron's ping_all_chassis."""
        if self.now >= self.last_increment + self.down_time // 2:
            self.increment(self.nb_cfg)

    def increment(self, seen):
        """As in Reader.increment."""
        if seen == self.nb_cfg:
            self.last_increment = self.now
            self.bump()

    def bump(self):
        self.nb_cfg += 1
        for each in self.chassis:
            due = self.now + self.dice.uniform(0, each.slowest)
            each.coming.append(view.Answer(each.last.name, self.nb_cfg, due))

    def tick(self):
        self.now += TICK
        for each in self.chassis:
            until = min(self.now, each.dies)
            while each.coming and each.coming[0].time <= until:
                each.last = each.coming.pop(0)

    def view(self):
        gateway = view.Chassis('gw', 'gw', self.chassis[0].last.nb_cfg)
        counters = view.Counters(self.nb_cfg, self.nb_cfg, 0)
        return view.View({'p': gateway}, {'p': PORT}, counters)


class Conductor:
    """What a prover does. Its write comes after the others' reads."""

    def __init__(self, cloud):
        self.cloud, self.engine = cloud, engine.ProofEngine(cloud.down_time)
        self.read_only = cloud.dice.random() < 0.3
        self.boots_a_tick = cloud.dice.choice([0.002, 0.01, 0.1])
        self.listed = -math.inf
        #: When each watch began.
        self.watches = {}
        self.proven = 0

    def read(self):
        """Return the nb_cfg that it has decided to increment, if any."""
        cloud, now, seen = self.cloud, self.cloud.now, self.cloud.view()
        if cloud.dice.random() < self.boots_a_tick:
            self.watches[engine.ProofRequest(['p'], frozenset(), print)] = now
        for watch in list(self.watches):
            found = self.engine.judge(watch, seen, now, now)
            if found['p'].state is rules.State.READY:
                del self.watches[watch]
                self.proven += 1
        if not self.watches:
            return self.engine.rest(now)
        answers = [each.last for each in cloud.chassis]
        wanted = self.engine.wants_increment(self.watches, seen, now)
        if wanted and self.engine.may_increment(answers, now, now):
            return cloud.nb_cfg

    def write(self, seen):
        if not self.read_only:
            self.cloud.increment(seen)
        elif self.cloud.now >= self.listed + prover.LISTING_INTERVAL:
            self.listed = self.cloud.now
            self.cloud.list_agents()


@pytest.mark.parametrize('seeds', [range(n, n + 25) for n in (0, 25, 50, 75)])
def test_no_healthy_chassis_looks_dead_and_no_boot_waits_for_long(seeds):
    assert sum(simulate(seed) for seed in seeds) > 100


def simulate(seed):
    dice = random.Random(seed)
    cloud = Cloud(dice)
    conductors = [Conductor(cloud) for _ in range(dice.randrange(1, 5))]
    # Others list agents, or increment and record no time, as a live migration
    # does. The two together would do harm without us.
    listings, bumps = dice.choice([(0, 0), (0.002, 0), (0.1, 0), (0, 0.02)])
    longest = cloud.down_time + 2 * (ration.LONGEST + prover.LISTING_INTERVAL)
    while cloud.now < 400:
        cloud.tick()
        healthy = [each for each in cloud.chassis if each.dies > cloud.now]
        if dice.random() < bumps and not any(c.coming for c in healthy):
            cloud.bump()
        decided = [(each, each.read()) for each in conductors]
        if dice.random() < listings:
            cloud.list_agents()
        for each, seen in decided:
            if seen is not None:
                each.write(seen)
        assert all(map(cloud.is_alive, healthy)), (seed, cloud.now)
        for each in conductors:
            oldest = min(each.watches.values(), default=cloud.now)
            assert cloud.now - oldest <= longest, (seed, cloud.now)
    return sum(each.proven for each in conductors)

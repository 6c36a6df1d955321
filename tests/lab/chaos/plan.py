"""What a seed decides. The timing of the services is theirs."""

from collections.abc import Iterator
import dataclasses
import itertools
import random

from ironic_neutron_sync.model import enums

# The lab's Neutron serves one request at a time, and more would only queue.
_NODES = 12
#: Seconds that the switch takes over a port.
_SWITCH_DELAYS = (0.0, 1.5, 1.5, 4.0)
_OPERATIONS_BETWEEN_OUTAGES = 40
_STOP = (2, 6)
_HANG = (12, 18)


class Kind(enums.StrEnum):
    INSPECT = 'inspect'
    CLEAN = 'clean'
    DEPLOY = 'deploy'
    ATTACH = 'attach'
    DETACH = 'detach'
    REBUILD = 'rebuild'
    UNDEPLOY = 'undeploy'


class Outage(enums.StrEnum):
    NEUTRON_STOPPED = 'Neutron stopped'
    NEUTRON_HUNG = 'Neutron hung'
    RESTART = 'kill -9, restart'
    TAKEOVER = 'kill -9, takeover'

    @property
    def of_neutron(self) -> bool:
        return self in (Outage.NEUTRON_STOPPED, Outage.NEUTRON_HUNG)


@dataclasses.dataclass(frozen=True)
class Life:
    """One tenant's turn on a node."""

    #: How many of the node's two NICs have a VIF at the deploy.
    vifs: int
    operations: tuple[Kind, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Machine:
    lives: tuple[Life, ...]
    pxe_nics: int
    ramdisk_deploy: bool
    automated_clean: bool
    switch_delay: float

    def boots(self, kind: Kind) -> tuple[str, ...]:
        """The networks that an operation boots the node on, in order."""
        match kind:
            case Kind.INSPECT:
                return ('inspection',)
            case Kind.CLEAN:
                return ('cleaning',)
            case Kind.UNDEPLOY if self.automated_clean:
                return ('cleaning',)
            case Kind.DEPLOY | Kind.REBUILD if self.ramdisk_deploy:
                return ('tenant',)
            case Kind.DEPLOY | Kind.REBUILD:
                return ('provisioning', 'tenant')
            case _:
                return ()


@dataclasses.dataclass(frozen=True)
class Round:
    outage: Outage
    #: It is due once so many operations have ended.
    after: int
    #: How long Neutron is kept away.
    seconds: float


@dataclasses.dataclass(frozen=True)
class Plan:
    seed: int
    machines: list[Machine]
    rounds: list[Round]


def draw(deploys: int, seed: int) -> Plan:
    """One life for each deploy. Every kind of outage is planned."""
    rng = random.Random(seed)
    count = min(deploys, _NODES)
    machines = [
        _machine(rng, lives=len(range(index, deploys, count)))
        for index in range(count)
    ]
    total = sum(len(life.operations) for m in machines for life in m.lives)
    outages = max(len(Outage), total // _OPERATIONS_BETWEEN_OUTAGES)
    # Towards the end too few nodes are at work to be worth an outage.
    gap = total / (outages + 3)
    rounds = [
        Round(
            outage,
            int(gap * (index + 0.5)),
            rng.uniform(*(_HANG if outage is Outage.NEUTRON_HUNG else _STOP)),
        )
        for index, outage in zip(range(outages), _shuffled(rng), strict=False)
    ]
    return Plan(seed, machines, rounds)


def _shuffled(rng: random.Random) -> Iterator[Outage]:
    decks = (rng.sample(list(Outage), len(Outage)) for _ in itertools.count())
    return itertools.chain.from_iterable(decks)


def _machine(rng: random.Random, lives: int) -> Machine:
    ramdisk_deploy = rng.random() < 0.2
    return Machine(
        # Ironic 39 answers 500 to the rebuild of a node that has no image.
        lives=tuple(
            _life(rng, first=n == 0, rebuild=not ramdisk_deploy)
            for n in range(lives)
        ),
        pxe_nics=2 if rng.random() < 0.15 else 1,
        ramdisk_deploy=ramdisk_deploy,
        # Without it Ironic cannot boot an agent on a ramdisk deploy's node.
        automated_clean=ramdisk_deploy or rng.random() < 0.4,
        switch_delay=rng.choice(_SWITCH_DELAYS),
    )


def _life(rng: random.Random, first: bool, rebuild: bool) -> Life:
    # Some go without, so that a deploy can be the next boot after a tenant.
    prepared = first or rng.random() < 0.6
    before = (Kind.INSPECT, Kind.CLEAN) if prepared else ()
    vifs, during = rng.choice(
        [
            (1, (Kind.ATTACH, Kind.DETACH, Kind.REBUILD)),
            (1, (Kind.REBUILD, Kind.ATTACH, Kind.DETACH)),
            (1, (Kind.ATTACH, Kind.REBUILD, Kind.DETACH)),
            (2, (Kind.DETACH, Kind.REBUILD, Kind.ATTACH)),
        ]
    )
    kinds = (kind for kind in during if rebuild or kind is not Kind.REBUILD)
    return Life(vifs, (*before, Kind.DEPLOY, *kinds, Kind.UNDEPLOY))

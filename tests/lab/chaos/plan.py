"""What a seed decides. The timing of the services is theirs."""

from collections.abc import Iterator
import dataclasses
import itertools
import random

from ironic_neutron_sync.lab.hardware import flakes
from ironic_neutron_sync.model import enums

# The lab's Neutron serves one request at a time, and more would only queue.
_NODES = 12
#: Seconds that the switch takes over a port.
_SWITCH_DELAYS = (0.0, 1.5, 1.5, 4.0)
_OPERATIONS_BETWEEN_OUTAGES = 40
_DEPLOYS_FOR_AN_ADOPTED_SERVER = 5
_STOP = (2, 6)
_HANG = (12, 18)
# How many sessions each NIC's switch misses from an undeploy on, and the share
# of lives. The unbind is one. A failed bind is two, as Neutron deletes its
# port. So 9 outlast bind_retries.
_ABSENCES = {
    (0, 0): 0.4,
    (1, 0): 0.05,
    (1, 1): 0.1,
    (0, 9): 0.1,
    (3, 3): 0.1,
    (0, 1): 0.1,
    (0, 3): 0.15,
}


class Kind(enums.StrEnum):
    INSPECT = 'inspect'
    CLEAN = 'clean'
    DEPLOY = 'deploy'
    ATTACH = 'attach'
    DETACH = 'detach'
    REBUILD = 'rebuild'
    SERVICE = 'service'
    UNDEPLOY = 'undeploy'
    ATTACH_ADOPTED = 'adopted attach'


class Left(enums.StrEnum):
    """The bound port that still names a recabled node's old link."""

    TENANT_PORT = "an earlier tenant's port"
    BOOT_PORT = 'a boot port'
    VIF = 'the VIF of its instance'
    MAC_HOLDER = "a boot port with the NIC's MAC on the cleaning network"


class Mishap(enums.StrEnum):
    """A request that gets no answer. Its link is unsafe for 10 minutes."""

    LATE_UNPLUG = 'late unplug'
    GATEWAY_TIMEOUT = '504 on a bind'


class Server(enums.StrEnum):
    DEPLOYED = 'deployed'
    ADOPTED = 'adopted'
    BONDED = 'bonded'


class Outage(enums.StrEnum):
    NEUTRON_STOPPED = 'Neutron stopped'
    NEUTRON_HUNG = 'Neutron hung'
    RESTART = 'kill -9, restart'
    TAKEOVER = 'kill -9, takeover'

    @property
    def of_neutron(self) -> bool:
        return self in (Outage.NEUTRON_STOPPED, Outage.NEUTRON_HUNG)


@dataclasses.dataclass(frozen=True)
class OwnPort:
    """A tenant's own port on a boot network, left bound to the node."""

    network: str
    nic: int
    has_mac: bool


@dataclasses.dataclass(frozen=True)
class Life:
    """One tenant's turn on a node."""

    #: How many of the node's two NICs have a VIF at the deploy.
    vifs: int
    operations: tuple[Kind, ...]
    #: It is there before the first operation.
    own_port: OwnPort | None = None
    #: How many sessions each NIC's switch misses, from the undeploy's unbind
    #: on. It is back by the end of the undeploy and its cleaning.
    away: tuple[int, int] = (0, 0)
    #: It strikes the operation before the undeploy, in a node's last life.
    mishap: Mishap | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Machine:
    lives: tuple[Life, ...]
    pxe_nics: int
    ramdisk_deploy: bool
    automated_clean: bool
    switch_delay: float
    #: Both NICs are on a switch of their own, which takes one session.
    one_session: bool = False
    #: It was recabled before its first life, and left this behind.
    left: Left | None = None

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
            case Kind.SERVICE:
                return ('servicing', 'tenant')
            case _:
                return ()


@dataclasses.dataclass(frozen=True)
class Bystander:
    server: Server
    #: The index of the recabled machine whose old link it has.
    takes_from: int | None
    #: Its turn comes once so many operations have ended.
    after: int
    #: This is then asked of a new node whose NIC names its link.
    miscabled: Kind
    #: An adopted one also gets a VIF, and the switch fails in this way.
    flake: flakes.Kind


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
    bystanders: list[Bystander]
    #: The switch's attempts and Neutron's answers fail all the while.
    flaky: bool = True

    def calm(self) -> 'Plan':
        """The same lives and hazards, with no outage and no random flake."""
        return dataclasses.replace(self, rounds=[], flaky=False)


def draw(deploys: int, seed: int) -> Plan:
    """One life for each deploy. Every kind of outage is planned.

    Of each four machines, one has a switch with one session, one was
    recabled, one meets a mishap, and one has a tenant's own port.
    """
    rng = random.Random(seed)
    count = min(deploys, _NODES)
    machines = [
        _machine(rng, len(range(index, deploys, count)), turn=index // 2)
        for index in range(count)
    ]
    twists = _on_one_session, _recabled, _with_mishap, _with_own_port
    for index, machine in enumerate(machines):
        turn, which = divmod(index, len(twists))
        machines[index] = twists[which](rng, machine, turn)
    machines.append(_blocked())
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
    return Plan(seed, machines, rounds, _bystanders(rng, machines, total))


def _shuffled(rng: random.Random) -> Iterator[Outage]:
    decks = (rng.sample(list(Outage), len(Outage)) for _ in itertools.count())
    return itertools.chain.from_iterable(decks)


def _machine(rng: random.Random, lives: int, turn: int) -> Machine:
    ramdisk_deploy = rng.random() < 0.2
    # Ironic 39 answers 500 to the rebuild of a node that has no image.
    kinds = () if ramdisk_deploy else (Kind.REBUILD, Kind.SERVICE)
    # Lives take turns at them. A node with only one life does both in it.
    reboots = [(kind,) for kind in kinds] if kinds and lives > 1 else [kinds]
    return Machine(
        lives=tuple(
            _life(rng, n == 0, reboots[(turn + n) % len(reboots)])
            for n in range(lives)
        ),
        pxe_nics=2 if rng.random() < 0.15 else 1,
        ramdisk_deploy=ramdisk_deploy,
        # Without it Ironic cannot boot an agent on a ramdisk deploy's node.
        automated_clean=ramdisk_deploy or rng.random() < 0.4,
        switch_delay=rng.choice(_SWITCH_DELAYS),
    )


def _life(rng: random.Random, first: bool, reboots: tuple[Kind, ...]) -> Life:
    # Some go without, so that a deploy can be the next boot after a tenant.
    prepared = first or rng.random() < 0.6
    before = (Kind.INSPECT, Kind.CLEAN) if prepared else ()
    vifs, during = rng.choice(
        [
            (1, (Kind.ATTACH, Kind.DETACH, Kind.REBUILD)),
            (1, (Kind.REBUILD, Kind.ATTACH, Kind.DETACH)),
            (1, (Kind.ATTACH, Kind.REBUILD, Kind.DETACH)),
            ends_with_two := (2, (Kind.DETACH, Kind.REBUILD, Kind.ATTACH)),
        ]
    )
    (away,) = rng.choices(list(_ABSENCES), list(_ABSENCES.values()))
    if away[1]:
        vifs, during = ends_with_two
    at = during.index(Kind.REBUILD)
    kinds = (*during[:at], *reboots, *during[at + 1 :])
    return Life(vifs, (*before, Kind.DEPLOY, *kinds, Kind.UNDEPLOY), away=away)


def _on_one_session(rng: random.Random, machine: Machine, _: int) -> Machine:
    return dataclasses.replace(machine, one_session=True, pxe_nics=2)


def _recabled(rng: random.Random, machine: Machine, turn: int) -> Machine:
    left = (Left.TENANT_PORT, Left.VIF, Left.BOOT_PORT)[turn % 3]
    first = (Life(0, (Kind.UNDEPLOY,)),) if left is Left.VIF else ()
    return dataclasses.replace(machine, left=left, lives=first + machine.lives)


def _with_mishap(rng: random.Random, machine: Machine, turn: int) -> Machine:
    mishap, struck = (
        (Mishap.LATE_UNPLUG, (Kind.DEPLOY,)),
        (Mishap.LATE_UNPLUG, (Kind.DEPLOY, Kind.REBUILD)),
        (Mishap.GATEWAY_TIMEOUT, (Kind.DEPLOY,)),
    )[turn % 3]
    last = Life(rng.choice([1, 2]), (*struck, Kind.UNDEPLOY), mishap=mishap)
    # A cleaning after the undeploy would only wait for the link.
    return dataclasses.replace(
        machine,
        lives=(*machine.lives[:-1], last),
        ramdisk_deploy=False,
        automated_clean=False,
    )


def _with_own_port(rng: random.Random, machine: Machine, _: int) -> Machine:
    port = OwnPort(
        rng.choice(['provisioning', 'cleaning', 'inspection']),
        rng.randrange(2),
        rng.random() < 0.5,
    )
    lives = list(machine.lives)
    index = rng.randrange(len(lives))
    lives[index] = dataclasses.replace(lives[index], own_port=port)
    return dataclasses.replace(machine, lives=tuple(lives))


def newcomer(kind: Kind) -> Machine:
    """A new node with one operation ahead of it."""
    return Machine(
        lives=(Life(0, (kind,)),),
        pxe_nics=1,
        ramdisk_deploy=False,
        automated_clean=False,
        switch_delay=0.0,
    )


def _blocked() -> Machine:
    """It cannot be cleaned without cutting a bystander off."""
    return dataclasses.replace(newcomer(Kind.CLEAN), left=Left.MAC_HOLDER)


def _bystanders(
    rng: random.Random, machines: list[Machine], operations: int
) -> list[Bystander]:
    """One on each link that was left, and at least one of each kind."""
    left = [index for index, each in enumerate(machines) if each.left]
    kinds = itertools.cycle(rng.sample(list(Server), len(Server)))
    servers = list(itertools.islice(kinds, max(len(left), len(Server))))
    lives = sum(len(each.lives) for each in machines)
    servers += [Server.ADOPTED] * (lives // _DEPLOYS_FOR_AN_ADOPTED_SERVER - 1)
    asked = itertools.cycle([Kind.INSPECT, Kind.CLEAN])
    return [
        Bystander(
            server,
            takes_from,
            rng.randrange(operations // 2),
            next(asked),
            rng.choice(['raise', 'error', 'lose']),
        )
        for server, takes_from in itertools.zip_longest(servers, left)
    ]

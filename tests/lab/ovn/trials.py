"""Boots under a fault of OVN, each judged by a DHCP exchange at power-on."""

from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
import contextlib
import dataclasses
import itertools
import time

from ironic_neutron_sync.lab import journal
from tests import lab as labs
from tests.bench import boots
from tests.lab.ovn import tier

BOOT_FILE = 'lab-boot.efi'
OPTIONS = labs.merged(
    labs.UNPACED, {'pxe': {'uefi_ipxe_bootfile_name': BOOT_FILE}}
)

#: The ways to boot from a port that is made for it, and from an older one.
NEW = 'cleaning', 'provisioning'
EXISTING = 'ramdisk', 'flat'

#: Seconds for which a fault goes on once no node can get any further.
LINGER = 3
_LATENCY = 1


@contextlib.contextmanager
def northd_stopped(ovn: tier.Ovn) -> Iterator[None]:
    with tier.frozen(ovn.northd):
        yield


def _on_each_chassis(fault: Callable) -> Callable:
    @contextlib.contextmanager
    def everywhere(ovn: tier.Ovn) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for each in ovn.chassis.values():
                stack.enter_context(fault(each))
            yield

    return everywhere


controllers_stopped = _on_each_chassis(lambda c: tier.frozen(c.controller))
flows_held = _on_each_chassis(lambda c: c.flows.held())
south_delayed = _on_each_chassis(lambda c: c.south.delayed(_LATENCY))


@dataclasses.dataclass(frozen=True)
class Batch:
    """Nodes that are started together under one fault."""

    title: str
    fault: Callable[[tier.Ovn], contextlib.AbstractContextManager]
    new: int
    existing: int
    fresh_networks: bool = False

    @property
    def ways(self) -> list[str]:
        return [
            *itertools.islice(itertools.cycle(NEW), self.new),
            *itertools.islice(itertools.cycle(EXISTING), self.existing),
        ]


#: Thirty trials, half of them on ports that exist already.
BATCHES = (
    Batch('northd stopped', northd_stopped, 10, 2),
    Batch('controller stopped', controllers_stopped, 1, 4),
    Batch('flows held', flows_held, 2, 5),
    Batch('southbound delayed', south_delayed, 2, 4, fresh_networks=True),
)


@dataclasses.dataclass(frozen=True)
class Trial:
    node: labs.Node
    way: str

    def start(self) -> None:
        self.node.provision('provide' if self.way == 'cleaning' else 'active')


def enroll(
    lab: labs.Lab, way: str, *, stock: bool = False, network: str | None = None
) -> Trial:
    """A node that will boot once and then fall silent."""
    interface = 'flat' if way == 'flat' else 'neutron'
    cleaning = way == 'cleaning'
    node = lab.enroll(
        state='manageable' if cleaning else 'available',
        network_interface=interface if stock else f'{interface}-sync',
        deploy_interface='ramdisk' if way == 'ramdisk' else 'direct',
        automated_clean=cleaning,
        driver_info={f'{way}_network': network}
        if network and way in NEW
        else {},
    )
    lab.machine(node).pause_agent()
    if way in EXISTING:
        node.attach_vif(node.create_vif(network or 'tenant'))
    return Trial(node, way)


def enroll_all(
    lab: labs.Lab,
    ways: Sequence[str],
    *,
    stock: bool = False,
    fresh_networks: bool = False,
) -> list[Trial]:
    def one(way: str) -> Trial:
        network = lab.ovn.add_network() if fresh_networks else None
        return enroll(lab, way, stock=stock, network=network)

    with futures.ThreadPoolExecutor(4) as pool:
        return list(pool.map(one, ways))


def _states(lab: labs.Lab) -> dict[str, tuple[str, bool]]:
    # Asking more often would take the CPU from the boots.
    time.sleep(0.5)
    return boots.states(lab)


class NoBoot(labs.LabError):
    """The operation failed before its power-on."""


def exchange(lab: labs.Lab, node: labs.Node) -> journal.LabRecord:
    def finished() -> list[journal.LabRecord]:
        records = lab.journal.records('dhcp', node=node)
        if not records and _states(lab)[node.id][0].endswith('failed'):
            raise NoBoot(f'Expected a boot. {node.describe()}')
        return records

    return node.wait_until(finished, 'the DHCP exchange', timeout=300)[0]


def _exchange_if_any(
    lab: labs.Lab, node: labs.Node
) -> journal.LabRecord | None:
    try:
        return exchange(lab, node)
    except NoBoot:
        return None


def is_right(offer: journal.LabRecord | None) -> bool:
    if offer is None:
        return False
    script = offer['script'] or ''
    return offer['boot_file'] == BOOT_FILE and script.endswith('/boot.ipxe')


def run(
    lab: labs.Lab, batch: Batch, *, stock: bool = False
) -> list[tuple[Trial, journal.LabRecord | None]]:
    trials = enroll_all(
        lab, batch.ways, stock=stock, fresh_networks=batch.fresh_networks
    )
    lab.ovn.settle()
    since = time.time()
    with batch.fault(lab.ovn):
        with futures.ThreadPoolExecutor(len(trials)) as pool:
            list(pool.map(Trial.start, trials))
        await_standstill(lab, [each.node for each in trials], since)
    return [(each, _exchange_if_any(lab, each.node)) for each in trials]


def await_standstill(
    lab: labs.Lab, nodes: Sequence[labs.Node], since: float
) -> None:
    """Until each node has been on, parked or short of ACTIVE for a while."""
    last_busy = time.monotonic()

    def rests(node: labs.Node, locked: bool) -> bool:
        if not locked or lab.machine(node).powered:
            return True
        # Stock Ironic keeps the lock while it waits for a port.
        ports = lab.journal.records(
            'port', node=node, since=since, vif_type='other'
        )
        return bool(ports) and ports[-1]['status'] != 'ACTIVE'

    def lasted() -> bool:
        nonlocal last_busy
        states = _states(lab)
        if not all(rests(node, states[node.id][1]) for node in nodes):
            last_busy = time.monotonic()
        return time.monotonic() - last_busy > LINGER

    lab.wait_until(lasted, 'the nodes to boot or wait', timeout=300)

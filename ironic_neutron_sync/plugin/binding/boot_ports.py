"""Create the ports that put a node on a boot network."""

from collections.abc import Collection, Iterable, Iterator, Mapping
import contextlib
import dataclasses
import threading

from ironic.common import exception
from ironic.common import neutron

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import isolation
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import redaction
from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import addresses
from ironic_neutron_sync.plugin.binding import boot_request
from ironic_neutron_sync.plugin.binding import clearing
from ironic_neutron_sync.plugin.binding import creation
from ironic_neutron_sync.plugin.binding import dhcp
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import guard
from ironic_neutron_sync.plugin.binding import handover
from ironic_neutron_sync.plugin.binding import removal
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams


class NoBootPort(exception.NetworkError):
    """No NIC that the node can boot from has got a port."""

    def __init__(
        self, text: str, nics: Iterable[str] = (), **kwargs: object
    ) -> None:
        super().__init__(text, **kwargs)
        #: Those whose requests Neutron refused.
        self.nics = frozenset(nics)


@dataclasses.dataclass(frozen=True)
class Plan:
    phase: needs.Phase
    network: str
    security_groups: list[str]
    #: The NICs that should get a port, and those of them that can.
    wanted: list[protocols.IronicPort]
    usable: list[protocols.IronicPort]


@dataclasses.dataclass(frozen=True)
class Created:
    #: Neutron's port for each of Ironic's.
    vifs: dict[str, str]
    #: By Neutron's port.
    tried: dict[str, needs.Tries]
    options: frozenset[holds.DhcpOption] = frozenset()
    #: The PXE ports that will get no lease, each with the reason.
    unserved: dict[str, str] = dataclasses.field(default_factory=dict)
    #: The NICs whose ports Neutron did not create.
    left_out: tuple[str, ...] = ()
    #: The NICs whose ports have no address, and only prove their links.
    proof_only: frozenset[str] = frozenset()


def plan(
    task: protocols.Task,
    phase: needs.Phase,
    network: str,
    security_groups: list[str],
) -> Plan:
    """Choose the NICs as stock Ironic does, or raise NetworkError."""
    by_pxe = nics.boots_by_pxe(task)
    any_nic, wanted = nics.needs_no_pxe_flag(task), nics.given_boot_ports(task)
    flagged = [nic for nic in task.ports if nic.pxe_enabled]
    if not (flagged if by_pxe else wanted):
        kind = 'ports' if any_nic else 'PXE-enabled ports'
        raise exception.NetworkError(
            f'Node {task.node.uuid} has no {kind} to boot from.'
        )
    usable = [n for n in wanted if neutron.validate_port_info(task.node, n)]
    return Plan(phase, network, security_groups, wanted, usable)


def without_taken_spares(door: doors.Door, plan: Plan) -> Plan:
    """Leave out the links that other nodes use, if the node can still boot."""
    free = [
        nic
        for nic in plan.usable
        if not guard.taken(door, [nic.local_link_connection])
    ]
    taken = [nic for nic in plan.usable if nic not in free]
    if not (taken and _can_boot(door, free)):
        return plan
    telemetry.note(
        door.task.node,
        f'No {plan.phase} port is created for {nics.label(taken[0], taken)}, '
        'as another node names that link too. "audit" tells which.',
    )
    wanted = [nic for nic in plan.wanted if nic not in taken]
    return dataclasses.replace(plan, wanted=wanted, usable=free)


def create(door: doors.Door, plan: Plan, patient: bool) -> Created:
    """Create the ports, and put them on the NICs' records.

    As in stock Ironic, a spare NIC that gets no port is left out. Otherwise,
    or if none is left to boot from, no port remains and NetworkError is
    raised.
    """
    task = door.task
    _make_way(door, plan)
    clearing.clear(door)
    subnets = _subnets(door, plan)
    options = dhcp.boot_options(task, subnets)
    batch = _PortBatch(door, plan.security_groups, patient)
    # Create the PXE NICs' ports first, as only they get an address.
    order = sorted(plan.usable, key=lambda nic: not nic.pxe_enabled)
    tried = [nic.local_link_connection for nic in order]

    def provers(covered: list[protocols.Json]) -> dict[str, creation.Creation]:
        left = isolation.cross_off(handover.owed(door), covered)
        with batch.undone_on_error([plan.network]):
            return batch.provers(
                handover.extra_binds(door, left, lambda: [plan.network])
            )

    usual = {n.uuid: batch.prepare(n, plan.network, options) for n in order}
    batch.run(
        usual | provers(tried),
        addressed=sum(nic.pxe_enabled for nic in order),
        network=plan.network,
    )
    can_boot = _can_boot(door, [n for n in order if n.uuid in batch.vifs])
    # A port with no address may be had where one with an address is not.
    if can_boot and (refused := list(filter(batch.was_refused, usual))):
        others = (nic for nic in task.ports if nic.uuid not in refused)
        batch.run(provers([nic.local_link_connection for nic in others]))
    batch.finish(plan.wanted, can_boot, [plan.network])
    by_dhcp = [
        batch.ports[nic.uuid]
        for nic in order
        if subnets and nic.pxe_enabled and nic.uuid in batch.vifs
        if nic.uuid not in batch.proof_only
    ]
    return Created(
        batch.vifs,
        batch.tried,
        dhcp.comparable(options),
        dhcp.unserved(by_dhcp, subnets),
        tuple(nic.uuid for nic in order if nic.uuid not in batch.vifs),
        frozenset(batch.proof_only),
    )


def borrow(door: doors.Door, networks: Mapping[str, str]) -> Created:
    """Create only ports that prove a link, on each NIC's chosen network."""
    removal.remove(door, set(networks.values()))
    clearing.clear(door)
    batch = _PortBatch(door, [], patient=False)
    batch.run(batch.provers(networks))
    batch.finish([], True, networks.values())
    return Created(batch.vifs, batch.tried, proof_only=frozenset(networks))


def _can_boot(door: doors.Door, served: list[protocols.IronicPort]) -> bool:
    bindings = needs.planned(nics.describe(door.task, served), door.phase)
    return any(b.need is not rules.Need.OPTIONAL for b in bindings)


def _make_way(door: doors.Door, plan: Plan) -> None:
    """As stock Ironic does: check the groups, and delete earlier ports."""

    def verify() -> None:
        with seams.stock_client(door.task.context) as stock:
            seams.verify_security_groups(plan.security_groups, stock)

    try:
        removal.remove(door, [plan.network], make_way=True)
    except exception.NetworkError as exc:
        text = f'Earlier {plan.phase} ports may be left: {exc}'
        text = redaction.redact(text)
        if failures.classify(exc).passes:
            raise exception.NetworkError(text) from None
        # Go on, as stock does. The create fails if such a port is in the way.
        telemetry.note(door.task.node, explain.plain(text, 400))
    if plan.security_groups:
        door.retrier.call('Looking the security groups up', verify)


def _subnets(door: doors.Door, plan: Plan) -> list[dhcp.Subnet]:
    api = door.conductor.neutron_for_reads()
    try:
        return door.retrier.call(
            f'Reading the {plan.phase} network',
            lambda: dhcp.subnets(door.task, plan.phase, api, plan.network),
        )
    except client.RequestFailed as exc:
        raise exception.NetworkError(
            f'The {plan.phase} network could not be read from Neutron: {exc}'
        ) from None


class _PortBatch:
    """The creations of one hook, and what became of each, by NIC."""

    def __init__(
        self, door: doors.Door, security_groups: list[str], patient: bool
    ) -> None:
        self.vifs: dict[str, str] = {}
        self.ports: dict[str, Mapping[str, object]] = {}
        self.proof_only: set[str] = set()
        #: By Neutron's port.
        self.tried: dict[str, needs.Tries] = {}
        self._errors: dict[str, BaseException] = {}
        self._door, self._groups, self._patient = (
            door,
            security_groups,
            patient,
        )
        self._stakes = handover.stakes(door)
        self._can_boot = threading.Event()

    def prepare(
        self,
        nic: protocols.IronicPort,
        network: str,
        options: dhcp.Options | None,
    ) -> creation.Creation:
        """:param options: None for a port that only proves its link."""
        body = boot_request.body(
            self._door.task,
            nic,
            network,
            self._groups,
            options or [],
            addressed=nic.pxe_enabled and options is not None,
        )
        spare = nic.uuid not in self._stakes
        return creation.Creation(self._door, body, self._can_boot, spare)

    def provers(
        self, networks: Mapping[str, str]
    ) -> dict[str, creation.Creation]:
        """Prepare the ports that only prove a link, on each NIC's network."""
        task = self._door.task
        if networks:
            self.proof_only |= networks.keys()
            task.node.set_driver_internal_info(stored.PROOF_PORTS, True)
            task.node.save()
        return {
            nic.uuid: self.prepare(nic, networks[nic.uuid], None)
            for nic in task.ports
            if nic.uuid in networks
        }

    def run(
        self,
        creations: Mapping[str, creation.Creation],
        addressed: int = 0,
        network: str = '',
    ) -> None:
        """Try every NIC briefly, then wait for those that waiting may help.

        Otherwise a NIC whose requests go unanswered would hold up those behind
        it, from which stock Ironic would boot.

        :param addressed: how many of the ports take an address of ``network``.
        """
        conductor, todo = self._door.conductor, dict(creations)
        if len(todo) <= 1:
            return self._each(todo, hurried=False)
        # If addresses are short, create one port, and then let other nodes in.
        if addressed > 1 and addresses.scarce(conductor, network, addressed):
            first = next(iter(todo))
            self._each({first: todo.pop(first)}, hurried=True)
            if port_id := self.vifs.get(first):
                addresses.let_others_in(
                    conductor, self._door.task.node, port_id
                )
        self._each(todo, hurried=True)
        again = {n: c for n, c in creations.items() if self._may_pass(n, c)}
        self._each(again, hurried=False)

    def was_refused(self, nic: str) -> bool:
        return self._kind(nic) is failures.FailureKind.REFUSED

    @contextlib.contextmanager
    def undone_on_error(self, networks: Collection[str]) -> Iterator[None]:
        try:
            yield
        except Exception:
            removal.discard(self._door, list(self.vifs.values()), networks)
            raise

    def finish(
        self,
        wanted: Iterable[protocols.IronicPort],
        can_boot: bool,
        networks: Collection[str],
    ) -> None:
        """Record the ports, or raise if the node lacks one that it needs."""
        task, phase = self._door.task, self._door.phase
        asked = {*(nic.uuid for nic in wanted), *self._errors}
        missing = [n for n in task.ports if n.uuid in asked - self.vifs.keys()]
        which = explain.listing(
            [f'{nics.label(n, [n])} ({self._why(n.uuid)})' for n in missing]
        )
        text = f'No {phase} port could be created for {which}.'
        stake = next(filter(None, map(self._lost_stake, self._errors)), None)
        if stake or not can_boot:
            removal.discard(self._door, list(self.vifs.values()), networks)
            raise NoBootPort(
                f'{text} {explain.stake(stake if can_boot else None)}'.strip(),
                (n for n, e in self._errors.items() if not _passes(e)),
            )
        if missing:
            telemetry.note(task.node, f'{text} Going on with the others.')
        _record(task, phase, self.vifs)

    def _each(
        self, creations: Mapping[str, creation.Creation], hurried: bool
    ) -> None:
        outcomes = self._door.each(
            lambda each: each.run(hurried, self._patient),
            list(creations.values()),
            lambda each: each.links,
        )
        for nic, outcome in zip(creations, outcomes, strict=True):
            if error := outcome.exception():
                self._errors[nic] = error
            else:
                self._errors.pop(nic, None)
                port_id, self.tried[port_id] = outcome.result()
                self.vifs[nic] = port_id
                self.ports[nic] = creations[nic].port or {}

    def _kind(self, nic: str) -> failures.FailureKind | None:
        error = self._errors.get(nic)
        return failures.classify(error).kind if error else None

    def _may_pass(self, nic: str, failed: creation.Creation) -> bool:
        if self._kind(nic) is failures.FailureKind.SWITCH_FAILED:
            return self._patient and not failed.needless.is_set()
        return nic in self._errors and _passes(self._errors[nic])

    def _lost_stake(self, nic: str) -> rules.Stake | None:
        # A refusal says nothing of the switch that the tenant will need.
        stake = self._stakes.get(nic)
        owed = stake is rules.Stake.ISOLATION and nic in self.proof_only
        return stake if owed or not self.was_refused(nic) else None

    def _why(self, nic: str) -> str:
        if (error := self._errors.get(nic)) is None:
            return 'no valid local_link_connection'
        failure = failures.classify(error)
        is_bug = failure.kind is failures.FailureKind.BUG
        text = failure.text if is_bug else redaction.redact(str(error))
        return explain.plain(text, 400)


def _passes(error: BaseException) -> bool:
    return failures.classify(error).passes


def _record(
    task: protocols.Task, phase: needs.Phase, vifs: dict[str, str]
) -> None:
    for nic in task.ports:
        # A port of an earlier try is gone, and must not be waited for.
        info = {
            k: v for k, v in nic.internal_info.items() if k != phase.vif_key
        }
        if nic.uuid in vifs:
            info[phase.vif_key] = vifs[nic.uuid]
        if info != nic.internal_info:
            nic.internal_info = info
            nic.save()

"""Create the ports that put a node on a boot network."""

from collections.abc import Iterable
from concurrent import futures
import dataclasses
import threading

from ironic.common import exception
from ironic.common import neutron

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import rules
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
    options: frozenset[holds.DhcpOption]
    #: The PXE ports that will get no lease, each with the reason.
    unserved: dict[str, str]
    #: The NICs whose ports Neutron did not create.
    left_out: tuple[str, ...]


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


def create(door: doors.Door, plan: Plan) -> Created:
    """Create the ports, and put them on the NICs' records.

    As in stock Ironic, a NIC that gets no port is left out. If that leaves
    none to boot from, no port remains and NetworkError is raised.
    """
    task = door.task
    _make_way(door, plan)
    clearing.clear(door)
    subnets = _subnets(door, plan)
    options = dhcp.boot_options(task, subnets)
    # Create the PXE NICs' ports first, as only they get an address.
    order = sorted(plan.usable, key=lambda nic: not nic.pxe_enabled)
    can_boot = threading.Event()
    creations = [
        creation.Creation(
            door,
            boot_request.body(
                task, nic, plan.network, plan.security_groups, options
            ),
            can_boot,
        )
        for nic in order
    ]
    reasons = {n.uuid: 'no valid local_link_connection' for n in plan.wanted}
    vifs, tried = {}, {}
    outcomes = _run(door, plan, creations)
    for nic, outcome in zip(order, outcomes, strict=True):
        if error := outcome.exception():
            failure = failures.classify(error)
            is_bug = failure.kind is failures.FailureKind.BUG
            text = failure.text if is_bug else redaction.redact(str(error))
            reasons[nic.uuid] = explain.plain(text, 400)
        else:
            port_id, tried[port_id] = outcome.result()
            vifs[nic.uuid] = port_id
    refused = [
        nic.uuid
        for nic, outcome in zip(order, outcomes, strict=True)
        if outcome.exception() and not _met_an_outage(outcome)
    ]
    _account(door, plan, vifs, reasons, refused)
    _record(task, plan.phase, vifs)
    by_dhcp = [
        made.port
        for nic, made in zip(order, creations, strict=True)
        if subnets and nic.pxe_enabled and made.port
    ]
    return Created(
        vifs,
        tried,
        dhcp.comparable(options),
        dhcp.unserved(by_dhcp, subnets),
        tuple(nic.uuid for nic in order if nic.uuid not in vifs),
    )


def _make_way(door: doors.Door, plan: Plan) -> None:
    """As stock Ironic does: check the groups, and delete earlier ports."""

    def verify() -> None:
        with seams.stock_client(door.task.context) as stock:
            seams.verify_security_groups(plan.security_groups, stock)

    try:
        removal.remove(door, plan.network, make_way=True)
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


def _run(
    door: doors.Door, plan: Plan, creations: list[creation.Creation]
) -> list[futures.Future[tuple[str, needs.Tries]]]:
    """Try every NIC once, then wait out an outage for those that met one.

    Otherwise a NIC whose requests go unanswered would hold up those behind it,
    from which stock Ironic would boot.
    """

    def each(
        some: list[creation.Creation], hurried: bool
    ) -> list[futures.Future[tuple[str, needs.Tries]]]:
        return door.each(lambda c: c.run(hurried), some, lambda c: c.links)

    if len(creations) <= 1:
        return each(creations, False)
    conductor = door.conductor
    wanted = sum(nic.pxe_enabled for nic in plan.usable)
    scarce = wanted > 1 and addresses.scarce(conductor, plan.network, wanted)
    # If addresses are short, create one port, and then let other nodes in.
    outcomes = each(creations[:1], True) if scarce else []
    if outcomes and not outcomes[0].exception():
        first_port = outcomes[0].result()[0]
        addresses.let_others_in(conductor, door.task.node, first_port)
    outcomes += each(creations[len(outcomes) :], True)
    found = dict(zip(creations, outcomes, strict=True))
    again = [c for c in creations if _met_an_outage(found[c])]
    found.update(zip(again, each(again, False), strict=True))
    return list(found.values())


def _met_an_outage(outcome: futures.Future[tuple[str, needs.Tries]]) -> bool:
    error = outcome.exception()
    return error is not None and failures.classify(error).passes


def _account(
    door: doors.Door,
    plan: Plan,
    vifs: dict[str, str],
    reasons: dict[str, str],
    refused: list[str],
) -> None:
    task = door.task
    missing = [
        f'{nics.label(nic, [nic])} ({reasons[nic.uuid]})'
        for nic in plan.wanted
        if nic.uuid not in vifs
    ]
    which = explain.listing(missing)
    text = f'No {plan.phase} port could be created for {which}.'
    served = nics.describe(task, [n for n in plan.usable if n.uuid in vifs])
    if all(
        b.need is rules.Need.OPTIONAL
        for b in needs.planned(served, plan.phase)
    ):
        removal.discard(door, list(vifs.values()), [plan.network])
        raise NoBootPort(text, refused)
    if missing:
        telemetry.note(task.node, f'{text} Going on with the others.')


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

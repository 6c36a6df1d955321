"""Prove that the last tenant's network is gone from a vacant node's links.

``model/isolation.py`` has the rules. This chooses the NICs that need a bind
for the proof alone, and updates the record when a Hold has been decided.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
import contextlib
import dataclasses
import functools

from ironic.common import exception
from ironic.common import neutron

from ironic_neutron_sync.model import effects
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import isolation
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import stored
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import link_records
from ironic_neutron_sync.plugin.compat import protocols

_Hindrance = isolation.Hindrance
_PHYSNET = 'provider:physical_network'
# In a rescue or a servicing the tenant stays the same, and no disk is written.
_WITH_STAKES = (
    needs.Phase.CLEANING,
    needs.Phase.INSPECTION,
    needs.Phase.PROVISIONING,
)


def owed(door: doors.Door) -> list[isolation.TenantLink]:
    """The links to prove before the node boots.

    A rebuild proves them too. A repeated deploy cannot always be told from
    one, and the binds show whether the tenant's switches are there.
    """
    facts = door.facts
    deploying = facts.node.state in needs.STATES[needs.Phase.PROVISIONING]
    vacant = facts.occupancy is policy.Occupancy.VACANT
    return _record(door) if vacant or deploying else []


def extra_binds(
    door: doors.Door,
    entries: Iterable[isolation.TenantLink],
    networks: Callable[[], Sequence[str]],
) -> dict[str, str]:
    """Choose a network for each link's NIC, and note the links that get none.

    :param networks: returns those that may be used, the best first.
    """
    by_uuid = {nic.uuid: nic for nic in door.task.ports}
    physnets = functools.cache(functools.partial(_physnets, door))
    networks, chosen = functools.cache(networks), {}
    for entry in entries:
        if (nic := by_uuid.get(entry.nic or '')) is None:
            continue
        if not (why := _hindrance(door, nic)):
            own = nic.physical_network
            fit = (n for n in networks() if not own or own in physnets(n))
            if network := next(fit, None):
                chosen[nic.uuid] = network
                continue
            why = _Hindrance.OTHER_PHYSNET
            why = why if networks() else _Hindrance.NO_NETWORK
        _pass_over(door, entry.link, why)
    return chosen


def to_borrow(door: doors.Door, again: bool) -> dict[str, str]:
    """The same for a deploy that has no boot phase to make the binds in.

    :param again: also try the links that every driver has declined.
    """
    entries = [
        e for e in owed(door) if again or e.hindrance != _Hindrance.DECLINED
    ]
    if not entries:
        return {}
    # The bind of a VIF is a proof too, but a disabled one is not waited for.
    node = door.facts.node
    query = {'id': sorted(node.vifs)}
    vifs = door.retrier.require('Reading the VIFs', lambda: door.find(query))
    enabled = {port.id for port in vifs if port.enabled}
    covered = [
        link
        for binding in needs.needs(node, needs.Phase.TENANT)
        if str(binding.port).lower() in enabled
        for link in node.links_of(str(binding.port))
    ]
    left = isolation.cross_off(entries, covered)
    return extra_binds(door, left, lambda: _boot_networks(door))


def stakes(door: doors.Door) -> dict[str, rules.Stake]:
    """By UUID, the NICs whose boot ports are no spares."""
    node = door.facts.node
    mode = door.conductor.settings_for(door.task.node).mode
    if node.flat or mode is not holds.Mode.ENFORCE:
        return {}
    needed = {}
    if door.phase is needs.Phase.PROVISIONING:
        needed[rules.Stake.DEPLOY] = isolation.tenant_links(node)
    if door.phase in _WITH_STAKES:
        has_instance = door.facts.occupancy is not policy.Occupancy.VACANT
        unproven = isolation.unproven(_record(door), node, has_instance)
        needed[rules.Stake.ISOLATION] = [entry.link for entry in unproven]
    return {
        nic.uuid: stake
        for stake, found in needed.items()
        for nic in node.nics
        if any(links.among(link, found) for link in nic.links)
    }


def with_stakes(
    door: doors.Door,
    wanted: Iterable[needs.Binding],
    proof_only: Collection[str] = (),
) -> tuple[needs.Binding, ...]:
    """:param proof_only: the NICs whose ports have no address to boot from."""
    bindings = [
        dataclasses.replace(b, need=rules.Need.OPTIONAL)
        if b.nic in proof_only
        else b
        for b in wanted
    ]
    bootable = [b for b in bindings if b.need is rules.Need.ANY]
    found = stakes(door)
    # The only port that can boot the node is needed anyway.
    return tuple(
        dataclasses.replace(b, stake=found.get(b.nic or ''))
        if bootable != [b]
        else b
        for b in bindings
    )


def settle(door: doors.Door, result: effects.SettleLinks) -> None:
    """Cross the proven links off, and note those that no driver took."""
    node, described = door.task.node, door.facts.node

    def links_of(bindings: Iterable[needs.Binding]) -> list[links.Link]:
        # The label has the link, and so tells a NIC that was changed since.
        bound = {(binding.nic, binding.label) for binding in bindings}
        same = (n for n in described.nics if (n.uuid, n.label) in bound)
        return [link for nic in same for link in nic.links]

    record = link_records.tenant_links(node, described)
    record = isolation.cross_off(record, links_of(result.active))
    link_records.store(node, stored.TENANT_LINKS, record)
    for link in links_of(result.declined):
        if isolation.has(owed(door), link):
            _pass_over(door, link, _Hindrance.DECLINED)
    node.save()


def _record(door: doors.Door) -> list[isolation.TenantLink]:
    node, described = door.task.node, door.facts.node
    off = door.conductor.settings_for(node).mode is holds.Mode.OFF
    if off or described.flat or not door.conductor.settings.prove_isolation:
        return []
    return link_records.tenant_links(node, described)


def _hindrance(
    door: doors.Door, nic: protocols.IronicPort
) -> isolation.Hindrance | None:
    task, link = door.task, nic.local_link_connection
    groups = (g for g in task.portgroups if g.id == nic.portgroup_id)
    if neutron.is_smartnic_port(nic):
        return _Hindrance.SMART_NIC
    if not all(group.standalone_ports_supported for group in groups):
        return _Hindrance.NOT_STANDALONE
    if door.conductor.settings_for(task.node).mode is not holds.Mode.ENFORCE:
        return _Hindrance.NOT_ENFORCED
    shared = policy.users(link, door.facts_for_links([link]))
    return _Hindrance.SHARED if shared else None


def _pass_over(
    door: doors.Door, link: links.Link, why: isolation.Hindrance
) -> None:
    node = door.task.node
    record = link_records.tenant_links(node, door.facts.node)
    record = isolation.hindered(record, link, why)
    if not link_records.store(node, stored.TENANT_LINKS, record):
        return  # It has been noted.
    entry = isolation.TenantLink(link, hindrance=why)
    telemetry.note(
        node,
        f"An earlier tenant's VLAN may still be on {entry.place}. No bind "
        f'proves otherwise, as {entry.reason}. Check it on the switch.',
    )


def _physnets(door: doors.Door, network: str) -> set[str]:
    """A VLAN number means something else on any other physical network."""
    api = door.conductor.neutron_for_reads()
    found = door.retrier.require(
        'Reading the boot network',
        lambda: api.request('GET', f'/networks/{network}')['network'],
    )
    segments = found.get('segments') or [found]
    return {segment.get(_PHYSNET) for segment in segments}


def _boot_networks(door: doors.Door) -> list[str]:
    found = []
    for phase in needs.Phase.CLEANING, needs.Phase.PROVISIONING:
        # Skip a network that is not configured.
        with contextlib.suppress(exception.InvalidParameterValue):
            found.append(door.network(phase))
    return found

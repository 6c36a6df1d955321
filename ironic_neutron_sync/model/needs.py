"""Which Neutron ports a node needs, and how much.

The network interfaces, ``wait_for_ports`` and the commands all describe a node
in these terms and ask here, so that they cannot disagree.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
import dataclasses
import datetime
from typing import Any

from typing_extensions import Self

from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import rules


class Phase(enums.StrEnum):
    """The network that a node is being put on."""

    PROVISIONING = 'provisioning'
    CLEANING = 'cleaning'
    INSPECTION = 'inspection'
    RESCUING = 'rescuing'
    SERVICING = 'servicing'
    TENANT = 'tenant'
    #: Whatever a caller of ``wait_for_ports`` asked for.
    REQUESTED = 'requested'

    @property
    def is_boot(self) -> bool:
        """Whether it is one of the networks that Ironic boots ramdisks on."""
        return self not in (Phase.TENANT, Phase.REQUESTED)

    @property
    def vif_key(self) -> str:
        """Where Ironic keeps the Neutron port's id in ``internal_info``."""
        return f'{self}_vif_port_id'


#: The provision states in which a node is on each network, or on its way.
STATES = {
    Phase.PROVISIONING: ('deploying', 'wait call-back', 'deploy hold'),
    Phase.CLEANING: ('cleaning', 'clean wait', 'clean hold'),
    Phase.INSPECTION: ('inspecting', 'inspect wait'),
    Phase.RESCUING: ('rescuing', 'rescue wait'),
    Phase.SERVICING: ('servicing', 'service wait', 'service hold'),
    Phase.TENANT: ('active', 'rescue', 'unrescuing', 'adopting'),
}
# In these, a flat node boots from the tenant's ports.
_FLAT_ON_VIFS = (Phase.PROVISIONING, Phase.RESCUING, Phase.SERVICING)
_TENANT_STEPS = (
    'switch_to_tenant_network',
    'wait_for_tenant_ports',
    'boot_instance',
    'wait_for_boot',
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Nic:
    """An Ironic port or portgroup."""

    uuid: str
    mac: str | None
    #: Its MAC and switch ports, for people.
    label: str
    #: The Neutron port that Ironic has on record for each phase.
    vifs: Mapping[Phase, str]
    #: For a portgroup, whether any member is.
    pxe_enabled: bool
    in_portgroup: bool
    is_portgroup: bool = False
    smart_nic_host: str | None
    #: Each ``local_link_connection``; a portgroup has its members'.
    links: Sequence[Mapping[str, Any]] = ()

    @property
    def switches(self) -> tuple[str, ...]:
        names = map(explain.switch, self.links)
        return tuple(dict.fromkeys(filter(None, names)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Node:
    uuid: str
    #: Ports first, then portgroups, which is the order Ironic binds them in.
    nics: Sequence[Nic]
    flat: bool
    boots_by_pxe: bool
    #: The NICs to which ``network_data`` gives an address.
    static_macs: frozenset[str] = frozenset()
    state: str = ''
    deploy_interface: str = ''
    deploy_step: str | None = None

    @property
    def macs(self) -> list[str]:
        return [nic.mac for nic in self.nics if nic.mac]

    @property
    def links(self) -> list[Mapping[str, Any]]:
        return [link for nic in self.nics for link in nic.links]

    @property
    def hosts(self) -> set[str]:
        """Each ``binding:host_id`` that Ironic gives the node's ports."""
        smart = (nic.smart_nic_host for nic in self.nics)
        return {self.uuid, *(host.lower() for host in smart if host)}

    @property
    def vifs(self) -> set[str]:
        """The tenant's ports on record, spelt as Neutron does."""
        found = (nic.vifs.get(Phase.TENANT) for nic in self.nics)
        return {vif.lower() for vif in found if vif}

    def links_of(self, port_id: str) -> list[Mapping[str, Any]]:
        """The links of each NIC that has a port on record."""
        carriers = (nic for nic in self.nics if port_id in nic.vifs.values())
        return [link for nic in carriers for link in nic.links]


#: The failure on record while a port is being bound again.
INTERRUPTED = 'the conductor stopped before Neutron answered'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tries:
    """What has been asked of Neutron for one port, and how that went."""

    #: Requests to bind the port that count against the Hold's retries.
    count: int = 0
    #: Requests since then that Neutron did not answer.
    lost: int = 0
    #: Empty updates since the last bind.
    nudges: int = 0
    #: When the last request of any kind ended, or until when one is held back.
    last: datetime.datetime | None = None
    #: The port has to be bound again, whatever a read shows.
    owed: bool = False
    #: Neutron's last refusal is one that no repetition can cure.
    final: bool = False
    #: Why the last request to bind it failed; empty if it did not.
    failure: str = ''

    def accepted(self, now: datetime.datetime) -> Self:
        return type(self)(count=self.count + 1, last=now)

    def refused(
        self, now: datetime.datetime, failure: str, final: bool = False
    ) -> Self:
        return dataclasses.replace(
            self.accepted(now), owed=True, final=final, failure=failure
        )

    def unanswered(
        self, now: datetime.datetime, failure: str, owed: bool
    ) -> Self:
        """If no bind is ``owed``, a read can tell whether it took effect."""
        return type(self)(
            count=self.count,
            lost=self.lost + 1,
            last=now,
            owed=owed,
            failure=failure,
        )

    def held_back(self, until: datetime.datetime, reason: str) -> Self:
        return type(self)(
            count=self.count, last=until, owed=True, failure=reason
        )

    def nudged(self, now: datetime.datetime) -> Self:
        return dataclasses.replace(self, nudges=self.nudges + 1, last=now)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Binding:
    """One Neutron port that a node needs."""

    #: The UUID of Ironic's port or portgroup, if known.
    nic: str | None
    #: None for a boot port that has yet to be created.
    port: str | None
    host: str | None
    need: rules.Need
    skip: frozenset[rules.Cause]
    label: str
    #: For the Hold's summary, so that a resume need not load the NICs.
    switches: tuple[str, ...] = ()
    goal: rules.Goal = rules.Goal.ACTIVE
    kind: kinds.Kind = kinds.Kind.PORT
    subports: bool = False
    drivers: frozenset[str] = frozenset()
    #: The OVN proof has to hold for it.
    ovn: bool = False
    #: Set if its switch has to work, whatever its need.
    stake: rules.Stake | None = None
    tries: Tries = dataclasses.field(default_factory=Tries)

    @classmethod
    def of(cls, want: rules.Expectation) -> Self:
        return cls(
            nic=None,
            port=want.port_id,
            host=want.host,
            need=want.need,
            skip=want.skip,
            label=want.label,
            goal=want.goal,
            kind=want.kind,
            subports=want.subports,
            drivers=want.drivers,
        )


def needs(node: Node, phase: Phase) -> tuple[Binding, ...]:
    """The ports on the node's record that it needs in a phase."""
    recorded_as = kept_as(node.flat, phase)
    # Of several NICs with one VIF, the last one's binding stands.
    carriers = {
        nic.vifs[recorded_as]: nic
        for nic in node.nics
        if recorded_as in nic.vifs
        # ``neutron`` binds a portgroup and skips its members.
        and (
            recorded_as is not Phase.TENANT
            or node.flat
            or not nic.in_portgroup
        )
    }
    return _bindings(node, phase, list(carriers.items()))


def skipped_vifs(node: Node) -> dict[str, Nic]:
    """The VIFs that Ironic never binds, as their NIC is in a portgroup."""
    bound = {binding.port for binding in needs(node, Phase.TENANT)}
    return {
        vif: nic
        for nic in node.nics
        if (vif := nic.vifs.get(Phase.TENANT)) and vif not in bound
    }


def planned(node: Node, phase: Phase) -> tuple[Binding, ...]:
    """What the node will need once each of its NICs has a boot port."""
    return _bindings(node, phase, [(None, nic) for nic in node.nics])


def expectations(bindings: Iterable[Binding]) -> tuple[rules.Expectation, ...]:
    """What to read, or ValueError if an id is not a UUID."""
    return tuple(
        rules.Expectation(
            b.port,
            b.host,
            goal=b.goal,
            need=b.need,
            skip=b.skip,
            label=b.label,
            kind=b.kind,
            subports=b.subports,
            drivers=b.drivers,
        )
        for b in bindings
        if b.port is not None
    )


def without_dhcp(
    bindings: Sequence[Binding], unserved: Collection[str]
) -> tuple[Binding, ...]:
    """Count ports that get no lease only if no other can boot the node."""
    bootable = [b for b in bindings if b.need is rules.Need.ANY]
    if all(b.port in unserved for b in bootable):
        return tuple(bindings)
    return tuple(
        dataclasses.replace(b, need=rules.Need.OPTIONAL)
        if b in bootable and b.port in unserved
        else b
        for b in bindings
    )


def booted_from(node: Node, bindings: Sequence[Binding]) -> list[Binding]:
    """Those over which the node may ask for its boot file."""
    needed = [b for b in bindings if b.need is not rules.Need.OPTIONAL]
    flagged = {nic.uuid for nic in node.nics if nic.pxe_enabled}
    return [b for b in needed if b.nic in flagged] or needed


def kept_as(flat: bool, phase: Phase) -> Phase:
    """The phase under whose key a NIC's record has its port."""
    return Phase.TENANT if flat and phase in _FLAT_ON_VIFS else phase


def current_phase(node: Node) -> Phase | None:
    """The network that a node is on, or is being put on."""
    phase = next((p for p in STATES if node.state in STATES[p]), None)
    if phase is Phase.PROVISIONING:
        return _deploy_phase(node)
    if phase and node.state in ('rescuing', 'servicing'):
        # Both end by going back to the tenant's network.
        return phase if needs(node, phase) else Phase.TENANT
    return phase


def recorded_vifs(internal_info: Mapping[str, Any]) -> dict[Phase, str]:
    found = {phase: internal_info.get(phase.vif_key) for phase in STATES}
    return {phase: str(vif) for phase, vif in found.items() if vif}


def static_macs(network_data: Mapping[str, Any] | None) -> frozenset[str]:
    links = (network_data or {}).get('links') or ()
    macs = (link.get('ethernet_mac_address') for link in links)
    return frozenset(mac.lower() for mac in macs if mac)


def _deploy_phase(node: Node) -> Phase:
    if node.deploy_step in _TENANT_STEPS or node.deploy_interface == 'ramdisk':
        return Phase.TENANT
    # Depending on the Ironic release, anaconda installs on either network.
    if node.deploy_interface == 'anaconda' and not any(
        Phase.PROVISIONING in nic.vifs for nic in node.nics
    ):
        return Phase.TENANT
    return Phase.PROVISIONING


def _bindings(
    node: Node, phase: Phase, ports: Sequence[tuple[str | None, Nic]]
) -> tuple[Binding, ...]:
    # Most flat clouds have no driver that binds their ports, and need none.
    skip = {rules.Cause.BINDING_FAILED} if node.flat else set()
    if phase is Phase.TENANT:
        skip.add(rules.Cause.DISABLED)
    # ``flat`` sends no link for a VIF, and so never a smart NIC's host.
    flat_vifs = node.flat and kept_as(node.flat, phase) is Phase.TENANT
    bootable = _bootable(node, [nic for _, nic in ports], flat_vifs)
    return tuple(
        Binding(
            nic=nic.uuid,
            port=port,
            host=(None if flat_vifs else nic.smart_nic_host) or node.uuid,
            need=_need(phase, nic.uuid in bootable),
            skip=frozenset(skip),
            label=nic.label,
            switches=nic.switches,
        )
        for port, nic in ports
    )


def _bootable(node: Node, nics: Sequence[Nic], on_vifs: bool) -> set[str]:
    """The NICs over which the ramdisk can come up."""
    every = {nic.uuid for nic in nics}
    flagged = {nic.uuid for nic in nics if nic.pxe_enabled}
    if on_vifs:
        # Each VIF has an address. With none on a PXE NIC, the boot does not
        # go through Neutron, and nothing tells which of them matters.
        return flagged if flagged and node.boots_by_pxe else every
    if node.boots_by_pxe:
        return flagged
    # Only a flagged NIC's boot port has an address, but virtual media can
    # bring addresses of its own.
    static = {nic.uuid for nic in nics if nic.mac in node.static_macs}
    return flagged | static or every


def _need(phase: Phase, bootable: bool) -> rules.Need:
    if phase is Phase.TENANT:
        return rules.Need.REQUIRED
    return rules.Need.ANY if bootable else rules.Need.OPTIONAL

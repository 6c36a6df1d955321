"""The Hold: all that is known of one wait, from before its first bind."""

from collections.abc import Mapping
import dataclasses
import datetime
import functools
from typing import Any

from typing_extensions import Self

from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import enums
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules

#: The deploy steps at which a node can be parked.
GATES = {
    'wait_for_provisioning_ports': needs.Phase.PROVISIONING,
    'wait_for_tenant_ports': needs.Phase.TENANT,
}
#: The deploy step at which an instance's boot is waited for.
BOOT_STEP = 'wait_for_boot'
#: The operation of a Hold that waits in its hook, under the lock.
IN_PLACE = 'in-place'


class Mode(enums.StrEnum):
    """What a failed wait does to its operation."""

    ENFORCE = 'enforce'
    WARN = 'warn'
    OFF = 'off'


class Stage(enums.StrEnum):
    """How far a Hold has come. ``machine`` has the transitions."""

    BINDING = 'binding'
    BOUND = 'bound'
    PARKED = 'parked'
    PASSED = 'passed'
    BOOTING = 'booting'


#: A DHCP option's name, value and IP version.
DhcpOption = tuple[str, str, int]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hold:
    #: Tells this wait from any earlier one of the node.
    attempt: str
    #: The name of the adapter that parks, resumes and fails the node.
    operation: str
    #: The conductor that has the boot files.
    owner: str
    phase: needs.Phase
    stage: Stage
    bindings: tuple[needs.Binding, ...]
    #: Just before the first request, once ``since`` has moved on from there.
    began: datetime.datetime | None = None
    #: When the wait began.
    since: datetime.datetime
    deadline: datetime.datetime
    #: Seconds that other ports get once the needed ones are ready; None
    #: gives them until the deadline.
    grace: float | None = None
    #: Seconds between the last port's readiness and the power-on.
    delay: float = 0.0
    #: How often a port may be bound again; None leaves the ports alone.
    retries: int | None = None
    #: A switch that fails is tried until the deadline, past those retries.
    patient: bool = False
    #: The power action that was recorded instead of made.
    power: str | None = None
    #: The options that the boot ports were created with.
    dhcp: frozenset[DhcpOption] = frozenset()
    #: The options that the OVN proof looks for.
    options: frozenset[DhcpOption] = frozenset()
    #: The NICs that could not be given a boot port.
    left_out: tuple[str, ...] = ()
    #: The custom deploy step that is waiting, as ``step_of`` names it.
    step: str | None = None
    #: Seconds by which its times were moved, to follow steps of the clock.
    moved: float = 0.0
    #: While booting, that boot. In any other stage, the lost boot that the
    #: node is being wired again for.
    boot: boots.Boot | None = None

    @property
    def required_proofs(self) -> frozenset[proofs.Proof]:
        found = {proofs.Proof.PORT_STATUS}
        if self.stage is Stage.BOOTING:
            found.add(proofs.Proof.BOOT)
        for binding in self.bindings:
            plain = (
                binding.kind is kinds.Kind.PORT
                and binding.goal is rules.Goal.ACTIVE
                and binding.host
            )
            asked = {
                proofs.Proof.RESOURCE_STATUS: not plain,
                proofs.Proof.SUBPORTS: binding.subports,
                proofs.Proof.TRUSTED_DRIVERS: binding.drivers,
                proofs.Proof.OVN: binding.ovn,
                proofs.Proof.LINKS: binding.stake,
            }
            found.update(proof for proof in asked if asked[proof])
        return frozenset(found)

    @property
    def current_boot(self) -> boots.Boot:
        assert self.boot is not None
        return self.boot

    @property
    def owes_ovn(self) -> bool:
        """Whether the power-on has to wait for options that came late."""
        return (
            self.stage is Stage.PASSED
            and proofs.Proof.OVN in self.required_proofs
        )

    @functools.cached_property
    def ports(self) -> tuple[rules.Expectation, ...]:
        return needs.expectations(self.bindings)

    @property
    def allowance(self) -> datetime.timedelta:
        """All the time that the wait has."""
        return self.deadline - self.since

    @property
    def subject(self) -> str:
        """What its ports are called, at the start of a sentence."""
        return f'{self.phase.capitalize()} port'

    @property
    def is_stored(self) -> bool:
        """``wait_for_ports`` may have a shared lock, or a stored Hold too."""
        requested = self.phase is needs.Phase.REQUESTED
        return not (requested and self.operation == IN_PLACE)

    def with_ovn(
        self, node: needs.Node, options: frozenset[DhcpOption]
    ) -> Self:
        """Ask for proof that OVN serves these options to the booting node."""
        served = needs.booted_from(node, self.bindings)
        bindings = tuple(
            dataclasses.replace(b, ovn=b in served) for b in self.bindings
        )
        return dataclasses.replace(self, bindings=bindings, options=options)

    def without_ovn(self) -> Self:
        bindings = (dataclasses.replace(b, ovn=False) for b in self.bindings)
        return dataclasses.replace(
            self, bindings=tuple(bindings), options=frozenset()
        )

    def with_tries(self, changed: Mapping[str, needs.Tries]) -> Self:
        """:param changed: by Neutron's port."""
        bindings = tuple(
            dataclasses.replace(b, tries=changed.get(port.port_id, b.tries))
            for b, port in zip(self.bindings, self.ports, strict=True)
        )
        return dataclasses.replace(self, bindings=bindings)

    def moved_by(
        self, step: datetime.timedelta, now: datetime.datetime
    ) -> Self:
        """The same Hold on a clock that has stepped.

        A try may have ended on either side of the step, so none is left later
        than now.
        """

        def moved(tries: needs.Tries) -> needs.Tries:
            last = tries.last and min(tries.last + step, now)
            return dataclasses.replace(tries, last=last)

        return dataclasses.replace(
            self,
            bindings=tuple(
                dataclasses.replace(b, tries=moved(b.tries))
                for b in self.bindings
            ),
            began=self.began and self.began + step,
            since=self.since + step,
            deadline=self.deadline + step,
            moved=self.moved + step.total_seconds(),
        )

    def serves(self, written: frozenset[DhcpOption]) -> bool:
        """Whether the boot ports were created with these options."""
        families = {family for _, _, family in self.dhcp}
        relevant = {option for option in written if option[2] in families}
        return bool(self.dhcp) and relevant <= self.dhcp

    def is_of_earlier_inspection(
        self, started: datetime.datetime | None
    ) -> bool:
        """An inspection whose boot Ironic does not manage replaces no Hold.

        :param started: when the node's latest began, rounded to the second.
        """
        if started is None or self.phase is not needs.Phase.INSPECTION:
            return False
        started = started.replace(
            tzinfo=started.tzinfo or datetime.timezone.utc
        )
        return (started - self.since).total_seconds() > 1 - self.moved

    def remaining(self, now: datetime.datetime) -> float:
        return max(0.0, (self.deadline - now).total_seconds())


def step_of(
    deploy_step: Mapping[str, Any] | None, internal_info: Mapping[str, Any]
) -> str:
    """A name for the step that a deploy is at, and its place in the list."""
    step, index = deploy_step or {}, internal_info.get('deploy_step_index')
    return f'{index}:{step.get("interface")}.{step.get("step")}'


def is_boot_step(deploy_step: Mapping[str, Any] | None) -> bool:
    step = deploy_step or {}
    return (step.get('interface'), step.get('step')) == ('network', BOOT_STEP)


def is_our_step(deploy_step: Mapping[str, Any] | None) -> bool:
    return bool(gate_of(deploy_step)) or is_boot_step(deploy_step)


def gate_of(deploy_step: Mapping[str, Any] | None) -> needs.Phase | None:
    """The phase that a deploy step guards, if it is one of the gates."""
    if not deploy_step or deploy_step.get('interface') != 'network':
        return None
    return GATES.get(deploy_step.get('step', ''))

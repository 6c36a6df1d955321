"""Whether OVN serves one port's boot file. Pure: it is given views and time.

No row says so. But a chassis copies the counter ``nb_cfg`` only when it has
installed the flows for all that was written before it. So, for each port:

1. The northbound database must have the port, with a gateway chassis that
   may serve it and with the boot options, and a chassis must have claimed it.
2. A round takes ``nb_cfg + 1`` as its target. Whoever makes that increment,
   it comes after what was just read. The round ends when the port's own
   chassis reports the target; other chassis do not matter.
3. There are two rounds. For a network's first port on a chassis, the first
   can end before the link to the provider bridge has its flows.

If the chassis, the addresses or the options change, the rounds start again.

A leader that is cut off from its cluster goes on answering for a while, with
an old ``nb_cfg``, and so gives a target that may have been passed already.
Such a server never sees the target reached. So a round counts only if the
server that gave the target also shows it.
"""

from collections.abc import Iterable

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.ovn import view

ROUNDS = 2
#: Seconds for which a missing port or gateway may be Neutron's work in hand.
GRACE = 5.0

# What Neutron calls, in OVN, the options by which Ironic says what to boot.
_NAMES = {
    (4, '66'): 'tftp_server',
    (4, '67'): 'bootfile_name',
    (4, 'tag:ipxe,67'): 'bootfile_name',
    (4, 'tag:!ipxe,67'): 'bootfile_name_alt',
    (6, '59'): 'bootfile_name',
    (6, 'tag:ipxe6,59'): 'bootfile_name',
    (6, 'tag:!ipxe6,59'): 'bootfile_name_alt',
}

_ABSENT = proofs.ProofResult(
    rules.State.SKIPPED, "OVN's northbound database does not have the port"
)
_NO_GATEWAY = proofs.ProofResult(
    rules.State.FAILED,
    'OVN has no gateway chassis to answer its DHCP requests. Check that a '
    'chassis has enable-chassis-as-gw in ovn-cms-options and the '
    "network's physical network in ovn-bridge-mappings",
)


class Barrier:
    def __init__(self, options: Iterable[holds.DhcpOption]) -> None:
        self._wanted = {
            (family, _NAMES[family, name]): value.strip('"')
            for name, value, family in options
            if (family, name) in _NAMES
        }
        self._subject: object = None
        self._rounds = 0
        self._target: int | None = None
        self._epoch = 0
        self._suspicion: tuple[proofs.ProofResult, float] | None = None

    @property
    def target(self) -> int | None:
        """The nb_cfg that a round under way is waiting for."""
        return self._target

    def interrupt(self) -> None:
        """A read failed, so nothing has been seen to last."""
        self._suspicion = None

    def advance(
        self, port_id: str, seen: view.View, now: float
    ) -> proofs.ProofResult:
        port, chassis = seen.ports.get(port_id), seen.bindings.get(port_id)
        obstacle = self._obstacle(port_id, seen)
        subject = port and chassis and (chassis.uuid, port)
        if obstacle or subject != self._subject:
            self._subject, self._rounds, self._target = subject, 0, None
        if obstacle in (_ABSENT, _NO_GATEWAY):
            return self._if_lasting(obstacle, now)
        self._suspicion = None
        if obstacle:
            return obstacle
        assert chassis
        return self._run_rounds(chassis, seen.counters)

    def _obstacle(
        self, port_id: str, seen: view.View
    ) -> proofs.ProofResult | None:
        if (port := seen.ports.get(port_id)) is None:
            return _ABSENT
        if not port.dhcp:
            return _skipped("OVN is not the port's DHCP server")
        if port.type != 'external':
            return _not_external(port)
        if not port.has_gateway:
            return _NO_GATEWAY
        if wrong := self._wrong_options(port):
            return _pending(
                f"Neutron has not written Ironic's {' and '.join(wrong)} to "
                "OVN's northbound database"
            )
        if port_id not in seen.bindings:
            return _pending(
                "ovn-northd has not put it into OVN's southbound database"
            )
        if seen.bindings[port_id] is None:
            return _pending('no OVN gateway chassis has claimed it')
        return None

    def _wrong_options(self, port: view.LogicalPort) -> list[str]:
        return sorted(
            {
                name
                for (family, name), value in self._wanted.items()
                if family in port.dhcp
                and port.dhcp[family].get(name, '').strip('"') != value
            }
        )

    def _if_lasting(
        self, finding: proofs.ProofResult, now: float
    ) -> proofs.ProofResult:
        if self._suspicion is None or self._suspicion[0] != finding:
            self._suspicion = finding, now
        lasted = now - self._suspicion[1] >= GRACE
        return finding if lasted else _pending(finding.text)

    def _run_rounds(
        self, chassis: view.Chassis, counters: view.Counters
    ) -> proofs.ProofResult:
        if counters.epoch != self._epoch:
            self._epoch, self._target = counters.epoch, None
        if self._target and self._target <= chassis.nb_cfg <= counters.nb_cfg:
            self._rounds, self._target = self._rounds + 1, None
        if self._rounds == ROUNDS:
            return proofs.ProofResult(rules.State.READY)
        self._target = self._target or counters.nb_cfg + 1
        awaited = _awaited(self._target, chassis, counters)
        return _pending(f'{awaited} (round {self._rounds + 1} of {ROUNDS})')


def _awaited(
    target: int, chassis: view.Chassis, counters: view.Counters
) -> str:
    who = f'OVN chassis {explain.plain(chassis.name)}'
    if counters.northd_is_behind and counters.sb_cfg < target:
        return (
            f'ovn-northd has not passed nb_cfg {counters.nb_cfg} on to {who}'
        )
    if chassis.nb_cfg > counters.nb_cfg:
        return (
            f'{who} reports nb_cfg {chassis.nb_cfg}, which the northbound '
            'database has not reached'
        )
    if counters.nb_cfg < target:
        return f'{who} cannot confirm its flows until nb_cfg is incremented'
    return (
        f'{who} has not confirmed its flows, and reports nb_cfg '
        f'{chassis.nb_cfg} instead of {target}'
    )


def _not_external(port: view.LogicalPort) -> proofs.ProofResult:
    # A VIF is "normal" until Ironic binds it, and stays so in OVN if Neutron
    # then fails to write there.
    if not port.type and port.vnic_type in (None, 'normal'):
        return _pending('Neutron has not made it an external port in OVN')
    return _skipped('no OVN gateway serves a port of its kind')


def _pending(text: str) -> proofs.ProofResult:
    return proofs.ProofResult(rules.State.PENDING, text)


def _skipped(text: str) -> proofs.ProofResult:
    return proofs.ProofResult(rules.State.SKIPPED, text)

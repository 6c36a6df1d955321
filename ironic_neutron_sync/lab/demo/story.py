"""What the journal says of the demo's deploys, and the verdict on them."""

from collections.abc import Sequence
import dataclasses

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import judge

#: In seconds, for the node whose boot is lost.
BOOT_TIMEOUT = 3


@dataclasses.dataclass
class PortTimes:
    """One port's way to ACTIVE, in seconds since the deploy request."""

    port: str
    network: str
    bind: float
    active: float | None = None
    #: When the bind last failed. Each earlier failure was tried again.
    failed: float | None = None
    event: float | None = None


@dataclasses.dataclass(frozen=True)
class DemoBoot:
    at: float
    #: Seconds since the last port became ACTIVE; None if it came too soon.
    lag: float | None
    #: The machine could not fetch its boot script.
    lost: bool = False


@dataclasses.dataclass(frozen=True)
class Deploy:
    bindings: Sequence[PortTimes]
    boots: Sequence[DemoBoot]
    #: The provision state in which it ended.
    state: str
    last_error: str | None = None
    #: Entries of node history that are worth showing.
    notes: Sequence[str] = ()

    @property
    def seconds(self) -> float:
        """From the request to the last record in the journal."""
        times = [boot.at for boot in self.boots]
        for port in self.bindings:
            times += filter(None, (port.active, port.failed, port.event))
            times.append(port.bind)
        return max(times, default=0.0)


@dataclasses.dataclass(frozen=True)
class Explanation:
    """What ``explain`` printed of the node that failed."""

    node: str
    #: The switch and its port, as the machine is cabled.
    link: str
    lines: Sequence[str]

    @property
    def names_the_link(self) -> bool:
        words = ' '.join(' '.join(self.lines).split())
        cause = words.partition('Verdict failed Cause')[2]
        return self.link in cause.partition(' Next ')[0]


@dataclasses.dataclass(frozen=True)
class Story:
    switch_delay: float
    stock: Deploy
    ours: Deploy
    #: With neutron-sync and a switch that fails once.
    mended: Deploy
    #: With neutron-sync and a port that cannot be bound.
    broken: Deploy
    explained: Explanation
    #: A machine whose first boot is lost, with stock and with neutron-sync.
    lost: Deploy
    recovered: Deploy

    def breaches(self) -> list[str]:
        """The ways in which neutron-sync broke its contract."""
        ours, mended, broken = self.ours, self.mended, self.broken
        found = [
            f'The node was powered on at {boot.at:.2f} s, before its ports '
            'were ACTIVE.'
            for boot in (*ours.boots, *mended.boots, *self.recovered.boots)
            if boot.lag is None
        ]
        if ours.state != 'active' or not ours.boots:
            found.append(f'The node did not boot and deploy ({ours.state}).')
        if mended.state != 'active' or not mended.boots:
            found.append(f'The flaky switch was not mended ({mended.state}).')
        elif not any(port.failed for port in mended.bindings):
            found.append('The flaky switch never failed.')
        if broken.boots:
            found.append('The node whose port failed to bind was powered on.')
        if broken.state != 'deploy failed':
            found.append('The deploy whose port failed to bind did not fail.')
        elif not any(
            port.port in (broken.last_error or '') for port in broken.bindings
        ):
            found.append('last_error does not name the port that failed.')
        if not self.explained.names_the_link:
            found.append('"explain" does not blame the switch port.')
        losses = [boot.lost for boot in self.recovered.boots]
        state = self.recovered.state
        if state != 'active' or losses != [True, False]:
            found.append(f'The lost boot was not recovered ({state}).')
        return found


def read(
    records: Sequence[journal.LabRecord],
    requested: float,
    state: str,
    last_error: str | None = None,
) -> Deploy:
    """Build a Deploy from one node's records since its request."""
    boots = [
        DemoBoot(
            boot.time - requested,
            None if boot.early else _lag(boot),
            _is_lost(boot, records),
        )
        for boot in judge.power_ons(records)
    ]
    return Deploy(_bindings(records, requested), boots, state, last_error)


def _lag(boot: judge.JudgedPowerOn) -> float:
    return boot.time - max(port.time for port in boot.ports)


def _is_lost(
    boot: judge.JudgedPowerOn, records: Sequence[journal.LabRecord]
) -> bool:
    later = (each for each in records if each.time > boot.time)
    sign = next((r for r in later if r.kind in ('script', 'power')), None)
    return sign is not None and sign.kind == 'script' and not sign['fetched']


def _bindings(
    records: Sequence[journal.LabRecord], requested: float
) -> list[PortTimes]:
    found: dict[str | None, PortTimes] = {}
    rows: list[PortTimes] = []
    lost_at = 0.0
    for record in records:
        at = record.time - requested
        port = found.get(record.port)
        if record.kind == 'script' and not record['fetched']:
            lost_at = at
        elif record.kind == 'bind' and record['links']:
            # After a lost boot, the same port gets a new line.
            if port is None or port.bind < lost_at:
                rows.append(PortTimes(str(record.port), record['network'], at))
                found[record.port] = rows[-1]
        elif port is None:
            continue
        elif record.kind == 'event' and record['status'] == 'ACTIVE':
            port.event = port.event or at
        elif record.kind == 'port' and record['status'] == 'ACTIVE':
            port.active = port.active or at
        elif (
            record.kind == 'port' and record['vif_type'] == 'binding_failed'
        ) or (record.kind == 'attempt' and record['flake']):
            port.failed = at
    return rows

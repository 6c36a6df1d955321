"""Whether nodes were powered on too soon, by Neutron's and the BMC's records.

A power-on is early unless every port bound to the node was ACTIVE, with the
exceptions that the contract makes:

* a port that is administratively down;
* a port with no link information that failed to bind, on a flat node or
  during a boot on a boot network;
* a failed port on a boot network where another port was ACTIVE. Failed is
  ``binding_failed``, ERROR, or refused by the switch at its latest attempt;
* a boot into the firmware setup, which only powers a smart NIC.

It is also early if no port at all was bound, as after a port's deletion.
"""

from collections.abc import Iterable, Iterator
import dataclasses

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import settings

#: The kinds of record that a judgement needs.
EVIDENCE = ('node', 'port', 'attempt', 'session', 'power')


@dataclasses.dataclass(frozen=True)
class JudgedPowerOn:
    time: float
    node: str | None
    #: The latest record of each port that was bound to the node.
    ports: tuple[journal.LabRecord, ...]
    flat: bool
    #: The ports whose latest attempt the switch refused.
    refused: frozenset[str | None] = frozenset()

    @property
    def unready(self) -> list[journal.LabRecord]:
        return [
            port
            for port in self.ports
            if port['status'] != 'ACTIVE' and not self._excused(port)
        ]

    @property
    def early(self) -> bool:
        return not self.ports or bool(self.unready)

    def bound_elsewhere(self, *networks: str) -> list[journal.LabRecord]:
        """The ports that wired the node to any but these networks, by name.

        DOWN ones count, as DOWN is not isolation. A port with no link is the
        early, host-only binding of a VIF, which wires nothing.
        """
        return [
            port
            for port in self.ports
            if port['network'] not in networks
            and port['links']
            and port['vif_type'] not in ('unbound', 'binding_failed')
        ]

    def _excused(self, port: journal.LabRecord) -> bool:
        refused = port['vif_type'] == 'binding_failed'
        wired = {
            other['network']
            for other in self.ports
            if other['status'] == 'ACTIVE'
            and other['network'] in settings.BOOT_NETWORKS
        }
        if not port['admin_state_up']:
            return True
        # Excuse a failed port with no link. Unless the node is flat, it is a
        # VIF that has not really been bound yet.
        if refused and not port['links'] and (self.flat or wired):
            return True
        failed = (
            refused or port['status'] == 'ERROR' or port.port in self.refused
        )
        return failed and port['network'] in wired


def power_ons(records: Iterable[journal.LabRecord]) -> list[JudgedPowerOn]:
    return list(follow(records))


def follow(records: Iterable[journal.LabRecord]) -> Iterator[JudgedPowerOn]:
    """Each boot as soon as its record comes."""
    bound: dict[str | None, journal.LabRecord] = {}
    flat = set()
    refused: frozenset[str | None] = frozenset()
    for record in records:
        if record.kind == 'node' and 'flat' in record['network_interface']:
            flat.add(record.node)
        elif record.kind == 'port':
            bound[record.port] = record
            if record['change'] == 'delete' or not record['host']:
                del bound[record.port]
        elif record.kind == 'attempt':
            refused -= {record.port}
            if record['flake'] == 'raise':
                refused |= {record.port}
        elif record.kind == 'session':
            if record['action'] == 'plug' and record['refused']:
                refused |= {record.port}
        elif _boots(record):
            ports = (p for p in bound.values() if p.node == record.node)
            yield JudgedPowerOn(
                record.time,
                record.node,
                tuple(ports),
                record.node in flat,
                refused,
            )


def _boots(record: journal.LabRecord) -> bool:
    return (
        record.kind == 'power'
        and record['state'] == 'on'
        and record['device'] != 'bios'
    )

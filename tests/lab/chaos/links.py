"""Judge a run by what the switch's links carried."""

import collections
from collections.abc import Collection, Iterator, Mapping
import dataclasses

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.hardware import vlans
from tests.lab.chaos import boots
from tests.lab.chaos import facts
from tests.lab.chaos import plan

# Seconds from an unbind's commit to the end of its work at the switch.
_UNPLUG = 2.0


@dataclasses.dataclass(frozen=True)
class Cut:
    """A running server's link did not carry its network."""

    connection: facts.Connection
    time: float
    carried: str | None
    #: The Neutron port whose request did it, if one did.
    port: str | None


@dataclasses.dataclass(frozen=True)
class Inherited:
    """A vacant node booted with a link on an earlier tenant's VLAN."""

    operation: facts.Operation
    time: float
    #: The network that each such link carried.
    vlans: Mapping[str, str]


class Links:
    def __init__(self, run: facts.Facts) -> None:
        self._run = run
        self._history = vlans.History(run.records)
        self._refused = collections.defaultdict(list)
        self._ports = collections.defaultdict(list)
        for record in run.records:
            if record.kind == 'session' and record['refused']:
                self._refused[record['link']].append(record)
            elif record.kind == 'port':
                self._ports[record.port].append(record)

    def cuts(self) -> Iterator[Cut]:
        """The first of each connection, even if the VLAN came back."""
        for each in self._run.connections:
            first = self._history.changes(each.link, until=each.began)[-1:]
            later = self._history.changes(each.link, each.began, each.ended)
            wrong = [r for r in first + later if r['network'] != each.network]
            if not first:
                yield Cut(each, each.began, None, None)
            elif wrong:
                record = wrong[0]
                yield Cut(each, record.time, record['network'], record.port)

    def unwired(self, boot: boots.Boot, links: Collection[str]) -> bool:
        """Whether a port was ACTIVE, and its link not on its network."""
        return any(
            self._history.at(link, boot.power_on.time) != port['network']
            for port in boot.own
            for link in port['links']
            if port['status'] == 'ACTIVE' and link in links
        )

    def other_vlans(
        self, boot: boots.Boot, links: Collection[str]
    ) -> list[journal.LabRecord]:
        """The changes that had put a link on a network not of this boot."""
        right = {None, *(port['network'] for port in boot.own)}
        return [
            change
            for link in links
            for change in self._history.changes(link, 0, boot.power_on.time)[
                -1:
            ]
            if change['network'] not in right
        ]

    def tenant_vlans(
        self, boot: boots.Boot, links: Collection[str]
    ) -> dict[str, str]:
        """The links on a tenant's VLAN, unless a port of this boot asks so."""
        asked = {(x, p['network']) for p in boot.own for x in p['links']}
        return {
            link: vlan
            for link in links
            if (vlan := self._tenant_vlan(link, boot.power_on.time))
            and (link, vlan) not in asked
        }

    def missed_in_undeploys(self) -> int:
        """How many links kept a tenant's VLAN, as their switch was away."""
        return sum(
            any(
                each['refused'] == 'away'
                and operation.began <= each.time <= operation.ended
                and self._tenant_vlan(link, each.time)
                for each in self._refused[link]
            )
            for operation in self._run.operations
            if operation.kind is plan.Kind.UNDEPLOY
            for link in operation.links
        )

    def outlived_unbind(self, change: journal.LabRecord, until: float) -> bool:
        """Whether the VLAN stayed because an unplug never reached the switch.

        The switch was away, or Neutron was killed after its commit.
        """
        if any(
            (each['action'], each['refused']) == ('unplug', 'away')
            and change.time <= each.time <= until
            for each in self._refused[change['link']]
        ):
            return True
        return any(
            strike.outage is plan.Outage.NEUTRON_STOPPED
            and strike.began - _UNPLUG <= port.time <= strike.ended
            and change.time <= port.time <= until
            and (port['change'] == 'delete' or port['vif_type'] == 'unbound')
            for strike in self._run.strikes
            for port in self._ports[change.port]
        )

    def crowded(self, operation: facts.Operation) -> bool:
        """Whether a switch refused a second session.

        Only one node is on such a switch. A killed conductor's request can
        still be running when the next one begins, so that does not count.
        """
        kills = [s for s in self._run.strikes if not s.outage.of_neutron]
        return any(
            each['refused'] == 'busy'
            and operation.began <= each.time <= operation.ended
            and not any(s.began <= each.time <= s.ended for s in kills)
            for link in operation.links
            for each in self._refused[link]
        )

    def _tenant_vlan(self, link: str, time: float) -> str | None:
        vlan = self._history.at(link, time)
        return None if vlan in settings.BOOT_NETWORKS else vlan

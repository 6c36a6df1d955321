"""Judge an operation's power-ons by Neutron's and the BMC's records."""

from collections.abc import Collection, Sequence
import dataclasses

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import judge


@dataclasses.dataclass(frozen=True)
class Boot:
    power_on: judge.JudgedPowerOn
    #: A boot network's name, or 'tenant'.
    network: str
    #: The VIFs of the node's present tenant.
    vifs: Sequence[str]
    #: Tenants' own ports, which belong to no boot even on its network.
    foreign: Collection[str] = ()

    @property
    def own(self) -> tuple[journal.LabRecord, ...]:
        return tuple(filter(self._belongs, self.power_on.ports))

    @property
    def early(self) -> bool:
        """A tenant needs every VIF; a boot network, any working port."""
        own = self.own
        if self.network == 'tenant' and len(own) < len(self.vifs):
            return True
        return dataclasses.replace(self.power_on, ports=own).early

    @property
    def strangers(self) -> list[journal.LabRecord]:
        """The ports of another phase or tenant that were bound."""
        return [port for port in self._wired if not self._belongs(port)]

    @property
    def doubled(self) -> bool:
        links = [link for port in self._wired for link in port['links']]
        return len(set(links)) < len(links)

    @property
    def _wired(self) -> list[journal.LabRecord]:
        return self.power_on.bound_elsewhere()

    def _belongs(self, port: journal.LabRecord) -> bool:
        if self.network == 'tenant':
            return port.port in self.vifs
        return (
            port['network'] == self.network and port.port not in self.foreign
        )

"""What one read of OVN's two databases found."""

from collections.abc import Mapping
import dataclasses


@dataclasses.dataclass(frozen=True)
class LogicalPort:
    """A logical switch port, from the northbound database."""

    type: str
    #: Known only of a port that is not external.
    vnic_type: str | None
    addresses: frozenset[str]
    #: By IP version, for each in which OVN is the port's DHCP server.
    dhcp: Mapping[int, Mapping[str, str]]
    #: Whether its HA chassis group has a member.
    has_gateway: bool


@dataclasses.dataclass(frozen=True)
class Chassis:
    uuid: str
    name: str
    #: The last value for which it has installed all flows.
    nb_cfg: int


@dataclasses.dataclass(frozen=True)
class Answer:
    """The last nb_cfg that a chassis has reported."""

    #: The chassis's name, which is also the id of its agent in Neutron.
    name: str
    nb_cfg: int
    #: In seconds since 1970, by the chassis's clock.
    time: float


@dataclasses.dataclass(frozen=True)
class Counters:
    nb_cfg: int
    #: The last nb_cfg that northd has put into the southbound database.
    sb_cfg: int
    #: See Database.epoch.
    epoch: int

    @property
    def northd_is_behind(self) -> bool:
        return self.sb_cfg < self.nb_cfg


@dataclasses.dataclass(frozen=True)
class View:
    """The barrier relies on these having been read in this order."""

    #: For each port in the southbound database, the chassis that claims it.
    bindings: Mapping[str, Chassis | None]
    ports: Mapping[str, LogicalPort]
    counters: Counters

"""The package's lab with the components that a test asks for."""

from collections.abc import Callable, Sequence
import dataclasses
import pathlib
from typing import Any
import uuid

from ironic_neutron_sync import lab as labs
from tests.lab import cluster
from tests.lab import faults
from tests.lab import generic_switches
from tests.lab import keystone
from tests.lab import mariadb
from tests.lab import nova
from tests.lab import rabbitmq
from tests.lab import redfish
from tests.lab import resources
from tests.lab.netboot import leaves
from tests.lab.netboot import rack
from tests.lab.ovn import tier as ovn


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(labs.LabSettings):
    #: If not 0, networking-generic-switch replaces the lab's switch, with
    #: this many fake devices. A node's NICs are spread over them.
    generic_switches: int = 0
    #: If not 0, Ironic is an API process and this many conductors, over
    #: JSON-RPC or, if there is one, RabbitMQ.
    conductors: int = 0
    #: Put Keystone in front of both APIs.
    keystone: bool = False
    #: Seconds until a Keystone token expires.
    token_life: int = 3600
    #: Keep every database in a private MariaDB instead of SQLite.
    mariadb: bool = False
    #: Run a private RabbitMQ, for Neutron's agents and a cluster's RPC.
    rabbitmq: bool = False
    #: If not 0, Neutron runs on OVN with this many gateway chassis. It needs
    #: root, and brings MariaDB with it.
    ovn_gateways: int = 0
    #: With OVN, turn the proof on: 'increment' or 'read-only'.
    ovn_barrier: str | None = None
    #: Give Neutron routers, trunks and a driver that wires nothing.
    resources: bool = False
    #: Run Nova's Ironic driver, which needs the ``nova`` package.
    nova: bool = False
    #: Add ``lab.rack``, for QEMU guests. Only under ``./run netboot``.
    netboot: bool = False
    #: Add ``lab.leaves``: Open vSwitch in place of each of the
    #: ``generic_switches``, with no guests. Only under ``./run netboot``.
    leaves: bool = False
    #: Have the services collect garbage rarely, to save CPU time in a long
    #: run. Not for a measurement.
    thrifty: bool = False


class _TestsOnPath(labs.Component):
    """Lets the lab's services import this package."""

    def prepare(self, lab: labs.Lab) -> None:
        # With the whole checkout on their path, they would run its plugin
        # instead of the installed one.
        tests = pathlib.Path(__file__).resolve().parents[1]
        (lab.site.directory('python') / 'tests').symlink_to(tests)


class _RareCollections(labs.Component):
    def prepare(self, lab: labs.Lab) -> None:
        hook = lab.site.directory('python') / 'sitecustomize.py'
        hook.write_text('import gc\ngc.set_threshold(100_000, 20, 20)\n')


class Lab(labs.Lab):
    def __init__(
        self,
        settings: Settings | None = None,
        progress: Callable[[str], object] = lambda message: None,
        extra: Sequence[labs.Component] = (),
    ) -> None:
        wanted = settings or Settings()
        self.faults = faults.Faults()
        self._redfish = redfish.Redfish()
        components = [_TestsOnPath(), self.faults, self._redfish]
        # Before OVN and the rack, which lay their options over these.
        if count := wanted.generic_switches:
            components.append(
                generic_switches.GenericSwitches(count, wanted.switch_delay)
            )
        if wanted.thrifty:
            components.append(_RareCollections())
        if wanted.rabbitmq:
            components.append(rabbitmq.RabbitMq())
        # Before Keystone, which keeps its data there.
        if wanted.mariadb or wanted.ovn_gateways:
            components.append(mariadb.MariaDb())
        if wanted.ovn_gateways:
            self.ovn = ovn.Ovn(wanted.ovn_gateways, wanted.ovn_barrier)
            components.append(self.ovn)
        if wanted.conductors:
            transport = 'oslo' if wanted.rabbitmq else 'json-rpc'
            self.cluster = cluster.Cluster(wanted.conductors, transport)
            components.append(self.cluster)
        if wanted.keystone:
            self.keystone = keystone.Keystone(wanted.token_life)
            components.append(self.keystone)
        if wanted.resources:
            self.resources = resources.Resources()
            components.append(self.resources)
        if wanted.nova:
            self.nova = nova.Nova()
            components.append(self.nova)
        if wanted.netboot:
            self.rack = rack.Rack()
            components.append(self.rack)
        if wanted.leaves:
            self.leaves = leaves.Leaves()
            components.append(self.leaves)
        super().__init__(wanted, progress, [*components, *extra])

    def enroll(self, *nics: Any, **fields: Any) -> labs.LabNode:
        if fields.get('driver') == 'redfish':
            node = fields.setdefault('uuid', str(uuid.uuid4()))
            bmc = self._redfish.add_system(node)
            fields['driver_info'] = bmc | fields.get('driver_info', {})
        return super().enroll(*nics, **fields)

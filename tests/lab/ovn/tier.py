"""OVN's databases, northd and chassis as a component of the lab."""

from collections.abc import Iterator
import contextlib
import itertools
import os
import sys
import time

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.services import process
from tests.lab import programs
from tests.lab.ovn import chassis
from tests.lab.ovn import databases
from tests.lab.ovn import firmware
from tests.lab.ovn import namespaces

#: A physical network that Neutron knows and no chassis is cabled to.
UNSERVED = 'physnet2'


@contextlib.contextmanager
def frozen(service: process.Service) -> Iterator[None]:
    service.freeze()
    try:
        yield
    finally:
        service.thaw()


class Ovn(labs.Component):
    def __init__(self, gateways: int, barrier: str | None) -> None:
        self.chassis: dict[str, chassis.Chassis] = {}
        self._gateways = gateways
        self._barrier = barrier
        self._subnets = itertools.count(100)

    def prepare(self, lab: labs.Lab) -> None:
        if os.geteuid():
            raise labs.LabError('The OVN tier needs root.')
        northd = programs.find('ovn-northd', 'ovn-central')
        lab.progress('Starting OVN')
        lab.neutron_server = 'tests.lab.ovn.neutron_server'
        self._lab = lab
        self.north = databases.Database(lab.site, 'nb', databases.NORTH)
        self.south = databases.Database(lab.site, 'sb', databases.SOUTH)
        self.north.service.start()
        self.south.service.start()
        self.nbctl('init')
        self.sbctl('init')
        self.northd = lab.site.service(
            'ovn-northd',
            northd,
            f'--ovnnb-db={self.north.address}',
            f'--ovnsb-db={self.south.address}',
            **databases.private(lab.site.directory('ovn/northd')),
        )
        self.northd.start()
        self.switch = namespaces.PhysicalSwitch(lab.site)

    def ironic_options(self) -> settings.Options:
        return self.proof(self._barrier)

    def neutron_options(self) -> settings.Options:
        generic = self._lab.settings.generic_switches
        switch = 'genericswitch' if generic else 'lab-switch'
        ranges = f'{settings.PHYSICAL_NETWORK}:100:299,{UNSERVED}:300:309'
        return {
            'ml2': {'mechanism_drivers': f'lab-recorder,ovn,{switch}'},
            'ml2_type_vlan': {'network_vlan_ranges': ranges},
            'ovn': {
                'ovn_nb_connection': self.north.address,
                'ovn_sb_connection': self.south.address,
                # Otherwise offers name this host's resolver.
                'dns_servers': '192.0.2.53',
            },
        }

    def start(self, lab: labs.Lab) -> None:
        for number in range(self._gateways):
            self.add_chassis(f'gw{number + 1}')

    def proof(self, barrier: str | None = 'increment') -> settings.Options:
        """The options that turn the proof on or, with None, off."""
        neutron = self._lab.settings.neutron.get('DEFAULT', {})
        return {
            'neutron_sync': {
                'ovn_agent_down_time': neutron.get('agent_down_time'),
                'ovn_nb_connection': barrier and self.north.address,
                'ovn_sb_connection': barrier and self.south.address,
                'ovn_barrier': barrier,
            }
        }

    def set_barrier(
        self, barrier: str | None, *, wait: bool = True, **more: object
    ) -> None:
        """Restart Ironic with another, or with None for no proof."""
        if more or barrier != self._barrier:
            self._barrier = barrier
            self._lab.ironic_conf.update(
                self.proof(barrier), {'neutron_sync': more}
            )
            self._lab.ironic.stop()
        self._lab.ironic.start(wait=wait)

    def settle(self) -> None:
        """Until every chassis has caught up, so none may be dead."""
        self.nbctl('--wait=hv', 'sync')

    def add_chassis(
        self, name: str, *, gateway: bool = True
    ) -> chassis.Chassis:
        added = chassis.Chassis(self._lab.site, name, self.south.socket)
        self._lab.site.on_exit(added.close)
        self.chassis[name] = added
        address = f'198.51.100.{len(self.chassis)}'
        added.start(self.switch, address, gateway=gateway)
        self._lab.wait_until(
            lambda: self.sbctl('find', 'Chassis_Private', f'name={name}'),
            f'chassis {name} to register',
        )
        return added

    def start_firmware(self) -> None:
        """From now on, journal a DHCP exchange at each power-on."""
        for network in self._lab.networks.values():
            self._announce(network)
        pid = namespaces.create(self._lab.site, 'ovn-firmware')
        self.switch.cable(pid, firmware.INTERFACE)
        client = self._lab.site.service(
            'ovn-firmware',
            *namespaces.inside(pid),
            *(sys.executable, '-m', firmware.__name__),
            ready=lambda: 'Ready' in client.output(),
        )
        client.start()

    def add_network(
        self, physical: str = settings.PHYSICAL_NETWORK, *, dhcp: bool = True
    ) -> str:
        """Return the id of a network that no chassis has served yet."""
        api, number = self._lab.cloud.network, next(self._subnets)
        network = api.create_network(
            name=f'network-{number}',
            provider_network_type='vlan',
            provider_physical_network=physical,
        )
        api.create_subnet(
            network_id=network.id,
            ip_version=4,
            cidr=f'10.{number}.0.0/20',
            is_dhcp_enabled=dhcp,
        )
        self._announce(network.id)
        return network.id

    def discover(self, mac: str, network: str) -> journal.LabRecord:
        """Ask for a boot file now, on a network given by name."""
        log, since = self._lab.journal, time.time()
        log.write('discover', mac=mac, network=network)
        return self._lab.wait_until(
            lambda: log.records('dhcp', mac=mac, since=since), 'the exchange'
        )[0]

    def serving(self, port: str) -> chassis.Chassis | None:
        """The chassis that has claimed a port."""
        row = self.sbctl(
            *('--bare', '--columns=chassis', 'find', 'Port_Binding'),
            f'logical_port="{port}"',
        )
        if not row:
            return None
        return self.chassis[self.sbctl('get', 'Chassis', row, 'name')]

    def nb_cfg(self) -> int:
        return int(self.nbctl('get', 'NB_Global', '.', 'nb_cfg'))

    def nbctl(self, *command: str) -> str:
        database = f'--db={self.north.address}'
        return namespaces.run('ovn-nbctl', database, *command)

    def sbctl(self, *command: str) -> str:
        database = f'--db={self.south.address}'
        return namespaces.run('ovn-sbctl', database, *command)

    def _announce(self, network_id: str) -> None:
        network = self._lab.cloud.network.get_network(network_id)
        self._lab.journal.write(
            'vlan', network=network.name, tag=network.provider_segmentation_id
        )

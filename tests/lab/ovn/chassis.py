"""One chassis: Open vSwitch in user space and ovn-controller."""

import pathlib

from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.services import site
from tests.lab import programs
from tests.lab.ovn import databases
from tests.lab.ovn import namespaces
from tests.lab.ovn import relay


class Chassis:
    def __init__(
        self, where: site.Site, name: str, south: pathlib.Path
    ) -> None:
        self.name = name
        self._pid = namespaces.create(where, name)
        self._database = databases.Database(where, name, databases.SWITCH)
        shared = self._database.directory
        # The controller looks for br-int in its own run directory, where it
        # finds the relay.
        self._own = where.directory(f'ovn/{name}/c')
        #: The controller's connections: the one that installs flows, and the
        #: one to the southbound database.
        self.flows = relay.Relay(
            self._own / 'br-int.mgmt',
            shared / 'br-int.mgmt',
            relay.sends_bundles,
        )
        self.south = relay.Relay(self._own / 'sb.sock', south)
        self.switch = where.service(
            f'ovs-vswitchd-{name}',
            *namespaces.inside(self._pid),
            programs.find('ovs-vswitchd', 'openvswitch-switch'),
            *(self._database.address, '--disable-system'),
            **databases.private(shared),
        )
        self.controller = where.service(
            f'ovn-controller-{name}',
            *namespaces.inside(self._pid),
            programs.find('ovn-controller', 'ovn-host'),
            self._database.address,
            **databases.private(self._own),
        )

    def start(
        self, rack: namespaces.PhysicalSwitch, address: str, *, gateway: bool
    ) -> None:
        rack.cable(self._pid, 'uplink')
        self._database.service.start()
        self._vsctl('--no-wait', 'init')
        self.switch.start()
        self._vsctl(
            *('add-br', 'br-ex', '--', 'add-port', 'br-ex', 'uplink'),
            *('--', 'set', 'Bridge', 'br-ex', 'datapath_type=netdev'),
            *('--', 'set', 'Open_vSwitch', '.'),
            *(
                f'external_ids:{key}="{value}"'
                for key, value in self._identity(address, gateway).items()
            ),
        )
        for change in (
            ('address', 'add', f'{address}/24', 'dev', 'br-ex'),
            ('link', 'set', 'br-ex', 'up'),
        ):
            namespaces.ip(self._pid, *change)
        self.controller.start()

    def kill(self) -> None:
        """As in a power cut: its rows stay in the southbound database."""
        self.controller.kill()
        self.switch.kill()

    def close(self) -> None:
        self.flows.close()
        self.south.close()

    def _identity(self, address: str, gateway: bool) -> dict[str, str]:
        return {
            'system-id': self.name,
            'hostname': f'{self.name}.lab',
            'ovn-remote': f'unix:{self._own / "sb.sock"}',
            'ovn-encap-type': 'geneve',
            'ovn-encap-ip': address,
            'ovn-bridge-datapath-type': 'netdev',
            'ovn-bridge-mappings': f'{settings.PHYSICAL_NETWORK}:br-ex',
            'ovn-cms-options': 'enable-chassis-as-gw' if gateway else '',
        }

    def _vsctl(self, *arguments: str) -> None:
        database = f'--db={self._database.address}'
        namespaces.run('ovs-vsctl', database, *arguments)

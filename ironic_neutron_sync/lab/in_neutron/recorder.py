"""An ML2 driver that binds nothing and journals every port change.

It is listed first, so it hears of a commit before any switch does its work.
"""

from typing import Any

from neutron_lib import context as neutron_context
from neutron_lib.plugins import directory
from neutron_lib.plugins.ml2 import api

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import site
from ironic_neutron_sync.lab import switch
from ironic_neutron_sync.lab.hardware import machine


class Recorder(api.MechanismDriver):
    # Neutron allows a port without an address only if every driver says so.
    connectivity = 'l2'

    def initialize(self) -> None:
        self._journal = journal.Journal(site.own_root())

    def create_port_postcommit(self, context: Any) -> None:
        self._record('create', context)

    def update_port_postcommit(self, context: Any) -> None:
        if _state(context.current) != _state(context.original):
            self._record('update', context)

    def delete_port_postcommit(self, context: Any) -> None:
        self._record('delete', context)

    def catch_up(self) -> None:
        """A kill can fall between a port's turning ACTIVE and its record."""
        plugin = directory.get_plugin()
        admin = neutron_context.get_admin_context()
        names = {net['id']: net['name'] for net in plugin.get_networks(admin)}
        for port in plugin.get_ports(admin, {'status': ['ACTIVE']}):
            self._write('found', port, names[port['network_id']])

    def _record(self, change: str, context: Any) -> None:
        self._write(change, context.current, context.network.current['name'])

    def _write(self, change: str, port: Any, network: str) -> None:
        state = _state(port)
        host = state['host']
        node = host.removeprefix(machine.SMART_NIC_PREFIX) or port['device_id']
        data = state | {
            'node': node or None,
            'port': port['id'],
            'network': network,
            'change': change,
        }
        self._journal.write('port', **data)
        if host and state['vif_type'] == 'unbound' and change != 'delete':
            self._journal.write('bind', **data)


def _state(port: Any) -> dict[str, Any]:
    return {
        'status': port['status'],
        'vif_type': port['binding:vif_type'],
        'host': port['binding:host_id'] or '',
        'mac': str(port['mac_address']),
        'links': switch.links_of(port),
        'admin_state_up': port['admin_state_up'],
    }

"""An ML2 driver that binds nothing and journals every port change.

It is listed first, so it hears of a commit before any switch does its work.
ML2 tells its drivers of a delete in reverse order, so a callback does that.
"""

from typing import Any

from neutron_lib.callbacks import events
from neutron_lib.callbacks import registry
from neutron_lib.callbacks import resources
import neutron_lib.context
from neutron_lib.plugins import directory
from neutron_lib.plugins.ml2 import api

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.hardware import machine
from ironic_neutron_sync.lab.hardware import switch
from ironic_neutron_sync.lab.services import site


class Recorder(api.MechanismDriver):
    # Neutron allows a port without an address only if every driver says so.
    connectivity = 'l2'

    def initialize(self) -> None:
        self._journal = journal.Journal(site.own_root())
        self._deleting: dict[str, api.PortContext] = {}
        registry.subscribe(self._deleted, resources.PORT, events.AFTER_DELETE)

    def create_port_postcommit(self, context: api.PortContext) -> None:
        self._record('create', context)

    def update_port_postcommit(self, context: api.PortContext) -> None:
        if _state(context.current) != _state(context.original):
            self._record('update', context)

    def delete_port_precommit(self, context: api.PortContext) -> None:
        self._deleting[context.current['id']] = context

    def _deleted(self, *_: object, payload: events.DBEventPayload) -> None:
        if context := self._deleting.pop(payload.resource_id, None):
            self._record('delete', context)

    def catch_up(self) -> None:
        """Record the changes that were lost when Neutron was killed."""
        plugin = directory.get_plugin()
        admin = neutron_lib.context.get_admin_context()
        names = {net['id']: net['name'] for net in plugin.get_networks(admin)}
        past = journal.Journal(site.own_root()).records('port')
        known = {record.port: record for record in past}
        for port in plugin.get_ports(admin):
            last = known.pop(port['id'], None)
            if not last or any(last[k] != v for k, v in _state(port).items()):
                self._write('found', port, names[port['network_id']])
        for last in known.values():
            if last['change'] != 'delete':
                data = {**last.data, 'change': 'delete'}
                self._journal.write(
                    'port', node=last.node, port=last.port, **data
                )

    def _record(self, change: str, context: api.PortContext) -> None:
        self._write(change, context.current, context.network.current['name'])

    def _write(
        self, change: str, port: switch.NeutronPort, network: str
    ) -> None:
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
        asked = change in ('create', 'update')
        if asked and host and state['vif_type'] == 'unbound':
            self._journal.write('bind', **data)


def _state(port: switch.NeutronPort) -> dict[str, Any]:
    return {
        'status': port['status'],
        'vif_type': port['binding:vif_type'],
        'host': port['binding:host_id'] or '',
        'mac': str(port['mac_address']),
        'links': switch.links_of(port),
        'admin_state_up': port['admin_state_up'],
    }

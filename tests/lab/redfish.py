"""Redfish BMCs for the lab's machines."""

import threading
from typing import Any

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab.hardware import fleet


class Redfish(labs.Component):
    def prepare(self, lab: labs.Lab) -> None:
        self._url = lab.site.url('redfish')
        self._service = fleet.simulator(
            lab.site, 'redfish', 'tests.lab.redfish_server'
        )
        self._lock = threading.Lock()

    def add_system(self, node: str) -> dict[str, Any]:
        """Return its driver_info. The server starts with the first one."""
        with self._lock:
            self._service.start()
        return {
            'redfish_address': self._url,
            'redfish_system_id': f'/redfish/v1/Systems/{node}',
            'redfish_auth_type': 'basic',
        }

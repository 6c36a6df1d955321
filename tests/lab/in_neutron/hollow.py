"""A mechanism driver that accepts ports and trunks, and wires nothing."""

from typing import Any

from neutron.services.trunk.drivers import base
from neutron_lib.plugins.ml2 import api

from ironic_neutron_sync.lab.hardware import switch

_VIF_TYPE = 'other'


class _Trunks(base.DriverBase):
    """Without a driver, Neutron's trunk plugin does not start."""

    is_loaded = True


class Driver(api.MechanismDriver):
    connectivity = 'l2'

    def initialize(self) -> None:
        self._trunks = _Trunks('hollow', [_VIF_TYPE], ['vlan'])

    def bind_port(self, context: Any) -> None:
        if switch.links_of(context.current):
            segment = context.segments_to_bind[0]['id']
            context.set_binding(segment, _VIF_TYPE, {}, status='ACTIVE')

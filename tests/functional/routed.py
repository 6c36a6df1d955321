"""A hardware type that carries the manual's step which parks on a router."""

from ironic.drivers import ipmi
import parking_step


class Routed(ipmi.IPMIHardware):
    @property
    def supported_vendor_interfaces(self):
        return [parking_step.Steps]

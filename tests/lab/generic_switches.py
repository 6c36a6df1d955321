"""The real networking-generic-switch in place of the lab's switch."""

import ironic_neutron_sync.lab
from ironic_neutron_sync.lab import settings

_ENTRY_POINTS = """\
[generic_switch.devices]
lab-device = tests.lab.in_neutron.generic_device:Device
"""


class GenericSwitches(ironic_neutron_sync.lab.Component):
    """Its devices are fakes, which ``generic_devices`` can make fail."""

    def __init__(self, count: int, delay: float) -> None:
        self._count = count
        self._delay = delay

    def prepare(self, lab: ironic_neutron_sync.lab.Lab) -> None:
        lab.switch_count = self._count
        lab.site.add_entry_points('devices', _ENTRY_POINTS)

    def neutron_options(self) -> settings.Options:
        devices = {
            f'genericswitch:{settings.switch_name(index)}': {
                'device_type': 'lab-device',
                'ngs_manage_vlans': False,
                'ngs_fake_sleep_min_s': self._delay,
                'ngs_fake_sleep_max_s': self._delay,
            }
            for index in range(self._count)
        }
        drivers = {'mechanism_drivers': 'lab-recorder,genericswitch'}
        return {'ml2': drivers, **devices}

"""The parts of the lab that only the tests and the chaos run need.

Each is a component that plugs into ``ironic_neutron_sync.lab.Lab``;
``assembly`` chooses them from the settings.
"""

from ironic_neutron_sync.lab import UNPACED
from ironic_neutron_sync.lab import Behaviour
from ironic_neutron_sync.lab import LabError
from ironic_neutron_sync.lab import LabNode as Node
from ironic_neutron_sync.lab import NicSpec as Nic
from ironic_neutron_sync.lab.settings import merged
from tests.lab.assembly import Lab
from tests.lab.assembly import Settings
from tests.lab.faults import Fault

__all__ = [
    'UNPACED',
    'Behaviour',
    'Fault',
    'Lab',
    'LabError',
    'Nic',
    'Node',
    'Settings',
    'merged',
]

"""Real Ironic and real Neutron on loopback, with simulated hardware.

Shared by the demo, the tests and the benchmark; not a public API. The
driving process imports neither service. ``in_neutron`` runs inside Neutron
and ``hardware`` in processes of its own. All of them meet in the lab's
directory: orders go down through ``control`` files, and facts come back
through the ``journal``.
"""

from ironic_neutron_sync.lab.enrolment import Nic
from ironic_neutron_sync.lab.faults import Fault
from ironic_neutron_sync.lab.lab import Lab
from ironic_neutron_sync.lab.nodes import Node
from ironic_neutron_sync.lab.settings import Settings
from ironic_neutron_sync.lab.switch import Behaviour
from ironic_neutron_sync.lab.waiting import LabError

__all__ = [
    'Behaviour',
    'Fault',
    'Lab',
    'LabError',
    'Nic',
    'Node',
    'Settings',
]

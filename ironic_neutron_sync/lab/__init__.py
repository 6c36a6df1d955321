"""Real Ironic and real Neutron on loopback, with simulated hardware.

What the demo and the benchmark need; not a public API. The tests add
components of their own. The driving process imports neither service:
``in_neutron`` runs inside Neutron, and the BMCs and ramdisks of ``hardware``
in processes of their own. All of them meet in the lab's directory: orders go
down through ``services.control`` files, and facts come back through the
``journal``.
"""

from ironic_neutron_sync.lab.hardware.enrolment import Nic
from ironic_neutron_sync.lab.hardware.nodes import Node
from ironic_neutron_sync.lab.hardware.switch import Behaviour
from ironic_neutron_sync.lab.lab import Component
from ironic_neutron_sync.lab.lab import Lab
from ironic_neutron_sync.lab.settings import UNPACED
from ironic_neutron_sync.lab.settings import Settings
from ironic_neutron_sync.lab.waiting import LabError

__all__ = [
    'UNPACED',
    'Behaviour',
    'Component',
    'Lab',
    'LabError',
    'Nic',
    'Node',
    'Settings',
]

"""Real Ironic and real Neutron on loopback, with simulated hardware.

What the demo needs; not a public API. The tests and the benchmark add
components of their own. The driving process imports neither service:
``in_neutron`` runs inside Neutron, and the BMCs and ramdisks of ``hardware``
in processes of their own. All of them meet in the lab's directory: orders go
down through ``services.control`` files, and facts come back through the
``journal``.
"""

from ironic_neutron_sync.lab.hardware.enrolment import NicSpec
from ironic_neutron_sync.lab.hardware.nodes import LabNode
from ironic_neutron_sync.lab.hardware.switch import Behaviour
from ironic_neutron_sync.lab.lab import Component
from ironic_neutron_sync.lab.lab import Lab
from ironic_neutron_sync.lab.settings import UNPACED
from ironic_neutron_sync.lab.settings import LabSettings
from ironic_neutron_sync.lab.waiting import LabError

__all__ = [
    'UNPACED',
    'Behaviour',
    'Component',
    'Lab',
    'LabError',
    'LabNode',
    'LabSettings',
    'NicSpec',
]

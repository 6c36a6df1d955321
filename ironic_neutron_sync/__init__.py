"""Wait for Neutron ports. Importing this package loads no Ironic."""

from ironic_neutron_sync.errors import NeutronUnavailable
from ironic_neutron_sync.errors import NotAuthorized
from ironic_neutron_sync.errors import PortFailed
from ironic_neutron_sync.errors import WaitError
from ironic_neutron_sync.errors import WaitTimeout
from ironic_neutron_sync.rules import Cause
from ironic_neutron_sync.rules import Expectation
from ironic_neutron_sync.rules import Goal
from ironic_neutron_sync.rules import Need
from ironic_neutron_sync.rules import Observation
from ironic_neutron_sync.rules import PortReport
from ironic_neutron_sync.rules import Report
from ironic_neutron_sync.rules import State
from ironic_neutron_sync.rules import Trigger
from ironic_neutron_sync.waiter import Waiter

__all__ = [
    'Cause',
    'Expectation',
    'Goal',
    'Need',
    'NeutronUnavailable',
    'NotAuthorized',
    'Observation',
    'PortFailed',
    'PortReport',
    'Report',
    'State',
    'Trigger',
    'WaitError',
    'WaitTimeout',
    'Waiter',
]

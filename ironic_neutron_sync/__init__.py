"""Wait for Neutron ports. Importing this package loads no Ironic."""

from ironic_neutron_sync.model.errors import NeutronUnavailable
from ironic_neutron_sync.model.errors import NotAuthorized
from ironic_neutron_sync.model.errors import PortFailed
from ironic_neutron_sync.model.errors import WaitError
from ironic_neutron_sync.model.errors import WaitTimeout
from ironic_neutron_sync.model.kinds import Kind
from ironic_neutron_sync.model.rules import Cause
from ironic_neutron_sync.model.rules import Expectation
from ironic_neutron_sync.model.rules import Goal
from ironic_neutron_sync.model.rules import Need
from ironic_neutron_sync.model.rules import Observation
from ironic_neutron_sync.model.rules import PortReport
from ironic_neutron_sync.model.rules import Report
from ironic_neutron_sync.model.rules import State
from ironic_neutron_sync.model.rules import Trigger
from ironic_neutron_sync.waiter.thread import Waiter

__all__ = [
    'Cause',
    'Expectation',
    'Goal',
    'Kind',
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

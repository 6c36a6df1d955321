"""The five ways in which a node is parked, for tests that hold for all."""

from collections.abc import Callable
import dataclasses

import pytest


@dataclasses.dataclass(frozen=True)
class Operation:
    name: str
    network: str
    start: Callable
    #: The state in which it is parked, and in which it has just booted.
    waiting: str
    booted: str
    failed: str
    fields: dict

    @property
    def just_booted(self):
        """The node's state and its Hold's stage, right after the power-on."""
        return self.booted, None if self.booted == 'active' else 'booting'

    def enroll(self, world, **fields):
        node = world.enroll(**self.fields | fields)
        if self.failed == 'deploy failed':
            node.attach()
        return node

    def park(self, world, **fields):
        world.neutron.hold(self.network)
        node = self.enroll(world, **fields)
        self.start(node)
        assert node.parked, node.record.last_error
        assert node.state == self.waiting
        return node

    def boots(self, node):
        """The status of this network's ports at each boot into it."""
        found = [
            [status for network, status in ports if network == self.network]
            for ports in node.boots
        ]
        # A VIF is bound to the host early, before the agent is booted.
        return found[1:] if self.name == 'tenant-gate' else found


def _deploy_by_agent(node):
    node.deploy()
    node.run_agent()


def _deploy(name, network, start, booted, **fields):
    return Operation(
        name, network, start, 'wait call-back', booted, 'deploy failed', fields
    )


def _cleaning(name, start):
    states = 'clean wait', 'clean wait', 'clean failed'
    return Operation(name, 'cleaning', start, *states, {'state': 'manageable'})


PROVISIONING = _deploy(
    'provisioning-gate', 'provisioning', lambda n: n.deploy(), 'wait call-back'
)
TENANT = _deploy('tenant-gate', 'tenant', _deploy_by_agent, 'active')
RAMDISK = _deploy(
    'ramdisk',
    'tenant',
    lambda n: n.deploy(),
    'active',
    deploy_interface='ramdisk',
)
MANUAL = _cleaning('manual-cleaning', lambda n: n.clean())
AUTOMATED = _cleaning('automated-cleaning', lambda n: n.provide())
INSPECTION = Operation(
    'inspection',
    'inspection',
    lambda n: n.inspect(),
    'inspect wait',
    'inspect wait',
    'inspect failed',
    {'state': 'manageable'},
)

WITHOUT_A_STEP = (RAMDISK, MANUAL, AUTOMATED, INSPECTION)
ALL = (PROVISIONING, TENANT, *WITHOUT_A_STEP)


def each(*operations):
    return pytest.mark.parametrize(
        'op', operations or ALL, ids=lambda o: o.name
    )

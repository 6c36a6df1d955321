"""The operations that are parked although they have no gate to park at."""

from collections.abc import Callable
import dataclasses

from tests.functional import gates
from tests.functional import wiring


@dataclasses.dataclass(frozen=True, kw_only=True)
class Operation:
    #: What it needs of Lab.enroll.
    fields: dict
    start: Callable
    network: str
    #: The node's state while it is parked, and at either end.
    waiting: str
    done: str
    failed: str
    step: str | None = None


_CLEANING = {
    'network': 'cleaning',
    'waiting': 'clean wait',
    'failed': 'clean failed',
}
AUTOMATED_CLEANING = Operation(
    fields={'state': 'manageable', 'automated_clean': True},
    start=lambda node: node.provision('provide'),
    done='available',
    **_CLEANING,
)
MANUAL_CLEANING = Operation(
    fields={'state': 'manageable'},
    start=wiring.clean,
    done='manageable',
    **_CLEANING,
)
INSPECTION = Operation(
    fields={'state': 'manageable'},
    start=wiring.inspect,
    network='inspection',
    waiting='inspect wait',
    done='manageable',
    failed='inspect failed',
)
RAMDISK_DEPLOY = Operation(
    fields={'deploy_interface': 'ramdisk'},
    start=lambda node: node.start_deploy(),
    network='tenant',
    waiting=gates.WAITING,
    step=gates.step('tenant'),
    done='active',
    failed='deploy failed',
)
ALL = (AUTOMATED_CLEANING, MANUAL_CLEANING, INSPECTION, RAMDISK_DEPLOY)


@dataclasses.dataclass
class Parked(gates.Parked):
    operation: Operation


def enroll(lab, operation, **fields):
    node = lab.enroll(**operation.fields | fields)
    if operation is RAMDISK_DEPLOY:
        node.attach_vif()
    return node


def park(lab, operations=ALL, enroll=enroll):
    """Start each operation on a node of its own, with its port held."""
    started = [(enroll(lab, each), each) for each in operations]
    for node, operation in started:
        lab.switch.hold(node)
        operation.start(node)
    return [await_parking(lab, *each) for each in started]


def await_parking(lab, node, operation):
    record = node.wait_for(operation.waiting, step=operation.step)
    stored = record.driver_internal_info['neutron_sync']
    parked = Parked(node, stored, stored['bindings'][0]['port'], operation)
    assert_parked(lab, parked)
    return parked


def assert_parked(lab, parked):
    """Unlocked and off, in the same attempt as before."""
    operation = parked.operation
    record = parked.node.wait_for(operation.waiting, step=operation.step)
    stored = record.driver_internal_info['neutron_sync']
    assert stored['stage'] == 'parked'
    assert stored['attempt'] == parked.stored['attempt']
    assert record.power_state == 'power off'
    assert not record.clean_step
    assert not lab.machine(parked.node).powered


def assert_booted_once(lab, parked):
    """Wait for the end. The judge finds any boot before ACTIVE."""
    node, operation = parked.node, parked.operation
    record = node.wait_for(operation.done)
    assert record.last_error is None
    assert 'neutron_sync' not in record.driver_internal_info
    assert gates.boots(lab, node) == [operation.network]
    erasures = len(wiring.steps_run(lab, node))
    assert erasures == (1 if operation.network == 'cleaning' else 0)
    wiring.assert_no_boot_port_is_left(lab, node)


def finish(lab, parked):
    """Release the nodes, none of which may have booted so far."""
    for each in parked:
        assert lab.power_ons(each.node) == []
        lab.switch.release(each.node)
    for each in parked:
        assert_booted_once(lab, each)

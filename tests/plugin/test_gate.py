"""Races and faults around a gate that the lab cannot bring about at will.

Ironic's step machinery, locks and database are real. The test plays the BMC
and the waiter, and runs each worker itself.
"""

from concurrent import futures
import itertools
import threading
import types
import uuid

from ironic import objects
from ironic.common import context
from ironic.common import driver_factory
from ironic.common import exception
from ironic.common import rpc
from ironic.conductor import deployments
from ironic.conductor import manager
from ironic.conductor import notification_utils
from ironic.conductor import task_manager
from ironic.db.sqlalchemy import models
from ironic.drivers.modules import agent
from ironic.drivers.modules.redfish import power
from oslo_db.sqlalchemy import enginefacade
import pytest

from ironic_neutron_sync import errors
from ironic_neutron_sync import rules
from ironic_neutron_sync import stored
from ironic_neutron_sync.plugin import gate
from ironic_neutron_sync.plugin import parking
from ironic_neutron_sync.plugin import resume
from ironic_neutron_sync.plugin import runtime
from ironic_neutron_sync.plugin import seams
from ironic_neutron_sync.plugin import waits
from tests.unit import rig

TENANT, PROVISIONING = stored.Phase.TENANT, stored.Phase.PROVISIONING
PORTS = [rig.want(rig.A)]
STEPS = [
    {'interface': interface, 'step': step, 'priority': priority}
    for interface, step, priority in (
        ('deploy', 'switch_to_tenant_network', 30),
        ('network', 'wait_for_tenant_ports', 29),
        ('deploy', 'boot_instance', 20),
    )
]


@pytest.fixture(scope='module', autouse=True)
def database(ironic_options):
    models.Base.metadata.create_all(enginefacade.writer.get_engine())
    driver_factory.NetworkInterfaceFactory()


class World:
    def __init__(self):
        self.context = context.get_admin_context()
        self.power = 'power off'
        self.bmc_down = False
        self.future = futures.Future()
        self.jobs = []
        self.manager = object.__new__(manager.ConductorManager)
        self.manager._executor = self
        self.manager._shutdown = threading.Event()
        node = objects.Node(
            self.context,
            uuid=str(uuid.uuid4()),
            driver='redfish',
            provision_state='deploying',
            target_provision_state='active',
            # As after the agent has powered the node off.
            power_state='power on',
            instance_info={},
            driver_internal_info={
                'deploy_steps': STEPS,
                'deploy_step_index': 0,
                'steps_validated': True,
            },
        )
        driver_factory.check_and_update_node_interfaces(node)
        node.create()
        self.uuid = node.uuid

    @property
    def node(self):
        return objects.Node.get(self.context, self.uuid)

    def lock(self):
        return task_manager.acquire(self.context, self.uuid)

    def change(self, **fields):
        node = self.node
        node.update(fields)
        node.save()

    def submit(self, function, *args):
        self.jobs.append((futures.Future(), function, args))
        return self.jobs[-1][0]

    def work(self):
        future, function, args = self.jobs.pop()
        future.set_result(function(*args))

    def watch(self, ports, timeout, on_progress=lambda _: None):
        on_progress(None)
        return self.future

    def read_power(self, task):
        if self.bmc_down:
            raise exception.RedfishConnectionError(node=self.uuid, error='No')
        return self.power

    def set_power(self, task, state, timeout=None):
        self.power = state

    def reach_gate(self):
        with self.lock() as task:
            assert gate.put_off(task, TENANT, PORTS)
            deployments.do_next_deploy_step(task, 1)

    def wake(self, attempt=None):
        attempt = attempt or resume.attempt_of(self.node)
        started = resume.start(
            self.manager, self.context, self.uuid, attempt, id, tuple
        )
        if started:
            self.work()
        return started

    def state(self):
        node = self.node
        assert node.reservation is None
        return node.provision_state, self.power


@pytest.fixture
def world(monkeypatch):
    world = World()
    lot = types.SimpleNamespace(hold=lambda *args: None)
    for owner, name, value in (
        (runtime, 'waiter', lambda: world),
        (parking, 'lot', lambda: lot),
        (rpc, 'GLOBAL_MANAGER', world.manager),
        (power.RedfishPower, 'get_power_state', world.read_power),
        (power.RedfishPower, 'set_power_state', world.set_power),
        (agent.AgentDeploy, 'clean_up', lambda self, task: None),
    ):
        monkeypatch.setattr(owner, name, value)
    monkeypatch.setattr(
        notification_utils,
        '_emit_conductor_node_notification',
        lambda *args, **kwargs: None,
    )
    return world


PARKED = 'wait call-back', 'power off'
BOOTED = 'active', 'power on'
FAILED = 'deploy failed', 'power off'


def test_a_wake_up_from_another_attempt_does_nothing(world):
    world.reach_gate()
    assert not world.wake('an earlier attempt')
    assert world.state() == PARKED


def test_a_node_is_resumed_once(world):
    world.reach_gate()
    attempt = resume.attempt_of(world.node)
    assert world.wake(attempt)
    assert world.state() == BOOTED
    assert not world.wake(attempt)


def test_a_resume_from_elsewhere_in_ironic_does_not_open_the_gate(world):
    world.reach_gate()
    before = world.node.driver_internal_info['neutron_sync']
    for _ in range(2):
        world.manager.continue_node_deploy(world.context, world.uuid)
        world.work()
        assert world.state() == PARKED
    assert world.node.driver_internal_info['neutron_sync'] == before
    world.wake()
    assert world.state() == BOOTED


def test_a_key_left_by_an_aborted_deploy_is_not_acted_on(world):
    world.change(driver_internal_info={'neutron_sync': {'version': 1}})
    with world.lock() as task:
        assert gate.run(task, PROVISIONING) is None
    assert 'neutron_sync' not in world.node.driver_internal_info


def test_a_full_pool_leaves_the_node_as_it_was(world, monkeypatch):
    def refuse(*args):
        raise exception.NoFreeConductorWorker

    world.reach_gate()
    monkeypatch.setattr(seams, 'spawn_worker', refuse)
    with pytest.raises(exception.NoFreeConductorWorker):
        world.wake()
    assert world.state() == PARKED
    assert world.node.last_error is None


def test_a_failed_write_on_resuming_leaves_the_node_parked(world):
    def fail(node):
        raise OSError('the database is away')

    world.reach_gate()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(objects.Node, 'save', fail)
        world.wake()
    assert world.state() == PARKED
    world.wake()
    assert world.state() == BOOTED


def test_ports_that_beat_a_slow_bmc_spare_the_parking(world, monkeypatch):
    def slow_read(self, task):
        if not world.future.done():
            world.future.set_result(rules.Report((), 0, rules.Trigger.EVENT))
        return world.power

    monkeypatch.setattr(power.RedfishPower, 'get_power_state', slow_read)
    world.reach_gate()
    assert world.state() == BOOTED


def test_a_silent_bmc_does_not_fail_the_gate(world):
    world.reach_gate()
    world.bmc_down = True
    with world.lock() as task:
        assert resume.power_at_gate(task, TENANT) == 'power off'


@pytest.mark.parametrize('power_state', ['power on', 'power off'])
def test_a_gate_that_fails_at_once_leaves_the_node_off(world, power_state):
    world.power = power_state
    report = rules.Report(rules.assess(PORTS, {}), 0, rules.Trigger.START)
    world.future.set_exception(errors.PortFailed(report))
    world.reach_gate()
    assert world.state() == FAILED
    assert world.node.power_state == 'power off'


def test_a_node_with_two_hundred_failed_ports_is_saved(world):
    ports = [rig.want(rig.port_id(n), label='x' * 999) for n in range(200)]
    report = rules.Report(rules.assess(ports, {}), 0, rules.Trigger.START)
    world.future.set_exception(errors.PortFailed(report))
    world.reach_gate()
    assert world.state() == FAILED
    assert 'Ports not shown: 197.' in world.node.last_error
    assert len(world.node.last_error) < 2000


def test_maintenance_fails_the_deploy_where_ironic_is_set_to(world, override):
    override('conductor', 'allow_provisioning_in_maintenance', False)
    world.reach_gate()
    world.change(maintenance=True)
    world.wake()
    assert world.state() == FAILED
    assert 'in maintenance' in world.node.last_error


def test_no_wait_is_put_off_while_pxe_boots_are_retried(world, override):
    with world.lock() as task:
        assert gate.put_off(task, TENANT, PORTS)
        override('pxe', 'boot_retry_timeout', 60)
        assert not gate.put_off(task, TENANT, PORTS)


@pytest.mark.parametrize('draining', [False, True])
def test_a_stop_ends_a_wait_in_place_and_a_drain_does_not(
    world, monkeypatch, draining
):
    seconds = itertools.count()
    report = rules.Report((), 0, rules.Trigger.POLL)

    def a_second_passes(pending, timeout):
        if next(seconds) > 100:
            world.future.set_result(report)
        return types.SimpleNamespace(done=world.future.done())

    clock = types.SimpleNamespace(monotonic=lambda: next(seconds))
    monkeypatch.setattr(waits, 'time', clock)
    monkeypatch.setattr(waits.futures, 'wait', a_second_passes)
    monkeypatch.setattr(seams, 'draining', lambda: draining)
    world.manager._shutdown.set()
    with world.lock() as task:
        if draining:
            assert waits.in_place(task, 'cleaning', PORTS) == report
        else:
            with pytest.raises(exception.NetworkError, match='was stopped'):
                waits.in_place(task, 'cleaning', PORTS)

"""Neutron may be away, or lose an answer, at any request of an operation."""

import itertools

import pytest

from tests.plugin import operations as ops
from tests.plugin.world import neutron


def run_to_the_end(world, op, node):
    op.start(node)
    for _ in range(40):
        if node.state != 'clean wait' and not node.parked:
            break
        world.run(1)
        node.run_agent()


@pytest.mark.parametrize(
    ('op', 'end'),
    [
        (ops.TENANT, 'active'),
        (ops.RAMDISK, 'active'),
        (ops.AUTOMATED, 'available'),
        (ops.INSPECTION, 'inspect wait'),
    ],
    ids=lambda value: getattr(value, 'name', ''),
)
def test_an_outage_at_any_request_costs_only_time(world, op, end):
    for first_lost in itertools.count():
        node, sent = op.enroll(world), itertools.count()

        def break_off(*_, node=node, sent=sent, first_lost=first_lost):
            # What is asked while an API request waits is tried once.
            if node.state != 'manageable' and next(sent) == first_lost:
                world.neutron.go_down(2)

        world.neutron.on_request = break_off
        run_to_the_end(world, op, node)
        world.neutron.on_request = lambda *_: None
        assert node.state == end, (first_lost, node.record.last_error)
        assert op.boots(node) == [['ACTIVE']]
        ports = world.neutron.ports(mac_address=node.macs)
        assert len(ports) == (end != 'available')
        if next(sent) <= first_lost:
            break
        world.run(2)
    assert first_lost > 3


@pytest.mark.parametrize('status', [None, 429, 502, 503, 504])
@pytest.mark.parametrize('after', [False, True], ids=['dropped', 'done'])
def test_a_create_is_looked_up_before_it_is_repeated(world, status, after):
    world.neutron.faults.append(neutron.Fault('POST', status, after=after))
    node = ops.MANUAL.enroll(world)
    node.clean()
    assert node.boots == [[('cleaning', 'ACTIVE')]]
    assert world.neutron.requests.count(('POST', 'ports')) == 2 - after
    assert 'failed on try 1' in node.notes


def test_a_create_that_lands_after_the_look_is_not_doubled(world):
    node, bodies = ops.MANUAL.enroll(world), []
    answer = world.neutron.answer

    def late(method, path, query, body):
        if method == 'POST':
            bodies.append(body)
            if len(bodies) == 1:
                return 504, {}
            answer(method, path, query, bodies[0])
        return answer(method, path, query, body)

    world.neutron.answer = late
    node.clean()
    assert node.boots == [[('cleaning', 'ACTIVE')]]


def test_an_outage_that_outlasts_the_timeout_names_cause_and_tries(world):
    world.neutron.faults.append(neutron.Fault('POST', 503, times=99))
    node = ops.MANUAL.enroll(world, driver_info={'neutron_sync_timeout': 20})
    node.clean()
    assert node.state == 'clean failed'
    assert 'HTTP 503. Tried 6 times' in node.record.last_error
    assert 20 <= world.clock.seconds < 30


@pytest.mark.parametrize('status', [400, 403])
def test_a_request_that_neutron_rejects_is_not_repeated(world, status):
    world.neutron.faults.append(neutron.Fault('POST', status))
    node = ops.MANUAL.enroll(world)
    node.clean()
    assert (node.state, int(world.clock.seconds)) == ('clean failed', 0)


def test_a_create_that_times_out_and_is_rolled_back_is_mended(world):
    node = ops.MANUAL.enroll(world)
    world.neutron.flaky['cleaning'] = ['stuck']
    world.neutron.faults.append(neutron.Fault('POST', 504, after=True))

    def roll_back():
        (port,) = world.neutron.ports()
        delete = 'DELETE', f'/v2.0/ports/{port["id"]}', {}, None
        world.clock.later(3, lambda: world.neutron.answer(*delete))

    world.clock.later(0.5, roll_back)
    node.clean()
    world.run(6)
    assert node.boots == [[('cleaning', 'ACTIVE')]]
    assert len(world.neutron.ports()) == 1


def test_validating_a_node_that_is_at_work_tries_once(world):
    node = world.enroll(state='cleaning', network_interface='flat-sync')
    world.neutron.down = True
    node.call('validate_driver_interfaces')
    assert world.clock.seconds < 1


def test_an_undeploy_tries_once(world):
    node = ops.RAMDISK.enroll(world)
    node.deploy()
    world.neutron.down = True
    node.undeploy()
    assert (node.state, int(world.clock.seconds)) == ('error', 0)


@ops.each(ops.PROVISIONING, ops.MANUAL, ops.INSPECTION)
def test_the_clean_up_after_a_failure_tries_once(world, op):
    node = op.park(world, driver_info={'neutron_sync_timeout': 5})
    world.neutron.down = True
    world.run(6)
    assert (node.state, node.record.reservation) == (op.failed, None)
    assert world.clock.seconds < 7


def test_a_stopping_conductor_gives_up(world):
    node = ops.MANUAL.enroll(world)
    world.neutron.down = True
    world.clock.later(5, world.current.manager._shutdown.set)
    node.clean()
    assert node.state == 'clean failed'
    assert world.clock.seconds < 15


@pytest.mark.parametrize('short_of', ['threads', 'addresses'])
def test_a_nic_that_gets_no_answer_holds_up_none_behind_it(
    world, override, short_of
):
    if short_of == 'threads':
        override('neutron_sync', 'bind_concurrency', 1)
    else:
        world.neutron.free_addresses = 2
    node = ops.MANUAL.enroll(world, nics=({}, {}))
    answer = world.neutron.answer
    world.neutron.answer = lambda *request: (
        (504, {}) if node.macs[0] in str(request[-1]) else answer(*request)
    )
    node.clean()
    assert node.boots == [[('cleaning', 'ACTIVE')]]
    assert node.machine.boots[0].at < 1


def test_nics_that_take_turns_still_ride_an_outage_out(world, override):
    override('neutron_sync', 'bind_concurrency', 1)
    world.neutron.faults.append(neutron.Fault('POST', 503, times=5))
    node = ops.MANUAL.enroll(world, nics=({}, {}))
    node.clean()
    assert node.boots == [[('cleaning', 'ACTIVE')] * 2]

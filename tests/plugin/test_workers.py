"""Waits that stock would not make take at most a quarter of Ironic's pool."""

import contextlib

from oslo_config import cfg
import pytest

from ironic_neutron_sync.plugin import workers
from tests.plugin import operations as ops
from tests.plugin.world import neutron

IN_PLACE = {'power_state': 'power on'}


@pytest.fixture
def waiting(world):
    """Have other nodes take all places but some."""
    with contextlib.ExitStack() as stack:

        def take(free):
            for n in range(cfg.CONF.conductor.workers_pool_size // 4 - free):
                place = world.current.plugin.workers.place(f'other-{n}')
                assert stack.enter_context(place)()

        yield take


@pytest.mark.parametrize('status', [503, 504])
@pytest.mark.parametrize('free', [0, 1])
def test_past_the_quota_a_failed_request_fails_at_once(
    world, waiting, free, status
):
    waiting(free)
    world.neutron.faults.append(neutron.Fault('POST', status, times=2))
    node = ops.MANUAL.enroll(world)
    node.clean()
    assert node.state == ('clean wait' if free else 'clean failed')
    assert (world.clock.seconds < 1, workers.FULL in node.notes) == (
        not free,
    ) * 2


def test_the_retries_that_stock_makes_need_no_place(world, waiting, override):
    override('neutron', 'connect_retries', 2)
    waiting(0)
    world.neutron.faults.append(neutron.Fault('POST', None, times=2))
    node = ops.MANUAL.enroll(world)
    node.clean()
    assert node.machine.vlans == ['cleaning']


def test_a_parked_node_needs_none(world, waiting):
    waiting(0)
    world.neutron.flaky['cleaning'] = ['refused'] * 2
    node = ops.MANUAL.enroll(world)
    node.clean()
    world.run(5)
    assert [boot.vlans for boot in node.machine.boots] == [['cleaning']]


@pytest.mark.parametrize(
    ('interface', 'seconds', 'free', 'boots'),
    [
        ('neutron-sync', 60, 0, True),
        ('flat-sync', 5, 0, True),
        ('flat-sync', 60, 1, True),
        ('flat-sync', 60, 0, False),
    ],
)
def test_a_long_wait_in_place_needs_one_unless_stock_waits_too(
    world, waiting, interface, seconds, free, boots
):
    waiting(free)
    world.neutron.switch['cleaning'] = seconds
    node = ops.MANUAL.enroll(world, network_interface=interface, **IN_PLACE)
    node.clean()
    assert bool(node.boots) is boots
    assert (workers.FULL in (node.record.last_error or '')) is not boots


def test_so_does_mending_in_place(world, waiting):
    waiting(0)
    world.neutron.flaky['cleaning'] = ['refused']
    node = ops.MANUAL.enroll(world, **IN_PLACE)
    node.clean()
    assert (node.state, int(world.clock.seconds)) == ('clean failed', 0)


def test_and_a_last_look_that_gets_no_answer(world, waiting):
    waiting(0)
    node, answer = ops.MANUAL.enroll(world, **IN_PLACE), world.neutron.answer
    world.neutron.answer = lambda method, path, query, body: (
        (504, {})
        if 'binding:host_id' in query and world.neutron.ports()
        else answer(method, path, query, body)
    )
    node.clean()
    assert (node.state, int(world.clock.seconds)) == ('clean failed', 0)


def test_a_place_is_given_back_and_a_node_takes_one(world, waiting):
    waiting(1)
    quota = world.current.plugin.workers
    with quota.place('a') as first, quota.place('a') as second:
        assert (first(), first(), second()) == (True,) * 3
        with quota.place('b') as other:
            assert not other()
    with quota.place('b') as other:
        assert other()

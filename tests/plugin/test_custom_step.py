"""The manual's example of a deploy step that parks on a router."""

import pathlib
import runpy

from ironic.common import driver_factory
import pytest

from tests.plugin import operations as ops

EXAMPLE = pathlib.Path(__file__).parents[2] / 'doc/source/examples'
ROUTER = '7d1e0f52-6a3b-4c89-b0d4-2f5e8a9c1b37'


@pytest.fixture(autouse=True)
def example(world, monkeypatch):
    """Lend its step to the vendor interface that every node here has."""
    steps = runpy.run_path(EXAMPLE / 'parking_step.py')['Steps']()
    vendor = driver_factory._INTERFACE_LOADERS['vendor']()['no-vendor'].obj
    for name in 'deploy_steps', 'wait_for_router':
        monkeypatch.setattr(vendor, name, getattr(steps, name), raising=False)
    return steps


def deploy(world, status, router=ROUTER, **fields):
    world.neutron.routers[ROUTER] = status
    node = ops.TENANT.enroll(world, extra={'router': router}, **fields)
    ops.TENANT.start(node)
    return node


def assert_parked(node):
    record = node.record
    assert record.provision_state == 'wait call-back', record.last_error
    assert record.deploy_step['step'] == 'wait_for_router'
    assert record.reservation is None


def test_it_outlives_heartbeats_and_its_conductor(world, caplog):
    caplog.set_level('INFO')
    node = deploy(world, 'ALLOCATING', f' {ROUTER.upper()} ')
    node.heartbeat()
    world.restart()
    world.run(30)
    assert_parked(node)
    assert f'at most for router {ROUTER}.' in caplog.text
    world.neutron.routers[ROUTER] = 'ACTIVE'
    world.run(2)
    node.run_agent()
    assert (node.state, node.hold) == ('active', None)
    assert '1 of 1 requested resources ready' in node.notes
    assert ops.TENANT.boots(node) == [['ACTIVE']]


def test_a_router_that_is_ready_parks_nothing(world):
    node = deploy(world, 'ACTIVE')
    assert node.state == 'active'
    assert 'resources ready after 0.0 s.' in node.notes


@pytest.mark.parametrize(
    ('status', 'words'),
    [('ERROR', 'went to ERROR'), ('ALLOCATING', 'was still ALLOCATING')],
)
def test_a_router_that_fails_or_is_late_fails_the_step(world, status, words):
    node = deploy(
        world, 'ALLOCATING', driver_info={'neutron_sync_timeout': 20}
    )
    assert_parked(node)
    world.neutron.routers[ROUTER] = status
    world.run(25)
    assert (node.state, node.hold) == ('deploy failed', None)
    assert node.record.last_error.startswith(
        f'Deploy step vendor.wait_for_router failed: Router {ROUTER} {words}'
    )


def test_an_aborted_deploy_is_not_taken_up_again(world):
    node = deploy(world, 'ALLOCATING')
    node.undeploy()
    state = node.state
    world.neutron.routers[ROUTER] = 'ACTIVE'
    world.run(15)
    assert node.state == state
    assert 'requested resources ready' not in node.notes


def test_on_a_stock_interface_it_waits_in_place(world):
    world.clock.later(
        40, lambda: world.neutron.routers.update({ROUTER: 'ACTIVE'})
    )
    node = deploy(world, 'ALLOCATING', network_interface='neutron')
    assert node.state == 'active'
    assert world.clock.seconds >= 40
    assert 'Waiting until' not in node.notes


def test_an_abort_that_ironic_puts_off_follows_the_step(world, example):
    example.deploy_steps[0]['abortable'] = False
    node = deploy(world, 'ALLOCATING')
    node.abort()
    assert_parked(node)
    world.neutron.routers[ROUTER] = 'ACTIVE'
    world.run(2)
    assert node.state == 'deploy failed'
    assert 'abort' in node.record.last_error

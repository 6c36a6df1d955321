"""Neutron's events on their way from the API to the conductors."""

import uuid

import pytest

from tests.functional import clusters
from tests.functional import gates
from tests.lab import cluster


@pytest.fixture(
    scope='module',
    params=[
        pytest.param(clusters.JSON_RPC, id='json-rpc'),
        pytest.param(clusters.RABBITMQ, id='rabbitmq', marks=pytest.mark.full),
    ],
)
def lab(request, new_lab):
    options = clusters.NO_POLLING | clusters.NEVER_OFFLINE
    with new_lab(conductors=2, ironic=options, **request.param) as running:
        yield running


def assert_woken_by_event(node, phase, conductor):
    (opening,) = clusters.openings(node, phase)
    assert '"woken_by": "event"' in opening['event']
    assert opening['conductor'] == conductor.host


def test_an_event_reaches_the_conductor_that_waits_for_it(lab):
    placed = {
        clusters.enroll_on(lab, conductor): conductor
        for conductor in lab.cluster.conductors[:2]
    }
    lab.switch.hold(network='tenant')
    for parked in clusters.park(lab, *((n, 'provisioning') for n in placed)):
        clusters.await_calm(parked)
        lab.switch.release(parked.node, network='provisioning')
    for node in placed:
        parked = gates.await_parking(node, 'tenant')
        clusters.await_first_read(lab, parked.port)
        clusters.await_calm(parked)
        lab.switch.release(node, network='tenant')
    lab.switch.reset()
    for node, conductor in placed.items():
        clusters.assert_deployed_once(lab, node)
        for phase in gates.BOTH:
            assert_woken_by_event(node, phase, conductor)


def post_a_burst(lab):
    """More requests than the API has threads, were each to be held up."""
    for _ in range(30):
        assert gates.post_events(lab, gates.event(str(uuid.uuid4()))) == 204


@pytest.mark.long
@pytest.mark.parametrize('index', [0, 1], ids=['first', 'second'])
def test_a_frozen_conductor_holds_up_nobody_and_catches_up(lab, index):
    frozen, well = (lab.cluster.conductors[i] for i in (index, 1 - index))
    late, prompt = (clusters.enroll_on(lab, each) for each in (frozen, well))
    behind, _ = clusters.park(lab, (late, 'tenant'), (prompt, 'tenant'))
    clusters.await_calm(behind)
    lab.cluster.freeze(frozen)
    try:
        post_a_burst(lab)
        lab.switch.release(late)
        lab.switch.release(prompt)
        clusters.assert_deployed_once(lab, prompt)
        lab.wait_until(
            lambda: lab.journal.records('event', port=behind.port, answer=204),
            "the event for the frozen conductor's node",
        )
        clusters.assert_still_parked(behind)
    finally:
        frozen.service.thaw()
    clusters.assert_deployed_once(lab, late)
    assert_woken_by_event(prompt, 'tenant', well)
    assert_woken_by_event(late, 'tenant', frozen)


@pytest.mark.long
def test_a_dead_conductor_holds_up_nobody_and_hears_events_once_back(lab):
    dead, well = lab.cluster.conductors[:2]
    late, prompt = (clusters.enroll_on(lab, each) for each in (dead, well))
    behind, _ = clusters.park(lab, (late, 'tenant'), (prompt, 'tenant'))
    dead.service.kill()
    try:
        post_a_burst(lab)
        lab.switch.release(prompt)
        clusters.assert_deployed_once(lab, prompt)
        assert dead.host in lab.cluster.alive()
        before = gates.reads(lab, behind.port)
    finally:
        dead.service.start()
    lab.wait_until(
        lambda: gates.reads(lab, behind.port) != before, 'the adoption'
    )
    clusters.await_calm(behind)
    lab.switch.release(late)
    clusters.assert_deployed_once(lab, late)
    assert_woken_by_event(prompt, 'tenant', well)
    assert_woken_by_event(late, 'tenant', dead)


@pytest.mark.long
def test_a_conductor_without_the_plugin_is_sent_nothing(lab):
    stock = lab.cluster.add(plugin=False)
    ours = lab.cluster.conductors[0]
    node = clusters.enroll_on(lab, ours)
    other = clusters.enroll_on(
        lab,
        stock,
        conductor_group=cluster.STOCK_GROUP,
        network_interface='flat',
        deploy_interface='ramdisk',
    )
    clusters.park(lab, (node, 'tenant'))
    lab.switch.release(node)
    clusters.assert_deployed_once(lab, node)
    assert_woken_by_event(node, 'tenant', ours)
    other.deploy()
    stock.service.stop()
    assert 'NeutronSyncEvents' not in stock.service.output()
    assert ' ERROR ' not in stock.service.output()

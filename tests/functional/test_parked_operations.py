"""Cleaning, inspection and ramdisk deploys wait off and unlocked."""

import functools
import time

import pytest

from tests.functional import gates
from tests.functional import parkable
from tests.functional import wiring

pytestmark = pytest.mark.every_release


def test_each_outlives_a_killed_conductor_and_boots_once(lab):
    parked = parkable.park(lab)
    lab.ironic.kill()
    # This one's event is lost.
    early, *others = parked
    lab.switch.release(early.node)
    lab.ironic.start()
    parkable.assert_booted_once(lab, early)
    for each in others:
        gates.await_reads(lab, each.port)
        parkable.assert_parked(lab, each)
    parkable.finish(lab, others)


def abortable(lab):
    """Ironic can abort a deploy only from release 35 on."""
    return [
        each
        for each in parkable.ALL
        if lab.ironic_release >= 35 or each is not parkable.RAMDISK_DEPLOY
    ]


@pytest.mark.long
def test_once_aborted_none_boots_or_leaves_a_port(lab):
    parked = parkable.park(lab, abortable(lab))
    for each in parked:
        each.node.provision('abort')
    for each in parked:
        assert 'abort' in each.node.wait_for(each.operation.failed).last_error
        lab.switch.release(each.node)
    # A new conductor looks at every node, and has done so by the time that
    # it has seen a later cleaning through.
    lab.ironic.restart()
    parkable.finish(lab, parkable.park(lab, [parkable.MANUAL_CLEANING]))
    for each in parked:
        node = each.node
        assert node.get().provision_state == each.operation.failed
        wiring.assert_no_boot_port_is_left(lab, node)
        if each.operation is parkable.RAMDISK_DEPLOY:
            assert wiring.vifs(lab, node) == [each.port]
            node.undeploy()
        assert list(lab.cloud.network.ports(binding_host_id=node.id)) == []
        assert lab.power_ons(node) == []


@pytest.mark.long
def test_an_aborted_operation_does_not_disturb_the_next_one(lab):
    (first,) = parkable.park(lab, [parkable.INSPECTION])
    node = first.node
    node.provision('abort')
    node.wait_for('inspect failed')
    wiring.inspect(node)
    second = parkable.await_parking(lab, node, parkable.INSPECTION)
    assert second.stored['attempt'] != first.stored['attempt']
    parkable.finish(lab, [second])


@pytest.mark.long
def test_a_port_that_fails_later_fails_the_parked_operation(lab):
    one_try = functools.partial(parkable.enroll, driver_info=gates.ONE_TRY)
    parked = parkable.park(lab, enroll=one_try)
    for each in parked:
        lab.switch.set(each.node, 'error')
    for each in parked:
        record = each.node.wait_for(each.operation.failed)
        assert f'port {each.port}' in record.last_error
        assert 'went to ERROR' in record.last_error
        assert 'neutron_sync' not in record.driver_internal_info
        assert lab.power_ons(each.node) == []
        wiring.assert_no_boot_port_is_left(lab, each.node)


def await_heartbeats(lab, node):
    """Several, as Ironic acts on each only after it has answered."""
    accepted = f'POST /v1/heartbeat/{node} - 202'
    wanted = lab.ironic.output().count(accepted) + 4
    node.wait_until(
        lambda: lab.ironic.output().count(accepted) >= wanted, 'heartbeats'
    )


@pytest.mark.long
def test_a_heartbeat_does_not_start_the_erase_of_a_parked_node(lab):
    (parked,) = parkable.park(lab, [parkable.AUTOMATED_CLEANING])
    node = parked.node
    # Somebody presses the button, and the ramdisk comes up and calls in.
    lab.machine(node).set_power('on')
    await_heartbeats(lab, node)
    assert not node.wait_for('clean wait').clean_step
    assert wiring.steps_run(lab, node) == []
    lab.switch.release(node)
    node.wait_for('available')
    by_button, by_ironic = lab.power_ons(node)
    assert (by_button.early, by_ironic.early) == (True, False)
    (erase,) = wiring.steps_run(lab, node)
    assert erase.time > by_ironic.time


@pytest.mark.long
def test_an_agent_that_is_already_running_erases_only_once_wired(lab):
    node = wiring.manageable(lab, driver_info={'fast_track': True})
    wiring.clean(node)
    node.wait_for('manageable')
    assert lab.machine(node).powered
    since = time.time()
    with wiring.late(lab, node, 'cleaning'):
        wiring.clean(node)
    assert node.wait_for('manageable').last_error is None
    ready, *_ = lab.journal.records(
        'port', node=node, since=since, change='update', status='ACTIVE'
    )
    (erase,) = wiring.steps_run(lab, node, since)
    assert erase.time > ready.time

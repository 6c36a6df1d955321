"""What opens a gate: an event, or polling."""

import uuid

import pytest

from tests.functional import clusters
from tests.functional import gates


@pytest.fixture(scope='module')
def unhurried(make_module_lab):
    return make_module_lab(ironic={'neutron_sync': {'poll_interval': 30}})


@pytest.fixture
def silent(lab):
    lab.faults.drop_events()
    return lab


def start_waiting(lab, **order):
    node = lab.enroll(deploy_interface='ramdisk')
    vif = node.attach_vif()
    lab.switch.set(node, 'held', **order)
    node.start_deploy()
    lab.wait_until(lambda: gates.reads(lab, vif), 'the first read')
    return node, vif


@pytest.mark.every_release
def test_neutrons_own_event_opens_the_gate(request, lab):
    if lab.ironic_release < 35:
        pytest.skip('this Ironic has no middleware')
    lab = request.getfixturevalue('unhurried')
    parked = gates.park(lab, 'provisioning')
    clusters.await_first_read(lab, parked.port)
    lab.switch.release(parked.node)
    parked.node.wait_for('active')
    assert gates.woken_by(parked.node)[0] == 'event'
    (event,) = lab.journal.records('event', port=parked.port, status='ACTIVE')
    assert event['answer'] == 204
    assert event.time < lab.power_ons(parked.node)[0].time


def test_a_forged_event_causes_a_read_and_nothing_more(unhurried):
    node, vif = start_waiting(unhurried)
    stranger = str(uuid.uuid4())
    batch = [gates.event(port) for port in (vif.upper(), stranger, vif)]
    assert gates.post_events(unhurried, *batch) == 204
    unhurried.wait_until(lambda: gates.reads(unhurried, vif)[1:], 'a read')
    assert gates.reads(unhurried, vif)[1]['query'].count(vif) == 1
    assert gates.reads(unhurried, stranger) == []
    gates.assert_not_booted(unhurried, node, 'tenant')
    unhurried.switch.release(node)
    node.wait_for('active')
    assert gates.boots(unhurried, node) == ['tenant']


def test_with_no_events_polling_opens_both_gates(silent):
    node = silent.enroll()
    node.attach_vif()
    for phase in gates.BOTH:
        silent.switch.hold(node, network=phase)
    node.start_deploy()
    for phase in gates.BOTH:
        port = gates.await_parking(node, phase).port
        clusters.await_first_read(silent, port)
        silent.switch.release(node, network=phase)
    node.wait_for('active')
    assert gates.woken_by(node) == ['poll', 'poll']
    assert gates.boots(silent, node) == gates.BOTH


@pytest.mark.long
def test_the_log_hints_once_at_missing_events(make_lab):
    lab = make_lab(notifier=False)
    for node, _ in [start_waiting(lab) for _ in range(7)]:
        lab.switch.release(node)
        node.wait_for('active')
    assert lab.journal.records('event') == []
    assert lab.ironic.log.read_text().count('keep ending by polling') == 1


@pytest.mark.long
def test_a_port_that_passes_through_build_is_found_by_polling(lab):
    node, vif = start_waiting(lab, build=True)
    lab.switch.release(node)
    node.wait_for('active')
    assert gates.woken_by(node) == ['poll']
    assert lab.journal.records('port', port=vif, status='BUILD')
    assert lab.journal.records('event', port=vif) == []

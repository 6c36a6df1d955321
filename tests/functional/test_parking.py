"""A parked node is unlocked, so all the rest of Ironic can reach it."""

import pytest

from tests.functional import gates


def skip_without_abort(lab):
    if lab.ironic_release < 35:
        pytest.skip('this Ironic cannot abort a deploy')


@pytest.mark.every_release
@pytest.mark.parametrize(
    'phase', ['provisioning', pytest.param('tenant', marks=pytest.mark.long)]
)
def test_a_parked_node_can_be_undeployed(lab, phase):
    node = gates.park(lab, phase).node
    record = node.undeploy()
    assert 'neutron_sync' not in record.driver_internal_info
    assert list(lab.cloud.network.ports(binding_host_id=node.id)) == []
    gates.assert_not_booted(lab, node, phase)


@pytest.mark.long
@pytest.mark.every_release
@pytest.mark.parametrize('phase', gates.BOTH)
def test_an_aborted_deploy_does_not_disturb_the_next_one(lab, phase):
    """The next deploy takes the old wait's port away, which wakes it."""
    skip_without_abort(lab)
    first = gates.park(lab, phase)
    node = first.node
    node.provision('abort')
    assert 'aborted' in node.wait_for('deploy failed').last_error
    node.start_deploy()
    second = gates.await_parking(node, phase)
    assert second.stored['attempt'] != first.stored['attempt']
    gates.await_reads(lab, second.port, more=3)
    assert node.get().provision_state == gates.WAITING
    gates.assert_not_booted(lab, node, phase)
    lab.switch.release(node)
    node.wait_for('active')
    assert gates.boots(lab, node).count(phase) == 1


@pytest.mark.long
@pytest.mark.every_release
def test_an_unreadable_stored_wait_fails_that_node_alone(lab):
    damaged, newer, sound = (gates.park(lab, 'provisioning') for _ in range(3))
    gates.overwrite_stored(
        lab, damaged.node, {**damaged.stored, 'bindings': 7}
    )
    gates.overwrite_stored(lab, newer.node, {'version': 3})
    assert 'is damaged' in gates.failure(lab, damaged.node, 'provisioning')
    assert 'has format 3' in gates.failure(lab, newer.node, 'provisioning')
    lab.switch.release(sound.node)
    sound.node.wait_for('active')

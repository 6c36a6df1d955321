"""Ports that Neutron keeps although Ironic has let go of them."""

from oslo_messaging.rpc import dispatcher
import pytest
import requests

from tests.plugin import operations as ops
from tests.plugin.world import neutron

STILL_BOUND = 'is still bound to this node'


@pytest.fixture
def active(world, override):
    override('conductor', 'automated_clean', False)
    node = ops.RAMDISK.enroll(world, nics=[{}, {}])
    node.deploy()
    assert node.state == 'active'
    return node


def test_a_vif_that_is_still_bound_after_an_undeploy_is_noted(world, active):
    (vif,) = world.neutron.bound_to(active.uuid)
    # Ironic takes a 404 to mean that there is nothing left to unbind.
    world.neutron.faults.append(neutron.Fault('PUT', 404, times=99))
    active.undeploy()
    assert (active.state, active.record.last_error) == ('available', None)
    assert f'{vif["id"]} {STILL_BOUND}' in active.notes


@pytest.mark.parametrize('status', [503, None])
def test_an_undeploy_goes_on_if_its_vifs_cannot_be_read_afterwards(
    world, active, status
):
    answer, checks = world.neutron.answer, []

    def fail_the_check(method, path, query, body):
        fields = query.get('fields', [])
        if 'status' in fields and 'revision_number' not in fields:
            checks.append(query)
            if status is None:
                raise requests.ReadTimeout('Read timed out.')
            return status, {}
        return answer(method, path, query, body)

    world.neutron.answer = fail_the_check
    active.undeploy()
    assert checks
    assert (active.state, active.record.last_error) == ('available', None)
    assert world.neutron.bound_to(active.uuid) == []
    assert STILL_BOUND not in active.notes


def test_a_boot_port_that_outlives_its_removal_is_deleted(world):
    node = ops.MANUAL.enroll(world)
    node.clean()
    world.neutron.faults.append(neutron.Fault('DELETE', 404))
    node.run_agent()
    assert (node.state, node.record.last_error) == ('manageable', None)
    assert (world.neutron.faults, world.neutron.ports()) == ([], [])


def test_a_boot_port_that_an_earlier_attempt_left_is_replaced(world):
    node = ops.MANUAL.enroll(world)
    old = world.neutron.create(
        network_id=neutron.NETWORKS['cleaning'],
        mac_address=node.macs[0],
        device_id=node.uuid,
        device_owner='baremetal:none',
    )
    node.clean()
    (port,) = world.neutron.ports()
    assert port['id'] != old['id']
    assert ops.MANUAL.boots(node) == [['ACTIVE']]


def test_a_late_attach_is_undone_before_json_rpc_gives_up(
    world, active, override
):
    """The RPC timeout would be a 500, and Nova would keep the interface."""
    override(None, 'rpc_transport', 'json-rpc')
    override('json_rpc', 'timeout', 70)
    world.neutron.hold('tenant')
    began = world.clock.seconds
    with pytest.raises(dispatcher.ExpectedException) as caught:
        active.attach()
    error = caught.value.exc_info[1]
    assert (error.code, 'was still DOWN' in str(error)) == (400, True)
    assert 50 < world.clock.seconds - began < 70
    assert len(world.neutron.bound_to(active.uuid)) == 1

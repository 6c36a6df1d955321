"""The options that a node's owner can set in its ``driver_info``."""

from ironic.common import exception
from oslo_messaging.rpc import dispatcher
import pytest

from tests.plugin import operations as ops

BAD = {'neutron_sync_timeout': '10m'}


def test_a_long_timeout_ends_before_ironics_and_names_the_port(world):
    node = ops.MANUAL.park(world, driver_info={'neutron_sync_timeout': 86400})
    world.run(1600)
    assert node.parked
    world.run(30)
    assert node.state == 'clean failed'
    assert 'was still DOWN' in node.record.last_error


def test_a_bad_value_does_not_strand_a_parked_node(world):
    node = ops.RAMDISK.park(world)
    node.change(driver_info=node.record.driver_info | BAD)
    world.restart()
    world.neutron.release()
    world.run(15)
    assert node.state == 'active'


def test_a_rescue_with_a_bad_value_gets_400_and_keeps_no_password(world):
    node = world.enroll('active', driver_info=BAD)
    with pytest.raises(dispatcher.ExpectedException) as caught:
        world.current.manager.do_node_rescue(
            world.context, node.uuid, 'secret'
        )
    error = caught.value.exc_info[1]
    assert (type(error), error.code) == (exception.InstanceRescueFailure, 400)
    assert '"10m", and must be a number of seconds' in str(error)
    assert 'rescue_password' not in str(node.record.instance_info)

"""Parked nodes while conductors come and go, and across an upgrade."""

import json

from oslo_config import cfg
import pytest

from tests.plugin import operations as ops
from tests.unit import test_stored

PARKED_BY_FORMAT_1 = json.loads(
    (test_stored.SAMPLES / 'parked-by-f4a1389.json').read_text()
)


def lose_the_conductor(world):
    """Kill it, and let its registration expire."""
    gone = world.current
    world.start('two')
    world.kill(gone)
    world.run(cfg.CONF.conductor.heartbeat_timeout + 15)


@ops.each(ops.TENANT, *ops.WITHOUT_A_STEP)
def test_another_conductor_takes_a_node_over(world, op, override):
    override('neutron_sync', 'poll_interval', 10)
    node = op.park(world)
    lose_the_conductor(world)
    assert node.parked
    # Its boot files have to come from the conductor that is left.
    assert node.hold['owner'] == ('one' if op is ops.TENANT else 'two')
    world.neutron.release()
    world.run(10)
    assert (node.state, op.boots(node)) == (op.booted, [['ACTIVE']])


def test_a_deploy_whose_boot_files_do_not_return_fails_at_its_deadline(world):
    node = ops.PROVISIONING.park(
        world, driver_info={'neutron_sync_timeout': 200}
    )
    lose_the_conductor(world)
    world.neutron.release()
    world.run(195 - world.clock.seconds)
    assert node.parked
    world.run(10)
    assert node.state == 'deploy failed'
    assert (
        'Conductor one, which holds the boot files' in node.record.last_error
    )
    assert node.boots == []


@ops.each(ops.PROVISIONING, ops.MANUAL, ops.INSPECTION)
def test_the_owner_goes_on_when_the_ring_names_another(world, op, monkeypatch):
    node = op.park(world)
    attempt = node.hold['attempt']
    owner, other = world.restart(), world.start('two')
    for process in (owner, other):
        process.manager._mapped_to_this_conductor = lambda *_, p=process: (
            p is other
        )
    node.change(maintenance=True)
    world.run(15)
    node.change(maintenance=False)
    world.run(10)
    assert node.hold['attempt'] == attempt
    assert (list(owner.plugin.watches), other.plugin.watches) == (
        [node.uuid],
        {},
    )
    world.neutron.release()
    world.run(1)
    assert op.boots(node) == [['ACTIVE']]


@pytest.mark.parametrize(
    'op', [ops.PROVISIONING, ops.TENANT], ids=lambda o: o.name
)
def test_a_node_that_an_earlier_release_parked_resumes(world, op):
    written = PARKED_BY_FORMAT_1[op.network]
    (port,) = written['driver_internal_info']['neutron_sync']['ports']
    node = world.enroll(uuid=port['host'])
    node.change(
        provision_state='wait call-back',
        target_provision_state='active',
        conductor_affinity=world.current.manager.conductor.id,
        **written,
    )
    world.neutron.hold('tenant')
    world.neutron.create(id=port['id'], **{'binding:host_id': port['host']})
    world.restart()
    world.run(15)
    assert (node.state, node.boots) == ('wait call-back', [])
    assert node.hold == written['driver_internal_info']['neutron_sync']
    world.neutron.release()
    world.run(1)
    assert node.boots == [[('tenant', 'ACTIVE')]]
    assert (node.state, node.hold) == (op.booted, None)
    assert 'ready after 16.0 s' in node.notes

"""What the errors of a node with an instance tell, as Nova shows them."""

import uuid

import oslo_messaging
import pytest

from ironic_neutron_sync.plugin.holds import operations
from tests.plugin import operations as ops
from tests.plugin import test_takeover
from tests.plugin.world import neutron
from tests.plugin.world import world as worlds

INSTANCE = str(uuid.uuid4())
#: What Nova puts in front of last_error, before it cuts at 255 characters.
DEPLOY = f'Failed to provision instance {INSTANCE}: '
RESCUE = (
    f'Instance {INSTANCE} cannot be rescued: Driver Error: Failed to move '
    'instance to rescue mode: '
)
SWITCH_PORT = worlds.LINK['port_id']
ASK = 'ask the operator to see node history'


def assert_discreet(node, text):
    for fact in (SWITCH_PORT, *node.macs, 'http', 'HTTP', 'postcommit'):
        assert fact not in text


def fault(node, prefix=DEPLOY):
    assert node.state.endswith('failed')
    text = prefix + node.record.last_error
    assert len(text) <= 255, text
    assert_discreet(node, text)
    return text.removesuffix('.')


def vif_of(node):
    with node.lock() as task:
        return task.driver.network.vif_list(task)[0]['id']


def refusal(call, *args):
    with pytest.raises(oslo_messaging.ExpectedException) as caught:
        call(*args)
    return caught.value.exc_info[1]


@pytest.fixture(autouse=True)
def short_wait(override):
    override('neutron_sync', 'timeout', 30)


@pytest.fixture
def active(world):
    # Ironic 39 cannot rebuild a node whose image type it does not know.
    info = {'image_type': 'partition', 'image_source': world.image.as_uri()}
    node = ops.TENANT.enroll(
        world, nics=[{}, {}], instance_uuid=INSTANCE, instance_info=info
    )
    ops.TENANT.start(node)
    assert node.state == 'active'
    return node


@ops.each(ops.PROVISIONING, ops.TENANT)
def test_a_parked_node_has_its_switch_in_history_and_the_log(
    world, op, caplog
):
    node = op.park(world, instance_uuid=INSTANCE)
    world.run(40)
    subject = f'Port {vif_of(node)[:8]}'
    if op is ops.PROVISIONING:
        subject = 'The provisioning network'
    assert fault(node).endswith(f'{subject} timed out; {ASK}')
    for record in node.notes, caplog.text:
        assert f'{SWITCH_PORT}) was still DOWN after' in record


def test_a_node_without_an_instance_names_the_switch(world):
    node = ops.RAMDISK.park(world)
    world.run(40)
    assert SWITCH_PORT in node.record.last_error


def test_the_host_that_took_a_port_is_not_named(world):
    node = ops.RAMDISK.park(world, instance_uuid=INSTANCE)
    world.neutron.update(vif_of(node), **{'binding:host_id': 'compute-7'})
    world.run(10)
    assert fault(node).endswith('see if another server uses it')
    assert 'compute-7' not in fault(node)
    assert 'compute-7' in node.notes


def test_the_tenant_is_told_to_enable_its_port(world):
    node = world.enroll(network_interface='flat-sync', instance_uuid=INSTANCE)
    vif = node.attach(admin_state_up=False)
    node.deploy()
    told = f'Port {vif[:8]} is disabled; enable it and try again'
    assert fault(node).endswith(told)


def test_the_text_is_whole_behind_the_longest_prefix(
    world, active, monkeypatch
):
    monkeypatch.setattr(operations.TenantGate, 'can_park', lambda *_: False)
    world.neutron.flaky['tenant'] = ['refused'] * 9
    active.rebuild()
    active.run_agent()
    assert 'switch_to_tenant_network' in fault(active)
    assert fault(active).endswith(f'{vif_of(active)[:8]} did not connect')
    assert active.notes.count('Tried 4 times') == 1


@pytest.mark.parametrize(
    ('method', 'status', 'told', 'noted'),
    [
        ('PUT', 503, 'Networking is unavailable; try again later', 'Unbind'),
        ('PUT', 403, f'Network set-up failed; {ASK}', '403'),
        ('POST', 403, f'Network set-up failed; {ASK}', SWITCH_PORT),
    ],
)
def test_a_rebuild_whose_requests_fail(
    world, active, method, status, told, noted
):
    world.neutron.faults.append(neutron.Fault(method, status, times=99))
    active.rebuild()
    assert fault(active).endswith(told)
    assert noted in active.notes


def test_an_earlier_tenants_port_is_not_named(world, override):
    override('neutron_sync', 'stale_bindings', 'fail')
    node = ops.PROVISIONING.enroll(world, instance_uuid=INSTANCE)
    binding = {
        'binding:host_id': node.uuid,
        'binding:profile': {'local_link_information': [worlds.LINK]},
    }
    stale = world.neutron.create(**binding)['id']
    node.deploy()
    assert fault(node).endswith(f'deploy: Network set-up failed; {ASK}')
    assert stale in node.notes


def test_a_rescue(world, active):
    world.neutron.switch['rescuing'] = 'error'
    active.call('do_node_rescue', 'password')
    assert fault(active, RESCUE).endswith(f'rescuing network failed; {ASK}')
    assert 'Tried 4 times' in active.notes


def test_a_conductor_that_went_away_is_not_named(world):
    node = ops.PROVISIONING.park(world, instance_uuid=INSTANCE)
    test_takeover.lose_the_conductor(world)
    assert fault(node).endswith('The network wait was cut short; try again')
    assert 'Conductor one' in node.notes


def test_a_failed_attach(world, active):
    world.neutron.flaky['tenant'] = ['refused'] * 9
    error = refusal(active.attach)
    assert error.code == 400
    assert str(error).endswith(f'did not connect; {ASK}')
    assert_discreet(active, str(error))
    assert 'Tried 4 times' in active.notes


def test_a_failed_detach(world, active):
    world.neutron.down = True
    error = refusal(active.call, 'vif_detach', vif_of(active))
    assert str(error) == 'Networking is unavailable; try again later'
    assert 'was not updated: HTTP 503' in active.notes


def test_a_failed_undeploy_has_no_tenant_left_to_read_it(world, active):
    world.neutron.down = True
    active.undeploy()
    assert active.record.instance_uuid is None
    assert 'was not updated: HTTP 503' in active.record.last_error


def test_a_bad_setting_is_told_to_the_operator_who_validates(world):
    node = ops.PROVISIONING.enroll(world, instance_uuid=INSTANCE)
    bad = {'neutron_sync_timeout': 'soon'}
    node.change(driver_info=node.record.driver_info | bad)
    validate = world.current.manager.validate_driver_interfaces
    assert 'soon' in validate(world.context, node.uuid)['network']['reason']
    node.deploy()
    assert fault(node).endswith(f'Network set-up failed; {ASK}')
    assert 'soon' in node.notes


def test_a_parked_node_does_not_let_nova_think_a_new_vif_attached(world):
    node = ops.RAMDISK.park(world, nics=[{}, {}], instance_uuid=INSTANCE)
    assert refusal(node.attach).code == 400
    assert refusal(node.call, 'vif_attach', {'id': vif_of(node)}).code == 409

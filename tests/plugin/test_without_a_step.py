"""The traps of parking where Ironic has no step between bind and power-on."""

import functools
import itertools

from ironic.common import driver_factory
from ironic.conductor import utils as conductor_utils
from ironic.drivers.modules import boot_mode_utils
from ironic.drivers.modules import ramdisk
from ironic.drivers.modules.inspector import agent as agent_inspect
import pytest

from tests.plugin import operations as ops

ONCE_WIRED = [['ACTIVE']]
SMART_NIC = {
    'is_smartnic': True,
    'local_link_connection': {'hostname': 'nic-1', 'port_id': 'rep0'},
}


def assert_waits_in_place(world, op, node):
    """The operation returns only once the switch is done."""
    world.neutron.switch[op.network] = 5
    op.start(node)
    assert world.clock.seconds >= 5
    assert 'Waiting until' not in node.notes
    assert f'1 of 1 {op.network} ports ready' in node.notes
    assert node.record.last_error is None


@pytest.mark.parametrize(
    ('op', 'end'), [(ops.MANUAL, 'manageable'), (ops.AUTOMATED, 'available')]
)
def test_a_heartbeat_does_not_start_the_erase(world, op, end):
    node = op.park(world)
    node.machine.switch_on()
    node.heartbeat()
    node.heartbeat()
    assert node.parked
    assert node.machine.steps == []
    world.neutron.release()
    world.run(1)
    node.run_agent()
    assert node.machine.steps == ['erase_devices_metadata']
    assert op.boots(node) == [['DOWN'], ['ACTIVE']]
    assert (node.state, node.hold) == (end, None)


def test_a_heartbeat_is_ignored_under_a_hold_that_cannot_be_read(world):
    node = ops.MANUAL.park(world)
    node.change_info(neutron_sync={'version': 3})
    node.heartbeat()
    assert node.machine.steps == []


def test_nothing_is_replayed_once_a_step_has_begun(world):
    node = ops.MANUAL.park(world)
    node.change(clean_step={'interface': 'deploy', 'step': 'erase_devices'})
    node.machine.ipmi_commands.clear()
    world.neutron.release()
    world.run(15)
    assert node.machine.ipmi_commands == []
    assert not world.current.plugin.watches


@pytest.mark.parametrize(
    ('op', 'verb', 'token'),
    [(ops.MANUAL, 'rebooting', None), (ops.INSPECTION, 'power on', 'token')],
)
def test_the_recorded_verb_is_replayed(world, op, verb, token):
    node = op.park(world)
    assert node.hold['power'] == verb
    node.change_info(agent_secret_token='token')
    world.neutron.release()
    world.run(1)
    assert op.boots(node) == ONCE_WIRED
    assert node.record.driver_internal_info.get('agent_secret_token') == token


@ops.each(ops.PROVISIONING, *ops.WITHOUT_A_STEP)
def test_a_reboot_inside_the_preparation_waits_in_place(
    world, op, monkeypatch
):
    def as_redfish_does(task):
        conductor_utils.node_power_action(task, 'rebooting')
        assert node.machine.on

    monkeypatch.setattr(boot_mode_utils, 'sync_boot_mode', as_redfish_does)
    node = op.enroll(world)
    assert_waits_in_place(world, op, node)
    assert op.boots(node)[0] == ['ACTIVE']
    assert node.state == op.booted


@pytest.mark.parametrize(
    ('op', 'option', 'check'),
    [
        (ops.MANUAL, 'clean_callback_timeout', '_check_cleanwait_timeouts'),
        (
            ops.INSPECTION,
            'inspect_wait_timeout',
            '_check_inspect_wait_timeouts',
        ),
        (
            ops.PROVISIONING,
            'deploy_callback_timeout',
            '_check_deploy_timeouts',
        ),
    ],
)
def test_the_ramdisk_gets_its_whole_callback_timeout(
    world, override, op, option, check
):
    def state_after(seconds):
        world.run(seconds)
        getattr(world.current.manager, check)(world.context)
        world.run()
        return node.state

    override('conductor', option, 30)
    override('neutron_sync', 'boot_retries', 0)
    node = op.park(world)
    world.run(20)
    world.neutron.release()
    assert state_after(29) == op.booted
    assert state_after(3) == op.failed


def test_power_sync_leaves_a_parked_inspection_off(world):
    node = ops.INSPECTION.park(world, power_state='power on')
    world.current.manager._sync_power_states(world.context)
    world.run()
    assert node.parked
    assert node.boots == []


@pytest.mark.parametrize('wired', [True, False])
def test_an_inspection_is_held_after_its_interfaces_are_changed(world, wired):
    node = ops.INSPECTION.park(world)
    node.change(network_interface='neutron', inspect_interface='no-inspect')
    world.restart()
    world.run(2)
    assert node.parked
    world.neutron.switch['inspection'] = 0 if wired else 'binding_failed'
    world.run(10)
    assert ops.INSPECTION.boots(node) == ONCE_WIRED * wired
    assert node.state == ('inspect wait' if wired else 'inspect failed')


@pytest.mark.parametrize('interface', ['neutron-sync', 'neutron'])
def test_a_hold_left_by_an_abort_does_not_touch_a_later_cleaning(
    world, interface
):
    node = ops.MANUAL.park(world)
    left = node.hold
    node.abort()
    node.call('do_provisioning_action', 'manage')
    node.change_info(neutron_sync=left)
    node.change(network_interface=interface)
    world.neutron.release()
    node.clean()
    world.run(15)
    node.run_agent()
    assert ops.MANUAL.boots(node) == ONCE_WIRED
    assert (node.state, node.hold) == ('manageable', None)


def test_a_hold_left_by_an_abort_does_not_touch_an_unmanaged_inspection(
    world, monkeypatch, override
):
    node = ops.INSPECTION.park(world)
    node.change(provision_state='manageable', target_provision_state=None)
    world.run(15)
    override('inspector', 'require_managed_boot', False)
    monkeypatch.setattr(
        agent_inspect.common, 'ironic_manages_boot', lambda *a, **k: False
    )
    node.inspect()
    world.run(15)
    assert (node.state, node.hold, len(node.boots)) == (
        'inspect wait',
        None,
        1,
    )


def test_a_hold_left_by_an_aborted_deploy_does_not_touch_a_later_one(world):
    node = ops.PROVISIONING.park(world)
    node.abort()
    assert node.hold['stage'] == 'parked'
    node.change(deploy_interface='ramdisk')
    node.deploy()
    assert (node.state, node.hold) == ('active', None)


def test_a_ramdisk_deploy_waits_in_place_if_a_step_precedes_the_gate(
    world, monkeypatch
):
    stock = ramdisk.RamdiskDeploy.get_deploy_steps
    extra = {'interface': 'deploy', 'step': 'validate', 'priority': 50}
    monkeypatch.setattr(
        ramdisk.RamdiskDeploy,
        'get_deploy_steps',
        lambda self, task: [*stock(self, task), extra],
    )
    node = ops.RAMDISK.enroll(world)
    assert_waits_in_place(world, ops.RAMDISK, node)
    assert ops.RAMDISK.boots(node) == ONCE_WIRED


@pytest.mark.parametrize(
    ('op', 'kind', 'method'),
    [
        (ops.MANUAL, 'deploy', 'prepare_cleaning'),
        (ops.INSPECTION, 'inspect', 'inspect_hardware'),
        (ops.RAMDISK, 'deploy', 'deploy'),
        (ops.TENANT, 'deploy', 'switch_to_tenant_network'),
    ],
)
def test_an_overridden_method_waits_in_place(
    world, monkeypatch, op, kind, method
):
    node = op.enroll(world)
    with node.lock() as task:
        interface = getattr(task.driver, kind)
    parent = type(interface)
    stock = getattr(parent, method)
    override = functools.wraps(stock)(lambda self, task: stock(self, task))
    vendor = type('Vendor', (parent,), {method: override})
    monkeypatch.setattr(interface, '__class__', vendor)
    monkeypatch.setattr(
        type(driver_factory.get_hardware_type('ipmi')),
        f'supported_{kind}_interfaces',
        [vendor],
    )
    assert_waits_in_place(world, op, node)
    assert op.boots(node) == ONCE_WIRED


@ops.each(ops.PROVISIONING, ops.RAMDISK, ops.MANUAL, ops.INSPECTION)
@pytest.mark.parametrize('case', ['forgetful', 'forgetful by default'])
def test_a_boot_that_would_not_keep_waits_in_place(world, override, op, case):
    info = (
        {'ipmi_disable_boot_timeout': 'False'} if case == 'forgetful' else {}
    )
    if not info:
        override('ipmi', 'disable_boot_timeout', False)
    node = op.enroll(world, driver_info=info)
    assert_waits_in_place(world, op, node)
    assert op.boots(node) == ONCE_WIRED


@pytest.mark.parametrize(
    'fields',
    [
        {'power_state': 'power on'},
        {'power_state': None},
        {'disable_power_off': True},
    ],
)
def test_a_node_that_may_be_on_is_cleaned_in_place(world, fields):
    node = ops.MANUAL.enroll(world, **fields)
    assert_waits_in_place(world, ops.MANUAL, node)
    assert ops.MANUAL.boots(node) == ONCE_WIRED


def test_fast_track_waits_in_place_even_if_the_record_says_off(world):
    node = ops.MANUAL.enroll(world, driver_info={'fast_track': True})
    node.machine.on = True
    node.heartbeat()
    assert_waits_in_place(world, ops.MANUAL, node)
    assert node.machine.steps == ['erase_devices_metadata']
    assert node.boots == []


def test_a_smart_nic_waits_in_place(world):
    node = ops.MANUAL.enroll(world, nics=[SMART_NIC])
    # Ironic waits for the NIC's agent to go down, and then to come up.
    world.neutron.agent_alive = itertools.count().__next__
    assert_waits_in_place(world, ops.MANUAL, node)


@pytest.mark.parametrize('network', ['rescuing', 'servicing'])
def test_rescue_and_servicing_wait_in_place(world, network):
    node = ops.RAMDISK.enroll(world)
    node.deploy()
    node.change(deploy_interface='custom-agent')
    world.neutron.switch[network] = 5
    if network == 'rescuing':
        node.call('do_node_rescue', 'password')
    else:
        node.call(
            'do_node_service', [{'interface': 'deploy', 'step': 'lab_service'}]
        )
    assert world.clock.seconds >= 5
    assert node.boots[-1] == [(network, 'ACTIVE')]
    assert node.stage == 'booting'


@ops.each(ops.MANUAL, ops.INSPECTION, ops.RAMDISK)
def test_a_hold_that_is_lost_before_the_power_on_is_made_anew(
    world, op, monkeypatch
):
    def lose(task):
        task.node.del_driver_internal_info('neutron_sync')
        task.node.save()

    monkeypatch.setattr(boot_mode_utils, 'sync_boot_mode', lose)
    node = op.park(world)
    assert node.boots == []
    world.neutron.release()
    world.run(1)
    assert op.boots(node) == ONCE_WIRED


@ops.each(ops.MANUAL, ops.INSPECTION)
def test_a_child_cannot_power_its_parked_parent_on(world, op):
    parent = op.park(world)
    child = world.enroll(state='manageable', parent_node=parent.uuid)
    child.call('change_node_power_state', 'power on')
    assert 'waiting for its Neutron ports' in child.record.last_error
    assert parent.parked
    assert parent.boots == child.boots == []

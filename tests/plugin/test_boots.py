"""A boot is followed to its end, and repeated if it is lost."""

import dataclasses
import uuid

from ironic import objects
from ironic.common import exception
from ironic.conductor import utils
import pytest
import requests

from ironic_neutron_sync.model import tenant_text
from ironic_neutron_sync.plugin.holds import boot_triggers
from tests.plugin import operations as ops
from tests.plugin import test_guard

GROUP = 'neutron_sync'
TIMEOUT = 100
#: Ironic's callback timeouts, made short so that less time has to pass.
CALLBACK = 300


def _of_a_server(name, network, start, failed):
    def deploy_then(node):
        reaches, node.machine.reaches_server = (
            node.machine.reaches_server,
            lambda: True,
        )
        node.attach()
        ops.TENANT.start(node)
        node.machine.boots.clear()
        node.machine.reaches_server = reaches
        start(node)

    waiting = f'{name} wait'
    return ops.Operation(
        name, network, deploy_then, waiting, waiting, failed, {}
    )


def _deploy_from_a_volume(node):
    owner = {'context': node.record._context, 'node_id': node.record.id}
    objects.VolumeConnector(**owner, type='iqn', connector_id='iqn.a').create()
    objects.VolumeTarget(
        **owner,
        volume_type='iscsi',
        boot_index=0,
        volume_id=str(uuid.uuid4()),
        properties={
            'target_portal': '192.0.2.5:3260',
            'target_iqn': 'iqn.b',
            'target_lun': 0,
        },
    ).create()
    node.change(properties={'capabilities': 'iscsi_boot:True'})
    node.deploy()


RESCUE = _of_a_server(
    'rescue',
    'rescuing',
    lambda node: node.call('do_node_rescue', 'password'),
    'rescue failed',
)
SERVICE = _of_a_server(
    'service', 'servicing', lambda node: node.service(), 'service failed'
)
VOLUME = dataclasses.replace(
    ops.RAMDISK,
    name='volume',
    start=_deploy_from_a_volume,
    fields={'storage_interface': 'external'},
)
AGENTS = (ops.PROVISIONING, ops.MANUAL, RESCUE, SERVICE)
INSTANCES = (ops.RAMDISK, VOLUME)
EVERY = (*AGENTS, ops.INSPECTION, *INSTANCES)


@pytest.fixture(autouse=True)
def _probed(world, override):
    for name in 'deploy', 'clean', 'rescue', 'service':
        override('conductor', f'{name}_callback_timeout', CALLBACK)
    override('conductor', 'inspect_wait_timeout', CALLBACK)
    world.run()


@pytest.fixture
def impatient(override):
    override(GROUP, 'boot_timeout', TIMEOUT)


def started(world, op, lost=0, **fields):
    """A node whose first boots reach no server."""
    node = op.enroll(world, **fields)
    node.machine.reaches_server = lambda: len(node.boots) > lost
    op.start(node)
    assert len(node.boots) == 1, node.record.last_error
    return node


def outcomes(node, op):
    return [e.outcome for e in node.boot_entries if e.phase == op.network]


def look_up(node):
    """The agent fetches its token."""
    with node.lock() as task:
        utils.add_secret_token(task.node)
        task.node.save()


def booted(node, op):
    """Let the agent call, if the node has got that far."""
    if (fetched := node.machine.fetched) and op in AGENTS:
        node.heartbeat()
    return fetched


@ops.each(*AGENTS, *INSTANCES)
def test_a_healthy_boot_is_recorded_with_the_time_of_each_sign(world, op):
    node = op.enroll(world)
    node.machine.self_test = 20
    op.start(node)
    world.run(19)
    assert node.state == op.waiting
    world.run(11)
    assert booted(node, op)
    entry = node.boot_entries[-1]
    assert (entry.outcome, entry.phase) == ('booted', op.network)
    assert entry.script_after == pytest.approx(20, abs=0.1)
    assert entry.agent_after == (30 if op in AGENTS else None)
    assert node.stage != 'booting'


def test_an_inspection_has_booted_when_its_state_moves_on(world):
    node = started(world, ops.INSPECTION)
    world.run(30)
    with node.lock() as task:
        task.process_event('resume')
        task.driver.network.remove_inspection_network(task)
    (entry,) = node.boot_entries
    assert (entry.outcome, entry.script_after) == ('booted', 0)
    assert entry.agent_after == pytest.approx(30, abs=1)


def test_an_instance_on_its_disk_is_not_waited_for(world, impatient):
    node = ops.TENANT.enroll(world)
    ops.TENANT.start(node)
    assert (node.state, node.hold) == ('active', None)
    assert [entry.phase for entry in node.boot_entries] == ['provisioning']


@ops.each(*EVERY)
def test_a_lost_boot_is_wired_again_and_repeated(world, impatient, op):
    """The switch has lost the VLAN, although the port is ACTIVE."""
    node = op.enroll(world)
    machine = node.machine

    def reaches_server():
        if len(node.boots) == 1:
            world.neutron.vlan(machine.links[0])
            world.switches.set(machine.links, None)
        return machine.vlans == [op.network]

    machine.reaches_server = reaches_server
    op.start(node)
    world.run(TIMEOUT - 1)
    assert (node.state, len(node.boots)) == (op.waiting, 1)
    machine.ipmi_commands.clear()
    world.run(12)
    assert len(node.boots) == 2
    assert any(
        'bootdev' in each or each.startswith('raw 0x00 0x08 0x05')
        for each in machine.ipmi_commands
    )
    assert booted(node, op)
    if op in INSTANCES:
        assert (node.state, node.hold) == ('active', None)
    if op is not ops.INSPECTION:
        assert outcomes(node, op) == ['repeated', 'booted']
        assert node.boot_entries[-1].number == 2


@ops.each(ops.PROVISIONING, ops.MANUAL, ops.INSPECTION, *INSTANCES)
def test_a_repeat_parks_and_keeps_its_count_over_a_restart(
    world, impatient, op
):
    node = started(world, op, lost=9)
    world.neutron.hold(op.network)
    world.run(TIMEOUT + 15)
    assert node.parked
    node.heartbeat()
    assert node.parked
    world.restart()
    world.neutron.release()
    world.run_with_timeouts(CALLBACK - 10)
    assert (node.state, len(node.boots)) == (op.waiting, 2)
    world.run_with_timeouts(90)
    assert (node.state, len(node.boots)) == (op.failed, 2)


@ops.each(*EVERY)
def test_a_repeat_whose_bind_fails_fails_the_operation(
    world, impatient, override, op
):
    node = started(world, op, lost=1)
    override(GROUP, 'bind_retries', 0)
    world.switches.away = True
    world.run(TIMEOUT + 30)
    assert (node.state, len(node.boots)) == (op.failed, 1)
    assert (node.hold, node.record.reservation) == (None, None)
    assert node.record.last_error


@ops.each(*EVERY)
def test_by_default_only_a_deploy_is_repeated_in_place_of_its_failure(
    world, op
):
    """A dead cable."""
    node = started(world, op, lost=9, nics=(test_guard.on(test_guard.LIVE),))
    world.run_with_timeouts(CALLBACK - 1)
    assert (node.state, len(node.boots)) == (op.waiting, 1)
    world.run_with_timeouts(80)
    deploy = op.failed == 'deploy failed'
    if deploy:
        assert (node.state, len(node.boots)) == (op.waiting, 2)
        world.run_with_timeouts(CALLBACK + 60)
    # Ironic ends a failed servicing with a boot into the instance.
    boots = 1 + deploy + (op is SERVICE)
    assert (node.state, len(node.boots)) == (op.failed, boots)
    error = node.record.last_error
    assert 'has never fetched its boot script' in error
    assert 'switch leaf-1 Ethernet7' in error
    assert 'imeout reached' in error
    assert ('for the 2nd time' in error) == deploy
    assert outcomes(node, op) == ['repeated'] * deploy + ['lost']
    assert node.hold is None


@ops.each(ops.MANUAL, ops.INSPECTION)
def test_a_kernel_that_hangs_clears_the_network(world, op):
    node = started(world, op)
    world.run_with_timeouts(CALLBACK + 60)
    assert 'its link, VLAN and DHCP worked' in node.record.last_error


def test_a_node_that_was_powered_off_is_said_to_be(world):
    node = started(world, ops.MANUAL, lost=1)
    node.call('change_node_power_state', 'power off')
    world.run_with_timeouts(CALLBACK + 60)
    assert node.record.last_error.startswith('Somebody has powered the node')


def test_an_agent_that_falls_silent_later_is_told_apart(world):
    node = started(world, ops.MANUAL)
    node.heartbeat()
    world.run_with_timeouts(CALLBACK + 60)
    assert node.state == 'clean failed'
    assert 'its agent called, but then fell silent' in node.record.last_error


def test_a_tenant_learns_nothing_of_the_link(world, override):
    override(GROUP, 'boot_retries', 0)
    node = started(world, ops.RAMDISK, 9, instance_uuid=str(uuid.uuid4()))
    world.run_with_timeouts(CALLBACK + 60)
    assert node.record.last_error.startswith(tenant_text.NO_BOOT)
    assert 'Ethernet' not in node.record.last_error
    assert 'Ethernet' in node.boot_entries[-1].error


LIMITS = {
    'token': look_up,
    'maintenance': lambda node: node.change(maintenance=True),
    'disable_power_off': lambda node: node.change(disable_power_off=True),
    'powered off': lambda n: n.call('change_node_power_state', 'power off'),
    'step': lambda node: node.change(clean_step={'step': 'update_firmware'}),
    'warn': lambda node: _driver_info(node, neutron_sync_mode='warn'),
    'off': lambda node: _driver_info(node, neutron_sync_mode='off'),
    'own time': lambda n: _driver_info(n, neutron_sync_boot_timeout=' 250 '),
    'stock interface': lambda n: n.change(network_interface='neutron'),
}


def _driver_info(node, **values):
    node.change(driver_info=node.record.driver_info | values)


@pytest.mark.parametrize('limit', LIMITS)
def test_each_limit_keeps_one_of_two_silent_nodes_on(world, impatient, limit):
    kept, repeated = (started(world, ops.MANUAL, lost=1) for _ in range(2))
    LIMITS[limit](kept)
    kept.machine.ipmi_commands.clear()
    world.run(2 * TIMEOUT)
    assert (kept.machine.ipmi_commands, len(repeated.boots)) == ([], 2)


def test_a_repeat_follows_the_end_of_maintenance(world, impatient):
    node = started(world, ops.MANUAL, lost=1)
    node.change(maintenance=True)
    world.run(2 * TIMEOUT)
    node.change(maintenance=False)
    world.run(10)
    assert len(node.boots) == 2


def test_the_decision_is_made_under_the_lock(world, impatient):
    node = started(world, ops.MANUAL, lost=1)
    world.current.busy = True
    world.run(TIMEOUT + 15)
    look_up(node)
    world.current.busy = False
    world.run(15)
    assert len(node.boots) == 1


def test_a_token_that_was_made_beforehand_is_no_sign(world, impatient):
    node = ops.MANUAL.enroll(world)
    node.change_info(agent_last_heartbeat='2025-01-01T00:00:00.000001')
    world.neutron.hold('cleaning')
    node.clean()
    node.change_info(
        agent_secret_token='word', agent_secret_token_pregenerated=True
    )
    world.neutron.release()
    world.run(TIMEOUT + 15)
    assert len(node.boots) == 2


@ops.each(ops.MANUAL, ops.INSPECTION)
def test_a_read_script_spares_only_an_inspection(world, impatient, op):
    node = started(world, op)
    world.run(TIMEOUT + 15)
    assert len(node.boots) == (1 if op is ops.INSPECTION else 2)


def test_a_bmc_that_fails_leaves_the_node_to_ironic(world, impatient):
    node = started(world, ops.MANUAL, lost=1)
    asked = []

    def refuse(command):
        asked.append(command)
        raise exception.IPMIFailure(cmd=command)

    node.machine.before_command = refuse
    world.run(2 * TIMEOUT)
    assert (node.state, len(asked)) == ('clean wait', 1)


def test_an_operators_reboot_starts_the_time_again(world, override, impatient):
    override(GROUP, 'boot_retries', 2)
    node = started(world, ops.RAMDISK, lost=2)
    world.run(TIMEOUT - 10)
    node.call('change_node_power_state', 'rebooting')
    world.run(TIMEOUT - 10)
    assert len(node.boots) == 2
    world.run(25)
    assert (node.state, len(node.boots)) == ('active', 3)


def test_watching_takes_no_lock_and_asks_neutron_nothing(world, monkeypatch):
    nodes = [started(world, op, lost=1) for op in (ops.MANUAL, ops.RAMDISK)]
    world.neutron.requests.clear()
    monkeypatch.setattr(objects.Node, 'reserve', pytest.fail)
    world.run(CALLBACK - 1)
    assert world.neutron.requests == []
    assert [node.stage for node in nodes] == ['booting'] * 2


@ops.each(*INSTANCES)
def test_a_read_during_a_restart_counts(world, impatient, op):
    node = op.enroll(world)
    node.machine.self_test = 30
    op.start(node)
    world.kill(world.current)
    world.clock.advance(2 * TIMEOUT)
    world.start()
    world.run(1)
    assert (node.state, len(node.boots)) == ('active', 1)


@pytest.mark.parametrize(
    ('op', 'boots'),
    [(ops.RAMDISK, 1), (ops.INSPECTION, 1), (ops.MANUAL, 2)],
    ids=lambda value: getattr(value, 'name', ''),
)
def test_after_a_takeover_the_script_is_unknown(world, impatient, op, boots):
    node = started(world, op, lost=9)
    world.kill(world.current)
    world.start('two')
    world.run(TIMEOUT + 15)
    assert (node.state, len(node.boots)) == (op.booted, boots)
    assert {entry.script for entry in node.boot_entries} <= {'unknown'}


def test_a_deploy_that_has_lost_its_boots_hold_goes_by_the_script(world):
    node = started(world, ops.RAMDISK, lost=1)
    node.change_info(neutron_sync=None)
    world.run(20)
    assert node.state == 'wait call-back'
    node.call('change_node_power_state', 'rebooting')
    world.run(10)
    assert node.state == 'active'


def test_a_timeout_that_finds_no_worker_makes_no_deploy_active(
    world, override
):
    override(GROUP, 'boot_retries', 0)
    node = started(world, ops.RAMDISK, lost=9)
    world.run(CALLBACK + 1)
    world.current.pool.refusing = True
    world.current.check_timeouts(world.context)
    world.current.pool.refusing = False
    world.run(20)
    assert node.state == 'wait call-back'
    world.run_with_timeouts(CALLBACK)
    assert node.state == 'deploy failed'


@pytest.mark.parametrize('dedicated', [False, True])
def test_a_parent_stays_on_for_a_child_that_needs_its_power(
    world, impatient, dedicated
):
    parent = started(world, ops.MANUAL, lost=1)
    child = world.enroll(
        'clean wait',
        driver_info={'has_dedicated_power_supply': dedicated},
        parent_node=parent.uuid,
        power_state='power on',
        clean_step={'step': 'update_firmware'},
    )
    world.run(TIMEOUT + 15)
    assert (child.machine.on, len(parent.boots)) == (True, 1 + dedicated)


def test_a_needless_power_on_does_not_undo_the_read(world, monkeypatch):
    boot_step = boot_triggers.boot_step

    def after_a_vendors_step(conductor, task):
        utils.node_power_action(task, 'power on')
        return boot_step(conductor, task)

    monkeypatch.setattr(boot_triggers, 'boot_step', after_a_vendors_step)
    assert started(world, ops.RAMDISK).state == 'active'


def test_an_instances_own_agent_is_not_taken_for_the_deploys(world):
    node = started(world, VOLUME, lost=9)
    node.heartbeat()
    assert 'agent_cached_deploy_steps' not in node.record.driver_internal_info


def test_a_fault_of_ours_does_not_stop_ironics_timeouts(world, monkeypatch):
    node = started(world, ops.MANUAL, lost=9)
    monkeypatch.setattr(boot_triggers, 'callback_timed_out', lambda *_: 1 / 0)
    world.run_with_timeouts(CALLBACK + 60)
    assert node.state == 'clean failed'


@pytest.mark.parametrize(
    ('state', 'fields'),
    [
        ('wait call-back', {'deploy_interface': 'ramdisk'}),
        ('service wait', {'network_interface': 'flat-sync'}),
    ],
)
def test_no_agent_is_missed_where_none_was_booted(world, state, fields):
    """A step that works through the BMC has taken too long."""
    node = world.enroll(**fields)
    node.attach()
    node.change_info(service_disable_ramdisk=state == 'service wait')
    node.change(provision_state=state)
    world.run_with_timeouts(CALLBACK + 60)
    assert node.record.last_error.startswith('Timeout reached')


def _unreachable(name):
    raise requests.ConnectionError


@pytest.mark.parametrize('server', [_unreachable, lambda name: None])
def test_without_the_sign_nothing_waits_or_is_rebooted(
    world, impatient, server
):
    world.web_server = server
    world.run(70)
    deploy = started(world, ops.RAMDISK, lost=9)
    assert deploy.state == 'active'
    inspection = started(world, ops.INSPECTION, lost=9)
    world.run_with_timeouts(CALLBACK + 60)
    assert (len(deploy.boots), len(inspection.boots)) == (1, 1)
    assert 'not known whether it fetched' in inspection.record.last_error


@pytest.mark.parametrize('verb', ['abort', 'undeploy'])
def test_a_deploy_that_waits_for_its_boot_can_be_ended_at_once(world, verb):
    node = started(world, ops.RAMDISK, lost=9)
    getattr(node, verb)()
    assert node.state == {'abort': 'deploy failed'}.get(verb, 'clean wait')
    world.run(15)
    assert world.current.plugin.scripts == {}
    assert 'tenant' not in [entry.phase for entry in node.boot_entries]


def test_its_vifs_cannot_be_detached_meanwhile(world):
    node = started(world, ops.RAMDISK, lost=9)
    (port,) = world.neutron.bound_to(node.uuid)
    with node.lock() as task, pytest.raises(exception.NodeLocked):
        task.driver.network.vif_detach(task, port['id'])


@pytest.mark.parametrize(('lost', 'outcome'), [(0, 'booted'), (9, 'lost')])
def test_in_warn_mode_the_signs_only_take_note(
    world, override, impatient, lost, outcome
):
    override(GROUP, 'mode', 'warn')
    node = ops.RAMDISK.enroll(world)
    node.machine.self_test = 20
    node.machine.reaches_server = lambda: not lost
    node.deploy()
    assert (node.state, node.hold) == ('active', None)
    world.run(2 * TIMEOUT)
    assert (outcomes(node, ops.RAMDISK), len(node.boots)) == ([outcome], 1)
    assert world.current.plugin.scripts == {}


def test_nor_is_a_boot_lost_there_if_nothing_times_out(world, override):
    override(GROUP, 'mode', 'warn')
    override('conductor', 'deploy_callback_timeout', 0)
    node = ops.RAMDISK.enroll(world)
    node.machine.self_test = 30
    node.deploy()
    world.run(40)
    assert outcomes(node, ops.RAMDISK) == ['booted']


@ops.each()
def test_ironics_own_retry_leaves_a_parked_node_alone(world, override, op):
    override('pxe', 'boot_retry_timeout', 60)
    node = op.park(world)
    node.machine.ipmi_commands.clear()
    world.run_with_timeouts(180)
    assert (node.parked, node.machine.ipmi_commands) == (True, [])


@pytest.mark.parametrize(
    ('fields', 'retries'),
    [({}, 1), ({}, 0), ({'network_interface': 'neutron'}, 1)],
    ids=['ours', 'left to Ironic', 'stock'],
)
def test_its_time_applies_with_no_limit_on_tries(
    world, override, fields, retries
):
    override('pxe', 'boot_retry_timeout', 60)
    override(GROUP, 'boot_retries', retries)
    node = started(world, ops.MANUAL, lost=2, **fields)
    world.run_with_timeouts(CALLBACK - 10)
    assert node.machine.fetched
    ours = retries and not fields
    assert outcomes(node, ops.MANUAL)[:2] == ['repeated'] * 2 * ours


def test_but_those_tries_end_as_in_stock(world, override):
    override('pxe', 'boot_retry_timeout', 60)
    node = started(world, ops.MANUAL, lost=99)
    world.run_with_timeouts(2 * CALLBACK + 60)
    assert (node.state, len(node.boots)) == ('clean failed', 5)


@ops.each(SERVICE, ops.INSPECTION, ops.RAMDISK)
def test_and_only_where_stock_would_act_on_it(world, override, op):
    override('pxe', 'boot_retry_timeout', 60)
    node = started(world, op, lost=9)
    world.run_with_timeouts(180)
    assert len(node.boots) == 1

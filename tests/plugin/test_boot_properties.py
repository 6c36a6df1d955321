"""Seeded histories of boots. The BMC is the judge."""

import random

import pytest

from tests.plugin import operations as ops
from tests.plugin import test_boots

TICK = 5
OPERATIONS = (ops.PROVISIONING, ops.MANUAL, ops.INSPECTION, ops.RAMDISK)


class Guest:
    """Some of its boots are lost, and its agent may call in any other."""

    def __init__(self, world, dice, op):
        self.dice, self.op = dice, op
        self.node = node = op.enroll(world)
        self.reason, self.harm = None, []
        node.machine.self_test = dice.uniform(1, 60)
        node.machine.reaches_server = lambda: dice.random() < 0.5
        op.start(node)
        node.machine.before_command = self.judge

    def judge(self, command):
        machine = self.node.machine
        if machine.fetched and self.op in (ops.RAMDISK, ops.INSPECTION):
            self.reason = 'it has fetched its script'
        if command in ('power off', 'power reset') and self.reason:
            self.harm.append(self.reason)

    def act(self):
        node, chance = self.node, self.dice.random()
        if self.reason or not node.machine.on or self.op is ops.RAMDISK:
            return
        if chance < 0.15 and node.machine.fetched:
            test_boots.look_up(node)
            self.reason = 'its agent has called'
        elif chance > 0.97 and self.op is not ops.INSPECTION:
            field = 'clean_step' if self.op is ops.MANUAL else 'deploy_step'
            node.change(**{field: {'interface': 'bios', 'step': 'update'}})
            self.reason = 'a later step has begun'


@pytest.mark.parametrize('seed', range(4))
def test_no_boot_that_has_shown_life_is_repeated(world, override, seed):
    dice = random.Random(seed)
    override('neutron_sync', 'boot_timeout', 40)
    override('neutron_sync', 'boot_retries', 3)
    world.run()
    guests = [Guest(world, dice, op) for op in OPERATIONS * 2]
    for _ in range(30):
        # A queue that lags makes decisions that were due out of date.
        world.current.busy = dice.random() < 0.4
        world.run(TICK)
        for guest in guests:
            guest.act()
        if dice.random() < 0.05:
            world.restart()
    assert [harm for guest in guests for harm in guest.harm] == []
    assert any(len(guest.node.boots) > 1 for guest in guests)
    assert any(guest.reason for guest in guests)


@pytest.mark.parametrize('seed', range(3))
@ops.each(ops.PROVISIONING, ops.MANUAL, ops.RAMDISK)
def test_a_slow_node_gets_no_more_power_actions_than_on_stock(
    world, override, op, seed
):
    """Ironic's check comes once a minute, so it lets these through."""
    for name in 'deploy', 'clean':
        override('conductor', f'{name}_callback_timeout', 130)
    seconds = [random.Random(seed).uniform(1, 130), 135, 175][seed]
    world.run()
    nodes = [
        op.enroll(world, network_interface=name)
        for name in ('neutron', 'neutron-sync')
    ]
    for node in nodes:
        node.machine.self_test = seconds
        op.start(node)
    world.run_with_timeouts(seconds // 60 * 60)
    world.run(seconds % 60 + 1)
    for node in nodes:
        assert node.machine.fetched
        node.run_agent()
    stock, ours = nodes
    assert ours.state == stock.state != op.failed
    assert ours.machine.ipmi_commands == stock.machine.ipmi_commands

"""Each patch of Ironic is applied once, and leaves stock nodes alone."""

import inspect

from ironic.common import driver_factory
from ironic.conductor import steps
import pytest

from ironic_neutron_sync.plugin import network
from ironic_neutron_sync.plugin.compat import patches
from tests.plugin import operations as ops
from tests.plugin.world import neutron
from tests.plugin.world.node import SERVICE


def in_force():
    return {key: inspect.getattr_static(*key) for key in patches.REPLACED}


def test_loading_an_interface_again_patches_nothing_again(world):
    before = in_force(), dict(patches.REPLACED)
    for _ in range(3):
        network.NeutronSyncNetwork()
        network.FlatSyncNetwork()
    assert (in_force(), patches.REPLACED) == before


def live(world):
    """All that a stock node goes through, in good times and bad."""
    seen = []

    def note(node):
        record = node.record
        seen.append(
            (
                record.provision_state,
                bool(record.last_error),
                sorted(record.driver_internal_info),
                list(node.machine.ipmi_commands),
                [(boot.ports, boot.vlans) for boot in node.machine.boots],
                node.notes,
                list(world.neutron.requests),
            )
        )
        world.neutron.requests.clear()

    def failing(node, start):
        node.machine.before_command = refuse_to_boot
        start()
        node.machine.before_command = lambda command: None
        note(node)

    def refuse_to_boot(command):
        if command == 'power on':
            raise OSError('The BMC is away.')

    world.neutron.switch['cleaning'] = 3
    for op in ops.TENANT, ops.RAMDISK, ops.MANUAL, ops.INSPECTION:
        node = op.enroll(world, network_interface='neutron')
        op.start(node)
        node.run_agent()
        note(node)
        node = op.enroll(world, network_interface='neutron')
        failing(node, lambda node=node, op=op: op.start(node))
    node = ops.TENANT.enroll(world, network_interface='neutron')
    ops.TENANT.start(node)
    failing(node, node.service)
    node = ops.TENANT.enroll(world, network_interface='neutron')
    ops.TENANT.start(node)
    node.call('do_node_rescue', 'password')
    world.run_with_timeouts(1)
    world.clock.step(1801)
    world.run_with_timeouts(1)
    note(node)
    for start in ('do_node_rescue', 'word'), ('do_node_service', [SERVICE]):
        node = ops.TENANT.enroll(world, network_interface='neutron')
        ops.TENANT.start(node)
        node.call(*start)
        node.heartbeat()
        note(node)
    world.neutron.faults.append(neutron.Fault('POST', 500))
    node = ops.MANUAL.enroll(world, network_interface='neutron')
    node.clean()
    note(node)
    return seen


def watch_the_patches(patch):
    """Return the names of those that have yet to be called."""
    unused = set()

    def watch(key, owner, name):
        function = getattr(owner, name)

        def call(*args, **kwargs):
            unused.discard(key)
            return function(*args, **kwargs)

        unused.add(key)
        patch.setattr(owner, name, call)

    for key, value in in_force().items():
        if inspect.isfunction(value):
            watch(key, *key)
        elif not isinstance(value, property):  # The next test has those.
            stands_for_time = key[1] == 'time'
            name = 'sleep' if stands_for_time else 'node_power_action'
            watch(key, value, name)
    return unused


def test_a_stock_node_fares_the_same_with_and_without_the_patches(
    world, override, monkeypatch
):
    override('neutron', 'port_setup_delay', 7)
    override('pxe', 'boot_retry_timeout', 60)
    with monkeypatch.context() as patch:
        unused = watch_the_patches(patch)
        patched, took = live(world), world.clock.seconds
    assert unused == set()
    for (owner, name), stock in patches.REPLACED.items():
        monkeypatch.setattr(owner, name, stock)
    monkeypatch.delitem(steps.DEPLOYING_INTERFACE_PRIORITY, 'network')
    assert live(world) == patched
    assert world.clock.seconds == pytest.approx(2 * took, abs=0.1)


def test_a_hardware_types_default_is_not_changed(world, monkeypatch):
    def supported():
        return {
            name: hardware.supported_network_interfaces
            for name, hardware in driver_factory.hardware_types().items()
        }

    extended = supported()
    for (owner, name), stock in patches.REPLACED.items():
        monkeypatch.setattr(owner, name, stock)
    for name, stock in supported().items():
        assert extended[name][: len(stock)] == stock
        assert len(extended[name]) == len(stock) + 2

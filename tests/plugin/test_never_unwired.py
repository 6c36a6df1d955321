"""A node boots only when the switch has it on its network, and on no other."""

import datetime

from ironic import objects
from ironic.common import driver_factory
import pytest

from tests.plugin import operations as ops
from tests.plugin import test_one_network
from tests.plugin.world import neutron

TWO_NICS = {}, {'pxe_enabled': False}


@pytest.mark.parametrize('cured', [False, True])
def test_the_active_of_an_earlier_attempt_opens_no_gate(world, cured):
    node = ops.RAMDISK.enroll(world)
    world.neutron.flaky['tenant'] = ['lied'] * (4 if cured else 99)
    for _ in range(2):
        node.deploy()
        world.run(20)
    assert node.state == ('active' if cured else 'deploy failed')
    assert [boot.vlans for boot in node.machine.boots] == [['tenant']] * cured


def test_nor_if_its_link_is_contested_so_that_it_cannot_be_unbound(world):
    node = ops.RAMDISK.enroll(world)
    world.neutron.flaky['tenant'] = ['lied'] * 99
    node.deploy()
    world.run(20)
    nics = ({'local_link_connection': node.machine.links[0]},)
    twin = world.enroll(state='active', nics=nics)
    node.deploy()
    assert (node.state, node.boots) == ('deploy failed', [])
    assert twin.uuid in node.record.last_error


def parked_with_an_intruder(world, op, same_nic=False):
    node = op.park(world, nics=TWO_NICS)
    with node.lock() as task:
        ours = node.hold['bindings'][0]['nic']
        (mac,) = (port.address for port in task.ports if port.uuid == ours)
    nic = node.macs.index(mac)
    nic = nic if same_nic else 1 - nic
    return node, test_one_network.bind_by_hand(world, node, 'rescuing', nic)


@ops.each()
def test_a_port_that_is_bound_while_the_node_is_parked_is_cleared(world, op):
    node, port = parked_with_an_intruder(world, op)
    world.neutron.release()
    world.run(2)
    assert node.state == op.booted
    assert set(node.machine.boots[-1].vlans) == {op.network, None}
    assert f'Unbinding stale port {port}' in node.notes


@ops.each(ops.RAMDISK, ops.MANUAL)
def test_on_the_link_that_the_node_needs_it_fails_the_operation(world, op):
    node, port = parked_with_an_intruder(world, op, same_nic=True)
    world.neutron.release()
    world.run(2)
    assert (node.state, node.boots) == (op.failed, [])
    assert port in node.record.last_error


def test_a_wait_in_place_looks_again_too(world):
    node = ops.MANUAL.enroll(world, nics=TWO_NICS, power_state='power on')
    world.neutron.switch['cleaning'] = 10
    world.clock.later(
        5, lambda: test_one_network.bind_by_hand(world, node, nic=1)
    )
    node.clean()
    assert node.machine.boots[-1].vlans == ['cleaning', None]


def failed_by_a_late_unplug(world, override):
    """The NIC that does not boot is still on another network."""
    override('neutron', 'timeout', 15)
    node = ops.MANUAL.enroll(world, nics=TWO_NICS)
    test_one_network.bind_by_hand(world, node, 'rescuing', nic=1)
    world.switches.unplugs = [70]
    node.clean()
    assert node.state == 'clean failed'
    assert node.machine.vlans == [None, 'rescuing']
    node.change(provision_state='manageable', maintenance=False)
    return node


@pytest.mark.parametrize('power', ['power off', 'power on'])
@pytest.mark.parametrize('proven', [False, True])
def test_no_boot_beside_a_link_whose_unplug_got_no_answer(
    world, override, power, proven
):
    override('neutron_sync', 'prove_isolation', proven)
    node = failed_by_a_late_unplug(world, override)
    node.change(power_state=power)
    node.clean()
    assert node.parked == (power == 'power off')
    world.run(605)
    vlans = ['cleaning', 'cleaning' if proven else None]
    assert [boot.vlans for boot in node.machine.boots] == [vlans]
    waited = 'Binding it again' if proven else 'The boot waits'
    assert node.notes.count(waited) == 1
    assert len(world.neutron.requests) < 50


@pytest.mark.parametrize('proven', [False, True])
def test_a_timeout_that_ends_before_that_doubt_fails_at_once(
    world, override, proven
):
    override('neutron_sync', 'prove_isolation', proven)
    node = failed_by_a_late_unplug(world, override)
    override('neutron_sync', 'timeout', 100)
    node.clean()
    assert (node.state, node.boots) == ('clean failed', [])
    assert 'got no answer' in node.record.last_error


def with_a_nic_for_boots_alone(world, op):
    node = op.enroll(world, nics=({}, {}))
    (vif,) = (index for index in (0, 1) if has_a_vif(node, index))
    node.change_nic(vif, pxe_enabled=False)
    return node


def test_no_tenant_gets_a_link_that_a_late_plug_may_yet_take(world, override):
    override('neutron', 'timeout', 15)
    node = with_a_nic_for_boots_alone(world, ops.TENANT)
    world.switches.plugs = [70]
    node.deploy()
    world.run(10)
    node.run_agent()
    world.run(605)
    assert (node.state, len(node.boots)) == ('deploy failed', 1)
    assert 'got no answer' in node.record.last_error
    node.deploy()
    node.run_agent()
    assert node.state == 'active'
    assert set(node.machine.vlans) == {'tenant', None}


@pytest.mark.parametrize('end', ['abort', 'timeout'])
def test_no_such_doubt_keeps_a_server_off_after_a_failed_servicing(world, end):
    node = with_a_nic_for_boots_alone(world, ops.RAMDISK)
    node.deploy()
    node.change(deploy_interface='custom-agent')
    world.neutron.faults.append(neutron.Fault('POST', 504))
    node.service()
    if end == 'abort':
        node.abort()
    else:
        node.change(provision_updated_at=datetime.datetime(2020, 1, 1))
        world.current.manager._check_servicewait_timeouts(world.context)
        world.run()
    assert node.machine.on
    assert world.clock.seconds < 60


def has_a_vif(node, index):
    with node.lock() as task:
        (nic,) = (p for p in task.ports if p.address == node.macs[index])
        return 'tenant_vif_port_id' in nic.internal_info


@pytest.mark.parametrize('seconds', [10, 99])
def test_a_last_look_that_fails_opens_no_gate_and_holds_no_lock(
    world, seconds
):
    node = ops.MANUAL.park(world, driver_info={'neutron_sync_timeout': 30})
    answer = world.neutron.answer
    world.neutron.answer = lambda method, path, query, body: (
        (503, {})
        if 'binding:host_id' in query and world.clock.seconds < seconds
        else answer(method, path, query, body)
    )
    world.neutron.release()
    world.run(9)
    assert node.parked
    world.run(25)
    assert len(node.boots) == (seconds < 30)
    assert node.state == ('clean wait' if seconds < 30 else 'clean failed')


def test_nor_does_a_dropped_look_up_in_it_fail_the_operation(world):
    node = ops.MANUAL.park(world, nics=TWO_NICS)
    test_one_network.boot_port(world, node, nic=1)
    world.neutron.faults.append(neutron.Fault('GET', None, kind='networks'))
    world.neutron.release()
    world.run(5)
    assert world.neutron.faults == []
    assert [boot.vlans for boot in node.machine.boots] == [['cleaning', None]]


@ops.each(ops.TENANT, ops.RAMDISK)
def test_a_vif_that_ironic_would_skip_fails_the_deploy(world, op):
    node = op.enroll(world, nics=({}, {}))
    node.attach()
    group = objects.Portgroup(world.context, node_id=node.record.id)
    group.create()
    node.change_nic(1, portgroup_id=group.id)
    (vif,) = world.neutron.ports(mac_address=node.macs[1:])
    op.start(node)
    assert (node.state, node.boots) == ('deploy failed', [])
    assert vif['id'] in node.record.last_error


def test_a_driver_that_leaves_the_node_on_waits_in_place(world, monkeypatch):
    node = ops.TENANT.enroll(world)
    with node.lock() as task:
        driver = task.driver.deploy
    # Hardware types go by the exact class, so this one has to list it.
    own = type('Own', (type(driver),), {'tear_down_agent': lambda *_: None})
    hardware = type(driver_factory.get_hardware_type('ipmi'))
    monkeypatch.setattr(hardware, 'supported_deploy_interfaces', [own])
    monkeypatch.setattr(driver, '__class__', own)
    world.neutron.switch['tenant'] = 10
    seen = []
    world.clock.later(5, lambda: seen.append(node.record))
    ops.TENANT.start(node)
    assert [(n.provision_state, n.power_state) for n in seen] == [
        ('deploying', 'power on')
    ]
    assert node.state == 'active'


def slow_once(world, slow, meanwhile):
    """Answer the first matching read 5 s late."""
    answer = world.neutron.answer

    def late(method, path, query, body):
        if slow(query):
            world.neutron.answer = answer
            world.clock.seconds += 5
            meanwhile()
        return answer(method, path, query, body)

    world.neutron.answer = late


def test_a_port_that_goes_down_while_its_subports_are_read_opens_no_gate(
    world,
):
    node = ops.RAMDISK.park(world)
    subport = world.neutron.create(network_id=neutron.NETWORKS['rescuing'])
    trunk = {'sub_ports': [{'port_id': subport['id']}]}
    world.neutron.update(node.hold['bindings'][0]['port'], trunk_details=trunk)
    slow_once(
        world,
        lambda query: subport['id'] in query.get('id', ()),
        lambda: world.neutron.hold('tenant'),
    )
    world.neutron.release()
    world.run(10)
    assert (node.parked, node.boots) == (True, [])
    world.neutron.release()
    world.run(10)
    assert node.state == 'active'


def test_nor_does_one_whose_batch_was_answered_long_before_the_last(
    world, monkeypatch
):
    monkeypatch.setattr('ironic_neutron_sync.neutron.reader.BATCH_SIZE', 1)
    nodes = ops.MANUAL.park(world), ops.MANUAL.park(world)
    world.run(3)
    reads = iter([False, True])
    slow_once(
        world, lambda _: next(reads), lambda: world.neutron.hold('cleaning')
    )
    world.neutron.release()
    world.run(10)
    assert [(node.parked, node.boots) for node in nodes] == [(True, [])] * 2

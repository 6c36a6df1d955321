"""No port of an earlier phase or tenant is bound when a node boots."""

import itertools

from ironic import objects
import pytest

from ironic_neutron_sync.model import ports
from tests.plugin import operations as ops
from tests.plugin.world import neutron
from tests.plugin.world import world as worlds

OTHER_LINK = {**worlds.LINK, 'port_id': 'Ethernet2'}


def bind_by_hand(world, node, network='tenant', nic=0, **fields):
    link = node.machine.links[nic]
    port = {
        'network_id': neutron.NETWORKS[network],
        'mac_address': node.macs[nic],
        'binding:host_id': node.uuid,
        'binding:profile': {'local_link_information': [link]},
    }
    return world.neutron.create(**port | fields)['id']


def boot_port(world, node, network='servicing', **fields):
    ours = {'device_owner': 'baremetal:none', 'device_id': node.uuid}
    return bind_by_hand(world, node, network, **ours | fields)


def bound(world, node):
    return [port['id'] for port in world.neutron.bound_to(node.uuid)]


def deployed(world, op=ops.RAMDISK):
    nics = {}, {'local_link_connection': OTHER_LINK, 'pxe_enabled': False}
    # Ironic 39 cannot rebuild a node whose image type it does not know.
    info = {'image_type': 'partition', 'image_source': world.image.as_uri()}
    node = op.enroll(world, nics=nics, instance_info=info)
    op.start(node)
    assert node.state == 'active'
    return node


@ops.each()
def test_what_is_left_on_a_vacant_node_is_cleared_before_the_bind(world, op):
    node = op.enroll(world)
    vif = bind_by_hand(world, node, 'rescuing')
    signed = {'description': ports.signature(node.uuid)}
    port = boot_port(world, node, device_id='an-earlier-instance', **signed)
    seen_at_bind = []
    attempt = world.neutron._attempt

    def look(port_id):
        if world.neutron.port(port_id)['binding:profile']:
            seen_at_bind.extend(bound(world, node))
        return attempt(port_id)

    world.neutron._attempt = look
    op.start(node)
    assert op.boots(node) == [['ACTIVE']]
    assert seen_at_bind
    assert {vif, port}.isdisjoint(seen_at_bind)
    assert world.neutron.ports(id=[port]) == []
    left = world.neutron.port(vif)
    assert (left['binding:host_id'], left['binding:profile']) == ('', {})
    assert left['mac_address'] not in node.macs
    assert f'Unbinding stale port {vif} (network ' in node.notes
    assert '"port_id": "Ethernet1"' in node.notes


def test_a_vif_detached_after_a_failed_deploy_is_unbound(world):
    node = ops.TENANT.park(world, driver_info={'neutron_sync_timeout': 5})
    vif = node.hold['bindings'][0]['port']
    world.run(6)
    world.neutron.release()
    node.call('vif_detach', vif)
    node.undeploy()
    assert node.boots[-1] == [('cleaning', 'ACTIVE')]


@ops.each(ops.TENANT, ops.RAMDISK)
def test_so_it_is_if_the_deploy_is_repeated_with_another_vif(world, op):
    node = op.park(world, driver_info={'neutron_sync_timeout': 5})
    old = node.hold['bindings'][0]['port']
    world.run(6)
    world.neutron.release()
    node.call('vif_detach', old)
    new = node.attach(network_id=neutron.NETWORKS['rescuing'])
    world.neutron.switch['rescuing'] = 3
    op.start(node)
    world.run(5)
    assert (node.state, bound(world, node)) == ('active', [new])
    assert 'neutron_sync_vacant' not in node.record.driver_internal_info


def test_a_boot_port_goes_even_if_its_nic_has_lost_the_pxe_flag(world):
    node = ops.MANUAL.enroll(world, nics=({}, {}))
    node.clean()
    nic = objects.Port.get(world.context, node.macs[1])
    nic.pxe_enabled = False
    nic.save()
    node.run_agent()
    assert (node.state, world.neutron.ports()) == ('manageable', [])


def test_a_smart_nics_port_is_found_by_its_mac(world):
    link = {'hostname': 'nic-1', 'port_id': 'rep0'}
    nics = ({'is_smartnic': True, 'local_link_connection': link},)
    node = ops.MANUAL.enroll(world, nics=nics)
    world.neutron.agent_alive = itertools.count().__next__
    host = {'binding:host_id': 'nic-1'}
    stale = bind_by_hand(world, node, **host)
    neighbour = bind_by_hand(
        world, node, mac_address='02:00:00:00:00:09', **host
    )
    node.clean()
    assert world.neutron.port(stale)['binding:host_id'] == ''
    assert world.neutron.port(neighbour)['binding:host_id'] == 'nic-1'


@pytest.mark.parametrize('interface', ['neutron-sync', 'flat-sync'])
def test_the_early_bind_of_an_attached_vif_stays(world, interface):
    node = ops.MANUAL.enroll(world, network_interface=interface)
    vif = node.attach()
    node.clean()
    assert vif in bound(world, node)
    assert 'stale' not in node.notes


@pytest.mark.parametrize('verb', ['rebuild', 'rescue'])
def test_under_an_instance_only_boot_ports_are_cleared(world, verb):
    node = deployed(world, ops.TENANT)
    by_hand = bind_by_hand(world, node, 'cleaning', nic=1)
    port = boot_port(world, node)
    if verb == 'rebuild':
        node.rebuild()
        node.run_agent()
    else:
        node.call('do_node_rescue', 'password')
    assert node.state in ('active', 'rescue wait'), node.record.last_error
    assert by_hand in bound(world, node)
    assert world.neutron.ports(id=[port]) == []
    assert f'Port {by_hand} (network ' in node.notes


def test_a_ramdisk_rebuild_leaves_a_port_that_was_bound_by_hand(world):
    node = deployed(world)
    by_hand = bind_by_hand(world, node, 'cleaning', nic=1)
    node.rebuild()
    assert (node.state, len(node.boots)) == ('active', 2)
    assert by_hand in bound(world, node)


@pytest.mark.parametrize(('nic', 'stays'), [(0, True), (1, False)])
def test_an_attach_spares_a_switch_port_that_the_instance_uses(
    world, nic, stays
):
    node = deployed(world)
    port = boot_port(world, node, nic=nic)
    node.attach(network_id=neutron.NETWORKS['rescuing'])
    assert (port in bound(world, node)) is stays


@pytest.mark.parametrize(
    ('option', 'value', 'state', 'told'),
    [
        ('stale_bindings', 'Fail', 'clean failed', True),
        ('stale_bindings', 'ignore', 'clean wait', False),
        ('mode', 'warn', 'clean wait', True),
        ('mode', 'off', 'clean wait', False),
    ],
)
def test_only_clear_and_enforce_touch_anything(
    world, override, option, value, state, told
):
    override('neutron_sync', option, value)
    node = ops.MANUAL.enroll(world)
    vif = bind_by_hand(world, node)
    node.clean()
    assert vif in bound(world, node)
    assert node.state == state
    assert (vif in f'{node.notes}{node.record.last_error}') is told


@pytest.mark.parametrize(
    ('fault', 'cause'),
    [
        (neutron.Fault('PUT', 500, times=99), 'HTTP 500. Tried 4 times'),
        (neutron.Fault('PUT', 200, times=99), 'is still bound'),
        (neutron.Fault('PUT', 403), 'HTTP 403'),
    ],
)
def test_a_binding_that_stays_fails_the_boot(world, fault, cause):
    node = ops.MANUAL.enroll(world)
    vif = bind_by_hand(world, node)
    world.neutron.faults.append(fault)
    node.clean()
    assert (node.state, node.boots) == ('clean failed', [])
    assert vif in node.record.last_error
    assert cause in node.record.last_error


@ops.each(ops.PROVISIONING, ops.RAMDISK)
def test_repeating_a_deploy_does_not_get_round_the_clearing(
    world, override, op
):
    override('neutron_sync', 'stale_bindings', 'fail')
    node = op.enroll(world)
    vif = bind_by_hand(world, node, 'rescuing')
    for _ in range(2):
        node.deploy()
        assert (node.state, node.boots) == ('deploy failed', [])
    override('neutron_sync', 'stale_bindings', 'clear')
    node.deploy()
    assert (node.state, vif in bound(world, node)) == (op.booted, False)
    node.run_agent()
    assert node.state == 'active'
    assert 'neutron_sync_vacant' not in node.record.driver_internal_info


def test_a_mark_that_was_left_behind_does_not_count_in_a_rebuild(world):
    node = deployed(world)
    node.change_info(neutron_sync_vacant=True)
    by_hand = bind_by_hand(world, node, 'cleaning', nic=1)
    node.rebuild()
    assert by_hand in bound(world, node)


def test_a_port_that_moves_to_another_server_meanwhile_is_left(world):
    node = ops.MANUAL.enroll(world)
    vif = bind_by_hand(world, node)
    moved = {'binding:host_id': 'other', 'mac_address': '02:00:00:00:00:07'}
    world.neutron.faults.append(neutron.Fault('PUT', 503, times=2))
    world.clock.later(2, lambda: world.neutron.update(vif, **moved))
    node.clean()
    assert node.boots == [[('cleaning', 'ACTIVE')]]
    assert moved.items() <= world.neutron.port(vif).items()

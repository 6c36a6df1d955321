"""No node boots for anyone else on the last tenant's VLAN.

The switch is the judge. The last tenant's network is called "tenant"; the next
one uses "rescuing" as a network of its own.
"""

import itertools
import json
import threading

import pytest

from ironic_neutron_sync.model import stored
from tests.plugin import operations as ops
from tests.plugin import test_guard
from tests.plugin import test_no_harm
from tests.plugin.world import neutron

NEXT = {'network_id': neutron.NETWORKS['rescuing']}


def nic(leaf, **fields):
    link = {
        'switch_info': leaf,
        'switch_id': '00:' * 5 + '00',
        'port_id': 'E1',
    }
    return {'local_link_connection': link, **fields}


BOTH_PXE = nic('a'), nic('b')
ONE_PXE = nic('a'), nic('b', pxe_enabled=False)


def server(world, nics=ONE_PXE, bond=None, **fields):
    info = test_guard.IMAGE | {'image_source': world.image.as_uri()}
    node = world.enroll(nics=nics, instance_info=info, **fields)
    if bond is not None:
        node.bond(standalone=bond)
    for _ in range(len(nics) - (bond is not None)):
        node.attach()
    node.deploy()
    node.run_agent()
    assert (node.state, set(node.machine.vlans)) == ('active', {'tenant'})
    node.machine.boots.clear()
    return node


def vacated(world, override, *args, **fields):
    """Undeploy with no cleaning, and with the switches away."""
    node = server(world, *args, **fields)
    image = node.record.instance_info
    override('conductor', 'automated_clean', False)
    world.switches.away = True
    node.undeploy()
    world.switches.away = False
    assert (node.state, set(node.machine.vlans)) == ('available', {'tenant'})
    node.change(instance_info=image)
    return node


def clean(node):
    node.change(provision_state='manageable', maintenance=False)
    node.clean()


def booted(node):
    return [boot.vlans for boot in node.machine.boots]


def record(node):
    entries = stored.load_tenant_links(node.record.driver_internal_info)
    return {e.link['switch_info']: e.hindrance for e in entries}


def boot_ports(world):
    return world.neutron.ports(device_owner=['baremetal:none'])


@pytest.mark.parametrize('nics', [BOTH_PXE, ONE_PXE])
def test_a_cleaning_waits_for_the_leaf_that_missed_the_unplug(world, nics):
    node = server(world, nics, bond=True)
    world.switches.down = {'b'}
    node.undeploy()
    world.run(130)
    world.restart()
    assert node.parked
    world.switches.down = set()
    world.run(75)
    node.run_agent()
    assert booted(node) == [['cleaning', 'cleaning']]
    assert (node.state, node.machine.vlans) == ('available', [None, None])
    assert (record(node), boot_ports(world)) == ({}, [])


@pytest.mark.parametrize('fault', ['refused', 'error', 'stuck', 'no retries'])
def test_and_fails_if_it_does_not_return(world, override, fault):
    node = vacated(world, override, BOTH_PXE)
    override('neutron_sync', 'timeout', 100)
    override('neutron_sync', 'bind_retries', 0 if fault == 'no retries' else 3)
    if fault in ('error', 'stuck'):
        world.neutron.switch[node.macs[1]] = fault
    else:
        world.switches.down = {'b'}
    clean(node)
    world.run(101)
    assert (node.state, node.boots) == ('clean failed', [])
    assert "still be on an earlier tenant's network" in node.record.last_error
    assert 'switch b E1' in node.record.last_error
    assert 'b' in record(node)
    assert boot_ports(world) == []


@pytest.mark.parametrize(
    ('interface', 'second'),
    [('neutron', 'tenant'), ('neutron-sync', 'cleaning')],
)
def test_a_nic_with_no_pxe_flag_is_bound_too(
    world, override, interface, second
):
    node = vacated(world, override, network_interface=interface)
    clean(node)
    assert booted(node) == [['cleaning', second]]
    addresses = [len(port['fixed_ips']) for port in boot_ports(world)]
    assert sorted(addresses) == ([1] if second == 'tenant' else [0, 1])
    node.run_agent()
    assert boot_ports(world) == []


def test_and_beside_the_others_if_its_switch_is_another(world, override):
    node, both = vacated(world, override), threading.Barrier(2, timeout=30)
    world.neutron.on_request = lambda method, _: (
        method == 'POST' and both.wait()
    )
    clean(node)
    assert booted(node) == [['cleaning', 'cleaning']]


def test_but_only_once(world, override):
    node = vacated(world, override)
    for _ in range(2):
        clean(node)
        node.run_agent()
    assert booted(node)[1] == ['cleaning', None]


@pytest.mark.parametrize('how', ['inspect', 'deploy'])
def test_as_before_an_inspection_or_a_deploy(world, override, how):
    node = vacated(world, override)
    if how == 'inspect':
        node.change(provision_state='manageable')
    else:
        node.attach(**NEXT)
    getattr(node, how)()
    assert 'tenant' not in booted(node)[0]
    assert record(node) == {}


def next_ramdisk_deploy(world, override, **vif):
    node = vacated(world, override)
    node.change(deploy_interface='ramdisk')
    node.attach(**NEXT | vif)
    return node


@pytest.mark.parametrize('lender', ['cleaning', 'provisioning'])
def test_a_ramdisk_deploy_borrows_a_network(world, override, lender):
    node = next_ramdisk_deploy(world, override)
    if lender == 'provisioning':
        override('neutron', 'cleaning_network', None)
    world.neutron.hold(lender)
    node.deploy()
    assert node.parked
    world.restart()
    world.neutron.release()
    world.run(2)
    assert (node.state, booted(node)) == ('active', [['rescuing', None]])
    assert (record(node), boot_ports(world)) == ({'a': ''}, [])


def test_even_without_the_first_gate(world, override, monkeypatch):
    node = next_ramdisk_deploy(world, override)
    entries = node.record.driver_internal_info[stored.TENANT_LINKS]
    passed_over = [entry | {'hindrance': 'not-enforced'} for entry in entries]
    node.change_info(**{stored.TENANT_LINKS: passed_over})
    with node.lock() as task:
        network = task.driver.network
    steps = [s for s in network.deploy_steps if s['priority'] < 100]
    monkeypatch.setattr(network, 'deploy_steps', steps)
    world.neutron.switch['cleaning'] = 3
    node.deploy()
    assert (node.state, booted(node)) == ('active', [['rescuing', None]])


@pytest.mark.parametrize('deploy', ['ramdisk', 'custom-agent'])
def test_so_does_the_repeat_of_one_that_failed_early(world, override, deploy):
    node = next_ramdisk_deploy(world, override)
    node.change(deploy_interface=deploy, provision_state='deploy failed')
    node.deploy()
    node.run_agent()
    assert (node.state, node.machine.vlans) == ('active', ['rescuing', None])


def test_a_disabled_vif_proves_nothing(world, override):
    node = next_ramdisk_deploy(world, override, admin_state_up=False)
    node.deploy()
    assert (node.state, booted(node)) == ('active', [[None, None]])


@pytest.mark.parametrize('deploy', ['ramdisk', 'custom-agent'])
def test_a_new_deploy_gives_that_up_soon(world, override, deploy):
    node = next_ramdisk_deploy(world, override)
    node.change(deploy_interface=deploy)
    world.switches.down = {'b'}
    node.deploy()
    world.run(10)
    assert (node.state, node.boots) == ('deploy failed', [])
    assert 'Tried 4 times' in node.record.last_error
    assert boot_ports(world) == []


def test_an_undeploy_takes_a_borrowed_port_away(world, override):
    node = next_ramdisk_deploy(world, override)
    world.neutron.hold('cleaning')
    node.deploy()
    node.undeploy()
    assert (node.state, boot_ports(world)) == ('available', [])
    assert 'b' in record(node)


def test_no_boot_while_a_borrowed_port_is_left(world, override):
    node = next_ramdisk_deploy(world, override)
    world.neutron.faults.append(neutron.Fault('DELETE', 403, times=9))
    node.deploy()
    assert (node.state, node.boots) == ('deploy failed', [])


def test_with_no_network_to_borrow_it_goes_on(world, override):
    node = next_ramdisk_deploy(world, override)
    for name in 'cleaning', 'provisioning':
        override('neutron', f'{name}_network', None)
    node.deploy()
    assert (node.state, record(node)['b']) == ('active', 'no-network')


@pytest.mark.parametrize(
    'why',
    ['other-physnet', 'smart-nic', 'shared', 'declined', 'not-enforced'],
)
def test_what_cannot_be_proven_stays_on_record(world, override, why):
    node = vacated(world, override)
    world.neutron.physnets['cleaning'] = 'data'
    if why == 'other-physnet':
        node.change_nic(1, physical_network='storage')
    elif why == 'smart-nic':
        link = node.machine.links[1] | {'hostname': 'dpu'}
        node.change_nic(1, is_smartnic=True, local_link_connection=link)
        world.neutron.agent_alive = itertools.count().__next__
    elif why == 'shared':
        world.enroll(state='active', nics=(nic('b'),))
    elif why == 'declined':
        world.neutron.switch[node.macs[1]] = 'binding_failed'
    else:
        override('neutron_sync', 'mode', 'warn')
    clean(node)
    world.run(10)
    assert (node.state, node.machine.on) == ('clean wait', True)
    assert node.machine.vlans == ['cleaning', 'tenant']
    assert len(boot_ports(world)) == 1 + (why == 'declined')
    assert record(node) == {'b': why}
    assert node.notes.count('VLAN may still be on switch b E1') == 1


def test_a_nic_on_the_boot_networks_physnet_is_proven(world, override):
    node = vacated(world, override)
    world.neutron.physnets['cleaning'] = 'data'
    node.change_nic(1, physical_network='data')
    clean(node)
    assert booted(node) == [['cleaning', 'cleaning']]


def test_a_bond_that_forbids_standalone_ports_is_not_split(world):
    nics = nic('a'), *(nic(leaf, pxe_enabled=False) for leaf in 'bc')
    node = server(world, nics, bond=False)
    node.undeploy()
    assert booted(node) == [['cleaning', None, None]]
    assert record(node) == dict.fromkeys('bc', 'not-standalone')


def test_one_decline_does_not_waive_the_proof(world, override):
    node = vacated(world, override)
    world.neutron.flaky['cleaning'] = [None, 'binding_failed']
    clean(node)
    world.run(2)
    assert booted(node) == [['cleaning', 'cleaning']]


def test_a_roll_back_in_mid_cleaning_leaves_no_port(world, override):
    override('neutron_sync', 'gate_stock_interfaces', True)
    node = vacated(world, override, network_interface='neutron')
    clean(node)
    override('neutron_sync', 'gate_stock_interfaces', False)
    node.run_agent()
    assert (node.machine.vlans, boot_ports(world)) == ([None, None], [])
    with node.lock() as task:
        assert not hasattr(task.driver.network, 'bind_vif')


@pytest.mark.parametrize(
    ('physnet', 'second'), [(None, 'cleaning'), ('storage', 'tenant')]
)
def test_a_pxe_nic_that_gets_no_address_is_proven_without_if_it_may_be(
    world, override, physnet, second
):
    node, answer = vacated(world, override, BOTH_PXE), world.neutron.answer
    node.change_nic(1, physical_network=physnet)

    def one_address(method, path, query, body):
        port = body['port'] if method == 'POST' else {}
        if port.get('mac_address') == node.macs[1] and 'fixed_ips' not in port:
            return 409, {}
        return answer(method, path, query, body)

    world.neutron.answer = one_address
    clean(node)
    assert booted(node) == [['cleaning', second]]


def test_on_a_routed_network_the_create_itself_waits(world, override):
    node = vacated(world, override, BOTH_PXE)
    world.neutron.routed, world.switches.down = True, {'b'}
    world.clock.later(100, world.switches.down.clear)
    clean(node)
    assert booted(node) == [['cleaning', 'cleaning']]


@pytest.mark.parametrize('how', ['on stock', 'port deleted', 'detached'])
def test_the_record_does_not_depend_on_the_deploy(world, how):
    node = server(world, network_interface='neutron')
    node.change(network_interface='neutron-sync')
    vif = test_no_harm.vifs(node)[1]
    world.switches.away = True
    if how == 'port deleted':
        world.neutron.answer('DELETE', f'/v2.0/ports/{vif}', {}, None)
    elif how == 'detached':
        node.call('vif_detach', vif)
        assert record(node) == {'b': ''}
    node.undeploy()
    world.switches.away = False
    world.run(2)
    assert booted(node) == [['cleaning', 'cleaning']]


def test_it_follows_a_corrected_link_and_keeps_the_old_one(world, override):
    node = vacated(world, override)
    node.recable(1, nic('c')['local_link_connection'])
    clean(node)
    assert booted(node) == [['cleaning', 'cleaning']]
    assert record(node) == {'b': 'moved'}


def test_another_conductor_goes_on_with_the_proof(world, override):
    node = vacated(world, override)
    world.switches.down = {'b'}
    clean(node)
    world.kill(world.current)
    world.start('two')
    world.run(200)
    assert (node.parked, node.hold['owner']) == (True, 'two')
    world.switches.down = set()
    world.run(75)
    assert booted(node) == [['cleaning', 'cleaning']]


def test_the_record_names_no_network(world, override):
    info = json.dumps(vacated(world, override).record.driver_internal_info)
    assert stored.TENANT_LINKS in info
    assert neutron.NETWORKS['tenant'] not in info


def test_a_vif_that_was_never_wired_leaves_no_record(world):
    node = world.enroll(nics=ONE_PXE)
    node.call('vif_detach', node.attach())
    node.attach()
    world.neutron.hold('provisioning')
    node.deploy()
    assert record(node) == {}


@pytest.mark.parametrize(
    'fields', [{'network_interface': 'flat-sync'}, {'prove_isolation': False}]
)
def test_nor_does_flat_or_the_option_off(world, override, fields):
    override('neutron_sync', 'prove_isolation', 'network_interface' in fields)
    node = world.enroll(
        nics=ONE_PXE,
        deploy_interface='ramdisk',
        network_interface=fields.get('network_interface', 'neutron-sync'),
    )
    node.attach(), node.attach()
    node.deploy()
    node.undeploy()
    assert (node.state, record(node)) == ('clean wait', {})
    assert len(boot_ports(world)) == 1


# Spares and tries


@pytest.mark.parametrize(
    ('nics', 'prove'), [(ONE_PXE, True), (BOTH_PXE, True), (BOTH_PXE, False)]
)
def test_a_rebuild_writes_no_disk_while_a_leaf_is_away(
    world, override, nics, prove
):
    override('neutron_sync', 'prove_isolation', prove)
    node = server(world, nics, bond=True)
    world.switches.down = {'b'}
    node.rebuild()
    world.run(130)
    assert (node.parked, node.boots) == (True, [])
    world.switches.down = set()
    world.run(75)
    node.run_agent()
    assert (node.state, node.machine.vlans) == ('active', ['tenant'] * 2)


@pytest.mark.parametrize(('vifs', 'boots'), [(1, 1), (2, 0)])
def test_a_new_deploy_needs_only_the_tenants_leaves(world, vifs, boots):
    node = world.enroll(nics=BOTH_PXE)
    for _ in range(vifs):
        node.attach()
    world.switches.down = {'b'}
    node.deploy()
    world.run(10)
    assert len(node.boots) == boots
    assert boots or 'ports will need its link' in node.record.last_error


@pytest.mark.parametrize('verb', ['rescue', 'service'])
def test_a_rescue_or_a_servicing_does_without_that_leaf(world, verb):
    node = server(world, BOTH_PXE, bond=True)
    world.switches.down = {'b'}
    node.service() if verb == 'service' else node.call('do_node_rescue', 'pw')
    assert node.state == f'{verb} wait'
    assert len(node.boots) == 1


def test_a_deploy_goes_on_when_its_switch_is_back(world):
    node = ops.TENANT.enroll(world)
    node.deploy()
    world.switches.away = True
    node.run_agent()
    world.run(120)
    assert node.parked
    world.switches.away = False
    world.run(75)
    assert (node.state, node.machine.vlans) == ('active', ['tenant'])


@ops.each(ops.TENANT, ops.MANUAL, ops.INSPECTION)
def test_a_failing_switch_is_tried_once_a_minute(world, override, op):
    override('neutron_sync', 'timeout', 300)
    world.neutron.flaky[op.network] = ['refused'] * 99
    node = op.enroll(world)
    op.start(node)
    world.run(299)
    assert node.parked
    world.run(2)
    assert node.state == op.failed
    assert 'HTTP 500' in node.record.last_error
    assert world.neutron.binds[op.network] == 4 + 4
    assert node.notes.count('Binding it again') == 4


@ops.each(ops.TENANT, ops.MANUAL)
@pytest.mark.parametrize(
    ('fault', 'retries', 'binds'),
    [('binding_failed', 3, 4), ('refused', 0, 1)],
)
def test_but_not_if_it_is_declined_or_no_retry_is_wanted(
    world, override, op, fault, retries, binds
):
    override('neutron_sync', 'bind_retries', retries)
    world.neutron.flaky[op.network] = [fault] * 9
    node = op.enroll(world)
    op.start(node)
    world.run(9)
    assert (node.state, world.neutron.binds[op.network]) == (op.failed, binds)

"""One link, one node. The switch is the judge."""

from ironic.common import exception
import pytest

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.plugin import nics
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import guard
from ironic_neutron_sync.plugin.compat import seams
from tests.plugin import operations as ops
from tests.plugin import test_no_harm
from tests.plugin import test_one_network

LIVE = {
    'switch_id': '0a:00:00:00:00:01',
    'switch_info': 'leaf-1',
    'port_id': 'Ethernet7',
}
NO_ID = '00:00:00:00:00:00'
IMAGE = {'image_type': 'partition', 'image_source': 'file:///image'}


def on(link, **fields):
    return {'local_link_connection': link, **fields}


def server(world, link=LIVE, **fields):
    info = IMAGE | {'image_source': world.image.as_uri()}
    node = ops.RAMDISK.enroll(
        world, nics=(on(link),), instance_info=info, **fields
    )
    node.deploy()
    assert (node.state, node.machine.vlans) == ('active', ['tenant'])
    world.switches.changes.clear()
    return node


def cleaned(world, link, **fields):
    node = ops.MANUAL.enroll(world, nics=(on(link),), **fields)
    node.clean()
    return node


@ops.each()
def test_a_node_that_names_a_live_link_is_refused_before_any_bind(world, op):
    live = server(world)
    node = op.enroll(world, nics=(on(LIVE), {}))
    op.start(node)
    assert (node.state, node.boots) == (op.failed, [])
    assert f'node {live.uuid} is using switch leaf-1 Ethernet7' in (
        node.record.last_error
    )
    assert world.switches.changes == []


def test_a_healthy_cleaning_looks_its_link_up_once(world, monkeypatch):
    searches, search = [], seams.nics_naming
    monkeypatch.setattr(
        seams, 'nics_naming', lambda *a: searches.append(a) or search(*a)
    )
    node = cleaned(world, LIVE)
    node.run_agent()
    assert (node.state, len(searches)) == ('manageable', 1)


def test_stock_cuts_that_server_off(world):
    live = server(world)
    cleaned(world, LIVE, network_interface='neutron')
    assert live.machine.vlans == ['cleaning']


@pytest.mark.parametrize(
    'typed',
    [
        {key: f' {text.upper()} ' for key, text in LIVE.items()},
        LIVE | {'switch_id': NO_ID},
        LIVE | {'switch_id': '0a:00:00:00:00:02'},
        LIVE | {'switch_info': 'leaf-1.example.com'},
        {'switch_id': LIVE['switch_id'], 'port_id': 'ethernet 7'},
    ],
)
def test_however_the_link_was_typed(world, typed):
    server(world)
    assert cleaned(world, typed).state == 'clean failed'


def test_a_deploy_is_refused_before_its_disk_is_written(world):
    server(world)
    node = world.enroll(nics=({}, on(LIVE, pxe_enabled=False)))
    node.attach(), node.attach()
    node.deploy()
    assert (node.state, node.boots) == ('deploy failed', [])


def test_a_link_that_the_operation_does_not_bind_stops_nothing(world):
    live = server(world)
    node = ops.TENANT.enroll(world, nics=({}, on(LIVE, pxe_enabled=False)))
    ops.TENANT.start(node)
    assert node.state == 'active'
    error = test_no_harm.refused_attach(node)
    assert isinstance(error, exception.InvalidParameterValue)
    assert live.uuid in str(error)
    assert len(test_no_harm.vifs(node)) == 1
    assert test_no_harm.untouched(world, live)


def test_a_node_in_an_operation_keeps_its_link_too(world):
    first = ops.MANUAL.park(world, nics=(on(LIVE),))
    assert first.uuid in cleaned(world, LIVE).record.last_error


def test_an_idle_node_gets_no_right_from_its_old_active_port(world):
    node = ops.MANUAL.enroll(world, nics=(on(LIVE),))
    vif = node.attach()
    profile = {'binding:profile': {'local_link_information': [LIVE]}}
    world.neutron.update(vif, **profile)
    live = server(world)
    node.clean()
    assert node.state == 'clean failed'
    assert test_no_harm.untouched(world, live)


@pytest.mark.parametrize('interface', ['neutron', 'neutron-sync'])
@pytest.mark.parametrize('verb', ['rebuild', 'service', 'undeploy'])
def test_the_live_server_keeps_its_link(world, interface, verb):
    live = server(world, network_interface=interface)
    live.change(
        network_interface='neutron-sync', deploy_interface='custom-agent'
    )
    world.enroll(state='enroll', power_state=None, nics=(on(LIVE),))
    network = {'rebuild': 'tenant', 'undeploy': 'cleaning'}.get(verb, 'tenant')
    world.neutron.flaky[network] = ['refused']
    getattr(live, verb)()
    if verb == 'service':
        live.abort()
    live.run_agent()
    world.restart()
    world.run(15)
    assert live.machine.boots[-1].vlans == [network]
    assert (live.state, len(live.boots) > 1) == (
        'clean wait' if verb == 'undeploy' else 'active',
        True,
    )


def test_nor_does_its_undeploy_reset_a_link_that_was_given_away(world):
    node = ops.TENANT.park(world, nics=(on(LIVE),))
    world.neutron.switch['tenant'] = 'binding_failed'
    world.run(10)
    assert node.state == 'deploy failed'
    world.neutron.release()
    live = server(world)
    node.undeploy()
    assert node.state == 'clean failed'
    assert test_no_harm.untouched(world, live)


def test_a_rescue_does_without_a_spare_whose_link_is_taken(world):
    node = ops.TENANT.enroll(world, nics=({}, on(LIVE)))
    ops.TENANT.start(node)
    world.enroll(state='enroll', power_state=None, nics=(on(LIVE),))
    node.call('do_node_rescue', 'password')
    assert node.state == 'rescue wait'
    assert node.machine.vlans == ['rescuing', None]
    assert 'another node names that link' in node.notes


def test_but_only_until_it_is_idle(world):
    node = server(world)
    node.undeploy()
    node.run_agent()
    assert node.state == 'available'
    live = server(world)
    node.change(instance_info=live.record.instance_info)
    node.attach()
    node.deploy()
    assert node.state == 'deploy failed'
    assert test_no_harm.untouched(world, live)


def test_a_node_that_is_enrolled_meanwhile_stops_no_deploy(world):
    node = world.enroll(nics=({}, on(LIVE, pxe_enabled=False)))
    node.attach(), node.attach()
    node.deploy()
    world.enroll(state='enroll', power_state=None, nics=(on(LIVE),))
    node.run_agent()
    assert (node.state, node.machine.vlans) == ('active', ['tenant'] * 2)


def test_a_link_that_every_node_names_is_not_guarded(world):
    for _ in range(8):
        world.enroll(state='active', nics=(on(LIVE),))
    node = server(world)
    node.undeploy()
    node.run_agent()
    assert node.state == 'available'


@pytest.mark.parametrize('whose', ['parent', 'child', 'sibling'])
def test_a_parent_and_its_children_may_share(world, whose):
    root = world.enroll().uuid
    other = world.enroll(state='active', nics=(on(LIVE),))
    node = ops.MANUAL.enroll(world, nics=(on(LIVE),))
    parents = {
        'parent': (other.uuid, None),
        'child': (None, node.uuid),
        'sibling': (root, root),
    }
    for each, parent in zip((node, other), parents[whose], strict=True):
        each.change(parent_node=parent)
    node.clean()
    assert node.machine.boots[0].vlans == ['cleaning']


def test_so_may_smart_nics(world):
    link = LIVE | {'hostname': 'dpu'}
    world.enroll(state='active', nics=(on(link, is_smartnic=True),))
    assert cleaned(world, LIVE).machine.boots[0].vlans == ['cleaning']


@pytest.mark.parametrize(
    ('other', 'state'), [('flat', 'clean wait'), ('neutron', 'clean failed')]
)
def test_and_flat_nodes_among_themselves(world, other, state):
    world.enroll(state='active', nics=(on(LIVE),), network_interface=other)
    assert cleaned(world, LIVE, network_interface='flat-sync').state == state


def test_two_leaves_with_no_id_have_links_of_their_own(world):
    link = LIVE | {'switch_id': NO_ID}
    live = server(world, link)
    node = cleaned(world, link | {'switch_info': 'leaf-2'})
    assert node.machine.vlans + live.machine.vlans == ['cleaning', 'tenant']


def test_so_have_leaves_that_the_fleet_gives_one_id(world):
    server(world)
    second = LIVE | {'switch_info': 'leaf-2'}
    world.enroll(nics=(on(second | {'port_id': 'Ethernet8'}),))
    assert cleaned(world, second).state == 'clean wait'
    assert cleaned(world, LIVE).state == 'clean failed'


def test_a_crowd_with_that_id_hides_no_live_server(world, monkeypatch):
    monkeypatch.setattr(nics, '_ENOUGH_NICS', 3)
    for leaf in 'abc':
        world.enroll(nics=(on(LIVE | {'switch_info': leaf}),))
    server(world)
    assert cleaned(world, LIVE).state == 'clean failed'


def test_an_outage_in_the_check_is_a_network_error(world):
    server(world)
    node = ops.MANUAL.enroll(world, nics=(on(LIVE),))
    world.neutron.down = True
    with node.lock() as task, pytest.raises(exception.NetworkError):
        door = doors.Door(process.current(), task, needs.Phase.CLEANING)
        guard.taken(door, [LIVE])


@pytest.mark.parametrize(
    ('option', 'value', 'noted'),
    [
        ('mode', 'warn', True),
        ('mode', 'off', False),
        ('guard_links', False, False),
    ],
)
def test_the_guard_can_be_turned_down(world, override, option, value, noted):
    live = server(world)
    override('neutron_sync', option, value)
    node = cleaned(world, LIVE)
    assert node.state == 'clean wait'
    assert (live.uuid in node.notes) is noted


def test_a_tenant_does_not_learn_of_the_other_node(world):
    live = server(world)
    node = ops.RAMDISK.enroll(
        world, nics=(on(LIVE),), instance_uuid=world.enroll().uuid
    )
    node.deploy()
    assert 'Network set-up failed' in node.record.last_error
    assert live.uuid not in node.record.last_error
    assert live.uuid in node.notes


@pytest.mark.parametrize('bound', [True, False])
@pytest.mark.parametrize('interface', ['neutron', 'neutron-sync'])
def test_the_last_tenants_port_gives_up_the_mac(world, interface, bound):
    node = world.enroll(
        deploy_interface='ramdisk', network_interface=interface
    )
    left = {} if bound else {'binding:host_id': '', 'binding:profile': {}}
    old = test_one_network.bind_by_hand(world, node, **left)
    if interface == 'neutron':
        test_no_harm.refused_attach(node)
        return
    node.attach()
    node.deploy()
    assert (node.state, node.machine.vlans) == ('active', ['tenant'])
    assert world.neutron.port(old)['mac_address'] not in node.macs


def test_but_not_while_it_serves_another_host(world):
    node = world.enroll()
    elsewhere = {'binding:host_id': 'hypervisor', 'binding:profile': {}}
    old = test_one_network.bind_by_hand(world, node, **elsewhere)
    test_no_harm.refused_attach(node)
    assert world.neutron.port(old)['binding:host_id'] == 'hypervisor'


@pytest.mark.parametrize('deployed', [True, False])
def test_under_a_running_server_only_if_it_was_deployed(world, deployed):
    nics = {}, {'pxe_enabled': False}
    node = ops.RAMDISK.enroll(world, nics=nics)
    node.deploy() if deployed else node.change(provision_state='active')
    old = world.neutron.create(mac_address=node.macs[1])['id']
    node.attach() if deployed else test_no_harm.refused_attach(node)
    assert (world.neutron.port(old)['mac_address'] in node.macs) != deployed

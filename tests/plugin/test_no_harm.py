"""No request of ours cuts a server off, or deletes a tenant's port.

The switch is the judge. Where a test takes ``interface``, stock runs too.
"""

import datetime
import json
import pathlib
import re
import uuid

from ironic.common import exception
from oslo_messaging.rpc import dispatcher
import pytest
import requests

import ironic_neutron_sync
from tests.plugin import operations as ops
from tests.plugin import test_one_network
from tests.plugin.world import neutron
from tests.plugin.world import world as worlds

BOTH = pytest.mark.parametrize('interface', ['neutron', 'neutron-sync'])
NEW_LINK = worlds.LINK | {'port_id': 'Ethernet99'}
REATTACH = {'interface': 'network', 'step': 'reattach_networking'}
bind_by_hand = test_one_network.bind_by_hand


def live_server_takes_the_link(world, node, **fields):
    """Recable ``node``, and deploy another where its first NIC was."""
    nics = ({'local_link_connection': node.machine.links[0]},)
    node.recable(0, NEW_LINK)
    live = ops.RAMDISK.enroll(world, nics=nics, **fields)
    live.deploy()
    assert (live.state, live.machine.vlans) == ('active', ['tenant'])
    world.switches.changes.clear()
    return live


def untouched(world, live):
    port = live.machine.links[0]['port_id']
    changed = [c for c in world.switches.changes if c.link[1] == port]
    return (live.machine.vlans, changed) == (['tenant'], [])


def adopted(world, **fields):
    """A server that was wired by hand, so that Neutron has nothing of it."""
    node = world.enroll(state='active', power_state='power on', **fields)
    world.switches.set(node.machine.links, 'tenant')
    return node


def refused_attach(node):
    with pytest.raises(dispatcher.ExpectedException) as caught:
        node.attach()
    return caught.value.exc_info[1]


def vifs(node):
    with node.lock() as task:
        return [vif['id'] for vif in task.driver.network.vif_list(task)]


@BOTH
@pytest.mark.parametrize('owner', ['compute:nova', 'baremetal:none'])
def test_a_stale_port_that_names_a_live_link_is_left(world, interface, owner):
    node = ops.MANUAL.enroll(world, network_interface=interface)
    port = bind_by_hand(
        world, node, 'rescuing', device_owner=owner, device_id=node.uuid
    )
    live = live_server_takes_the_link(world, node)
    node.clean()
    node.run_agent()
    assert untouched(world, live)
    assert node.machine.boots[0].vlans == ['cleaning']
    assert node.state == 'manageable'
    if interface != 'neutron':
        assert port in node.notes
        assert live.uuid in node.notes


def test_so_is_one_whose_link_no_node_names(world):
    node = ops.MANUAL.enroll(world)
    old, port = node.machine.links[0], bind_by_hand(world, node)
    node.recable(0, NEW_LINK)
    node.clean()
    assert world.neutron.vlan(old) == 'tenant'
    assert port in node.notes


@pytest.mark.parametrize('taken', [False, True])
def test_a_boot_port_in_the_way_goes_unless_its_link_is_taken(world, taken):
    node = ops.MANUAL.enroll(world)
    port = test_one_network.boot_port(world, node, 'cleaning')
    if not taken:
        node.recable(0, NEW_LINK)
        node.clean()
        assert node.machine.boots[0].vlans == ['cleaning']
        assert world.neutron.ports(id=[port]) == []
        return
    live = live_server_takes_the_link(world, node)
    node.clean()
    assert untouched(world, live)
    assert (node.state, node.boots) == ('clean failed', [])
    assert port in node.notes


@pytest.mark.parametrize('status', [None, 500, 503, 504])
def test_nor_is_it_taken_for_the_port_of_a_create_that_failed(world, status):
    node = ops.MANUAL.enroll(world)
    test_one_network.boot_port(world, node, 'cleaning')
    live = live_server_takes_the_link(world, node)
    world.neutron.faults.append(neutron.Fault('POST', status))
    node.clean()
    assert untouched(world, live)
    assert (node.state, node.boots) == ('clean failed', [])


@pytest.mark.parametrize('verb', ['undeploy', 'rebuild', 'detach'])
def test_a_recabled_servers_vif_resets_no_live_link(world, verb):
    node = test_one_network.deployed(world)
    (vif,) = vifs(node)
    live = live_server_takes_the_link(world, node)
    if verb == 'detach':
        node.call('vif_detach', vif)
    else:
        getattr(node, verb)()
    assert untouched(world, live)
    assert live.uuid in f'{node.notes}{node.record.last_error}'
    end = {'undeploy': 'clean wait', 'rebuild': 'deploy failed'}
    assert node.state == end.get(verb, 'active')


def test_a_link_that_every_node_names_is_cleared_as_any_other(world):
    nics = ({'local_link_connection': worlds.LINK},)
    for _ in range(9):
        world.enroll(state='active', nics=nics)
    node = ops.MANUAL.enroll(world, nics=nics)
    port = bind_by_hand(world, node)
    node.clean()
    assert world.neutron.port(port)['binding:host_id'] == ''


@BOTH
@pytest.mark.parametrize('fault', ['refused', 'error', 'binding_failed'])
def test_a_flaky_attach_never_resets_an_adopted_server(
    world, interface, fault
):
    node = adopted(world, network_interface=interface)
    world.neutron.flaky['tenant'] = [fault]
    if interface == 'neutron':
        refused_attach(node)
    else:
        assert world.neutron.port(node.attach())['status'] == 'ACTIVE'
    assert world.switches.resets(node.machine.links[0]) == 0


@BOTH
@pytest.mark.parametrize('fault', ['stuck', 'refused', 'lied'])
def test_nor_does_one_that_fails_which_stays_on_record(
    world, override, interface, fault
):
    override(None, 'rpc_transport', 'oslo')
    node = adopted(world, network_interface=interface)
    world.neutron.flaky['tenant'] = [fault] * 9
    error = refused_attach(node)
    assert world.switches.resets(node.machine.links[0]) == 0
    assert len(vifs(node)) == 1
    # After a 400, Nova would unbind the port.
    assert (type(error), error.code) == (exception.NetworkError, 500)
    assert ('still attached' in str(error)) is (interface != 'neutron')


@BOTH
def test_so_does_one_whose_bind_may_yet_land(world, override, interface):
    """After a 400 Nova would unbind the port, and with it the live link."""
    override('neutron_sync', 'timeout', 30)
    node, send = adopted(world, network_interface=interface), world.send

    def queue_binds(request, **options):
        port = json.loads(request.body or '{}').get('port', {})
        if port.get('binding:host_id'):
            world.neutron.faults.append(neutron.Fault('PUT', 504))
        return send(request, **options)

    world.send = queue_binds
    assert isinstance(refused_attach(node), exception.NetworkError)
    assert len(vifs(node)) == 1


def test_a_server_that_is_adopted_after_an_undeploy_counts_as_adopted(
    world, override
):
    override('conductor', 'automated_clean', False)
    node = test_one_network.deployed(world)
    node.undeploy()
    node.change(provision_state='active', power_state='power on')
    world.switches.changes.clear()
    world.neutron.flaky['tenant'] = ['error'] * 9
    refused_attach(node)
    assert sum(map(world.switches.resets, node.machine.links)) == 0


def test_an_attach_spares_an_adopted_servers_old_boot_port(world):
    node = adopted(world, nics=({}, {}, {}))
    node.attach()
    free = node.machine.vlans.index('tenant', 2)
    port = test_one_network.boot_port(world, node, nic=free)
    node.attach(network_id=neutron.NETWORKS['rescuing'])
    assert world.switches.resets(node.machine.links[free]) == 0
    assert port in node.notes


@pytest.mark.parametrize('trunk', [None, {'sub_ports': []}])
@pytest.mark.parametrize('mac', ['another', "the NIC's"])
def test_a_tenants_port_on_a_boot_network_is_only_unbound(world, trunk, mac):
    node = ops.TENANT.enroll(world)
    fields = {'device_owner': 'baremetal:none', 'trunk_details': trunk}
    if mac == 'another':
        fields['mac_address'] = '02:00:00:00:00:09'
    port = bind_by_hand(world, node, 'provisioning', **fields)
    ops.TENANT.start(node)
    assert (node.state, node.machine.vlans) == ('active', ['tenant'])
    assert world.neutron.port(port)['binding:host_id'] == ''


def test_stock_keeps_that_port_too(world):
    node = ops.TENANT.enroll(world, network_interface='neutron')
    fields = {
        'device_owner': 'baremetal:none',
        'mac_address': '02:00:00:0:0:9',
    }
    port = bind_by_hand(world, node, 'provisioning', **fields)
    ops.TENANT.start(node)
    assert (node.state, world.neutron.port(port)['id']) == ('active', port)


def test_a_vif_on_the_provisioning_network_survives_the_deploy(world):
    node = world.enroll()
    vif = node.attach(network_id=neutron.NETWORKS['provisioning'])
    ops.TENANT.start(node)
    assert (node.state, node.machine.vlans) == ('active', ['provisioning'])
    assert [port['id'] for port in world.neutron.ports()] == [vif]


@BOTH
def test_a_switch_that_takes_one_session_wires_five_vifs(world, interface):
    node = world.enroll(
        nics=({},) * 5, deploy_interface='ramdisk', network_interface=interface
    )
    for _ in range(5):
        node.attach()
    world.switches.one_session = True
    node.deploy()
    assert (node.state, node.machine.vlans) == ('active', ['tenant'] * 5)
    assert world.switches.most_sessions == 1


@BOTH
def test_and_four_boot_ports(world, interface):
    node = ops.MANUAL.enroll(
        world, nics=({},) * 4, network_interface=interface
    )
    world.switches.one_session = True
    node.clean()
    node.run_agent()
    assert node.machine.boots[0].vlans == ['cleaning'] * 4
    assert node.machine.vlans == [None] * 4
    assert world.switches.most_sessions == 1


def test_and_mends_them_in_turn(world):
    node = world.enroll(nics=({},) * 3, deploy_interface='ramdisk')
    for _ in range(3):
        node.attach()
    world.switches.one_session = True
    world.neutron.flaky['tenant'] = ['error'] * 6
    node.deploy()
    world.run(5)
    assert (node.state, node.machine.vlans) == ('active', ['tenant'] * 3)
    assert world.switches.most_sessions == 1


@BOTH
@pytest.mark.parametrize('given_up_by', ['ironic', 504, 502])
def test_an_unplug_that_outlasts_its_request_fails_the_deploy(
    world, override, interface, given_up_by
):
    if given_up_by == 'ironic':
        override('neutron', 'timeout', 15)
    else:
        world.neutron.proxy_timeout = 15
        world.neutron.proxy_status = given_up_by
    node = ops.TENANT.enroll(world, network_interface=interface)
    node.deploy()
    world.switches.unplugs = [70]
    node.run_agent()
    world.run(100)
    assert node.state == 'deploy failed'


def test_configured_retries_do_not_hide_it(world, override):
    override('neutron', 'timeout', 15)
    override('neutron', 'connect_retries', 3)
    node = ops.TENANT.enroll(world)
    node.deploy()
    world.switches.unplugs = [70]
    node.run_agent()
    assert node.state == 'deploy failed'


def test_the_next_deploy_waits_until_that_unplug_is_over(world, override):
    override('neutron', 'timeout', 15)
    node = ops.TENANT.enroll(world)
    node.deploy()
    world.switches.unplugs = [70]
    node.run_agent()
    world.restart()
    node.deploy()
    assert node.parked
    world.run(605)
    node.run_agent()
    assert (node.state, node.machine.vlans) == ('active', ['tenant'])
    assert 'neutron_sync_late' not in node.record.driver_internal_info
    assert node.notes.count('Binding it again') == 1


def test_a_later_unplug_that_is_answered_does_not_end_that_wait(
    world, override
):
    override('neutron', 'timeout', 15)
    node = ops.RAMDISK.enroll(world)
    for network in 'cleaning', 'rescuing':
        bind_by_hand(world, node, network)
    world.switches.unplugs = [70]
    for _ in range(2):
        node.deploy()
    world.run(605)
    assert (node.state, node.machine.vlans) == ('active', ['tenant'])


@pytest.mark.parametrize('how', ['504', 'timeout'])
def test_a_read_that_gets_no_answer_leaves_no_doubt(world, how):
    node = test_one_network.deployed(world, ops.TENANT)
    (vif,), send = vifs(node), world.send

    def lose_one(request, **options):
        if request.method == 'GET' and request.url.endswith(f'/ports/{vif}'):
            world.send = send
            if how == 'timeout':
                raise requests.ReadTimeout('timed out', request=request)
            world.neutron.faults.append(neutron.Fault('GET', 504))
        return send(request, **options)

    world.send = lose_one
    node.rebuild()
    node.run_agent()
    assert 'failed on try 1' in node.notes
    assert (node.state, node.machine.vlans[0]) == ('active', 'tenant')


@pytest.mark.parametrize('done', [True, False])
def test_a_create_whose_port_is_found_active_is_over(world, done):
    node = ops.TENANT.enroll(world)
    world.neutron.faults.append(neutron.Fault('POST', 504, after=done))
    ops.TENANT.start(node)
    assert (node.state == 'active', node.parked) == (done, not done)


@pytest.mark.parametrize('status', [504, 502])
def test_whichever_status_a_proxy_gave_it_up_with(world, status):
    node = ops.TENANT.enroll(world)
    world.neutron.proxy_timeout, world.neutron.proxy_status = 15, status
    world.switches.plugs = [15.5]
    ops.TENANT.start(node)
    assert node.state == 'active'


def test_a_502_at_once_is_only_an_outage(world):
    node = ops.TENANT.enroll(world)
    world.neutron.faults.append(neutron.Fault('DELETE', 502))
    ops.TENANT.start(node)
    assert (node.state, node.machine.vlans) == ('active', ['tenant'])


def test_nor_do_the_retries_of_ironics_own_client_hide_one(world, override):
    override('neutron', 'timeout', 15)
    override('neutron', 'connect_retries', 3)
    node = ops.RAMDISK.enroll(world)
    node.deploy()
    world.switches.unplugs = [70]
    node.undeploy()
    world.run(605)
    assert node.machine.vlans == node.machine.boots[-1].vlans == ['cleaning']


@pytest.mark.parametrize('end', ['abort', 'timeout'])
def test_a_server_comes_back_from_a_servicing_with_an_unanswered_bind(
    world, end
):
    node = ops.RAMDISK.enroll(world)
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
    assert node.machine.vlans == node.machine.boots[-1].vlans == ['tenant']


def test_one_made_up_switch_id_hinders_no_clearing_or_mending(world):
    def nics(leaf):
        link = worlds.LINK | {'switch_info': leaf}
        return ({'local_link_connection': link},)

    for leaf in 'leaf-1', 'leaf-3':
        world.enroll(state='active', nics=nics(leaf))
    node = ops.RAMDISK.enroll(world, nics=nics('leaf-2'))
    port = bind_by_hand(world, node, 'rescuing')
    world.neutron.flaky['tenant'] = ['refused'] * 2
    node.deploy()
    world.run(5)
    assert (node.state, node.machine.vlans) == ('active', ['tenant'])
    assert world.neutron.port(port)['binding:host_id'] == ''


@BOTH
def test_a_port_with_the_mac_of_a_nic_that_never_boots_is_kept(
    world, interface
):
    nics = {}, {'pxe_enabled': False}
    node = ops.MANUAL.enroll(world, nics=nics, network_interface=interface)
    device = {'device_owner': 'baremetal:none', 'device_id': str(uuid.uuid4())}
    port = bind_by_hand(world, node, 'cleaning', nic=1, **device)
    node.clean()
    node.run_agent()
    assert (node.state, world.neutron.port(port)['id']) == ('manageable', port)


@pytest.mark.parametrize('interface', ['flat', 'flat-sync'])
def test_a_flat_vif_may_have_a_profile_that_was_set_by_hand(world, interface):
    node = ops.RAMDISK.enroll(world, network_interface=interface)
    profile = {'binding:profile': {'local_link_information': [NEW_LINK]}}
    world.neutron.update(vifs(node)[0], **profile)
    node.deploy()
    assert node.state == 'active'


def test_a_mend_binds_nothing_after_an_unanswered_unbind(world, override):
    override('neutron', 'timeout', 15)
    node = ops.TENANT.park(world)
    world.switches.unplugs = [70]
    world.neutron.switch['tenant'] = 'error'
    world.clock.later(5, world.neutron.release)
    world.run(100)
    assert node.state == 'deploy failed'


def test_nor_after_a_crash_during_the_unbind(world):
    node = ops.TENANT.park(world)
    world.switches.unplugs = [70]
    world.neutron.switch['tenant'] = 'error'

    def crash():
        world.neutron.release()
        raise SystemExit

    world.clock.later(5, crash)
    with pytest.raises(SystemExit):
        world.run(6)
    world.restart()
    world.run(700)
    assert (node.state, node.machine.vlans) == ('active', ['tenant'])


@pytest.mark.parametrize('proxy_timeout', [15, 600])
def test_a_slow_nudge_cannot_land_on_the_next_network(world, proxy_timeout):
    world.neutron.proxy_timeout = proxy_timeout
    node = ops.TENANT.park(world)
    world.switches.plugs = [70]
    world.run(40)
    node.undeploy()
    world.run(605)
    assert node.state == 'clean wait'
    assert node.machine.vlans == node.machine.boots[-1].vlans == ['cleaning']


@pytest.mark.parametrize('concurrency', [1, 4])
@pytest.mark.parametrize(
    ('op', 'method'), [(ops.RAMDISK, 'PUT'), (ops.MANUAL, 'POST')]
)
def test_unanswered_binds_lock_a_node_for_one_timeout(
    world, override, concurrency, op, method
):
    override('neutron_sync', 'bind_concurrency', concurrency)
    override('neutron_sync', 'timeout', 100)
    node = op.enroll(world, nics=({},) * 4)
    for _ in range(3 if op is ops.RAMDISK else 0):
        node.attach()
    world.neutron.faults.append(neutron.Fault(method, 504, times=999))
    op.start(node)
    assert node.state == op.failed
    # The last pause, and the look-out for a port that is created late.
    assert 100 <= world.clock.seconds < 100 + 9 + 31


def test_look_ups_requests_and_the_wait_share_one_deadline(world, override):
    override('neutron_sync', 'timeout', 100)
    node = ops.MANUAL.enroll(world)
    world.neutron.hold('cleaning')
    world.neutron.faults += [
        neutron.Fault('GET', 503, times=6, kind='subnets'),
        neutron.Fault('POST', 503, times=6),
    ]
    node.clean()
    assert node.parked
    world.run(102 - world.clock.seconds)
    assert node.state == 'clean failed'


@BOTH
def test_a_server_comes_back_from_a_servicing_that_timed_out(world, interface):
    node = ops.RAMDISK.enroll(world, network_interface=interface)
    node.deploy()
    node.change(deploy_interface='custom-agent')
    node.service()
    assert node.state == 'service wait'
    world.neutron.switch['tenant'] = 25
    world.run(1801)
    with world.at(world.current) as process:
        process.manager._check_servicewait_timeouts(world.context)
    world.run()
    assert node.state == 'service failed'
    assert node.machine.on
    assert node.machine.boots[-1].vlans == ['tenant']


@pytest.mark.parametrize('trouble', ['listing', 'deleting', 'flaky'])
def test_reattach_networking_treats_the_server_as_running(world, trouble):
    node = test_one_network.deployed(world)
    with node.lock() as task:
        if not hasattr(task.driver.network, REATTACH['step']):
            pytest.skip('This Ironic has no such step')
    port = test_one_network.boot_port(world, node, nic=1)
    answer = world.neutron.answer

    def troubled(method, path, query, body):
        listing = trouble == 'listing' and 'binding:host_id' in query
        if listing or (trouble == 'deleting' and method == 'DELETE'):
            return 403, {}
        return answer(method, path, query, body)

    world.neutron.answer = troubled
    world.neutron.flaky['tenant'] = ['refused'] * (trouble == 'flaky')
    node.service(REATTACH, disable_ramdisk=True)
    assert (node.state, len(node.boots)) == ('active', 1)
    assert node.machine.vlans == ['tenant', 'servicing']
    # Ironic's own unbind, which the operator asked for.
    assert world.switches.resets(node.machine.links[0]) == 1
    assert world.neutron.port(port)['binding:host_id'] == node.uuid


@BOTH
def test_a_port_that_takes_700_seconds_boots(world, interface):
    node = ops.MANUAL.enroll(world, network_interface=interface)
    world.neutron.switch['cleaning'] = 700
    node.clean()
    world.run(710)
    assert [boot.vlans for boot in node.machine.boots] == [['cleaning']]


@BOTH
@pytest.mark.parametrize('how', ['none offered', 'all disallowed'])
def test_a_deploy_with_no_steps_gets_ironics_error(
    world, override, monkeypatch, interface, how
):
    node = ops.RAMDISK.enroll(world, network_interface=interface)
    with node.lock() as task:
        deploy = task.driver.deploy
    if how == 'none offered':
        monkeypatch.setattr(deploy, 'get_deploy_steps', lambda task: [])
    elif hasattr(worlds.cfg.CONF.api, 'disallow_deploy_steps'):
        override('api', 'disallow_deploy_steps', ['deploy.deploy'])
    else:
        pytest.skip('This Ironic has no such option')
    node.deploy()
    assert (node.state, node.boots) == ('deploy failed', [])
    assert 'No deploy steps returned by the driver' in node.record.last_error


def test_a_write_that_bypasses_the_door_is_noticed(world):
    """The ``world`` fixture fails any test in which that happens."""
    node = ops.RAMDISK.enroll(world)
    with node.lock() as task:
        task.driver.network.parent().configure_tenant_networks(task)
    assert len(world.bypasses) == 1
    world.bypasses.clear()


def test_no_other_module_sends_neutron_a_write():
    root = pathlib.Path(ironic_neutron_sync.__file__).parent
    writes = re.compile(
        r"'(POST|PUT|DELETE)',\s+f?'/ports|neutron\.client\.request\(\s+method"
        r'|\.(create|update|delete)_port\(|neutron\.(remove|rollback)_\w*ports'
    )
    found = {
        str(path.relative_to(root))
        for path in root.rglob('*.py')
        if 'lab' not in path.relative_to(root).parts
        and writes.search(path.read_text())
    }
    assert found == {
        'plugin/binding/doors.py',
        'cli/cloud/door.py',
    }

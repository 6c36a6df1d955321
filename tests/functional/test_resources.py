"""Routers, trunks, and ports whose ACTIVE proves less than it seems to."""

import itertools
import queue
import uuid

import pytest

import ironic_neutron_sync as sync
from ironic_neutron_sync.lab.hardware import enrolment
from ironic_neutron_sync.model import summary
from tests.functional import cli_helpers
from tests.functional import gates
from tests.functional import third_party
from tests.functional import wiring
from tests.lab import resources

ENTRY_POINTS = """\
[ironic.hardware.types]
routed = routed:Routed
[ironic.hardware.interfaces.vendor]
routed = parking_step:Steps
"""
PATIENCE = 120
_VLANS = itertools.count(200)


@pytest.fixture(scope='module')
def lab(make_module_lab, tmp_path_factory):
    drivers = {
        'enabled_hardware_types': 'ipmi,redfish,routed',
        'enabled_vendor_interfaces': 'no-vendor,routed',
    }
    with third_party.installed(
        tmp_path_factory, 'routed', 'parking_step', ENTRY_POINTS
    ):
        yield make_module_lab(resources=True, ironic={'DEFAULT': drivers})


@pytest.fixture
def waiter(lab):
    with sync.Waiter(lab.connect(), poll_interval=0.2) as made:
        yield made


def new_port(lab, network='tenant'):
    return lab.cloud.network.create_port(network_id=lab.networks[network]).id


def new_trunk(lab, parent=None, subport=None):
    subports = [
        {
            'port_id': port,
            'segmentation_type': 'vlan',
            'segmentation_id': next(_VLANS),
        }
        for port in filter(None, [subport])
    ]
    return lab.cloud.network.create_trunk(
        port_id=parent or new_port(lab), sub_ports=subports
    ).id


def pending(lab, kind):
    """A new router or trunk that its back end has yet to set up."""
    if kind == 'trunk':
        return new_trunk(lab), 'DOWN'
    router = lab.cloud.network.create_router().id
    lab.resources.report('routers', router, 'ALLOCATING')
    return router, 'ALLOCATING'


def watch_until_read(waiter, *wanted):
    reads = queue.Queue()
    future = waiter.watch(wanted, 3600, on_progress=reads.put)
    first = reads.get(timeout=PATIENCE)
    assert {port.cause for port in first.ports} == {sync.Cause.NOT_YET}
    return future


@pytest.mark.parametrize('kind', ['router', 'trunk'])
def test_a_wait_times_out_and_then_passes(lab, waiter, kind):
    id_, status = pending(lab, kind)
    want = sync.Expectation(id_, kind=kind)
    with pytest.raises(sync.WaitTimeout, match=f'{id_} was still {status}'):
        waiter.wait([want], 0)
    future = watch_until_read(waiter, want)
    lab.resources.report(f'{kind}s', id_, 'ACTIVE')
    (found,) = future.result(PATIENCE).ports
    assert (found.state, found.observation.status) == ('ready', 'ACTIVE')


@pytest.mark.parametrize(
    ('kind', 'status'),
    [('router', 'ERROR'), ('trunk', 'ERROR'), ('trunk', 'DEGRADED')],
)
def test_a_wait_fails_with_its_resource(lab, waiter, kind, status):
    id_, _ = pending(lab, kind)
    future = watch_until_read(waiter, sync.Expectation(id_, kind=kind))
    lab.resources.report(f'{kind}s', id_, status)
    with pytest.raises(sync.PortFailed, match=f'{id_} went to {status}'):
        future.result(PATIENCE)


@pytest.mark.parametrize('kind', ['router', 'trunk'])
def test_a_deletion_fails_one_wait_and_passes_another(lab, waiter, kind):
    id_, _ = pending(lab, kind)
    up, gone = (
        watch_until_read(waiter, sync.Expectation(id_, kind=kind, goal=goal))
        for goal in ('active', 'deleted')
    )
    getattr(lab.cloud.network, f'delete_{kind}')(id_)
    assert gone.result(PATIENCE).ports[0].observation is None
    with pytest.raises(sync.PortFailed, match=f'{id_} was deleted'):
        up.result(PATIENCE)


def test_a_disabled_router_fails(lab, waiter):
    router = lab.cloud.network.create_router(is_admin_state_up=False)
    assert router.status == 'ACTIVE'
    with pytest.raises(sync.PortFailed, match='administratively down'):
        waiter.wait([sync.Expectation(router.id, kind='router')], PATIENCE)


def test_a_mixed_wait_makes_one_request_for_each_kind(lab):
    api = lab.cloud.network
    public = api.create_network(is_router_external=True).id
    api.create_subnet(network_id=public, ip_version=4, cidr='192.0.2.0/24')
    address = api.create_ip(floating_network_id=public).id
    lab.resources.report('floatingips', address, 'ACTIVE')
    wanted = [
        sync.Expectation(public, kind='network'),
        sync.Expectation(address, kind='floating-ip'),
        sync.Expectation(api.create_router().id, kind='router'),
        sync.Expectation(api.create_router().id, kind='router'),
    ]
    before = len(lab.journal.records('request'))
    with sync.Waiter(lab.connect()) as waiter:
        waiter.wait(wanted, PATIENCE)
    paths = [
        request['path']
        for request in lab.journal.records('request')[before:]
        if any(want.port_id in request['query'] for want in wanted)
    ]
    assert paths == ['/v2.0/networks', '/v2.0/floatingips', '/v2.0/routers']


def test_a_kind_that_this_neutron_lacks_fails_at_once(lab, waiter):
    want = sync.Expectation(new_port(lab), kind='firewall-group')
    with pytest.raises(sync.PortFailed, match='no such extension'):
        waiter.watch([want], 3600).result(PATIENCE)


@pytest.mark.long
@pytest.mark.parametrize('kind', ['router', 'trunk'])
def test_the_command_times_out_fails_and_passes(lab, kind):
    id_, status = pending(lab, kind)
    run = cli_helpers.runner(lab)
    for now, timeout, code, state in (
        (status, 0, 4, 'pending'),
        ('ERROR', 3600, 1, 'failed'),
        ('ACTIVE', 3600, 0, 'ready'),
    ):
        lab.resources.report(f'{kind}s', id_, now)
        result = run('wait', f'--{kind}', id_, '--timeout', timeout)
        assert result.code == code, result.err
        (row,) = result.rows
        assert (row['Port'], row['State']) == (id_, state)
        assert now in row['Detail']


def test_the_manuals_deploy_step_parks_on_a_router(lab):
    (router, _), node_id = pending(lab, 'router'), str(uuid.uuid4())
    node = lab.enroll(
        driver='routed',
        uuid=node_id,
        driver_info=enrolment.ipmi_info(node_id, 0),
        extra={'router': router},
    )
    node.attach_vif()
    node.start_deploy()
    node.wait_for(gates.WAITING, step='wait_for_router')
    gates.await_reads(lab, router)
    assert wiring.networks_booted(lab, node) == ['provisioning']
    lab.resources.report('routers', router, 'ACTIVE')
    node.wait_for('active')
    assert wiring.networks_booted(lab, node) == gates.BOTH


def on_a_trunk(lab, **fields):
    """A node whose VIF has a subport that nothing is going to wire."""
    node = lab.enroll(deploy_interface='ramdisk', **fields)
    parent, subport = node.create_vif(), new_port(lab, 'servicing')
    new_trunk(lab, parent, subport)
    node.attach_vif(parent)
    return node, subport


def on_no_switch(lab, **fields):
    node = wiring.deployable(lab, **fields)
    lab.switch.set(node, 'refuse')
    return node


def test_a_subport_that_stays_down_is_noted(lab):
    node, subport = on_a_trunk(lab)
    node.deploy()
    note, *_ = wiring.notes(node, f'subport {subport} was DOWN')
    assert 'is the parent of a trunk' in note


def test_history_names_a_driver_that_wires_nothing(lab):
    node = on_no_switch(lab)
    node.deploy()
    (entry,) = wiring.notes(node, f'Bound by {resources.HOLLOW}.')
    assert [p.driver for p in summary.parse(entry).ports] == [resources.HOLLOW]


@pytest.mark.long
@pytest.mark.parametrize('dhcp', [True, False])
def test_a_boot_port_is_noted_if_its_subnet_has_no_dhcp(lab, dhcp):
    api = lab.cloud.network
    network = api.create_network().id
    api.create_subnet(
        network_id=network,
        ip_version=4,
        cidr='198.51.100.0/24',
        is_dhcp_enabled=dhcp,
    )
    node = wiring.manageable(lab, driver_info={'cleaning_network': network})
    wiring.stop_in_cleaning(lab, node)
    wiring.await_boot(lab, node, 'clean wait')
    noted = wiring.notes(node, 'is on a subnet with DHCP disabled')
    assert len(noted) == (not dhcp)
    # A new port carries its boot options, so its ACTIVE does prove them.
    assert not wiring.notes(node, 'not proven')


def flat(lab, nics):
    """It boots from its VIFs, the first of which has no address."""
    lab.switch.bind_unlinked(network='tenant')
    node = lab.enroll(
        nics, network_interface='flat-sync', driver_info=gates.ONE_TRY
    )
    bare = node.attach_vif(node.create_vif(fixed_ips=[]), nic=node.nics[0])
    lab.machine(node).pause_agent()
    return node, bare


@pytest.mark.long
def test_a_port_with_no_address_counts_if_it_is_the_only_one(lab):
    node, bare = flat(lab, 1)
    node.start_deploy()
    node.wait_for(gates.WAITING, step='deploy')
    assert lab.machine(node).powered
    (note,) = wiring.notes(node, 'has no address')
    assert bare in note
    assert 'Relying on' not in note


@pytest.mark.long
def test_a_port_with_no_address_does_not_stand_in_for_another(lab):
    node, bare = flat(lab, 2)
    other = node.create_vif()
    lab.switch.hold(other)
    node.attach_vif(other, nic=node.nics[1])
    node.start_deploy()
    node.wait_for(gates.WAITING, step=gates.step('provisioning'))
    node.wait_until(
        lambda: lab.cloud.network.get_port(bare).status == 'ACTIVE',
        'the port with no address',
    )
    lab.switch.set(other, 'error')
    assert other in node.wait_for('deploy failed').last_error
    assert lab.power_ons(node) == []
    (note,) = wiring.notes(node, 'has no address')
    assert bare in note
    assert 'Relying on the other ports' in note


@pytest.mark.long
class TestWithTheOptionsOn:
    @pytest.fixture(scope='class', autouse=True)
    def options(self, lab):
        on = {'wait_for_subports': True, 'trusted_drivers': 'lab-switch'}
        lab.ironic_conf.update({'neutron_sync': on})
        gates.reload(lab)
        yield
        lab.ironic_conf.update({'neutron_sync': dict.fromkeys(on)})
        gates.reload(lab)

    def test_the_node_waits_for_a_subport(self, lab):
        node, subport = on_a_trunk(lab)
        node.start_deploy()
        node.wait_for(gates.WAITING)
        node.wait_until(lambda: gates.reads(lab, subport), 'an ACTIVE parent')
        gates.await_reads(lab, subport)
        assert lab.power_ons(node) == []
        lab.resources.report('ports', subport, 'ACTIVE')
        node.wait_for('active')
        assert wiring.networks_booted(lab, node) == ['tenant']
        assert not wiring.notes(node, 'parent of a trunk')

    def test_a_timeout_names_the_subport(self, lab):
        node, subport = on_a_trunk(
            lab, driver_info={'neutron_sync_timeout': 10}
        )
        node.start_deploy()
        error = node.wait_for('deploy failed').last_error
        assert f'but subport {subport} was DOWN' in error
        assert lab.power_ons(node) == []

    def test_a_driver_that_wires_nothing_is_refused(self, lab):
        node = on_no_switch(lab)
        node.start_deploy()
        error = node.wait_for('deploy failed').last_error
        assert 'bound by no trusted driver' in error
        assert f'driver {resources.HOLLOW}; trusted: lab-switch' in error
        assert lab.power_ons(node) == []

"""A driver unplugs inside the request, so the switches work side by side."""

import threading

from ironic import objects
import pytest

from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.plugin import nics as plugin_nics
from ironic_neutron_sync.plugin.binding import doors
from ironic_neutron_sync.plugin.binding import removal
from tests.plugin import operations as ops
from tests.plugin.world import neutron


def nic(number, name=None):
    link = {'switch_id': f'00:00:00:00:00:0{number}', 'port_id': 'Ethernet1'}
    return {'local_link_connection': link | {'switch_info': name}}


THREE = nic(1), nic(2), nic(3)
CABLINGS = pytest.mark.parametrize(
    ('nics', 'at_once'),
    [(THREE[:2] * 2, 2), (THREE[:1] * 2, 1)],
    ids=['two-on-each', 'one-switch'],
)


def meet(world, size):
    """Answer unplugs only in groups, and list the thread that sent each."""
    barrier, threads = threading.Barrier(size, timeout=30), []
    answer = world.neutron.answer

    def together(method, path, query, body):
        # Ironic also unbinds each VIF a second time, which no switch sees.
        ports = world.neutron.ports(id=[path.rpartition('/')[2]])
        bound = any(port['binding:host_id'] for port in ports)
        if bound and (method == 'DELETE' or 'binding:host_id' in str(body)):
            threads.append(threading.current_thread())
            barrier.wait()
        return answer(method, path, query, body)

    world.neutron.answer = together
    return threads


def booted_for_cleaning(world, nics=THREE):
    node = ops.MANUAL.enroll(world, nics=nics)
    node.clean()
    assert len(world.neutron.ports()) == len(nics)
    return node


def deployed(world, nics=THREE, **fields):
    node = world.enroll(nics=nics, deploy_interface='ramdisk', **fields)
    for _ in nics:
        node.attach()
    node.deploy()
    assert node.state == 'active'
    assert len(world.neutron.bound_to(node.uuid)) == len(nics)
    return node


@CABLINGS
def test_each_switch_has_one_delete_at_a_time(world, nics, at_once):
    node = booted_for_cleaning(world, nics)
    threads = meet(world, at_once)
    node.run_agent()
    assert (node.state, world.neutron.ports()) == ('manageable', [])
    assert (len(threads), len(set(threads))) == (len(nics), at_once)
    with node.lock() as task:
        assert not any(port.internal_info for port in task.ports)


@CABLINGS
def test_the_same_holds_after_a_failed_wait(world, nics, at_once):
    node = ops.MANUAL.park(
        world, nics=nics, driver_info={'neutron_sync_timeout': 2}
    )
    threads = meet(world, at_once)
    world.run(5)
    assert (node.state, world.neutron.ports()) == ('clean failed', [])
    assert (len(threads), len(set(threads))) == (len(nics), at_once)


def discard(world, node):
    with node.lock() as task:
        phase = needs.Phase.CLEANING
        ids = removal.recorded(task, phase)
        removal.discard(doors.Door(world.current.plugin, task, phase), ids)


def test_a_slow_switch_is_waited_for(world):
    node = ops.MANUAL.park(world, nics=THREE[:1] * 2)
    world.switches.unplugs = [100, 100]
    discard(world, node)
    assert (world.neutron.ports(), world.switches.most_sessions) == ([], 1)
    assert int(world.clock.seconds) == 200


def test_a_hung_neutron_is_not(world):
    node = ops.MANUAL.park(world, nics=THREE[:1] * 2)
    asked = []
    world.neutron.on_request = lambda method, _: asked.append(
        (method, world.neutron.caller.timeout)
    )
    world.neutron.faults.append(neutron.Fault('GET', 504))
    discard(world, node)
    assert asked == [('GET', 30)]


@pytest.mark.parametrize(('status', 'sent'), [(500, 3), (504, 1), (None, 1)])
def test_no_delete_follows_one_that_may_be_under_way(world, status, sent):
    node = ops.MANUAL.park(world, nics=THREE[:1] * 3)
    world.neutron.faults.append(neutron.Fault('DELETE', status, times=99))
    discard(world, node)
    assert world.neutron.requests.count(('DELETE', 'ports')) == sent
    assert 'Neutron did not delete the cleaning ports' in node.notes


@pytest.mark.parametrize('status', [None, 500, 503])
def test_a_delete_that_fails_is_repeated(world, status):
    node = booted_for_cleaning(world)
    world.neutron.faults.append(neutron.Fault('DELETE', status, times=3))
    node.run_agent()
    assert (node.state, world.neutron.ports()) == ('manageable', [])
    assert 'Deleting the cleaning ports failed on try 1' in node.notes


@CABLINGS
def test_an_abort_tries_one_delete_once_on_each_switch(world, nics, at_once):
    node = booted_for_cleaning(world, nics)
    threads = meet(world, at_once)
    world.neutron.faults.append(neutron.Fault('DELETE', 503, times=99))
    node.abort()
    assert (node.state, len(set(threads))) == ('clean failed', at_once)
    assert world.neutron.requests.count(('DELETE', 'ports')) == at_once


@pytest.mark.parametrize('interface', ['neutron-sync', 'flat-sync'])
@CABLINGS
def test_each_switch_has_one_unbind_at_a_time(
    world, override, interface, nics, at_once
):
    override('conductor', 'automated_clean', False)
    node = deployed(world, nics, network_interface=interface)
    threads = meet(world, at_once)
    node.undeploy()
    assert node.state == 'available'
    assert (len(threads), len(set(threads))) == (len(nics), at_once)
    assert world.neutron.bound_to(node.uuid) == []
    assert world.neutron.ports(mac_address=node.macs) == []


def test_no_unbind_begins_after_one_has_failed(world, override):
    override('neutron_sync', 'bind_concurrency', 2)
    node = deployed(world)
    threads = meet(world, 2)
    world.neutron.faults.append(neutron.Fault('PUT', 503, times=99))
    node.undeploy()
    assert (node.state, len(threads)) == ('error', 2)
    assert 'Unable to clear binding profile' in node.record.last_error


UNCABLED = {'local_link_connection': {}}


@pytest.mark.parametrize(
    ('nics', 'expected'),
    [
        ((nic(1, 'leaf'), nic(2, ' Leaf'), nic(3)), [[0, 1], [2]]),
        ((nic(1, 'a'), nic(2, 'b'), nic(1, 'b')), [[0, 1, 2]]),
        ((nic(0, 'a'), nic(0, 'b'), nic(0, 'a')), [[0, 2], [1]]),
        ((nic(1), nic(0, 'a'), nic(2, 'b')), [[0, 1], [2]]),
        ((UNCABLED, nic(0), nic(1)), [[0, 1], [2]]),
    ],
    ids=[
        'name',
        'either-name',
        'dummy-id',
        'id-or-name',
        'unknown',
    ],
)
def test_what_counts_as_one_switch(nics, expected):
    assert (
        links.lanes([[n['local_link_connection']] for n in nics]) == expected
    )


@pytest.mark.parametrize('by', ['portgroup', 'one VIF on two NICs'])
def test_a_port_that_spans_nics_joins_their_switches(world, by):
    node = world.enroll(nics=(*THREE, nic(2)))
    vifs = [{'tenant_vif_port_id': name} for name in 'aabc']
    group = objects.Portgroup(world.context, node_id=node.record.id)
    group.internal_info = vifs[0] if by == 'portgroup' else {}
    group.create()
    for index, info in enumerate(vifs):
        member = by == 'portgroup' and index < 2
        fields = {'portgroup_id': group.id} if member else {}
        node.change_nic(index, **fields or {'internal_info': info})
    with node.lock() as task:
        described = plugin_nics.describe(task)
    assert links.lanes(list(map(described.links_of, 'abc'))) == [[0, 2], [1]]

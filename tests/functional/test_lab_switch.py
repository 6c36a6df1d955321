"""The lab's switch, beside the real networking-generic-switch.

Each test sends the same requests to both, and expects the same VLANs.
"""

from concurrent import futures
import time

import pytest
import requests

pytestmark = pytest.mark.long

UNBOUND = {'binding:host_id': '', 'binding:profile': {}}


@pytest.fixture(scope='module', params=['lab-switch', 'genericswitch'])
def running(request, new_lab):
    generic = 4 if request.param == 'genericswitch' else 0
    with new_lab(plugin=False, generic_switches=generic) as lab:
        yield lab


@pytest.fixture
def lab(running):
    yield running
    running.switch.reset()


@pytest.fixture
def node(lab):
    """Its NICs are on leaf-1 and leaf-2."""
    return lab.enroll(2, state='enroll')


def binding(lab, node, *nics):
    links = [
        lab.cloud.baremetal.get_port(node.nics[nic].id).local_link_connection
        for nic in nics
    ]
    return {
        'binding:host_id': node.id,
        'binding:vnic_type': 'baremetal',
        'binding:profile': {'local_link_information': links},
    }


def put(lab, port, fields):
    answer = lab.cloud.network.put(f'/ports/{port}', json={'port': fields})
    return answer.status_code


def await_active(lab, port):
    lab.wait_until(
        lambda: lab.cloud.network.get_port(port).status == 'ACTIVE', 'ACTIVE'
    )


def wire(lab, node, network, *nics):
    port = node.create_vif(network)
    assert put(lab, port, binding(lab, node, *nics)) == 200
    await_active(lab, port)
    return port


def await_session(lab, link, action):
    lab.wait_until(
        lambda: lab.journal.records('session', link=link, action=action),
        f'a session to {action} {link}',
    )


def test_a_bind_sets_a_vlan_and_an_unbind_or_a_delete_resets_it(lab, node):
    first, second = (
        wire(lab, node, 'tenant', 0),
        wire(lab, node, 'cleaning', 1),
    )
    wired = time.time()
    assert put(lab, first, UNBOUND) == 200
    assert lab.switch.vlans(node) == [None, 'cleaning']
    lab.cloud.network.delete_port(second)
    assert lab.switch.vlans(node) == [None, None]
    assert lab.switch.vlans(node, at=wired) == ['tenant', 'cleaning']


def test_a_new_profile_resets_the_old_link(lab, node):
    port = wire(lab, node, 'tenant', 0)
    assert put(lab, port, binding(lab, node, 1)) == 200
    assert lab.switch.vlans(node) == [None, 'tenant']


def test_an_unbind_resets_a_link_that_another_port_has_now(lab, node):
    old = wire(lab, node, 'cleaning', 0)
    new = wire(lab, node, 'tenant', 0)
    assert put(lab, old, UNBOUND) == 200
    assert lab.cloud.network.get_port(new).status == 'ACTIVE'
    carried = [each['network'] for each in lab.switch.changes(node)]
    assert carried == ['cleaning', 'tenant', None]


def test_only_a_bound_port_that_is_not_active_reaches_the_switch(lab, node):
    active, unbound = wire(lab, node, 'tenant', 0), node.create_vif()
    profile = binding(lab, node, 1) | {'binding:host_id': ''}
    lab.switch.set_by_hand(node, 'rescuing')
    assert put(lab, active, {'name': 'updated'}) == 200
    assert put(lab, unbound, profile) == 200
    lab.cloud.network.delete_port(unbound)
    assert lab.switch.vlans(node) == ['rescuing', 'rescuing']


def test_a_switch_that_is_away_keeps_its_vlan(lab, node):
    old, new = wire(lab, node, 'tenant', 0), node.create_vif('cleaning')
    with lab.switch.away('leaf-1'):
        assert put(lab, old, UNBOUND) == 200
        assert put(lab, new, binding(lab, node, 0)) == 500
        assert put(lab, new, {}) == 200
    assert lab.switch.vlans(node) == ['tenant', None]
    assert put(lab, new, {}) == 200
    await_active(lab, new)
    assert lab.switch.vlans(node) == ['cleaning', None]


def test_the_unbind_of_a_failed_bind_resets_a_link_set_by_hand(lab, node):
    lab.switch.set_by_hand(node, 'tenant')
    port = node.create_vif()
    lab.switch.away(node, times=1)
    assert put(lab, port, binding(lab, node, 0)) == 500
    assert lab.switch.vlans(node) == ['tenant', 'tenant']
    assert put(lab, port, UNBOUND) == 200
    assert lab.switch.vlans(node) == [None, 'tenant']


def test_a_create_that_fails_resets_its_link(lab, node):
    lab.switch.set_by_hand(node, 'tenant')
    lab.switch.away(node, action='plug')
    port = binding(lab, node, 0) | {'network_id': lab.networks['cleaning']}
    answer = lab.cloud.network.post(
        '/ports', json={'port': port | {'project_id': 'lab'}}
    )
    assert answer.status_code == 500
    assert lab.switch.vlans(node) == [None, 'tenant']


@pytest.mark.parametrize(
    ('leaf', 'bound', 'unbound'),
    [
        ('leaf-1', [None, None], ['tenant', 'tenant']),
        ('leaf-2', ['tenant', None], [None, 'tenant']),
    ],
)
def test_work_on_a_bond_stops_at_the_leaf_that_is_away(
    lab, node, leaf, bound, unbound
):
    port = node.create_vif()
    with lab.switch.away(leaf):
        assert put(lab, port, binding(lab, node, 0, 1)) == 500
    assert lab.switch.vlans(node) == bound
    assert put(lab, port, {}) == 200
    with lab.switch.away(leaf):
        assert put(lab, port, UNBOUND) == 200
    assert lab.switch.vlans(node) == unbound


def test_a_slow_switch_works_inside_the_request(lab, node):
    port, fields = node.create_vif(), binding(lab, node, 0)
    lab.switch.slow(node, seconds=0.5)
    began = time.time()
    assert put(lab, port, fields) == 200
    (change,) = lab.switch.changes(node)
    assert change.time >= began + 0.5


def test_a_late_unplug_undoes_the_bind_that_followed_it(lab, node):
    old = wire(lab, node, 'cleaning', 0)
    with lab.switch.late(node, action='unplug'):
        with pytest.raises(requests.Timeout):
            requests.delete(f'{lab.neutron_url}/v2.0/ports/{old}', timeout=0.5)
        await_session(lab, node.links[0], 'unplug')
        assert lab.journal.records('port', port=old, change='delete')
        new = wire(lab, node, 'tenant', 0)
        assert lab.switch.vlans(node) == ['tenant', None]
    lab.wait_until(lambda: not any(lab.switch.vlans(node)), 'the unplug')
    assert lab.cloud.network.get_port(new).status == 'ACTIVE'


def test_a_late_plug_lands_after_its_port_was_unbound(lab, node):
    port, fields = node.create_vif(), binding(lab, node, 0)
    with futures.ThreadPoolExecutor() as pool:
        with lab.switch.late(node, action='plug'):
            bind = pool.submit(put, lab, port, fields)
            await_session(lab, node.links[0], 'plug')
            assert put(lab, port, UNBOUND) == 200
        bind.result()
    assert lab.switch.vlans(node) == ['tenant', None]


def test_a_switch_with_one_session_refuses_a_second(lab, node):
    other, since = lab.enroll(2, state='enroll'), time.time()
    first, second = node.create_vif(), node.create_vif()
    lab.switch.one_session()
    with futures.ThreadPoolExecutor() as pool, lab.switch.late(node):
        bind = pool.submit(put, lab, first, binding(lab, node, 0))
        await_session(lab, node.links[0], 'plug')
        assert put(lab, second, binding(lab, other, 0)) == 500
        wire(lab, other, 'tenant', 1)
    assert bind.result() == 200
    assert lab.switch.vlans(node) == ['tenant', None]
    assert lab.switch.vlans(other) == [None, 'tenant']
    assert lab.switch.peak_sessions(since) == {'leaf-1': 2, 'leaf-2': 1}

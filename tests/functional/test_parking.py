"""A parked node is unlocked, so all the rest of Ironic can reach it."""

import pytest

from ironic_neutron_sync.lab.services import site
from tests.functional import gates


def await_active_port(lab, parked):
    lab.switch.release(parked.node)
    lab.wait_until(
        lambda: lab.journal.records('port', port=parked.port, status='ACTIVE'),
        'the port',
    )


def skip_without_abort(lab):
    if lab.ironic_release < 35:
        pytest.skip('this Ironic cannot abort a deploy')


@pytest.mark.every_release
@pytest.mark.parametrize('phase', gates.BOTH)
def test_a_parked_node_can_be_undeployed(lab, phase):
    node = gates.park(lab, phase).node
    record = node.undeploy()
    assert 'neutron_sync' not in record.driver_internal_info
    assert list(lab.cloud.network.ports(binding_host_id=node.id)) == []
    gates.assert_not_booted(lab, node, phase)


@pytest.mark.every_release
@pytest.mark.parametrize('phase', gates.BOTH)
def test_an_aborted_deploy_does_not_disturb_the_next_one(lab, phase):
    """The next deploy takes the old wait's port away, which wakes it."""
    skip_without_abort(lab)
    first = gates.park(lab, phase)
    node = first.node
    node.provision('abort')
    assert 'aborted' in node.wait_for('deploy failed').last_error
    node.start_deploy()
    second = gates.await_parking(node, phase)
    assert second.stored['attempt'] != first.stored['attempt']
    gates.await_reads(lab, second.port, more=3)
    assert node.get().provision_state == gates.WAITING
    gates.assert_not_booted(lab, node, phase)
    lab.switch.release(node)
    node.wait_for('active')
    assert gates.boots(lab, node).count(phase) == 1


def test_the_stored_wait_holds_nothing_but_the_wait(lab):
    parked = gates.park(lab, 'provisioning')
    assert set(parked.stored) == {
        'version',
        'attempt',
        'operation',
        'owner',
        'phase',
        'stage',
        'bindings',
        'proofs',
        'began',
        'since',
        'deadline',
        'grace',
        'delay',
        'retries',
        'power',
        'dhcp',
    }
    assert parked.port in gates.logged(lab, parked.node, 'Waiting until')[0]


def test_vifs_cannot_be_attached_or_detached_meanwhile(lab):
    parked = gates.park(lab, 'tenant', nics=2)
    node = parked.node
    url = f'{lab.ironic_url}/v1/nodes/{node.id}/vifs'
    # Not through the SDK, which would retry for half a minute.
    with site.http_session() as http:
        http.headers['X-OpenStack-Ironic-API-Version'] = '1.28'
        for refusal in (
            http.delete(f'{url}/{parked.port}'),
            http.post(url, json={'id': node.create_vif()}),
        ):
            assert refusal.status_code == 409
            assert 'is waiting for its Neutron ports' in refusal.text
    lab.switch.release(node)
    assert node.wait_for('active').last_error is None
    assert lab.cloud.baremetal.list_node_vifs(node.id) == [parked.port]


def test_a_heartbeat_does_not_open_the_gate(lab):
    parked = gates.park(lab, 'provisioning')
    node = parked.node
    # Somebody presses the button, and the ramdisk comes up and calls in.
    lab.machine(node).set_power('on')
    node.wait_until(
        lambda: 'agent_cached_deploy_steps' in node.get().driver_internal_info,
        'a heartbeat',
    )
    gates.await_reads(lab, parked.port)
    node.wait_for(gates.WAITING, step=gates.step('provisioning'))
    assert len(lab.power_ons(node)) == 1


def test_a_node_switched_on_at_the_first_gate_boots_again_when_wired(lab):
    node = gates.park(lab, 'provisioning').node
    lab.machine(node).set_power('on')
    lab.switch.release(node)
    node.wait_for('active')
    assert [boot.early for boot in lab.power_ons(node)] == [True, False, False]


@pytest.mark.parametrize(
    ('phase', 'how'),
    [('provisioning', 'api'), ('tenant', 'api'), ('tenant', 'button')],
)
def test_a_node_that_was_powered_on_meanwhile_fails_and_is_off(
    lab, phase, how
):
    node = gates.park(lab, phase).node
    if how == 'api':
        lab.cloud.baremetal.set_node_power_state(node.id, 'power on')
    else:
        lab.machine(node).set_power('on')
    node.wait_until(lambda: lab.machine(node).powered, 'power')
    lab.switch.release(node)
    assert 'was powered on while' in node.wait_for('deploy failed').last_error
    assert not lab.machine(node).powered


def test_maintenance_pauses_the_deploy_and_the_ports_are_read_anew(lab):
    kept, lost = (gates.park(lab, 'provisioning') for _ in range(2))
    for parked in (kept, lost):
        lab.cloud.baremetal.set_node_maintenance(parked.node.id)
        await_active_port(lab, parked)
    # A deploy that starts later and still ends shows that time has passed.
    gates.start(lab, 'tenant', 'active').wait_for('active')
    lab.cloud.network.delete_port(lost.port)
    for parked in (kept, lost):
        assert parked.node.get().provision_state == gates.WAITING
        gates.assert_not_booted(lab, parked.node, 'provisioning')
        lab.cloud.baremetal.unset_node_maintenance(parked.node.id)
    kept.node.wait_for('active')
    assert 'was deleted' in gates.failure(lab, lost.node, 'provisioning')


@pytest.mark.every_release
def test_an_unreadable_stored_wait_fails_that_node_alone(lab):
    damaged, newer, sound = (gates.park(lab, 'provisioning') for _ in range(3))
    gates.overwrite_stored(
        lab, damaged.node, {**damaged.stored, 'bindings': 7}
    )
    gates.overwrite_stored(lab, newer.node, {'version': 3})
    assert 'is damaged' in gates.failure(lab, damaged.node, 'provisioning')
    assert 'has format 3' in gates.failure(lab, newer.node, 'provisioning')
    lab.switch.release(sound.node)
    sound.node.wait_for('active')

"""What our requests do to live servers, beside stock Ironic.

The switch is the judge, and the options are the plugin's defaults.
"""

import time
import uuid

import openstack.exceptions
import pytest

from tests import lab as labs
from tests.functional import cli_helpers
from tests.functional import wiring

SLOW_PORT = 25

pytestmark = pytest.mark.parametrize('interface', ['neutron', 'neutron-sync'])


@pytest.fixture(scope='module')
def module_lab(make_module_lab):
    timeouts = {
        'service_callback_timeout': 3,
        'check_provision_state_interval': 2,
    }
    return make_module_lab(ironic={'conductor': timeouts})


@pytest.fixture
def own_lab(module_lab):
    """A servicing soon times out, and no other module's node is at work."""
    yield module_lab
    module_lab.switch.reset()


def test_cleaning_a_recabled_node_leaves_its_old_link_alone(lab, interface):
    node = wiring.manageable(lab, network_interface=interface)
    nic = lab.cloud.baremetal.get_port(node.nics[0].id)
    old = nic.local_link_connection
    left = node.create_vif(
        mac_address=nic.address,
        binding_host_id=node.id,
        binding_vnic_type='baremetal',
        binding_profile={'local_link_information': [old]},
    )
    moved = old | {'port_id': f'{old["port_id"]}/moved'}
    lab.cloud.baremetal.update_port(nic, local_link_connection=moved)
    live = wiring.active(
        lab, [labs.Nic(fields={'local_link_connection': old})]
    )
    since = time.time()
    wiring.clean(node)
    node.wait_for('manageable')
    assert lab.switch.vlans(live) == ['tenant']
    assert lab.switch.changes(live, since) == []
    assert bool(wiring.notes(node, left)) is (interface != 'neutron')
    assert left in str(
        cli_helpers.runner(lab)('audit', '--fix', '--apply').rows
    )
    assert lab.switch.changes(live, since) == []


def test_an_attach_that_the_switch_fails_spares_an_adopted_server(
    lab, interface
):
    node = wiring.manageable(lab, network_interface=interface)
    node.provision('adopt')
    node.wait_for('active')
    lab.switch.set_by_hand(node, 'tenant')
    since, vif = time.time(), node.create_vif()
    lab.switch.away(node, times=1)
    if interface == 'neutron':
        with pytest.raises(openstack.exceptions.HttpException, match='500'):
            node.attach_vif(vif)
    else:
        node.attach_vif(vif)
        assert lab.cloud.network.get_port(vif).status == 'ACTIVE'
    assert wiring.vifs(lab, node) == [vif]
    assert lab.switch.changes(node, since) == []


@pytest.mark.long
def test_so_does_one_that_never_works(lab, interface):
    short = {'neutron_sync_timeout': 2}
    node = wiring.manageable(
        lab, network_interface=interface, driver_info=short
    )
    node.provision('adopt')
    node.wait_for('active')
    lab.switch.set_by_hand(node, 'tenant')
    since, vif = time.time(), node.create_vif()
    lab.switch.away(node, action='plug')
    with pytest.raises(openstack.exceptions.HttpException) as caught:
        node.attach_vif(vif)
    assert caught.value.status_code == 500
    assert wiring.vifs(lab, node) == [vif]
    assert lab.switch.changes(node, since) == []


def on_one_switch(count):
    switch = {'switch_id': '02:00:00:00:00:01', 'switch_info': 'leaf-1'}
    links = (switch | {'port_id': uuid.uuid4().hex} for _ in range(count))
    return [labs.Nic(fields={'local_link_connection': each}) for each in links]


@pytest.mark.long
def test_a_switch_that_takes_one_session_wires_every_nic(own_lab, interface):
    lab = own_lab
    node = wiring.deployable(
        lab, on_one_switch(5), network_interface=interface
    )
    spare = wiring.manageable(
        lab, on_one_switch(4), network_interface=interface
    )
    since = time.time()
    lab.switch.one_session()
    lab.switch.slow(seconds=0.3)
    node.deploy()
    assert lab.switch.vlans(node) == ['tenant'] * 5
    wiring.clean(spare)
    spare.wait_for('manageable')
    (boot,) = lab.power_ons(spare)
    assert lab.switch.vlans(spare, at=boot.time) == ['cleaning'] * 4
    assert lab.switch.vlans(spare) == [None] * 4
    assert lab.switch.peak_sessions(since) == {'leaf-1': 1}


@pytest.mark.long
def test_a_server_comes_back_from_a_servicing_that_timed_out(
    own_lab, interface
):
    lab = own_lab
    node = wiring.active(lab, network_interface=interface)
    lab.machine(node).pause_agent()
    lab.switch.set(node, delay=SLOW_PORT, network='tenant')
    wiring.service(node)
    node.wait_for('service failed')
    assert node.get().power_state == 'power on'
    boot = lab.power_ons(node)[-1]
    assert lab.switch.vlans(node, at=boot.time) == ['tenant']

"""Ports that an earlier phase or tenant left bound, and those that are not."""

import uuid

import pytest

from ironic_neutron_sync.lab.hardware import nodes
from tests import lab as labs
from tests.functional import gates
from tests.functional import wiring

pytestmark = pytest.mark.every_release


def assert_released(lab, node, vif):
    port = lab.cloud.network.get_port(vif)
    assert not port.binding_host_id
    assert not port.binding_profile
    assert port.mac_address not in {nic.mac for nic in node.nics}
    assert any(vif in note for note in gates.notes(node))


def assert_wired(lab, node, vif):
    port = lab.cloud.network.get_port(vif)
    assert (port.binding_host_id, port.status) == (node.id, 'ACTIVE')


def await_active(lab, node, vif):
    node.wait_until(
        lambda: lab.journal.records('port', port=vif, status='ACTIVE'),
        'the switch',
    )


def another_network(lab):
    name = f'next-tenant-{uuid.uuid4()}'
    network = lab.cloud.network.create_network(name=name)
    lab.cloud.network.create_subnet(
        network_id=network.id, ip_version=4, cidr='10.97.0.0/24'
    )
    return network


def test_a_vif_detached_from_a_failed_deploy_is_unbound_first(lab):
    node = wiring.deployable(
        lab,
        2,
        automated_clean=True,
        driver_info=gates.ONE_TRY,
    )
    vifs = [
        info['tenant_vif_port_id'] for info in wiring.internal_info(lab, node)
    ]
    lab.switch.set(vifs[1], 'refuse')
    node.start_deploy()
    node.wait_for('deploy failed')
    for vif in vifs:
        lab.cloud.baremetal.detach_vif_from_node(node.id, vif)
    await_active(lab, node, vifs[0])
    assert_wired(lab, node, vifs[0])
    before = len(lab.power_ons(node))

    node.undeploy()
    network = another_network(lab)
    node.attach_vif(node.create_vif(network.id), nic=node.nics[1])
    node.deploy()
    wired = wiring.networks_wired(lab, node)[before:]
    assert wired == [{'cleaning'}, {network.name}]
    for vif in vifs:
        assert_released(lab, node, vif)


@pytest.mark.long
def test_a_vif_that_an_undeploy_failed_to_unbind_is_unbound_first(lab):
    node = wiring.active(lab, automated_clean=True)
    (vif,) = wiring.vifs(lab, node)
    refusal = labs.Fault(status=500, method='PUT', path=f'/v2.0/ports/{vif}')
    with lab.faults.add(refusal):
        node.provision('deleted')
        node.wait_for('error')
    assert_wired(lab, node, vif)

    node.undeploy()
    assert wiring.networks_wired(lab, node)[-2:] == [{'tenant'}, {'cleaning'}]
    assert_released(lab, node, vif)


@pytest.mark.long
def test_a_cleaning_port_on_a_nic_that_lost_its_pxe_flag_is_deleted(lab):
    node = wiring.manageable(lab, 2, automated_clean=True)
    lab.machine(node).pause_agent()
    node.provision('provide')
    wiring.await_boot(lab, node, 'clean wait')
    # Only in maintenance does Ironic let a NIC of a busy node be changed.
    lab.cloud.baremetal.set_node_maintenance(node.id)
    no_pxe = [{'op': 'replace', 'path': '/pxe_enabled', 'value': False}]
    nodes.call(lab.cloud, 'PATCH', f'/ports/{node.nics[1].id}', no_pxe)
    lab.cloud.baremetal.unset_node_maintenance(node.id)
    lab.machine(node).resume_agent()
    node.wait_for('available')

    node.attach_vif(nic=node.nics[0])
    node.deploy()
    assert wiring.networks_wired(lab, node) == [
        {'cleaning'},
        {'provisioning'},
        {'tenant'},
    ]
    assert wiring.boot_ports(lab, node) == []


def bind_by_hand(lab, node, nic):
    link = lab.cloud.baremetal.get_port(nic.id).local_link_connection
    vif = node.create_vif(
        mac_address=nic.mac,
        binding_vnic_type='baremetal',
        binding_host_id=node.id,
        binding_profile={'local_link_information': [link]},
    )
    await_active(lab, node, vif)
    return vif


@pytest.mark.long
def test_a_port_bound_by_hand_lasts_as_long_as_the_instance(lab):
    nics = [labs.Nic(), *[labs.Nic(pxe_enabled=False)] * 2]
    node = lab.enroll(nics)
    node.attach_vif(nic=node.nics[0])
    node.deploy()
    by_hand = bind_by_hand(lab, node, node.nics[1])
    changes = lab.journal.records('port', port=by_hand)

    node.attach_vif(nic=node.nics[2])
    node.provision('rebuild')
    assert node.wait_for('active').last_error is None
    assert lab.journal.records('port', port=by_hand) == changes
    assert_wired(lab, node, by_hand)
    assert any(by_hand in note for note in gates.notes(node))

    lab.cloud.baremetal.update_node(node.id, is_automated_clean_enabled=True)
    node.undeploy()
    assert wiring.networks_wired(lab, node)[-1] == {'cleaning'}
    assert_released(lab, node, by_hand)

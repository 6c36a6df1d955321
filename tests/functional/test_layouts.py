"""NICs, networks and power arrangements other than the plainest."""

import time

import pytest

from ironic_neutron_sync.lab.hardware import enrolment
from tests import lab as labs
from tests.functional import gates
from tests.functional import wiring

PXE = labs.Nic()
NO_PXE = labs.Nic(pxe_enabled=False)
BOND = [labs.Nic(portgroup='bond')] * 2


@pytest.mark.every_release
def test_a_portgroup_is_one_wait_that_its_slowest_link_decides(lab):
    node = wiring.deployable(lab, BOND, deploy_interface='direct')
    (vif,) = wiring.vifs(lab, node)
    lab.switch.hold(node.nics[1], network='tenant')
    node.start_deploy()
    parked = node.wait_for('wait call-back', step='wait_for_tenant_ports')
    (waiting,) = gates.logged(lab, node, f'at most for tenant port {vif}')
    assert all(link in waiting for link in node.links)
    assert len(parked.driver_internal_info['neutron_sync']['bindings']) == 1
    lab.switch.release(node.nics[1])
    node.wait_for('active')
    assert wiring.networks_booted(lab, node) == ['provisioning', 'tenant']
    assert wiring.notes(node, '2 of 2 provisioning ports ready')
    assert wiring.notes(node, '1 of 1 tenant ports ready')


def with_virtual_media(lab, nics):
    return wiring.manageable(
        lab,
        nics,
        driver='redfish',
        boot_interface='redfish-virtual-media',
        driver_info={'deploy_iso': enrolment.image(lab.site)},
    )


@pytest.mark.long
def test_virtual_media_waits_for_a_nic_without_pxe(lab):
    node = with_virtual_media(lab, [NO_PXE])
    with wiring.late(lab, node, 'inspection'):
        wiring.inspect(node)
    wiring.await_boot(lab, node, 'inspect wait')
    assert wiring.networks_booted(lab, node) == ['inspection']
    assert lab.machine(node).boot_device == 'cd'
    (port,) = wiring.boot_ports(lab, node)
    assert port.extra_dhcp_opts == []


@pytest.mark.long
def test_virtual_media_fails_if_the_only_nic_with_an_address_does(lab):
    node = with_virtual_media(lab, [PXE, NO_PXE])
    lab.switch.set(node.nics[0], 'refuse')
    wiring.clean(node)
    assert node.nics[0].mac in node.wait_for('clean failed').last_error
    assert wiring.networks_booted(lab, node) == []
    wiring.assert_no_boot_port_is_left(lab, node)


def test_a_smart_nic_is_polled_for_while_the_node_has_power(lab):
    node = wiring.deployable(
        lab, [labs.Nic(smart=True)], deploy_interface='direct'
    )
    lab.switch.hold(node)
    node.start_deploy()
    for network in ('provisioning', 'tenant'):
        bound, *_ = node.wait_until(
            lambda network=network: lab.journal.records(
                'port', node=node, network=network, vif_type='other'
            ),
            f'the {network} binding',
        )
        node.wait_until(
            lambda bound=bound: wiring.reads(lab, bound.port, bound.time)[1:],
            'two reads',
        )
        assert bound['host'] != node.id
        assert lab.machine(node).powered
        assert lab.machine(node).boot_device == 'bios'
        lab.switch.release(node, network=network)
    node.wait_for('active')
    assert wiring.networks_booted(lab, node) == ['provisioning', 'tenant']
    assert gates.woken_by(node) == ['poll', 'poll']
    assert not gates.logged(lab, node, 'Waiting until')


def with_a_running_agent(lab):
    node = wiring.manageable(lab, driver_info={'fast_track': True})
    wiring.clean(node)
    node.wait_for('manageable')
    node.provision('provide')
    node.wait_for('available')
    node.attach_vif()
    assert lab.machine(node).powered
    return node


@pytest.mark.long
def test_a_fast_track_deploy_writes_nothing_before_its_port_is_active(lab):
    node = with_a_running_agent(lab)
    since = time.time()
    with wiring.late(lab, node, 'provisioning'):
        node.start_deploy()
    node.wait_for('active')
    ready, *_ = lab.journal.records(
        'port', node=node, network='provisioning', status='ACTIVE'
    )
    assert wiring.steps_run(lab, node, since)[0].time > ready.time
    assert wiring.networks_booted(lab, node, since) == ['tenant']


@pytest.mark.long
def test_a_fast_track_deploy_fails_on_a_failed_port(lab):
    node = with_a_running_agent(lab)
    since = time.time()
    lab.switch.set(node, 'refuse')
    node.start_deploy()
    assert 'failed to bind' in node.wait_for('deploy failed').last_error
    assert wiring.steps_run(lab, node, since) == []
    wiring.assert_no_boot_port_is_left(lab, node)


@pytest.mark.long
def test_a_node_that_is_never_off_is_reset_only_into_ready_networks(lab):
    node = wiring.deployable(
        lab, deploy_interface='direct', disable_power_off=True
    )
    with wiring.late(lab, node, 'tenant'):
        node.start_deploy()
    node.wait_for('active')
    assert wiring.networks_booted(lab, node) == ['provisioning', 'tenant']
    assert not lab.journal.records('power', node=node, state='off')

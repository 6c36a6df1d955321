"""Boot ports are made by one request each, and none is ever left behind."""

import time

import pytest

from tests import lab as labs
from tests.functional import wiring

PORTS = '/v2.0/ports'


def writes(lab, port, since):
    """Ironic's requests that create a port, or change this one."""
    return [
        record
        for record in lab.journal.records('request', since=since)
        if record['path'] in (PORTS, f'{PORTS}/{port.id}')
        and record['method'] in ('POST', 'PUT')
    ]


@pytest.mark.every_release
@pytest.mark.parametrize('boot', ['ipxe', 'pxe'])
def test_one_request_makes_the_port_with_its_boot_file(lab, boot):
    node = wiring.manageable(lab, boot_interface=boot)
    since = time.time()
    wiring.stop_in_cleaning(lab, node)
    wiring.await_boot(lab, node, 'clean wait')
    (port,) = wiring.boot_ports(lab, node)
    assert any(o['opt_name'].endswith('67') for o in port.extra_dhcp_opts)
    assert [each['method'] for each in writes(lab, port, since)] == ['POST']
    assert not wiring.notes(node, 'DHCP readiness')


def test_a_nic_whose_request_fails_is_left_out_with_a_note(lab):
    node = wiring.manageable(lab, 3)
    lab.faults.fail_port_post(nth=2, status=400)
    wiring.clean(node)
    assert node.wait_for('manageable').last_error is None
    (boot,) = lab.power_ons(node)
    assert [port['status'] for port in boot.ports] == ['ACTIVE'] * 2
    (missing,) = {n.mac for n in node.nics} - {p['mac'] for p in boot.ports}
    (note,) = wiring.notes(node, 'No cleaning port could be created')
    assert missing in note
    assert 'HTTP 400' in note
    wiring.assert_no_boot_port_is_left(lab, node)


def test_a_port_is_removed_if_the_rest_of_the_boot_fails(lab):
    node = wiring.deployable(lab, 2, deploy_interface='direct')
    lab.faults.fail_port_post(nth=2, status=400)
    lab.switch.set(node, 'error', network='provisioning')
    node.start_deploy()
    assert 'went to ERROR' in node.wait_for('deploy failed').last_error
    assert lab.power_ons(node) == []
    wiring.assert_no_boot_port_is_left(lab, node)


def test_when_every_request_fails_the_error_gives_neutrons_answer(lab):
    node = wiring.deployable(lab, 2, deploy_interface='direct')
    lab.faults.add(labs.Fault(status=409, method='POST', path=PORTS))
    node.start_deploy()
    error = node.wait_for('deploy failed').last_error
    assert 'HTTP 409: Failed as asked' in error
    assert all(nic.mac in error for nic in node.nics)
    assert lab.power_ons(node) == []
    wiring.assert_no_boot_port_is_left(lab, node)


def test_a_port_left_by_an_earlier_attempt_is_replaced(lab):
    node = wiring.manageable(lab)
    old = node.create_vif(
        'cleaning',
        mac_address=node.nics[0].mac,
        device_id=node.id,
        device_owner='baremetal:none',
    )
    wiring.stop_in_cleaning(lab, node)
    wiring.await_boot(lab, node, 'clean wait')
    (port,) = wiring.boot_ports(lab, node)
    assert port.id != old
    assert wiring.networks_booted(lab, node) == ['cleaning']

"""Boot ports are made by one request each."""

import time

import pytest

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

"""What a real dnsmasq serves at power-on, behind a slow DHCP agent."""

import pytest

from tests import lab as labs
from tests.functional import wiring
from tests.lab.dhcp import tier

BOOTS = 20
RELOAD_DELAY = 3
BOOT_FILE = 'lab-boot.efi'
PHASES = ('provisioning', 'cleaning')
INTERFACES = ('neutron-sync', 'neutron')


@pytest.fixture(scope='module')
def slow(make_module_lab):
    tier.check()
    lab = make_module_lab(
        mariadb=True,
        rabbitmq=True,
        neutron=tier.NEUTRON_OPTIONS,
        ironic={
            'pxe': {'uefi_ipxe_bootfile_name': BOOT_FILE},
            # Stock Ironic as shipped, with ten seconds between its looks.
            'agent': {'neutron_agent_status_retry_interval': None},
        },
    )
    networks = {name: lab.networks[name] for name in PHASES}
    tier.start(lab, networks, RELOAD_DELAY)
    return lab


def offers(lab, interface):
    """Boot nodes at once, half into each phase, and return their offers."""
    fields = {'network_interface': interface}
    deploying = [
        wiring.deployable(lab, deploy_interface='direct', **fields)
        for _ in range(BOOTS // 2)
    ]
    cleaning = [wiring.manageable(lab, **fields) for _ in range(BOOTS // 2)]
    for deployed, cleaned in zip(deploying, cleaning, strict=True):
        lab.machine(deployed).pause_agent()
        deployed.start_deploy()
        wiring.stop_in_cleaning(lab, cleaned)
    for deployed, cleaned in zip(deploying, cleaning, strict=True):
        deployed.wait_for('wait call-back', step='deploy', timeout=600)
        wiring.await_boot(lab, cleaned, 'clean wait', timeout=600)
    return [offer(lab, node) for node in deploying + cleaning]


def offer(lab, node):
    (record,) = node.wait_until(
        lambda: lab.journal.records('dhcp', node=node), 'the DHCP exchange'
    )
    (port,) = wiring.boot_ports(lab, node)
    assert record['mac'] == node.nics[0].mac
    assert record['address'] in (None, port.fixed_ips[0]['ip_address'])
    # A late question would give the agent time to catch up.
    assert record['lag'] < RELOAD_DELAY / 2
    # Both interfaces wait for ACTIVE. The question is what that proves.
    assert lab.early_power_ons(node) == []
    return record


@pytest.mark.long
@pytest.mark.full
@pytest.mark.timeout(1800)
def test_the_boot_file_is_served_at_power_on_where_stock_races(slow):
    served = {}
    for interface in INTERFACES:
        found = offers(slow, interface)
        served[interface] = sum(o['boot_file'] == BOOT_FILE for o in found)
        print(
            f'{interface}: boot file served at {served[interface]} of '
            f'{len(found)} power-ons, an address at '
            f'{sum(bool(o["address"]) for o in found)}; asked at most '
            f'{max(o["lag"] for o in found):.3f} s after the power-on'
        )
    assert served['neutron-sync'] == BOOTS
    assert served['neutron'] < BOOTS


def test_the_tier_names_all_that_it_lacks(monkeypatch, tmp_path):
    old = tmp_path / 'dnsmasq'
    old.write_text('#!/bin/sh\necho Dnsmasq version 2.90 Copyright 2000\n')
    old.chmod(0o755)
    monkeypatch.setenv('PATH', str(tmp_path))
    monkeypatch.setattr('os.geteuid', lambda: 1000)
    with pytest.raises(labs.LabError) as caught:
        tier.check()
    for lack in ('needs root', 'dnsmasq is 2.90', '.ci/install-dnsmasq'):
        assert lack in str(caught.value)

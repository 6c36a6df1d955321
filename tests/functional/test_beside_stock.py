"""What stock Ironic gets through, the plugin gets through too."""

import time

import pytest

from ironic_neutron_sync.lab.hardware import enrolment
from tests import lab as labs
from tests.functional import cli_helpers
from tests.functional import gates
from tests.functional import parkable
from tests.functional import wiring

INTERFACES = ('neutron', 'neutron-sync')
SETUP_DELAY = 20
SLOW_SWITCH = 12
# A port that is this late outlasts several of stock's looks at it.
LATE = 25
STATIC_ADDRESS = {
    'links': [
        {
            'id': 'eth1',
            'type': 'phy',
            'ethernet_mac_address': '52:54:00:00:00:02',
        }
    ],
    'networks': [
        {
            'id': 'static',
            'network_id': 'static',
            'type': 'ipv4',
            'link': 'eth1',
            'ip_address': '192.0.2.7',
            'netmask': '255.255.255.0',
            'routes': [],
        }
    ],
    'services': [],
}


@pytest.fixture
def setup_delay(lab):
    lab.ironic_conf.update({'neutron': {'port_setup_delay': SETUP_DELAY}})
    lab.ironic.restart()
    yield
    lab.ironic_conf.update({'neutron': {'port_setup_delay': None}})
    lab.ironic.restart()


def await_binding(lab, node):
    node.wait_until(
        lambda: lab.journal.records('port', node=node, vif_type='other'),
        'the binding',
    )


def test_a_stock_interface_in_instance_info_still_waits(lab):
    override = {'network_interface': 'neutron'}
    stock, ours = pair = [
        wiring.deployable(lab, network_interface=name, instance_info=override)
        for name in INTERFACES
    ]
    for node in pair:
        lab.switch.hold(node)
        node.start_deploy()
    await_binding(lab, stock)
    parked = parkable.await_parking(lab, ours, parkable.RAMDISK_DEPLOY)
    status = cli_helpers.runner(lab)('status', ours.name)
    assert status.column('Node', 'Port') == {ours.name: parked.port}
    for node in pair:
        assert lab.power_ons(node) == []
        lab.switch.release(node)
    for node in pair:
        node.wait_for('active')
        assert gates.boots(lab, node) == ['tenant']


@pytest.mark.long
def test_a_wait_in_place_finishes_across_a_sighup(lab):
    pair = [
        wiring.deployable(
            lab, network_interface=name, driver_info=gates.IN_PLACE
        )
        for name in INTERFACES
    ]
    for node in pair:
        lab.switch.set(node, 'held')
        node.start_deploy()
    for node in pair:
        await_binding(lab, node)
        assert node.get().reservation
    for node in pair:
        lab.switch.set(node, delay=LATE)
    gates.reload(lab)
    for node in pair:
        assert node.wait_for('active').last_error is None
        assert gates.boots(lab, node) == ['tenant']


def seen_parked(lab, node):
    """The moments at which a node was unlocked at its gate, until it boots."""
    moments = []

    def booted():
        moment, record = time.time(), node.get()
        step = (record.deploy_step or {}).get('step')
        if step == gates.step('provisioning') and not record.reservation:
            moments.append(moment)
        return lab.power_ons(node)

    node.wait_until(booted, 'the boot')
    return moments


@pytest.mark.long
def test_the_port_setup_delay_counts_from_active(lab, setup_delay):
    _, ours = pair = [
        wiring.deployable(
            lab, network_interface=name, deploy_interface='direct'
        )
        for name in INTERFACES
    ]
    for node in pair:
        lab.switch.set(node, delay=SLOW_SWITCH, network='provisioning')
        lab.machine(node).pause_agent()
        node.start_deploy()
    parked_at = seen_parked(lab, ours)
    for node in pair:
        node.wait_for(gates.WAITING, step='deploy')
        (boot,) = lab.power_ons(node)
        (port,) = boot.ports
        assert port['status'] == 'ACTIVE'
        assert boot.time >= port.time + SETUP_DELAY
    # A delay that was slept through under the lock would end this at ACTIVE.
    (active,) = lab.power_ons(ours)[0].ports
    assert parked_at[-1] > active.time + SETUP_DELAY / 4


def test_virtual_media_boots_on_a_nic_with_a_static_address(lab):
    nics = [labs.Nic(linked=False), labs.Nic(pxe_enabled=False)]
    _, ours = pair = [
        wiring.manageable(
            lab,
            nics,
            network_interface=name,
            driver='redfish',
            boot_interface='redfish-virtual-media',
            driver_info={'deploy_iso': enrolment.image(lab.site)},
            network_data=STATIC_ADDRESS,
        )
        for name in INTERFACES
    ]
    for node in pair:
        wiring.stop_in_cleaning(lab, node)
    for node in pair:
        wiring.await_boot(lab, node, 'clean wait')
        (boot,) = lab.power_ons(node)
        assert [(port['mac'], port['status']) for port in boot.ports] == [
            (node.nics[1].mac, 'ACTIVE')
        ]
    assert any(ours.nics[0].mac in note for note in gates.notes(ours))

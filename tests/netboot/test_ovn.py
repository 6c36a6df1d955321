"""A real guest boots from OVN's DHCP, while its gateway is slow with flows."""

import pytest

from tests import lab as labs
from tests.lab.ovn import trials
from tests.netboot import evidence


@pytest.fixture
def lab(tmp_path_factory):
    settings = labs.Settings(
        netboot=True,
        generic_switches=1,
        ovn_gateways=1,
        ovn_barrier='increment',
        thrifty=True,
        directory=tmp_path_factory.mktemp('lab'),
    )
    with labs.Lab(settings) as running:
        running.rack.cable_to(running.ovn)
        yield running


@pytest.mark.long
def test_a_guest_waits_for_the_flows_and_boots_where_stock_fails(lab):
    """A ramdisk deploy boots from the tenant's port, which exists already."""
    ours, stock = guests = [
        lab.rack.enroll(network_interface=name, deploy_interface='ramdisk')
        for name in ('neutron-sync', 'neutron')
    ]
    for guest in guests:
        guest.node.wait_for('manageable')
        guest.node.provision('provide')
    for guest in guests:
        guest.node.wait_for('available')
        guest.node.attach_vif()
    lab.ovn.settle()

    with trials.flows_held(lab.ovn):
        for guest in guests:
            guest.node.start_deploy()
        assert not stock.await_boot()
        ours.await_active_port()
        assert lab.power_ons(ours.node) == []

    evidence.assert_booted_on(lab, ours, 'tenant')
    ours.node.wait_for('active')
    # Stock's guest lacked only the flows.
    stock.reset()
    evidence.assert_booted_on(lab, stock, 'tenant')

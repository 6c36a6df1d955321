"""Real guests boot from OVN's DHCP, while its gateway is slow with flows."""

import pytest

from tests import lab as labs
from tests.lab.ovn import trials
from tests.netboot import evidence
from tests.netboot import lost_boots


@pytest.fixture(scope='module')
def lab(tmp_path_factory):
    settings = labs.Settings(
        netboot=True,
        generic_switches=1,
        ovn_gateways=1,
        ironic=lost_boots.OPTIONS,
        thrifty=True,
        directory=tmp_path_factory.mktemp('lab'),
    )
    with labs.Lab(settings) as running:
        running.rack.cable_to(running.ovn)
        yield running


@pytest.mark.long
def test_a_guest_waits_for_the_flows_and_boots_where_stock_fails(lab):
    """A ramdisk deploy boots from the tenant's port, which exists already."""
    lab.ovn.set_barrier('increment')
    (ours,), (stock,) = lost_boots.enroll(lab, 1, deploy_interface='ramdisk')
    guests = [ours, stock]
    lost_boots.make_deployable(guests)
    lab.ovn.settle()

    with trials.flows_held(lab.ovn):
        for guest in guests:
            guest.node.start_deploy()
        assert not stock.await_boot()
        ours.await_active_port()
        assert lab.power_ons(ours.node) == []

    evidence.assert_booted_on(lab, ours, 'tenant')
    ours.node.wait_for('active')
    assert len(lab.power_ons(ours.node)) == 1
    # Stock's guest lacked only the flows.
    stock.reset()
    evidence.assert_booted_on(lab, stock, 'tenant')


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_without_the_proof_the_lost_boot_is_repeated(lab, count):
    lab.ovn.set_barrier(None)
    ours, stock = lost_boots.enroll(lab, count, deploy_interface='ramdisk')
    lost_boots.make_deployable(ours + stock)
    lab.ovn.settle()
    with trials.flows_held(lab.ovn):
        lost_boots.deploy_in_vain(ours + stock)
    lost_boots.judge_ramdisk_deploys(lab, ours, stock)

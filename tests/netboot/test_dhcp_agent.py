"""Real guests behind Neutron's DHCP agent: it is paused, or a VLAN is lost.

The tests share one lab. The last two leave it with a timeout for boots.
"""

import contextlib

import pytest

from tests import lab as labs
from tests.functional import wiring
from tests.lab import faults
from tests.lab.dhcp import tier
from tests.netboot import evidence
from tests.netboot import lost_boots


@pytest.fixture(scope='module')
def lab(tmp_path_factory):
    tier.check()
    settings = labs.Settings(
        netboot=True,
        generic_switches=1,
        mariadb=True,
        rabbitmq=True,
        thrifty=True,
        neutron=tier.NEUTRON_OPTIONS,
        directory=tmp_path_factory.mktemp('lab'),
    )
    with labs.Lab(settings) as running:
        running.rack.start_dhcp_agent()
        yield running


@pytest.fixture(scope='module')
def impatient(lab):
    lab.ironic_conf.update(lost_boots.OPTIONS)
    lab.ironic.restart()
    return lab


@contextlib.contextmanager
def cleaning_with_the_agent_paused(lab, guests):
    """Pause the agent once every port is ACTIVE, to the end of the block.

    One agent serves all the guests, so those that are ahead wait for the last:
    until the pause, no DHCP option is changed and no firmware starts.
    """
    updates = labs.Fault(
        stall=True, method='PUT', path=faults.PORTS, body='extra_dhcp_opts'
    )
    with contextlib.ExitStack() as pause:
        with lab.rack.long_self_test(), lab.faults.add(updates):
            for guest in guests:
                wiring.clean(guest.node)
            for guest in guests:
                guest.await_active_port()
            pause.enter_context(tier.agent_paused(lab))
        yield


def reset_until_booted(lab, guests):
    def all_boot():
        failed = [guest for guest in guests if not guest.await_boot()]
        for guest in failed:
            guest.reset()
        return not failed

    lab.wait_until(all_boot, 'the agent to catch up', timeout=300)


@pytest.mark.timeout(1800)
def test_guests_boot_while_the_agent_is_paused_where_stock_fails(lab, count):
    ours, stock = lost_boots.enroll(lab, count)
    for guest in ours + stock:
        guest.node.wait_for('manageable')

    with cleaning_with_the_agent_paused(lab, ours + stock):
        booted = [
            sum(bool(guest.await_boot()) for guest in guests)
            for guests in (ours, stock)
        ]
    for name, number in zip(lost_boots.INTERFACES, booted, strict=True):
        print(f'{name}: {number} of {count} guests booted')
    assert booted == [count, 0]

    for guest in ours:
        evidence.assert_booted_on(lab, guest, 'cleaning')
        lab.machine(guest.node).resume_agent()
    # Stock's guests lacked only the boot file: with the agent back, they boot.
    reset_until_booted(lab, stock)
    for guest in stock:
        evidence.assert_booted_on(lab, guest, 'cleaning')
        lab.machine(guest.node).resume_agent()
    for guest in ours:
        assert (
            guest.node.wait_for('manageable', timeout=600).last_error is None
        )
        assert guest.vlan is None


def deploy_with_the_agent_paused(lab, guests):
    lost_boots.make_deployable(guests)
    for guest in guests:
        tier.await_known(lab, 'tenant', guest.node.nics[0].mac)
    with tier.agent_paused(lab):
        lost_boots.deploy_in_vain(guests)


def test_a_node_with_a_timeout_of_its_own_is_booted_again(lab):
    """CI's trial. Ironic's own option cannot be as short as this."""
    guest = lab.rack.enroll(
        deploy_interface='ramdisk',
        driver_info={'neutron_sync_boot_timeout': 15},
    )
    deploy_with_the_agent_paused(lab, [guest])
    lost_boots.await_second_boots(lab, [guest], 'tenant')
    lost_boots.assert_recovered(lab, guest, 'active')


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_a_lost_ramdisk_boot_is_repeated_where_stock_says_active(
    impatient, count
):
    lab = impatient
    ours, stock = lost_boots.enroll(lab, count, deploy_interface='ramdisk')
    deploy_with_the_agent_paused(lab, ours + stock)
    lost_boots.judge_ramdisk_deploys(lab, ours, stock)


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_a_lost_vlan_is_set_again_where_stock_only_reboots(impatient, count):
    lab = impatient
    ours, stock = lost_boots.enroll(lab, count)
    for guest in ours + stock:
        guest.node.wait_for('manageable')

    with lab.rack.long_self_test():
        for guest in ours + stock:
            wiring.clean(guest.node)
        for guest in ours + stock:
            guest.await_power_on()
            assert guest.vlan == lab.rack.vlan('cleaning')
            guest.lose_vlan()

    lost_boots.await_second_boots(lab, ours, 'cleaning')
    for guest in stock:
        guest.await_power_on(2)
        guest.await_boot()
    assert lost_boots.tally(lab, ours, stock) == [count, 0]
    assert [guest.vlan for guest in stock] == [None] * count
    for guest in ours:
        lost_boots.assert_recovered(lab, guest, 'manageable')

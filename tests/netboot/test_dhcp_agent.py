"""Real guests boot while Neutron's DHCP agent is paused."""

import contextlib

import pytest

from tests import lab as labs
from tests.functional import wiring
from tests.lab import faults
from tests.lab.dhcp import tier
from tests.netboot import evidence

INTERFACES = ('neutron-sync', 'neutron')


@pytest.fixture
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
        yield running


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
def test_guests_boot_while_the_agent_is_paused_where_stock_fails(lab, request):
    count = request.config.getoption('trials')
    ours, stock = (
        [lab.rack.enroll(network_interface=name) for _ in range(count)]
        for name in INTERFACES
    )
    lab.rack.start_dhcp_agent('cleaning')
    for guest in ours + stock:
        guest.node.wait_for('manageable')

    with cleaning_with_the_agent_paused(lab, ours + stock):
        booted = [
            sum(bool(guest.await_boot()) for guest in guests)
            for guests in (ours, stock)
        ]
    for name, number in zip(INTERFACES, booted, strict=True):
        print(f'{name}: {number} of {count} guests booted')
    assert booted == [count, 0]

    for guest in ours:
        evidence.assert_booted_on(lab, guest, 'cleaning')
        lab.machine(guest.node).resume_agent()
    # Stock's guests lacked only the boot file: with the agent back, they boot.
    reset_until_booted(lab, stock)
    for guest in stock:
        evidence.assert_booted_on(lab, guest, 'cleaning')
    for guest in ours:
        assert (
            guest.node.wait_for('manageable', timeout=600).last_error is None
        )
        assert guest.vlan is None

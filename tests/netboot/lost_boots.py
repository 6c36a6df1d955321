"""Guests that lose their first boot, with the plugin and with stock."""

import statistics
import time

from ironic_neutron_sync.model import boot_summary
from tests.netboot import evidence

INTERFACES = ('neutron-sync', 'neutron')

# The shortest that Ironic allows, and the period of the plugin's own look.
_TIMEOUT, _PERIOD = 60, 10
OPTIONS = {
    'neutron_sync': {'boot_timeout': _TIMEOUT},
    'pxe': {
        'boot_retry_timeout': _TIMEOUT,
        'boot_retry_check_interval': _PERIOD,
    },
}


def enroll(lab, count, **fields):
    """Our guests, and stock's."""
    return [
        [
            lab.rack.enroll(network_interface=name, **fields)
            for _ in range(count)
        ]
        for name in INTERFACES
    ]


def make_deployable(guests):
    vifs = [guest.node.create_vif() for guest in guests]
    for guest in guests:
        guest.node.wait_for('manageable')
        guest.node.provision('provide')
    for guest, vif in zip(guests, vifs, strict=True):
        guest.node.wait_for('available')
        guest.node.attach_vif(vif)


def deploy_in_vain(guests):
    """Under a fault: until each guest's firmware has given up."""
    for guest in guests:
        guest.node.start_deploy()
    for guest in guests:
        assert not guest.await_boot()


def await_second_boots(lab, guests, network):
    """Let the simulated agent speak for each guest as soon as it reports."""
    pending = set(guests)

    def all_ended():
        for guest in list(pending):
            if guest.report:
                evidence.assert_booted_on(lab, guest, network)
                lab.machine(guest.node).resume_agent()
                pending.remove(guest)
            elif len(lab.power_ons(guest.node)) > 1 and guest.gave_up:
                pending.remove(guest)
        return not pending

    lab.wait_until(all_ended, 'the second boots', timeout=600)


def tally(lab, *groups):
    """Print the figures, and return how many of each group have booted."""
    counts = []
    for name, guests in zip(INTERFACES, groups, strict=True):
        ons = {guest: lab.power_ons(guest.node) for guest in guests}
        took = [g.report.time - ons[g][0].time for g in guests if g.report]
        counts.append(len(took))
        print(
            f'{name}: {len(took)} of {len(guests)} guests booted; '
            f'power-ons: {[len(each) for each in ons.values()]}'
        )
        if took:
            print(
                f'  first power-on to report: {statistics.median(took):.0f} s '
                f'({min(took):.0f} to {max(took):.0f})'
            )
    return counts


def assert_recovered(lab, guest, state):
    """The guest booted at its second try, and history says the same."""
    assert guest.report, guest.console
    assert guest.node.wait_for(state, timeout=600).last_error is None
    _, second = lab.power_ons(guest.node)
    assert guest.report.time > second.time
    entries = [
        boot_summary.parse(entry['event'])
        for entry in guest.node.history()
        if entry['event_type'] == boot_summary.EVENT_TYPE
    ]
    assert [(each.outcome, each.script) for each in entries] == [
        ('repeated', 'unread'),
        ('booted', 'read'),
    ]


def judge_ramdisk_deploys(lab, ours, stock):
    await_second_boots(lab, ours, 'tenant')
    last = max(lab.power_ons(guest.node)[0].time for guest in stock)
    lab.wait_until(
        lambda: time.time() > last + _TIMEOUT + 3 * _PERIOD,
        "the time for Ironic's own retry to pass",
    )
    assert tally(lab, ours, stock) == [len(ours), 0]
    for guest in ours:
        assert_recovered(lab, guest, 'active')
    # Stock's guests lacked only another boot.
    for guest in stock:
        assert guest.node.get().provision_state == 'active'
        assert len(lab.power_ons(guest.node)) == 1
        guest.reset()
    for guest in stock:
        evidence.assert_booted_on(lab, guest, 'tenant')

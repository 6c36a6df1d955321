"""The proof's increments, as a quiet hypervisor and its VMs feel them."""

import time

import pytest

from tests.lab.ovn import trials

pytestmark = [pytest.mark.ovn, pytest.mark.long]


@pytest.fixture(scope='module')
def lab(make_module_lab):
    lab = make_module_lab(
        ovn_gateways=1,
        ovn_barrier='increment',
        thrifty=True,
        ironic=trials.OPTIONS,
        # So long that no test runs out of it.
        neutron={'DEFAULT': {'agent_down_time': 3600}},
    )
    lab.ovn.start_firmware()
    return lab


def answer(lab, chassis):
    return int(lab.ovn.sbctl('get', 'Chassis_Private', chassis.name, 'nb_cfg'))


def backdate_answer(lab, chassis):
    """As if nothing had been asked of the chassis for a day."""
    row = 'set', 'Chassis_Private', chassis.name
    last, then = answer(lab, chassis), int(time.time()) - 86400
    # Neutron takes the time anew only when the counter changes.
    for value in last - 1, last:
        lab.ovn.sbctl(*row, f'nb_cfg={value}', f'nb_cfg_timestamp={then}000')

    def seen():
        agent = lab.cloud.network.get_agent(chassis.name)
        day = time.strftime('%Y-%m-%d', time.gmtime(then))
        return agent.last_heartbeat_at.startswith(day)

    lab.wait_until(seen, 'Neutron to see the old answer')


def bind_vm_port(lab, chassis):
    return lab.cloud.network.create_port(
        network_id=lab.networks['tenant'],
        device_owner='compute:nova',
        binding_host_id=f'{chassis.name}.lab',
    ).binding_vif_type


def test_a_quiet_hypervisor_that_is_slow_to_answer_stays_alive(lab):
    hypervisor = lab.ovn.add_chassis('compute', gateway=False)
    lab.ovn.settle()
    trial = trials.enroll(lab, 'cleaning')
    before = lab.ovn.nb_cfg()
    with hypervisor.south.held():
        backdate_answer(lab, hypervisor)
        trial.start()
        trial.node.wait_until(
            lambda: answer(lab, lab.ovn.chassis['gw1']) > before,
            'the first round',
        )
        # The second increment would follow within milliseconds.
        trials.await_standstill(lab, [trial.node], 0)
        assert bind_vm_port(lab, hypervisor) == 'ovs'
        # A listing makes Neutron increment, unless it knows that we just did.
        (agent,) = lab.cloud.network.agents(host='compute.lab')
        assert agent.is_alive
        assert lab.ovn.nb_cfg() == before + 1
        assert answer(lab, hypervisor) == before
        assert lab.power_ons(trial.node) == []
    assert trials.is_right(trials.exchange(lab, trial.node))

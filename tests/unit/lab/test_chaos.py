"""The chaos run's judge, on records made to show each outcome."""

import pytest

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.chaos import __main__ as command
from ironic_neutron_sync.lab.chaos import plan
from ironic_neutron_sync.lab.chaos import states
from ironic_neutron_sync.lab.chaos import verdict

Outcome = verdict.Outcome
NODE = 'node'
REFUSED = 'Failed to prepare to deploy: Unable to establish connection to ...'


def port(time, network, status, change='update'):
    data = {
        'change': change,
        'status': status,
        'vif_type': 'other',
        'host': NODE,
        'network': network,
        'links': ['leaf-1 Ethernet1/1'],
        'admin_state_up': True,
    }
    return journal.Record(time, 'port', NODE, f'{network}-port', data)


def boot(time):
    data = {'state': 'on', 'device': 'pxe'}
    return journal.Record(time, 'power', NODE, None, data)


AT_FIRST_GATE = [port(1, 'provisioning', 'DOWN')]
RAMDISK = [*AT_FIRST_GATE, port(20, 'provisioning', 'ACTIVE'), boot(21)]
AT_SECOND_GATE = [
    *RAMDISK,
    port(30, 'provisioning', 'DOWN', 'delete'),
    port(31, 'tenant', 'DOWN'),
]
WHOLE = [*AT_SECOND_GATE, port(50, 'tenant', 'ACTIVE'), boot(51)]

ACTIVE = states.State('active')


def failed(time, error=REFUSED):
    return states.State('deploy failed', time, error=error)


def stop(began, **hit):
    return verdict.Strike(plan.Outage.NEUTRON_STOPPED, began, began + 5, **hit)


def kill(began, **hit):
    return verdict.Strike(plan.Outage.RESTART, began, began + 5, **hit)


def outcome(final, records, *strikes):
    return verdict.outcomes({NODE: final}, records, strikes)[NODE]


def test_a_deploy_that_outlives_outages_at_both_gates_passes():
    strikes = stop(5, parked={NODE}), kill(40, parked={NODE})
    assert outcome(ACTIVE, WHOLE, *strikes) is Outcome.DEPLOYED


@pytest.mark.parametrize('records', [[], AT_FIRST_GATE, AT_SECOND_GATE])
@pytest.mark.parametrize('final', [ACTIVE, failed(41)])
def test_a_boot_before_active_is_caught_whatever_followed(records, final):
    excuse = kill(40, mid_step={NODE})
    assert outcome(final, [*records, boot(35)], excuse) is Outcome.EARLY


@pytest.mark.parametrize('records', [RAMDISK, WHOLE])
def test_a_second_boot_on_one_network_is_caught(records):
    assert outcome(ACTIVE, [*records, boot(60)]) is Outcome.TWICE


def test_a_gate_passed_twice_is_caught_though_the_node_booted_once():
    found = verdict.outcomes({NODE: ACTIVE}, WHOLE, [], reopened=[NODE])
    assert found == {NODE: Outcome.TWICE}


@pytest.mark.parametrize(
    ('interface', 'expected'),
    [('flat-sync', Outcome.DEPLOYED), ('neutron-sync', Outcome.EARLY)],
)
def test_only_a_flat_node_may_boot_on_a_vif_with_no_link(interface, expected):
    node = journal.Record(
        0, 'node', NODE, None, {'network_interface': interface}
    )
    vif = port(40, 'tenant', 'DOWN')
    vif.data.update(vif_type='binding_failed', links=[])
    assert outcome(ACTIVE, [node, *AT_SECOND_GATE, vif, boot(51)]) is expected


@pytest.mark.parametrize(
    'final',
    [
        states.State('wait call-back', gate='tenant'),
        states.State('wait call-back'),
        states.State('deploying'),
        states.State('available'),
        states.State('deploy failed', locked_by='conductor'),
    ],
)
def test_a_node_that_did_not_come_to_rest_is_caught(final):
    excuse = kill(40, mid_step={NODE})
    assert outcome(final, AT_SECOND_GATE, excuse) is Outcome.STUCK


@pytest.mark.parametrize('strike', [stop, kill])
def test_an_outage_is_no_excuse_for_a_node_that_was_parked(strike):
    hit = strike(40, parked={NODE})
    assert outcome(failed(42), AT_SECOND_GATE, hit) is Outcome.LOST


def test_an_outage_is_no_excuse_for_a_failed_gate():
    final = failed(42, 'Deploy step network.wait_for_tenant_ports failed')
    assert outcome(final, AT_SECOND_GATE, stop(40)) is Outcome.LOST


def test_a_kill_excuses_only_the_nodes_that_it_caught_mid_step():
    caught, spared = kill(25, mid_step={NODE}), kill(25, mid_step={'other'})
    assert outcome(failed(26), RAMDISK, caught) is Outcome.KILLED_MID_STEP
    assert outcome(failed(26), RAMDISK, spared) is Outcome.UNEXPLAINED


def test_a_node_that_has_left_its_gate_can_lose_neutron():
    strikes = stop(5, parked={NODE}), stop(25)
    assert outcome(failed(26), RAMDISK, *strikes) is Outcome.NEUTRON_AWAY


@pytest.mark.parametrize(
    'final',
    [
        failed(24),
        failed(31 + verdict.AFTERMATH),
        failed(26, 'IPMI failed'),
        failed(26, "deploy.switch_to_tenant_network failed: 'port_id'"),
    ],
    ids=['before', 'long after', 'another cause', 'a bug in a hook'],
)
def test_neutrons_absence_excuses_nothing_else(final):
    assert outcome(final, RAMDISK, stop(25)) is Outcome.UNEXPLAINED


def test_an_active_node_that_never_booted_is_caught():
    assert outcome(ACTIVE, AT_SECOND_GATE) is Outcome.UNEXPLAINED


def test_only_success_and_the_two_excuses_are_no_violation():
    assert {each for each in Outcome if not each.violation} == {
        Outcome.DEPLOYED,
        Outcome.KILLED_MID_STEP,
        Outcome.NEUTRON_AWAY,
    }


@pytest.mark.parametrize('deploys', [1, 4, 12, 200, 1001])
def test_a_plan_has_the_deploys_asked_for_and_a_target_a_round(deploys):
    rounds = plan.rounds(deploys, seed=1)
    assert sum(len(each.deploys) for each in rounds) == deploys
    assert all(any(d.target for d in each.deploys) for each in rounds)
    assert len({each.outage for each in rounds}) == min(deploys, 4)


def test_the_seed_decides_the_plan():
    assert plan.rounds(200, 1) == plan.rounds(200, 1) != plan.rounds(200, 2)


@pytest.mark.parametrize('deploys', ['0', '-3', 'many'])
def test_a_bad_number_of_deploys_is_refused_by_name(deploys, capsys):
    with pytest.raises(SystemExit):
        command.main(['--deploys', deploys])
    assert '--deploys' in capsys.readouterr().err.splitlines()[-1]

"""The chaos run's judge, on records made to show each outcome."""

import pytest

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import judge
from ironic_neutron_sync.lab.hardware import flakes
from ironic_neutron_sync.lab.hardware import switch
from tests.lab.chaos import __main__ as command
from tests.lab.chaos import facts
from tests.lab.chaos import links
from tests.lab.chaos import plan
from tests.lab.chaos import verdict

Kind = plan.Kind
Outcome = verdict.Outcome
NODE = 'node'
VIF = 'tenant-port'


def port(time, network, status, name=None, nic=1, node=NODE, **more):
    data = {
        'change': 'update',
        'status': status,
        'vif_type': 'other',
        'host': node,
        'network': network,
        'links': [f'leaf-1 Ethernet1/{nic}'],
        'admin_state_up': True,
    }
    name = name or f'{network}-port'
    return journal.LabRecord(time, 'port', node, name, data | more)


def boot(time):
    data = {'state': 'on', 'device': 'pxe'}
    return journal.LabRecord(time, 'power', NODE, None, data)


def dropped(time, path=f'/v2.0/ports/{VIF}'):
    data = {'faulted': True, 'path': path}
    return journal.LabRecord(time, 'request', None, None, data)


AT_FIRST_GATE = [port(1, 'provisioning', 'DOWN')]
RAMDISK = [*AT_FIRST_GATE, port(20, 'provisioning', 'ACTIVE'), boot(21)]
AT_SECOND_GATE = [
    *RAMDISK,
    port(30, 'provisioning', 'DOWN', change='delete'),
    port(31, 'tenant', 'DOWN'),
]
WHOLE = [*AT_SECOND_GATE, port(50, 'tenant', 'ACTIVE'), boot(51)]
WIRED = [port(1, 'tenant', 'ACTIVE')]


def operation(kind=Kind.DEPLOY, **fields):
    boots = ('provisioning', 'tenant') if kind is Kind.DEPLOY else ()
    usual = {'boots': boots, 'began': 0, 'ended': 100, 'vifs': (VIF,)}
    return facts.Operation(node=NODE, kind=kind, **usual | fields)


def stop(began, **hit):
    return facts.Strike(plan.Outage.NEUTRON_STOPPED, began, began + 5, **hit)


def kill(began, **hit):
    return facts.Strike(plan.Outage.RESTART, began, began + 5, **hit)


def outcome(done, records, *strikes, **more):
    records = sorted(records, key=lambda record: record.time)
    run = facts.Facts(
        operations=[done], records=records, strikes=strikes, **more
    )
    return verdict.outcomes(run)[done]


def test_a_deploy_that_outlives_outages_at_both_gates_passes():
    strikes = stop(5, parked={NODE}), kill(40, parked={NODE})
    assert outcome(operation(), WHOLE, *strikes) is Outcome.DONE


@pytest.mark.parametrize('records', [[], AT_FIRST_GATE, AT_SECOND_GATE])
@pytest.mark.parametrize('failed', [None, 'deploy failed'])
def test_a_boot_before_active_is_caught_whatever_followed(records, failed):
    deploy, excuse = operation(failed=failed), kill(40, mid_step={NODE})
    assert outcome(deploy, [*records, boot(35)], excuse) is Outcome.EARLY


def test_a_tenant_boot_needs_every_vif():
    deploy = operation(vifs=(VIF, 'never bound'))
    assert outcome(deploy, WHOLE) is Outcome.EARLY


@pytest.mark.parametrize(
    ('interface', 'early'), [('flat-sync', False), ('neutron-sync', True)]
)
def test_only_a_flat_node_may_boot_on_a_vif_with_no_link(interface, early):
    data = {'network_interface': interface}
    node = journal.LabRecord(0, 'node', NODE, None, data)
    vif = port(1, 'tenant', 'DOWN', vif_type='binding_failed', links=[])
    (found,) = judge.power_ons([node, vif, boot(2)])
    assert found.early is early


@pytest.mark.parametrize('status', ['ACTIVE', 'DOWN'])
@pytest.mark.parametrize(
    ('time', 'network'), [(0, 'tenant'), (40, 'tenant'), (40, 'cleaning')]
)
def test_another_tenants_or_phases_port_is_caught(time, network, status):
    stale = port(time, network, status, 'stale', nic=2)
    assert outcome(operation(), [stale, *WHOLE]) is Outcome.TWO_NETWORKS


def test_a_port_that_was_unbound_in_time_is_no_second_network():
    bound = port(0, 'tenant', 'ACTIVE', 'stale')
    unbound = port(19, 'tenant', 'DOWN', 'stale', host='')
    assert outcome(operation(), [bound, unbound, *WHOLE]) is Outcome.DONE


def test_a_vifs_host_only_binding_is_no_second_network():
    early = port(0, 'tenant', 'DOWN', vif_type='binding_failed', links=[])
    assert outcome(operation(), [early, *WHOLE]) is Outcome.DONE


def test_two_boot_ports_on_one_nic_are_caught():
    twin = port(2, 'provisioning', 'ACTIVE', 'twin')
    assert outcome(operation(), [twin, *RAMDISK]) is Outcome.DOUBLED


def test_a_boot_too_many_is_caught():
    assert outcome(operation(), [*WHOLE, boot(60)]) is Outcome.TWICE


def test_a_gate_passed_twice_is_caught_though_the_node_booted_once():
    history = {NODE: [(t, '1 of 1 tenant ports ready') for t in (50, 52)]}
    assert outcome(operation(), WHOLE, history=history) is Outcome.TWICE


def test_the_other_entries_of_a_hold_are_no_second_pass():
    entries = (
        'The wait took 2.0 s in all, and passed (1 try). Data: {}',
        '1 of 1 tenant ports ready after 2.0 s.',
        'DHCP readiness is not proven: no proof is configured.',
        'Powered on 3.0 s after the tenant hold began. Data: {}',
    )
    history = {NODE: list(enumerate(entries, 50))}
    assert outcome(operation(), WHOLE, history=history) is Outcome.DONE


def test_a_success_without_its_boot_is_caught():
    assert outcome(operation(), AT_SECOND_GATE) is Outcome.UNEXPLAINED


def test_nothing_excuses_a_stuck_node():
    excuse = kill(40, mid_step={NODE})
    assert outcome(operation(stuck=True), RAMDISK, excuse) is Outcome.STUCK


@pytest.mark.parametrize(
    ('strike', 'expected'),
    [
        (kill(25, mid_step={NODE}), Outcome.KILLED_MID_STEP),
        (kill(25, mid_step={'other'}), Outcome.LOST),
        (kill(200, mid_step={NODE}), Outcome.LOST),
        (kill(25, parked={NODE}), Outcome.LOST),
        (stop(25), Outcome.LOST),
    ],
)
def test_only_a_kill_mid_step_excuses_a_failed_deploy(strike, expected):
    deploy = operation(failed='deploy failed')
    assert outcome(deploy, [*RAMDISK, dropped(25)], strike) is expected


@pytest.mark.parametrize(
    ('failed', 'fault', 'expected'),
    [
        ('error', dropped(5), Outcome.TRIED_ONCE),
        ('error', dropped(200), Outcome.LOST),
        ('error', dropped(5, '/v2.0/ports/theirs'), Outcome.LOST),
        ('clean failed', dropped(5), Outcome.LOST),
    ],
)
def test_an_undeploy_may_fail_by_a_fault_of_its_own(failed, fault, expected):
    theirs = port(1, 'tenant', 'ACTIVE', 'theirs', node='other')
    undeploy = operation(Kind.UNDEPLOY, failed=failed)
    assert outcome(undeploy, [*WIRED, theirs, fault]) is expected


@pytest.mark.parametrize(
    ('strike', 'expected'),
    [
        (stop(8), Outcome.REPEATED),
        (kill(8), Outcome.REPEATED),
        (stop(50), Outcome.UNEXPLAINED),
        (kill(50), Outcome.UNEXPLAINED),
    ],
)
def test_a_refusal_needs_a_fault_at_that_time(strike, expected):
    attach = operation(Kind.ATTACH, refusals=[facts.Refusal(10, 11, '500')])
    assert outcome(attach, WIRED, strike) is expected


def test_an_attach_that_answers_before_active_is_caught():
    records = [port(1, 'tenant', 'DOWN'), port(101, 'tenant', 'ACTIVE')]
    assert outcome(operation(Kind.ATTACH), records) is Outcome.EARLY


def test_a_detach_that_leaves_its_port_bound_is_caught():
    assert outcome(operation(Kind.DETACH), WIRED) is Outcome.TWO_NETWORKS


def test_a_power_on_between_operations_is_caught():
    run = facts.Facts(operations=[operation()], records=[*WHOLE, boot(101)])
    assert [each.time for each in verdict.stray_power_ons(run)] == [101]


def test_only_a_tenants_unwired_port_may_be_left():
    ports = [
        {'name': name, 'binding:vif_type': vif_type}
        for name in ('vif', '')
        for vif_type in ('unbound', 'other')
    ]
    run = facts.Facts(operations=[], records=[], ports=ports)
    assert verdict.ports_left(run) == ports[1:]


def test_only_success_and_the_four_excuses_are_no_violation():
    assert {each for each in Outcome if not each.violation} == {
        Outcome.DONE,
        Outcome.REPEATED,
        Outcome.KILLED_MID_STEP,
        Outcome.TRIED_ONCE,
        Outcome.HELD_BACK,
    }


LINK, SECOND_LINK = LINKS = 'leaf-1 Ethernet1/1', 'leaf-1 Ethernet1/2'


def vlan(time, network, link=LINK, by=VIF):
    data = {'link': link, 'network': network}
    return journal.LabRecord(time, 'link', None, by, data)


def refused(time, why, action='unplug', link=SECOND_LINK):
    data = {'link': link, 'action': action, 'refused': why}
    return journal.LabRecord(time, 'session', None, None, data)


def run_of(records, **more):
    records = sorted(records, key=lambda record: record.time)
    return facts.Facts(**{'operations': [], 'records': records} | more)


PLUGGED = [
    *WHOLE,
    vlan(19, 'provisioning'),
    vlan(30, None),
    vlan(49, 'tenant'),
]
KEPT = vlan(0, 'earlier', SECOND_LINK, by='earlier')


@pytest.mark.parametrize(
    ('changes', 'expected'),
    [
        ([], Outcome.DONE),
        ([vlan(20, None)], Outcome.UNWIRED),
        ([vlan(50, None)], Outcome.UNWIRED),
        ([vlan(50, 'provisioning')], Outcome.UNWIRED),
        ([KEPT], Outcome.TWO_NETWORKS),
        ([KEPT, vlan(5, None, SECOND_LINK)], Outcome.DONE),
        ([KEPT, refused(5, 'away', 'plug')], Outcome.TWO_NETWORKS),
        ([KEPT, refused(5, 'away', link=LINK)], Outcome.TWO_NETWORKS),
        ([KEPT, refused(60, 'away')], Outcome.TWO_NETWORKS),
    ],
)
def test_a_boot_is_judged_by_its_vlans_whatever_neutron_says(
    changes, expected
):
    assert outcome(operation(links=LINKS), PLUGGED + changes) is expected


@pytest.mark.parametrize(
    ('cause', 'strikes'),
    [
        (refused(5, 'away'), []),
        (port(5, 'earlier', 'DOWN', 'earlier', change='delete'), [stop(6)]),
    ],
)
def test_a_vlan_that_its_unplug_never_reached_is_counted_apart(cause, strikes):
    deploy = operation(links=LINKS)
    run = run_of([*PLUGGED, KEPT, cause], operations=[deploy], strikes=strikes)
    assert verdict.outcomes(run) == {deploy: Outcome.DONE}
    assert verdict.boots_on_a_kept_vlan(run) == 2


@pytest.mark.parametrize(
    ('kind', 'changes', 'boots'),
    [
        (Kind.DEPLOY, [], []),
        (Kind.DEPLOY, [KEPT], [21, 51]),
        (Kind.INSPECT, [KEPT], [21, 51]),
        (Kind.CLEAN, [KEPT], [21, 51]),
        (Kind.UNDEPLOY, [KEPT], [21, 51]),
        (Kind.REBUILD, [KEPT], []),
        (Kind.DEPLOY, [KEPT, vlan(20, 'provisioning', SECOND_LINK)], []),
        (Kind.DEPLOY, [KEPT, vlan(22, None, SECOND_LINK)], [21]),
        # The last tenant but one had the same network.
        (Kind.DEPLOY, [vlan(0, 'tenant', SECOND_LINK)], [21, 51]),
        # A boot port that the switch has failed is no excuse.
        (
            Kind.DEPLOY,
            [KEPT, port(2, 'provisioning', 'ERROR', 'x', 2)],
            [21, 51],
        ),
    ],
)
def test_no_absent_switch_excuses_an_earlier_tenants_vlan(
    kind, changes, boots
):
    done = operation(kind, links=LINKS, boots=('provisioning', 'tenant'))
    run = run_of([*PLUGGED, refused(5, 'away'), *changes], operations=[done])
    assert [each.time for each in verdict.inherited_vlans(run)] == boots


@pytest.mark.parametrize(
    ('error', 'records', 'expected'),
    [
        ('node live is using leaf-1', [], Outcome.HELD_BACK),
        ('node other is using leaf-1', [], Outcome.LOST),
        ('node live is using leaf-1', RAMDISK, Outcome.UNWIRED),
    ],
)
def test_a_miscabled_node_must_fail_unbooted_and_name_the_server(
    error, records, expected
):
    fields = {'rival': 'live', 'failed': 'deploy failed', 'error': error}
    assert outcome(operation(**fields), records) is expected


@pytest.mark.parametrize(
    ('strikes', 'expected'),
    [([], Outcome.CROWDED), ([kill(8)], Outcome.DONE)],
)
def test_a_second_session_is_caught_unless_after_a_kill(strikes, expected):
    records = [*PLUGGED, refused(10, 'busy', 'plug')]
    assert outcome(operation(links=LINKS), records, *strikes) is expected


@pytest.mark.parametrize(
    ('changes', 'cuts'),
    [
        ([vlan(1, 'tenant'), vlan(15, 'tenant'), vlan(21, None)], []),
        ([vlan(1, 'tenant'), vlan(15, None), vlan(16, 'tenant')], [15]),
        ([vlan(1, 'tenant'), vlan(15, 'cleaning')], [15]),
        ([vlan(1, 'tenant'), vlan(9, None)], [9]),
        ([], [10]),
    ],
)
def test_a_running_server_must_keep_its_vlan_throughout(changes, cuts):
    needed = facts.Connection(NODE, LINK, 'tenant', began=10, ended=20)
    run = run_of(changes, connections=[needed])
    assert [cut.time for cut in links.Links(run).cuts()] == cuts


def test_a_port_that_names_a_bystanders_link_may_stay_bound():
    old = port(0, 'provisioning', 'ACTIVE', 'old', nic=9)
    assert outcome(operation(), [old, *WHOLE]) is Outcome.TWO_NETWORKS
    found = outcome(operation(), [old, *WHOLE], left_behind=['old'])
    assert found is Outcome.DONE


def test_a_tenants_own_port_is_no_boot_port():
    theirs = port(0, 'provisioning', 'ACTIVE', 'theirs', nic=2)
    deploy = operation(boots=('provisioning',))
    found = outcome(deploy, [theirs, *RAMDISK], own_ports=['theirs'])
    assert found is Outcome.TWO_NETWORKS


def test_a_tenants_own_port_must_not_be_deleted():
    run = run_of([], ports=[{'id': 'kept'}], own_ports=['kept', 'gone'])
    assert verdict.own_ports_deleted(run) == ['gone']


# It blames a request that was sent at -55 s.
BLAMED = {'held_back': True, 'error': 'could undo it until 00:09:05 UTC'}


def timed_out(time):
    data = dropped(time).data | {'faulted': False, 'method': 'PUT'}
    return journal.LabRecord(
        time, 'request', None, None, data | {'seconds': 40}
    )


@pytest.mark.parametrize(
    ('fields', 'records', 'strikes', 'expected'),
    [
        ({'may_fail': True}, [], [], Outcome.HELD_BACK),
        ({'may_fail': True}, [boot(35)], [], Outcome.EARLY),
        (BLAMED, [], [], Outcome.LOST),
        (BLAMED, [timed_out(-54)], [], Outcome.HELD_BACK),
        ({'held_back': True}, [timed_out(32)], [], Outcome.HELD_BACK),
        (BLAMED, [], [kill(-200, locked={NODE})], Outcome.LOST),
        (BLAMED, [timed_out(32)], [], Outcome.LOST),
        (
            BLAMED,
            [],
            [kill(-50, locked={NODE})],
            Outcome.HELD_BACK,
        ),
        (BLAMED, [], [kill(-50, locked={'other'})], Outcome.LOST),
        ({'held_back': True}, [], [kill(-50, locked={NODE})], Outcome.LOST),
        ({}, [timed_out(32)], [], Outcome.LOST),
    ],
)
def test_only_a_request_in_doubt_excuses_holding_a_link_back(
    fields, records, strikes, expected
):
    deploy = operation(failed='deploy failed', **fields)
    assert outcome(deploy, AT_SECOND_GATE + records, *strikes) is expected


def rolls(root, count):
    """Each from a new Dice, as if Neutron were restarted in between."""
    wanted = {'id': 'port', 'binding:host_id': NODE, 'network_id': 'id'}
    return [
        flakes.Dice(root).roll(wanted, ['link'], 'tenant')
        for _ in range(count)
    ]


def test_flakes_are_counted_across_restarts_of_neutron(tmp_path):
    switch.Switch(tmp_path, switch.Behaviour()).flake(times=2)
    assert rolls(tmp_path, 3) == ['raise', 'raise', None]


def test_a_streak_is_capped_whatever_its_kinds(tmp_path):
    device = switch.Switch(tmp_path, switch.Behaviour())
    device.flake(None, 'lose')
    device.flake(None, 'error', times=None, in_a_row=2)
    assert rolls(tmp_path, 4) == ['lose', 'error', None, 'error']


@pytest.mark.parametrize('deploys', [1, 4, 12, 200, 1001])
def test_a_plan_has_the_deploys_asked_for_and_every_outage(deploys):
    drawn = plan.draw(deploys, seed=1)
    lives = [life for machine in drawn.machines for life in machine.lives]
    kinds = [kind for life in lives for kind in life.operations]
    assert kinds.count(Kind.DEPLOY) == deploys
    optional = {Kind.REBUILD, Kind.SERVICE, Kind.ATTACH_ADOPTED}
    assert set(kinds) >= set(Kind) - optional
    assert {each.server for each in drawn.bystanders} == set(plan.Server)
    assert {each.outage for each in drawn.rounds} == set(plan.Outage)
    assert drawn.rounds[-1].after < len(kinds)


@pytest.mark.parametrize('seed', [1, 2, 3])
def test_a_plan_for_all_nodes_has_every_hazard(seed):
    drawn = plan.draw(12, seed)
    lives = [life for machine in drawn.machines for life in machine.lives]
    kinds = {kind for life in lives for kind in life.operations}
    assert kinds == set(Kind) - {Kind.ATTACH_ADOPTED}
    assert {life.mishap for life in lives} == {None, *plan.Mishap}
    assert any(life.own_port for life in lives)
    assert any(
        life.away[1] and life.vifs == 2 and machine.pxe_nics == 1
        for machine in drawn.machines
        for life in machine.lives
    )
    asked = {each.miscabled for each in drawn.bystanders}
    assert asked == {Kind.INSPECT, Kind.CLEAN}
    assert any(machine.one_session for machine in drawn.machines)
    taken = [
        drawn.machines[each.takes_from].left
        for each in drawn.bystanders
        if each.takes_from is not None
    ]
    assert sorted(taken) == sorted(plan.Left)


def test_the_seed_decides_the_plan():
    first, again, other = (plan.draw(200, seed) for seed in (1, 1, 2))
    assert first == again
    assert first.machines != other.machines


@pytest.mark.parametrize('deploys', ['0', '-3', 'many'])
def test_a_bad_number_of_deploys_is_refused_by_name(deploys, capsys):
    with pytest.raises(SystemExit):
        command.main(['--deploys', deploys])
    assert '--deploys' in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    ('network', 'attempts', 'early'),
    [
        ('cleaning', ['raise'], False),
        ('cleaning', ['raise', None], True),
        ('cleaning', [None], True),
        ('tenant', ['raise'], True),
    ],
)
def test_only_a_spare_boot_port_may_be_left_refused(network, attempts, early):
    records = [
        port(1, network, 'ACTIVE'),
        port(2, network, 'DOWN', 'spare', nic=2),
        *(
            journal.LabRecord(3, 'attempt', NODE, 'spare', {'flake': flake})
            for flake in attempts
        ),
        boot(4),
    ]
    (power_on,) = judge.power_ons(records)
    assert power_on.early is early

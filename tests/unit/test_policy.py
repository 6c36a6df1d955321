"""Each rule of the policy for writes, from both sides."""

import datetime

import pytest

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.model import stored
from tests.unit import fleet

Verb, Rule = policy.Verb, policy.Rule
VACANT, OCCUPIED, RUNNING = policy.Occupancy
TENANT, CLEANING = needs.Phase.TENANT, needs.Phase.CLEANING
LINK, LINK_2 = fleet.LINK, fleet.LINK_2
FOREIGN = LINK | {'port_id': 'Eth9'}
BOOT = {'owner': 'baremetal:none', 'network': 'boot'}
EARLIER = '036a94e1-213d-49b8-8f48-1a9cfb7fe85f'
LATER = datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc)


def facts(occupancy=VACANT, vifs=(), second_vifs=(), **more):
    node = fleet.node(vifs, second_vifs=second_vifs)
    return policy.Facts(
        node=node, instance='instance', occupancy=occupancy, **more
    )


def rule(verb, port=None, known=None, **more):
    write = policy.Write(
        verb, port or fleet.port(), boot_networks=['boot'], **more
    )
    objection = policy.judge(write, known or facts())
    return objection and objection.rule


@pytest.mark.parametrize(
    ('port', 'vifs', 'own', 'as_stock'),
    [
        (BOOT, {}, True, True),
        ({**BOOT, 'device': 'node'}, {}, True, True),
        ({'owner': 'baremetal:none'}, {CLEANING: 'port'}, True, True),
        (
            {**BOOT, 'device': '', 'description': ports.signature('node')},
            {},
            True,
            True,
        ),
        ({**BOOT, 'device': EARLIER}, {}, False, True),
        ({**BOOT, 'device': EARLIER, 'mac': 'another'}, {}, False, False),
        ({**BOOT, 'device': ''}, {}, False, False),
        ({**BOOT, 'device': 'my-server'}, {}, False, False),
        ({**BOOT, 'subports': ()}, {}, False, False),
        (BOOT, {TENANT: 'port'}, False, False),
        ({'network': 'boot'}, {}, False, False),
        ({'owner': 'baremetal:none'}, {}, False, False),
    ],
)
def test_what_may_be_deleted(port, vifs, own, as_stock):
    port, known = fleet.port(**port), facts(vifs=vifs)
    for stock, allowed in (False, own), (True, as_stock):
        found = rule(Verb.DELETE, port, known, as_stock=stock)
        assert found is (None if allowed else Rule.NOT_OURS)
        write = policy.removal(port, known, ['boot'], stock)
        assert write.verb is (Verb.DELETE if allowed else Verb.UNBIND)


def test_only_stock_takes_a_port_from_another_host():
    port = fleet.port(host='another')
    assert rule(Verb.UNBIND, port) is Rule.OTHER_HOST
    assert rule(Verb.UNBIND, port, as_stock=True) is None


@pytest.mark.parametrize('verb', [Verb.UNBIND, Verb.UPDATE, Verb.BIND])
@pytest.mark.parametrize(
    ('link', 'in_use', 'on_record', 'own', 'as_stock'),
    [
        (LINK, None, False, True, True),
        (LINK, False, False, True, True),
        (LINK, True, True, False, True),
        (FOREIGN, None, False, False, True),
        (FOREIGN, False, True, True, True),
        (FOREIGN, True, True, False, False),
    ],
)
def test_whose_link_it_is(verb, link, in_use, on_record, own, as_stock):
    typed = {key: f' {text.upper()}' for key, text in link.items()}
    claims = [] if in_use is None else [policy.Claim('other', typed, in_use)]
    known = facts(vifs={TENANT: 'port'} if on_record else {}, claims=claims)
    port, to = fleet.port([link]), [LINK_2] if verb is Verb.BIND else []
    for stock, allowed in (False, own), (True, as_stock):
        found = rule(verb, port, known, to=to, as_stock=stock)
        assert found is (None if allowed else Rule.OTHER_LINK)


def test_a_record_is_not_enough_if_other_nodes_were_not_read_just_now():
    known = facts(vifs={TENANT: 'port'}, claims_are_complete=False)
    assert rule(Verb.UNBIND, fleet.port([FOREIGN]), known) is Rule.OTHER_LINK


def test_an_unbound_ports_links_count_only_for_its_delete():
    port = fleet.port([FOREIGN], host='', **BOOT)
    assert rule(Verb.UPDATE, port) is None
    assert rule(Verb.DELETE, port) is Rule.OTHER_LINK


@pytest.mark.parametrize(('others', 'allowed'), [(7, False), (8, True)])
def test_a_link_that_more_than_eight_nics_name_is_nobodys(others, allowed):
    claims = [policy.Claim(str(n), LINK, True) for n in range(others)]
    assert (rule(Verb.UNBIND, known=facts(claims=claims)) is None) is allowed


def test_one_made_up_switch_id_makes_no_link_a_placeholder():
    named = [FOREIGN | {'switch_info': f'leaf-{n}'} for n in range(20)]
    known = facts(claims=[policy.Claim('other', n, True) for n in named])
    found = rule(Verb.UNBIND, fleet.port(named[:1]), known, as_stock=True)
    assert found is Rule.OTHER_LINK


def test_an_all_zero_switch_id_matches_nothing():
    zero = {'switch_id': '00:00:00:00:00:00', 'port_id': 'Eth9'}
    claim = policy.Claim('other', zero | {'switch_info': 'b'}, True)
    port = fleet.port([zero | {'switch_info': 'a'}])
    assert (
        rule(Verb.UNBIND, port, facts(claims=[claim]), as_stock=True) is None
    )


@pytest.mark.parametrize(
    ('state', 'off', 'expected'),
    [
        ('available', False, False),
        ('manageable', True, False),
        ('manageable', False, True),
        ('deploy failed', True, False),
        ('clean wait', True, True),
        ('active', True, True),
    ],
)
def test_which_nodes_are_in_use(state, off, expected):
    assert policy.in_use(state, off) is expected


@pytest.mark.parametrize('occupancy', [OCCUPIED, RUNNING])
def test_under_an_instance_a_port_on_no_record_is_left(occupancy):
    assert rule(Verb.UNBIND, known=facts(occupancy)) is Rule.IN_USE


@pytest.mark.parametrize(
    ('more', 'allowed'),
    [
        ({}, True),
        ({'deployed': False}, False),
        ({'attaching': ()}, False),
        ({'bound': [fleet.port(id='by-hand')]}, False),
        ({'bound': [fleet.port([LINK_2], id='by-hand')]}, True),
    ],
)
def test_an_attach_is_undone_only_where_the_server_had_nothing(more, allowed):
    usual = {'deployed': True, 'attaching': ['port']}
    known = facts(RUNNING, {TENANT: 'port'}, **usual | more)
    assert rule(Verb.UNBIND, known=known) is (None if allowed else Rule.IN_USE)
    assert rule(Verb.UPDATE, known=known) is None
    assert rule(Verb.UNBIND, known=known, as_stock=True) is None


def test_a_running_instance_keeps_a_boot_port_that_it_may_depend_on():
    def deletable(*bound):
        known = facts(
            RUNNING, second_vifs={TENANT: 'vif'}, deployed=True, bound=bound
        )
        return rule(Verb.DELETE, fleet.port(**BOOT), known) is None

    assert deletable(fleet.port([LINK_2], id='vif'))
    assert not deletable(fleet.port([LINK], id='vif'))
    assert not deletable(fleet.port([], id='vif'))
    assert not deletable()


@pytest.mark.parametrize(
    ('link', 'network', 'queued'),
    [
        (LINK, None, True),
        (LINK, 'boot', True),
        (LINK, 'tenant', False),
        (LINK_2, None, False),
    ],
)
def test_a_plug_waits_for_a_request_that_could_undo_it(link, network, queued):
    known = facts(late=[policy.Late(link, network, LATER)])
    expected = Rule.LATE if queued else None
    assert rule(Verb.CREATE, known=known) is expected
    assert rule(Verb.UPDATE, known=known) is expected
    assert rule(Verb.BIND, known=known, to=[LINK]) is expected
    assert rule(Verb.UNBIND, known=known) is None


def test_late_requests_are_stored_and_a_damaged_list_blocks_nothing():
    write = policy.Write(Verb.BIND, fleet.port(), to=[LINK_2])
    late = policy.unanswered(write, LATER)
    assert [(e.link, e.network) for e in late] == [
        (LINK_2, 'tenant'),
        (LINK, None),
    ]
    assert stored.load_late({stored.LATE: stored.dump_list(late)}) == late
    for damaged in None, 'text', [{}], [{'link': 1}]:
        assert stored.load_late({stored.LATE: damaged}) == []


def test_a_switch_gets_one_request_at_a_time():
    elsewhere = LINK | {'switch_id': '0a:00:00:00:00:02'}
    assert rule(Verb.UNBIND, known=facts(busy=[LINK_2])) is Rule.BUSY
    assert rule(Verb.UNBIND, known=facts(busy=[elsewhere])) is None

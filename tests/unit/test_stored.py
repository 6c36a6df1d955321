import datetime
import json
import pathlib

from oslo_utils import strutils
import pytest

import ironic_neutron_sync as sync
from ironic_neutron_sync.model import stored

# As a release wrote it. Never edit a sample; add one for each new format.
SAMPLES = pathlib.Path(__file__).parent / 'samples'
FORMAT_1 = json.loads((SAMPLES / 'stored-format-1.json').read_text())
FORMAT_2 = json.loads((SAMPLES / 'stored-format-2.json').read_text())
BINDING = FORMAT_2['bindings'][0]
PORT = FORMAT_1['ports'][0]
DEADLINE = datetime.datetime(
    2026, 12, 25, 10, 40, 0, 250000, datetime.timezone.utc
)
PARKED_AT = DEADLINE - datetime.timedelta(minutes=10)


def load(data):
    return stored.load({'neutron_sync': data}, PARKED_AT, lambda: 'one')


def test_format_1_opens_whole():
    hold = load(FORMAT_1)
    assert (hold.attempt, hold.deadline) == (FORMAT_1['attempt'], DEADLINE)
    assert (hold.since, hold.owner) == (PARKED_AT, 'one')
    assert (hold.operation, hold.phase) == ('tenant-gate', 'tenant')
    assert (hold.stage, hold.required_proofs) == ('parked', {'port-status'})
    assert hold.ports == (
        sync.Expectation(
            '3f2a9c1e-5b7d-4e8f-a1c3-9d2e4f6a8b0c',
            '349fc2b1-83c1-4301-90ce-bd4e18c0d26c',
            skip=frozenset({sync.Cause.BINDING_FAILED, sync.Cause.DISABLED}),
            label='MAC 52:54:00:aa:01:02, switch leaf-3 Ethernet1/7',
        ),
    )
    assert load(stored.dump(hold)) == hold


def test_format_2_opens_whole_and_is_what_gets_written():
    hold = load(FORMAT_2)
    assert (hold.owner, hold.power) == ('conductor-2', 'rebooting')
    assert (hold.grace, hold.delay, hold.deadline) == (60, 10, DEADLINE)
    assert stored.dump(hold) == FORMAT_2


def test_further_proofs_open_whole_and_cannot_be_lost_from_a_port():
    data = json.loads((SAMPLES / 'stored-format-2-proofs.json').read_text())
    hold = load(data)
    assert hold.required_proofs == set(data['proofs'])
    assert hold.ports[0].drivers == {'genericswitch'}
    assert stored.dump(hold) == data
    with pytest.raises(stored.Unreadable):
        load({**data, 'bindings': [BINDING]})


def test_a_proof_of_a_later_release_is_not_skipped():
    with pytest.raises(stored.Unreadable, match=r'lacks \(lldp\)\. Upgrade'):
        load({**FORMAT_2, 'proofs': ['port-status', 'lldp']})


def test_the_time_left_counts_down_to_zero():
    wait, minute = load(FORMAT_1), datetime.timedelta(minutes=1)
    assert wait.remaining(DEADLINE - minute) == 60
    assert wait.remaining(DEADLINE + minute) == 0


def test_a_newer_format_is_named_as_such():
    with pytest.raises(stored.Unreadable, match=r'has format 3, .* Upgrade'):
        load({'version': 3})


@pytest.mark.parametrize(
    'data',
    [
        None,
        'text',
        [],
        *({k: v for k, v in FORMAT_1.items() if k != x} for x in FORMAT_1),
        {**FORMAT_1, 'ports': []},
        {**FORMAT_1, 'ports': 7},
        {**FORMAT_1, 'ports': [{**PORT, 'id': 'eth0'}]},
        {**FORMAT_1, 'ports': [{**PORT, 'host': None}]},
        {**FORMAT_1, 'ports': [{**PORT, 'need': 'optional'}]},
        {**FORMAT_1, 'ports': [{**PORT, 'need': 3}]},
        {**FORMAT_1, 'ports': [{**PORT, 'skip': ['all']}]},
        {**FORMAT_1, 'attempt': {}},
        {**FORMAT_1, 'phase': 'lunch'},
        {**FORMAT_1, 'deadline': 'soon'},
        {**FORMAT_1, 'deadline': '2026-12-25T10:40:00'},
        *({k: v for k, v in FORMAT_2.items() if k != x} for x in FORMAT_2),
        {**FORMAT_2, 'bindings': []},
        {**FORMAT_2, 'bindings': [BINDING, {**BINDING, 'port': None}]},
        {**FORMAT_2, 'stage': 'done'},
        {**FORMAT_2, 'proofs': [7]},
        {**FORMAT_2, 'grace': -1},
        {**FORMAT_2, 'retries': '3'},
        {**FORMAT_2, 'bindings': [{**BINDING, 'tries': 1}]},
        {**FORMAT_2, 'delay': '10'},
        {**FORMAT_2, 'delay': 1e300},
        {**FORMAT_2, 'dhcp': ['67']},
    ],
)
def test_damage_is_reported_and_never_guessed_around(data):
    with pytest.raises(stored.Unreadable, match='is damaged'):
        load(data)


def test_the_lists_of_links_open_whole():
    info = json.loads((SAMPLES / 'stored-links.json').read_text())
    (entry,) = stored.load_tenant_links(info)
    assert entry.place == 'switch leaf-4 Ethernet1/7'
    assert 'physical network' in entry.reason
    assert info == {
        stored.TENANT_LINKS: stored.dump_list([entry]),
        stored.HELD_LINKS: stored.dump_list(stored.load_held_links(info)),
    }


def test_a_boot_opens_whole_and_an_earlier_release_refuses_it():
    data = json.loads((SAMPLES / 'stored-booting.json').read_text())
    assert 'boot' in data['proofs']
    assert stored.dump(load(data)) == data
    del data['boot']
    with pytest.raises(stored.Unreadable, match='is damaged'):
        load(data)


def test_a_port_that_is_no_spare_cannot_be_taken_for_one():
    """An earlier release ignores the key, but refuses the proof."""
    data = {**FORMAT_2, 'bindings': [{**BINDING, 'stake': 'isolation'}]}
    with pytest.raises(stored.Unreadable):
        load(data)
    data['proofs'] = ['links', 'port-status']
    assert stored.dump(load(data)) == data


@pytest.mark.parametrize(
    'path',
    sorted(pathlib.Path(__file__).parent.glob('samples/stored-*.json')),
    ids=lambda path: path.stem,
)
def test_ironics_api_masks_nothing_that_the_commands_read(path):
    data = json.loads(path.read_text())
    assert strutils.mask_dict_password(data) == data

import datetime
import json
import pathlib

import pytest

import ironic_neutron_sync as sync
from ironic_neutron_sync import stored

# As a release wrote it. Never edit a sample; add one for each new format.
FORMAT_1 = json.loads(
    (
        pathlib.Path(__file__).parent / 'samples/stored-format-1.json'
    ).read_text()
)
PORT = FORMAT_1['ports'][0]
DEADLINE = datetime.datetime(2026, 12, 25, 10, 40, 0, 250000, datetime.UTC)


def load(data):
    return stored.load({'neutron_sync': data})


def test_format_1_opens_whole():
    assert load(FORMAT_1) == stored.StoredWait(
        '6f0c1d52-8a1e-4c1b-9d55-0b7a4a1f3c77',
        stored.Phase.TENANT,
        (
            sync.Expectation(
                '3f2a9c1e-5b7d-4e8f-a1c3-9d2e4f6a8b0c',
                '349fc2b1-83c1-4301-90ce-bd4e18c0d26c',
                skip=frozenset(
                    {sync.Cause.BINDING_FAILED, sync.Cause.DISABLED}
                ),
                label='MAC 52:54:00:aa:01:02, switch leaf-3 Ethernet1/7',
            ),
        ),
        DEADLINE,
    )


def test_format_1_is_what_gets_written():
    assert load(FORMAT_1).dump() == FORMAT_1


def test_the_time_left_counts_down_to_zero():
    wait, minute = load(FORMAT_1), datetime.timedelta(minutes=1)
    assert wait.remaining(DEADLINE - minute) == 60
    assert wait.remaining(DEADLINE + minute) == 0


def test_a_newer_format_is_named_as_such():
    with pytest.raises(stored.Unreadable, match=r'has format 2, .* Upgrade'):
        load({'version': 2})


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
    ],
)
def test_damage_is_reported_and_never_guessed_around(data):
    with pytest.raises(stored.Unreadable, match='is damaged'):
        load(data)

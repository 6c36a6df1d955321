import pickle

import pytest

from ironic_neutron_sync import errors
from ironic_neutron_sync import explain
from tests.unit.rig import ACTIVE
from tests.unit.rig import DOWN
from tests.unit.rig import ERROR
from tests.unit.rig import UNBINDABLE
from tests.unit.rig import A
from tests.unit.rig import B
from tests.unit.rig import port_id
from tests.unit.rig import seen
from tests.unit.rig import want

LABEL = explain.cabling(
    '52:54:00:aa:01:02', [{'switch_info': 'leaf-3', 'port_id': 'Ethernet1/7'}]
)
NAME = f'{A} (MAC 52:54:00:aa:01:02, switch leaf-3 Ethernet1/7)'


def failure(rig, *ports):
    future = rig.watch(*ports or [want(A, label=LABEL)], timeout=30)
    rig.run(31)
    return future.exception(0)


def test_a_failed_binding_names_the_cable_the_cause_and_the_next_step(rig):
    rig.ports[A] = UNBINDABLE
    assert errors.describe(failure(rig), 'Tenant port', 0.4) == (
        f'Tenant port {NAME} failed to bind after 0.4 s: no Neutron '
        "mechanism driver accepted it. Check the port's "
        'local_link_connection and physical_network, then the Neutron '
        'server log.'
    )


@pytest.mark.parametrize(
    ('observation', 'words'),
    [
        (
            DOWN,
            'was still DOWN after 30.0 s (vif_type other, driver '
            "genericswitch). Check the log of the port's mechanism driver",
        ),
        (ERROR, 'went to ERROR after 0.0 s (vif_type other, driver generic'),
        (None, 'was deleted after 0.0 s. Look for the DELETE'),
        (seen(host='other'), 'was bound to host other after 0.0 s, not to'),
        (seen(host=''), 'was bound to no host'),
        (seen(up=False), 'was administratively down'),
    ],
)
def test_each_cause_has_its_own_words(rig, observation, words):
    rig.ports.update({A: observation} if observation else {})
    assert str(failure(rig)).startswith(f'Port {NAME} {words}')


def test_a_hidden_binding_names_the_missing_role(rig):
    rig.ports[A] = seen('ACTIVE', host=None, vif_type=None)
    text = str(failure(rig))
    assert 'hides its binding:* fields' in text
    assert 'the service or admin role' in text


def test_an_outage_blames_neutron_and_not_the_port(rig):
    rig.fail('HTTP 503', 503)
    assert str(failure(rig)) == (
        'Neutron could not be read (HTTP 503), so after 30.0 s nothing is '
        f'known of port {NAME}. Check the Neutron API and the route to it.'
    )


def test_a_lasting_refusal_names_the_credentials(rig):
    rig.fail('HTTP 401', 401)
    text = str(failure(rig))
    assert text.startswith('The credentials for Neutron were refused (HTTP 4')
    assert '[neutron]' in text


def test_only_the_ports_at_fault_are_named(rig):
    rig.ports.update({A: DOWN, B: ERROR})
    assert A not in str(failure(rig, A, B))


@pytest.mark.parametrize('outage', [False, True])
def test_two_hundred_failed_ports_make_a_short_error(rig, outage):
    ids = [port_id(n) for n in range(200)]
    rig.ports.update(dict.fromkeys(ids, seen(host='h' * 5000)))
    if outage:
        rig.fail()
    text = str(failure(rig, *(want(i, label='x' * 5000) for i in ids)))
    assert len(text) < 2000
    assert '197' in text


def test_foreign_text_cannot_forge_a_log_line_or_drive_a_terminal(rig):
    rig.ports[A] = seen(host='a\nERROR b\x1b[2J%s')
    text = str(failure(rig, want(A, label='\r\u202e')))
    assert text.isprintable()
    assert 'a?ERROR b?[2J%s' in text


def test_a_pass_notes_the_ports_that_it_went_without(rig):
    rig.ports.update({A: ACTIVE, B: UNBINDABLE})
    future = rig.watch(want(A, need='any'), want(B, need='any'))
    rig.run()
    assert explain.notes(future.result(0)).startswith(
        f'Port {B} failed to bind'
    )


def test_an_error_survives_pickling(rig):
    error = failure(rig)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)

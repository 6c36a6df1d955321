import pickle

import pytest

from ironic_neutron_sync.model import errors
from ironic_neutron_sync.model import explain
from tests.unit.simulation import ACTIVE
from tests.unit.simulation import DOWN
from tests.unit.simulation import ERROR
from tests.unit.simulation import UNBINDABLE
from tests.unit.simulation import A
from tests.unit.simulation import B
from tests.unit.simulation import port_id
from tests.unit.simulation import seen
from tests.unit.simulation import want

LABEL = explain.cabling(
    '52:54:00:aa:01:02', [{'switch_info': 'leaf-3', 'port_id': 'Ethernet1/7'}]
)
NAME = f'{A} (MAC 52:54:00:aa:01:02, switch leaf-3 Ethernet1/7)'


def failure(sim, *ports):
    future = sim.watch(*ports or [want(A, label=LABEL)], timeout=30)
    sim.run(31)
    return future.exception(0)


def test_a_failed_binding_names_the_cable_the_cause_and_the_next_step(sim):
    sim.ports[A] = UNBINDABLE
    sim.cost = lambda ids: 0.4
    assert errors.describe(failure(sim), 'Tenant port') == (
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
            'was still DOWN after 30.0 s (driver '
            "genericswitch). Check the log of the port's mechanism driver",
        ),
        (ERROR, 'went to ERROR after 0.0 s (driver generic'),
        (None, 'was deleted after 0.0 s. Look for the DELETE'),
        (seen(host='other'), 'was bound to host other after 0.0 s, not to'),
        (seen(host=''), 'was bound to no host'),
        (seen(up=False), 'was administratively down'),
    ],
)
def test_each_cause_has_its_own_words(sim, observation, words):
    sim.ports.update({A: observation} if observation else {})
    assert str(failure(sim)).startswith(f'Port {NAME} {words}')


def test_a_hidden_binding_names_the_missing_role(sim):
    sim.ports[A] = seen('ACTIVE', host=None, vif_type=None)
    text = str(failure(sim))
    assert 'hides its binding:* fields' in text
    assert 'the service or admin role' in text


def test_an_outage_blames_neutron_and_not_the_port(sim):
    sim.fail('HTTP 503', 503)
    assert str(failure(sim)) == (
        'Neutron could not be read (HTTP 503), so after 30.0 s nothing is '
        f'known of port {NAME}. Check the Neutron API and the route to it.'
    )


def test_a_lasting_refusal_names_the_credentials(sim):
    sim.fail('HTTP 401', 401)
    text = str(failure(sim))
    assert text.startswith('The credentials for Neutron were refused (HTTP 4')
    assert '[neutron]' in text


def test_only_the_ports_at_fault_are_named(sim):
    sim.ports.update({A: DOWN, B: ERROR})
    assert A not in str(failure(sim, A, B))


@pytest.mark.parametrize('outage', [False, True])
def test_two_hundred_failed_ports_make_a_short_error(sim, outage):
    ids = [port_id(n) for n in range(200)]
    sim.ports.update(dict.fromkeys(ids, seen(host='h' * 5000)))
    if outage:
        sim.fail()
    text = str(failure(sim, *(want(i, label='x' * 5000) for i in ids)))
    assert len(text) < 2000
    assert '197' in text


def test_foreign_text_cannot_forge_a_log_line_or_drive_a_terminal(sim):
    sim.ports[A] = seen(host='a\nERROR b\x1b[2J%s')
    text = str(failure(sim, want(A, label='\r\u202e')))
    assert text.isprintable()
    assert 'a?ERROR b?[2J%s' in text


def test_a_pass_notes_the_ports_that_it_went_without(sim):
    sim.ports.update({A: ACTIVE, B: UNBINDABLE})
    future = sim.watch(want(A, need='any'), want(B, need='any'))
    sim.run()
    assert explain.notes(future.result(0)).startswith(
        f'Port {B} failed to bind'
    )


def test_an_error_survives_pickling(sim):
    error = failure(sim)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)

import pytest
import tenacity

from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import reader
from tests.unit.simulation import HOST
from tests.unit.simulation import A
from tests.unit.simulation import B
from tests.unit.simulation import port_id

THOUSAND = [port_id(n) for n in range(1000)]


def read(server, ids, timeout=30):
    return reader.read(client.Client(server.connect(), timeout), ids)


def test_a_port_is_observed_and_a_missing_one_left_out(server):
    server.statuses[A] = 'ACTIVE'
    assert read(server, [A, B, A]) == {
        A: rules.Observation('ACTIVE', True, HOST, 'other', ('switch',))
    }
    assert [query['id'] for query in server.queries] == [[A, B]]


@pytest.mark.parametrize('page_size', [7, 50, 1000])
def test_a_thousand_ids_pass_a_url_limit_and_pagination(server, page_size):
    server.page_size = page_size
    server.statuses = dict.fromkeys(THOUSAND, 'DOWN')
    assert set(read(server, THOUSAND)) == set(THOUSAND)
    assert all(query.get('id') for query in server.queries)


def test_no_ids_make_no_request(server):
    assert read(server, []) == {}
    assert server.queries == []


def test_a_failed_page_fails_the_read_and_so_deletes_nothing(server):
    server.page_size = 50
    server.statuses = dict.fromkeys(THOUSAND, 'DOWN')
    server.answers[5] = 500, {'NeutronError': {'message': 'Oh\nno'}}
    with pytest.raises(client.RequestFailed, match=r'^HTTP 500: Oh\?no$'):
        read(server, THOUSAND)


@pytest.mark.parametrize(
    'body',
    [
        b'',
        b'<html>Welcome</html>',
        [1],
        {},
        {'ports': None},
        {'ports': [{'id': A}]},
        {'ports': [{'id': B, 'status': 'DOWN', 'admin_state_up': True}]},
        {'ports': [], 'ports_links': [{'rel': 'next'}]},
    ],
)
def test_an_answer_that_is_not_the_list_asked_for_is_a_failure(server, body):
    server.answers[1] = 200, body
    with pytest.raises(client.RequestFailed, match='the answer'):
        read(server, [A])


def test_a_hidden_binding_differs_from_an_empty_one(server):
    port = {'id': A, 'status': 'ACTIVE', 'admin_state_up': True}
    server.answers[1] = 200, {'ports': [port]}
    server.answers[2] = 200, {'ports': [{**port, 'binding:host_id': None}]}
    assert read(server, [A])[A].host is None
    assert read(server, [A])[A].host == ''


@tenacity.retry(
    retry=tenacity.retry_if_exception_message(match='no answer within'),
    stop=tenacity.stop_after_attempt(10),
    reraise=True,
)
def read_despite_stalls(neutron, ids):
    """On a busy machine a healthy server can miss a short timeout too."""
    return reader.read(neutron, ids)


def test_a_server_that_never_replies_times_out_and_is_tried_afresh(server):
    neutron = client.Client(server.connect(), timeout=2)
    server.statuses[A] = 'DOWN'
    for _ in ('in version discovery', 'in the read'):
        server.hung = True
        with pytest.raises(client.RequestFailed, match='no answer within 2'):
            reader.read(neutron, [A])
        server.hung = False
        assert list(read_despite_stalls(neutron, [A])) == [A]

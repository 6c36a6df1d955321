"""The one client, over real HTTP."""

from concurrent import futures
import logging
import time

from keystoneauth1 import exceptions as ks_exceptions
import pytest
import requests

from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import redaction
from ironic_neutron_sync.neutron import transport
from tests import command
from tests.unit.simulation import HOST
from tests.unit.simulation import A
from tests.unit.simulation import B

PATIENCE = 60
RETRIES = {
    'network_connect_retries': 2,
    'network_status_code_retries': 2,
}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(time, 'sleep', lambda seconds: None)


def failure(connection, timeout=PATIENCE, method='GET'):
    with pytest.raises(client.RequestFailed) as caught:
        client.Client(connection, timeout).request(method, '/ports')
    return caught.value


def failure_of_the_sdk(connection):
    try:
        list(connection.network.ports())
    except Exception as exc:  # noqa: BLE001 (whatever it raises is the point)
        return client.failure_of(exc)
    raise AssertionError('it did not fail')


def sent(server, method):
    return server.requests.count((method, '/v2.0/ports'))


BOTH = pytest.mark.parametrize('fail', [failure, failure_of_the_sdk])


@BOTH
@pytest.mark.parametrize('where', ['ports', 'tokens'])
@pytest.mark.parametrize(
    ('fault', 'transient'),
    [
        *((fault, True) for fault in ('drop', 'cut off', 429, 502, 503, 504)),
        *((fault, False) for fault in (400, 401, 403, 409, 500)),
    ],
)
def test_an_outage_is_told_from_a_refusal(
    server, fail, where, fault, transient
):
    server.faults[where] = [fault] * 9
    error = fail(server.log_in())
    assert error.transient is transient
    assert error.status == (fault if isinstance(fault, int) else None)


@BOTH
@pytest.mark.parametrize('fault', ['drop', 503])
def test_an_outage_during_version_discovery_is_transient(server, fail, fault):
    server.faults[''] = [fault] * 9
    assert fail(server.connect()).transient


@BOTH
def test_a_refused_connection_is_transient(server, fail):
    with command.dead_url() as url:
        assert fail(server.connect(url)).transient


@BOTH
def test_a_catalog_without_neutron_is_not_transient(server, fail):
    assert not fail(server.log_in(region_name='another')).transient


def test_a_tls_error_is_named_and_not_transient(server):
    error = failure(server.connect(server.url.replace('http', 'https')))
    assert 'SSL' in str(error)
    assert not error.transient


def test_only_the_libraries_errors_are_failures():
    assert client.failure_of(KeyError('port')) is None
    assert client.failure_of(requests.ConnectionError()).transient
    missing = ks_exceptions.MissingRequiredOptions([])
    assert not client.failure_of(missing).transient


@pytest.mark.parametrize('where', ['', 'tokens'])
def test_a_wrong_address_does_not_pass_for_a_deleted_port(server, where):
    server.faults[where] = [404] * 9
    error = failure(server.log_in() if where else server.connect())
    assert (error.status, error.transient) == (None, False)


@pytest.mark.parametrize('fault', ['drop', 503])
@pytest.mark.parametrize('method', ['GET', 'PUT', 'DELETE'])
def test_the_configured_retries_are_made(server, method, fault):
    server.faults['ports'] = [fault] * 2
    client.Client(server.connect(**RETRIES), 30).request(method, '/ports')
    assert sent(server, method) == 3


@pytest.mark.parametrize('fault', ['drop', 503])
def test_a_post_is_never_sent_again(server, fault):
    server.faults['ports'] = [fault]
    assert failure(server.connect(**RETRIES), method='POST').transient
    assert sent(server, 'POST') == 1


@pytest.mark.parametrize('keep_alive', [False, True])
@pytest.mark.parametrize('method', ['GET', 'POST', 'PUT', 'DELETE'])
def test_forgotten_connections_have_no_effect(server, method, keep_alive):
    api = client.Client(server.log_in(), 30, keep_alive=keep_alive)
    api.request('GET', '/ports')
    server.forget_connections()
    server.requests.clear()
    api.request(method, '/ports')
    assert server.requests == [(method, '/v2.0/ports')]


def test_a_connection_is_kept_only_between_quick_reads(server, monkeypatch):
    api = client.Client(server.connect(), 30, keep_alive=True)
    monkeypatch.setattr(transport, 'KEPT_FOR', 3600)
    for _ in range(3):
        api.request('GET', '/ports')
    assert server.connections == 1
    monkeypatch.setattr(transport, 'KEPT_FOR', -1)
    api.request('GET', '/ports')
    assert server.connections == 2


@pytest.mark.parametrize('where', ['ports', 'tokens'])
@pytest.mark.parametrize('part', ['headers', 'body'])
def test_the_timeout_bounds_an_answer_that_trickles(server, where, part):
    server.faults[where] = [f'trickling {part}']
    error = failure(server.log_in(), timeout=0.5)
    assert (str(error), error.in_doubt) == ('no answer within 0.5 s', True)


@pytest.mark.parametrize('token', ['first', 'revoked'])
def test_a_token_request_that_hangs_stalls_no_other_request(server, token):
    api = client.Client(server.log_in(), 3600)
    if token == 'revoked':
        api.request('GET', '/ports')
        server.faults['ports'] = [401]
    server.faults['tokens'] = ['hang']
    with futures.ThreadPoolExecutor() as pool:
        try:
            pool.submit(api.request, 'GET', '/ports')
            assert server.hanging.wait(PATIENCE)
            assert pool.submit(api.request, 'GET', '/ports').result(PATIENCE)
        finally:
            server.stopping.set()


def test_the_clients_of_a_connection_share_one_token(server):
    connection = server.log_in()
    for timeout in (30, 60):
        client.Client(connection, timeout).request('GET', '/ports')
    assert server.requests.count(('POST', '/v3/auth/tokens')) == 1


def test_a_list_follows_markers_and_not_links(server):
    link = {'rel': 'next', 'href': 'http://elsewhere.invalid/'}
    server.answers[1] = 200, {'ports': [{'id': A}], 'ports_links': [link]}
    server.answers[2] = 200, {'ports': [{'id': B}]}
    api = client.Client(server.connect(), 30)
    found = api.list('ports', {'device_id': HOST, 'fields': ['status']})
    assert found == [{'id': A}, {'id': B}]
    assert server.queries[1] == {
        'device_id': [HOST],
        'fields': ['status', 'id', 'device_id'],
        'marker': [A],
    }


@pytest.mark.parametrize('nothing', [[], (), '', None, [''], set()])
def test_an_empty_filter_lists_nothing(server, nothing):
    api = client.Client(server.connect(), 30)
    assert api.list('ports', {'device_id': nothing, 'name': 'x'}) == []
    with pytest.raises(ValueError, match='needs a filter'):
        api.list('ports', {'fields': 'id'})
    assert server.requests == []


def test_an_ignored_filter_or_marker_is_a_failure(server):
    server.statuses[A], server.page_size = 'DOWN', 1
    api = client.Client(server.connect(), 30)
    with pytest.raises(client.RequestFailed, match='binding:host_id filter'):
        api.list('ports', {'binding:host_id': 'another'})
    with pytest.raises(client.RequestFailed, match='ignores the marker'):
        api.list('ports', {'binding:host_id': HOST})


@pytest.mark.parametrize('path', ['', '/v2.0'])
@pytest.mark.parametrize('joint', ['', '@', '@@', ' ', ':', '@ ', '/', '#'])
def test_no_part_of_a_password_in_the_address_is_shown(
    server, caplog, joint, path
):
    caplog.set_level(logging.INFO)
    with command.dead_url() as dead:
        url = dead.replace('//', f'//ironic:hunter{joint}gatherer@') + path
        for connection in (
            server.connect(url, **RETRIES),
            server.log_in(network_endpoint_override=url, **RETRIES),
        ):
            text = f'{failure(connection)} {caplog.text}'
            assert 'hunter' not in text
            assert 'gatherer' not in text


def test_a_retry_logs_no_password(server, caplog):
    server.faults['ports'] = ['drop']
    server.url = server.url.replace('//', '//ironic:a@hunter2@')
    client.Client(server.connect(**RETRIES), 30).request('GET', '/ports')
    assert 'Retrying' in caplog.text
    assert 'hunter2' not in caplog.text


@pytest.mark.parametrize(
    ('text', 'shown'),
    [
        ('to http://u:a@b@host:9696/x: no', 'to http://host:9696/x: no'),
        ("to http://u:a@b/c@host: Pool(host='b'), /c@host", 'to http://host'),
        (
            'to http://host:9696/x by me@here',
            'to http://host:9696/x by me@here',
        ),
    ],
)
def test_redaction_keeps_the_address(text, shown):
    assert redaction.redact(text) == shown


def test_a_connection_that_has_been_used_will_do(server):
    server.statuses[A] = 'ACTIVE'
    connection = server.connect()
    list(connection.network.ports())
    (port,) = client.Client(connection, PATIENCE).list('ports', {'id': [A]})
    assert port['id'] == A

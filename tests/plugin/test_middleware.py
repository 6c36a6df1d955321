import io
import json
import tracemalloc

import hypothesis
from hypothesis import strategies as st
import pytest
import webob

from ironic_neutron_sync.plugin import middleware
from tests.unit.simulation import A
from tests.unit.simulation import B
from tests.unit.simulation import port_id


def batch(*ids):
    return json.dumps({'events': [{'port_id': id_} for id_ in ids]}).encode()


def post(
    body,
    status='204 No Content',
    path='/v1/events',
    method='POST',
    read=lambda stream: stream.read(),
):
    """Return what the application read and what was passed on."""
    answer, seen, offered, started = [b'answer'], [], [], []

    def application(environ, start_response):
        seen.append(read(environ['wsgi.input']))
        start_response(status, [('X', 'y')])
        return answer

    wrapped = middleware.EventsMiddleware(application)
    wrapped._offer = offered.extend
    environ = {
        'REQUEST_METHOD': method,
        'PATH_INFO': path,
        'wsgi.input': body if hasattr(body, 'read') else io.BytesIO(body),
    }
    sent = wrapped(environ, lambda *args: started.append(args))
    assert (list(sent), offered) == (answer, [])
    getattr(sent, 'close', list)()
    assert started == [(status, [('X', 'y')])]
    return seen[0], offered


@pytest.mark.parametrize(
    'read',
    [
        lambda stream: stream.read(),
        lambda stream: stream.read(5) + stream.read(9999),
        lambda stream: stream.readline(),
        lambda stream: b''.join(stream.readlines()),
        lambda stream: b''.join(stream),
    ],
)
def test_an_accepted_batch_is_passed_on_without_repeats(read):
    body = batch(A, B, A)
    assert post(body, read=read) == (body, [A, B])


@pytest.mark.parametrize('status', [200, 400, 401, 403, 404, 413, 500])
def test_a_batch_that_ironic_refused_has_no_effect(status):
    assert post(batch(A), f'{status} No')[1] == []


@pytest.mark.parametrize(
    'request_', [{'path': '/v1/nodes'}, {'method': 'DELETE'}]
)
def test_other_requests_are_left_alone(request_):
    stream = io.BytesIO(batch(A))
    assert post(stream, read=lambda s: s, **request_) == (stream, [])


def test_a_body_that_ironic_does_not_read_is_not_read():
    stream = io.BytesIO(batch(A))
    post(stream, '401 Unauthorized', read=lambda _: None)
    assert stream.tell() == 0


def test_a_body_that_webob_has_read_before_can_be_read_again():
    def application(environ, start_response):
        start_response('204 No Content', [])
        return [webob.Request(environ).body]

    wrapped = middleware.EventsMiddleware(application)
    wrapped._offer = list
    request = webob.Request.blank('/v1/events', method='POST', body=batch(A))
    assert list(wrapped(request.environ, lambda *args: None)) == [batch(A)]


def test_at_most_a_thousand_ids_are_taken_from_one_request():
    ids = [port_id(n) for n in range(10_000)]
    assert post(batch(*ids))[1] == ids[:1000]


def test_the_copy_of_a_huge_body_is_bounded():
    stream = io.BytesIO(b' ' * 50_000_000)
    tracemalloc.start()
    try:
        post(stream, read=lambda s: all(iter(lambda: s.read(65536), b'')))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert stream.tell() == 50_000_000
    assert peak < 3 * middleware.MAX_BODY


ANY_JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(st.sampled_from(['events', 'port_id']), inner)
    ),
    max_leaves=8,
)


@hypothesis.given(st.binary() | ANY_JSON.map(lambda v: json.dumps(v).encode()))
def test_no_body_changes_the_answer(body):
    seen, offered = post(body)
    assert seen == body
    assert all(isinstance(each, str) for each in offered)

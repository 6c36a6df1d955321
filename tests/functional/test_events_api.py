"""The middleware changes no answer of Ironic's."""

import json
import random
import uuid

import psutil
import pytest

from ironic_neutron_sync.lab.services import site
from tests.functional import gates

pytestmark = pytest.mark.long

JSON = 'application/json'
SECONDS_FOR_EACH = 120
EXTRA_MEMORY = 50 * 2**20


def batch(rng, count):
    ids = (
        uuid.UUID(int=rng.getrandbits(128), version=4) for _ in range(count)
    )
    events = [gates.event(str(id_)) for id_ in ids]
    return json.dumps({'events': events}, separators=(',', ':')).encode()


def mutate(rng, body):
    at = rng.randrange(len(body))
    junk = rng.choice([b'', b'"', b'[', b'}', b'\xff', b'\0', b'null', b'\\u'])
    return body[:at] + junk + body[at + rng.choice([0, 1, 5, len(body)]) :]


def requests_to_compare():
    rng = random.Random(54)
    good = batch(rng, 3)
    bodies = [
        good,
        b'',
        b'null',
        b'[]',
        b'{"events": []}',
        b'{"events": [7]}',
        b'{"events": {"port_id": 1}}',
        good.decode().encode('utf-16'),
        b'[' * 100_000,
        b'{"events":' + b'[' * 30 + b']' * 30 + b'}',
        good + b' ' * 2**21,
        batch(rng, 10_000),
        *(mutate(rng, good) for _ in range(60)),
    ]
    return [
        *(('/v1/events', JSON, '1.54', body, False) for body in bodies),
        *(('/v1/events', JSON, '1.54', body, True) for body in bodies[:30]),
        ('/v1/events', 'text/plain', '1.54', good, False),
        ('/v1/events', JSON, '1.53', good, False),
        ('/v1/events/', JSON, '1.54', good, False),
        ('/v1/events.json', JSON, '1.54', good, False),
        ('/events', JSON, '1.54', good, False),
    ]


def answer(lab, path, content_type, version, body, chunked):
    chunks = (body[n : n + 4096] for n in range(0, len(body), 4096))
    with site.http_session() as session:
        response = session.post(
            lab.ironic_url + path,
            data=chunks if chunked else body,
            headers={
                'Content-Type': content_type,
                'X-OpenStack-Ironic-API-Version': version,
            },
            timeout=SECONDS_FOR_EACH,
        )
    return response.status_code, response.content


def replay(lab):
    parent = psutil.Process(lab.ironic.pid)
    processes = [parent, *parent.children(recursive=True)]
    before = sum(each.memory_info().rss for each in processes)
    answers = [answer(lab, *request) for request in requests_to_compare()]
    return answers, sum(each.memory_info().rss for each in processes) - before


def test_generated_bodies_get_the_same_answers(make_lab):
    # Raised so that the 10,000 events are accepted, and overflow our copy.
    lab = make_lab(thrifty=False, ironic={'api': {'max_json_body_size': 1500}})
    ours, our_growth = replay(lab)
    assert 'Applying middleware: neutron-sync' in lab.ironic.log.read_text()
    lab.ironic_conf.update({'api': {'middleware': None}})
    lab.ironic.restart()
    stock, stock_growth = replay(lab)

    assert ours == stock
    assert {204, 400, 404, 413} <= {status for status, _ in stock}
    assert ours[11] == (204, b'')
    assert our_growth < stock_growth + EXTRA_MEMORY

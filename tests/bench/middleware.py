"""What the middleware adds to ``POST /v1/events``.

One client sends the same one-event body to an Ironic with the plugin and to
one without (see ``pair``), over kept connections, and times each answer. The
middleware works after it has answered, so the two take turns in blocks, and
that work delays our next request and not stock's.

Back to back, most events join a cast that is already pending. Spaced out, as
Neutron sends them, each starts a delivery of its own. Each figure is a median.
"""

import contextlib
import statistics
import time
import uuid

import requests

from ironic_neutron_sync.lab.services import site
from tests import lab as labs
from tests.bench import figures
from tests.bench import pair
from tests.bench import runs

TITLE = 'POST /v1/events'

_WARM_UP = 20
_BLOCK = 10
# Longer than the middleware gathers events for.
_SPACING = 0.14


def measure(run: runs.Run) -> figures.Samples:
    both = run.shared(pair.start)
    count = run.sizes.requests
    _series(both, _WARM_UP, 0)
    run.note('Posting events back to back')
    rapid = _series(both, count, 0)
    run.note('Posting events spaced out')
    spaced = _series(both, count // 10, _SPACING)
    return {'back to back': rapid, 'spaced out': spaced}


def _series(
    both: dict[str, labs.Lab], count: int, pause: float
) -> dict[str, list[float]]:
    taken: dict[str, list[float]] = {who: [] for who in both}
    with contextlib.closing(site.http_session()) as session:
        session.headers['X-OpenStack-Ironic-API-Version'] = '1.54'
        for _ in range(count // _BLOCK):
            for who, lab in both.items():
                for _ in range(_BLOCK):
                    taken[who].append(_post(session, lab))
                    time.sleep(pause)
                time.sleep(_SPACING)
    return taken


def _post(session: requests.Session, lab: labs.Lab) -> float:
    event = {
        'event': 'network.bind_port',
        'port_id': str(uuid.uuid4()),
        'mac_address': '52:54:00:00:00:01',
        'status': 'ACTIVE',
        'device_id': str(uuid.uuid4()),
        'binding:host_id': str(uuid.uuid4()),
        'binding:vnic_type': 'baremetal',
    }
    answer = session.post(
        f'{lab.ironic_url}/v1/events', json={'events': [event]}, timeout=60
    )
    answer.raise_for_status()
    return answer.elapsed.total_seconds()


def rows(samples: figures.Samples) -> list[figures.Row]:
    found = []
    for manner, taken in samples.items():
        theirs = statistics.median(taken['stock'])
        ours = statistics.median(taken['ours'])
        found.append(
            figures.Row(
                measure=f'POST /v1/events, {len(taken["ours"]):,} {manner}',
                stock=figures.duration(theirs),
                ours=f'{figures.duration(ours)} ({ours / theirs - 1:+.1%})',
                target='+5%',
                met=ours <= 1.05 * theirs,
            )
        )
    return found

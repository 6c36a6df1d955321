"""How promptly a failure is noticed while 1,000 ports wait (see ``crowd``).

One more port is watched and, after a pause of varying length, made to fail.
The time runs from Neutron's commit of the failure to the end of the wait.
Neutron sends no event for ``binding_failed``, so polling has to find it. For
ERROR and deletion it does, and no earlier event is holding that one back. The
waiter is poked once Ironic has accepted the event, which leaves out the cast
to a conductor; ``costs`` has that. Stock is not run.
"""

from concurrent import futures
import statistics
import time
from typing import Any

import ironic_neutron_sync
from ironic_neutron_sync.lab import journal
from tests import lab as labs
from tests.bench import crowd
from tests.bench import figures
from tests.bench import runs

TITLE = 'Failures under load'

# What the journal says when each has happened.
_KINDS: dict[str, dict[str, Any]] = {
    'binding_failed': {'vif_type': 'binding_failed'},
    'ERROR': {'status': 'ERROR'},
    'deletion': {'change': 'delete'},
}
_HOLD_BACK = 2.1
_LINK = {'switch_id': '02:00:00:00:00:01', 'port_id': 'Ethernet1/1'}


def measure(run: runs.Run) -> figures.Samples:
    waits = run.shared(crowd.gather)
    count = run.sizes.samples
    ports = crowd.create_ports(run, waits.lab, count * len(_KINDS))
    noticed: dict[str, list[float]] = {kind: [] for kind in _KINDS}
    for kind, found in noticed.items():
        for index in range(count):
            run.note(f'{kind} {index + 1} of {count}')
            # A new wait is read at once, so a short pause is the worst case
            # for polling.
            pause = index / count
            if kind != 'binding_failed':
                pause += _HOLD_BACK
            found.append(_notice(waits, ports.pop(), kind, pause))
    return {'ports': len(waits.ports), 'noticed': noticed}


def _notice(waits: crowd.Crowd, port: str, kind: str, pause: float) -> float:
    ended: futures.Future[float] = futures.Future()
    wait = crowd.watch(waits.waiter, [port], timeout=120)
    wait.add_done_callback(lambda _: ended.set_result(time.time()))
    news = journal.Journal(waits.lab.site.root)
    news.read_new()
    time.sleep(pause)
    _break(waits.lab, port, kind)
    while not futures.wait([ended], timeout=0.005).done:
        events = [r for r in news.read_new() if r.kind == 'event']
        waits.waiter.poke(str(event.port) for event in events)
    if not isinstance(wait.exception(), ironic_neutron_sync.PortFailed):
        raise labs.LabError(f'The waiter missed a {kind} of port {port}.')
    failed = waits.lab.wait_until(
        lambda: waits.lab.journal.records('port', port=port, **_KINDS[kind]),
        f'the record of the {kind}',
    )
    return ended.result() - failed[0].time


def _break(lab: labs.Lab, port: str, kind: str) -> None:
    if kind == 'deletion':
        lab.cloud.network.delete_port(port)
        return
    lab.switch.set(port, 'error' if kind == 'ERROR' else 'refuse')
    lab.cloud.network.update_port(
        port,
        binding_host_id='bench',
        binding_profile={'local_link_information': [_LINK]},
    )


def rows(samples: figures.Samples) -> list[figures.Row]:
    return [
        figures.Row(
            measure=f'{kind} noticed among {samples["ports"]:,} ports (worst)',
            ours=f'{figures.duration(statistics.median(times))} '
            f'({figures.duration(max(times))})',
        )
        for kind, times in samples['noticed'].items()
    ]

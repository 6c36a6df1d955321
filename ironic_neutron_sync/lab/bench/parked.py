"""Many nodes waiting on a conductor with few workers.

The switch holds every port. One-port nodes (200 in a full run, on 50 workers)
are deployed three at a time, so that a 503 can only come from waiting. Locks
are the reservations that Ironic's API shows. Workers are counted inside the
conductor, less those busy before the first deploy. Then the switch lets all
ports go at once, and each node is followed as far as its power-on; the
ramdisks stay silent. Stock gets the same treatment on the same conductor
afterwards, up to its first 503.
"""

from collections.abc import Sequence
import contextlib
import http
from typing import Any

import openstack.exceptions

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab.bench import boots
from ironic_neutron_sync.lab.bench import figures
from ironic_neutron_sync.lab.bench import probing
from ironic_neutron_sync.lab.bench import runs

TITLE = 'Many nodes parked'


def measure(run: runs.Run) -> figures.Samples:
    count, workers = run.sizes.parked_nodes, run.sizes.workers
    options = probing.OPTIONS | {
        'conductor': {
            'workers_pool_size': workers,
            'max_concurrent_deploy': 2 * count,
        }
    }
    with run.lab(options) as lab:
        nodes = boots.enroll(run, lab, count, boots.OURS, vif=False)
        ours = _pile_up(run, lab, nodes)
        periodic = probing.periodic_task(lab)
        run.note('Releasing all the ports')
        ours |= _release(lab, ours['waiting'])
        nodes = boots.enroll(run, lab, workers + 1, boots.STOCK, vif=False)
        theirs = _pile_up(run, lab, nodes)
    return {
        'nodes': count,
        'pool': workers,
        'stock': theirs,
        'ours': ours,
        'periodic_task': periodic,
    }


def _pile_up(
    run: runs.Run, lab: labs.Lab, nodes: Sequence[labs.Node]
) -> dict[str, Any]:
    lab.switch.hold()
    before = probing.workers_held(lab)
    accepted = 0
    try:
        for accepted in range(len(nodes)):
            run.note(f'Deploying node {accepted + 1} of {len(nodes)}')
            boots.feed(lab, nodes, accepted)
        accepted += 1
    except openstack.exceptions.HttpException as error:
        if error.status_code != http.HTTPStatus.SERVICE_UNAVAILABLE:
            raise
    for node in nodes[:accepted]:
        boots.bound(lab, node)
    # The last few are still on their way to the gate. Stock never gets there.
    with contextlib.suppress(labs.LabError):
        lab.wait_until(lambda: not _locks(lab), 'no locks', timeout=5)
    return {
        'waiting': accepted,
        'refused': accepted < len(nodes),
        'locks': _locks(lab),
        'workers': probing.workers_held(lab) - before,
    }


def _locks(lab: labs.Lab) -> int:
    nodes = lab.cloud.baremetal.nodes(fields=['uuid', 'reservation'])
    return sum(bool(node.reservation) for node in nodes)


def _release(lab: labs.Lab, count: int) -> dict[str, Any]:
    lab.switch.release()
    # Nodes that stay behind are a result, not an error.
    with contextlib.suppress(labs.LabError):
        lab.wait_until(
            lambda: len(lab.journal.records('power', state='on')) >= count,
            'every power-on',
            timeout=boots.TIMEOUT,
        )
    resumed = [boot for boot in lab.power_ons() if not boot.early]
    return {
        'resumed': len(resumed),
        'lags': [boot.time - boot.ports[0].time for boot in resumed],
    }


def rows(samples: figures.Samples) -> list[figures.Row]:
    count, theirs, ours = samples['nodes'], samples['stock'], samples['ours']
    slowest = figures.duration(max(ours['lags'], default=0))
    return [
        figures.Row(
            measure=f'{count} nodes, {samples["pool"]} workers: waiting',
            stock=_waiting(theirs),
            ours=_waiting(ours),
            target='all, no 503',
            met=not ours['refused'],
        ),
        figures.Row(
            measure='Workers and locks that they hold',
            stock=f'{theirs["workers"]} and {theirs["locks"]}',
            ours=f'{ours["workers"]} and {ours["locks"]}',
            target='none',
            met=ours['workers'] <= 0 and ours['locks'] == 0,
        ),
        figures.Row(
            measure='Resumed and powered on after one release (longest lag)',
            ours=f'{ours["resumed"]} ({slowest})',
            target='all',
            met=ours['resumed'] == count,
        ),
        probing.periodic_row(samples['periodic_task'], ours['waiting']),
    ]


def _waiting(pile: figures.Samples) -> str:
    return f'{pile["waiting"]}, {"then" if pile["refused"] else "no"} 503'

"""What ``parked`` and ``parked_cleanings`` share; the first has the method."""

import collections
from collections.abc import Sequence
import contextlib
import http
from typing import Any

from tests import lab as labs
from tests.bench import boots
from tests.bench import figures
from tests.bench import probing
from tests.bench import runs
from tests.functional import clusters

# Ironic needs other options changed to run with a pool smaller than this.
_SMALLEST_USUAL_POOL = 40


def measure(run: runs.Run, operation: boots.Operation) -> figures.Samples:
    count, workers = run.sizes.parked_nodes, run.sizes.workers
    options = probing.OPTIONS | {
        'conductor': {
            'workers_pool_size': workers,
            # This limit also answers 503, so stock must not reach it either.
            operation.limit: 2 * (count + workers),
        }
    }
    if workers < _SMALLEST_USUAL_POOL:
        options = labs.merged(clusters.FEW_WORKERS, options)
    with run.lab(options) as lab:
        ours = _pile_up(run, lab, operation, boots.OURS, count)
        ours['parked'] = _parked(lab, operation)
        periodic = probing.periodic_task(lab)
        run.note('Releasing all the ports')
        ours |= release(lab, ours['waiting'])
        # Stock goes last, as a pool that has been full goes on refusing work.
        theirs = _pile_up(run, lab, operation, boots.STOCK, workers + 1)
    return {
        'nodes': count,
        'pool': workers,
        'stock': theirs,
        'ours': ours,
        'periodic_task': periodic,
    }


def _pile_up(
    run: runs.Run,
    lab: labs.Lab,
    operation: boots.Operation,
    interface: str,
    count: int,
) -> dict[str, Any]:
    nodes = boots.enroll(
        run, lab, count, interface, vif=False, operation=operation
    )
    lab.switch.hold()
    before = probing.held(probing.watch(lab))
    accepted = _start_until_refused(run, lab, operation, nodes)
    for node in nodes[:accepted]:
        boots.bound(lab, node, operation)
    if interface == boots.OURS:
        # The last few are still on their way to being parked. One that never
        # gets there is a result, not an error.
        with contextlib.suppress(labs.LabError):
            for node in nodes[:accepted][-boots.IN_FLIGHT :]:
                node.wait_for(operation.waiting)
    held = probing.held(probing.watch(lab))
    return held | {
        'waiting': accepted,
        'refused': accepted < count,
        'workers': held['workers'] - before['workers'],
    }


def _start_until_refused(
    run: runs.Run,
    lab: labs.Lab,
    operation: boots.Operation,
    nodes: Sequence[labs.Node],
) -> int:
    for index, node in enumerate(nodes):
        run.note(f'Starting node {index + 1} of {len(nodes)}')
        if index >= boots.IN_FLIGHT:
            boots.bound(lab, nodes[index - boots.IN_FLIGHT], operation)
        answer = boots.ask_once(lab, node, 'provision', operation.verb)
        if answer.status_code == http.HTTPStatus.SERVICE_UNAVAILABLE:
            return index
        answer.raise_for_status()
    return len(nodes)


def _parked(lab: labs.Lab, operation: boots.Operation) -> int:
    """A node that has failed or booted holds no lock either, so count."""
    booted = {boot.node for boot in lab.power_ons()}
    nodes = lab.cloud.baremetal.nodes(fields=['uuid', 'provision_state'])
    return sum(
        node.provision_state == operation.waiting and node.id not in booted
        for node in nodes
    )


def release(lab: labs.Lab, count: int) -> dict[str, Any]:
    """Let all ports go, and count the nodes that boot once, after ACTIVE."""
    lab.switch.release()
    # Nodes that stay behind are a result, not an error.
    with contextlib.suppress(labs.LabError):
        lab.wait_until(
            lambda: len(lab.journal.records('power', state='on')) >= count,
            'every power-on',
            timeout=boots.TIMEOUT,
        )
    power_ons = lab.power_ons()
    times = collections.Counter(boot.node for boot in power_ons)
    resumed = [b for b in power_ons if not b.early and times[b.node] == 1]
    return {
        'resumed': len(resumed),
        'lags': [boot.time - boot.ports[0].time for boot in resumed],
    }


def rows(samples: figures.Samples, noun: str) -> list[figures.Row]:
    count, theirs, ours = samples['nodes'], samples['stock'], samples['ours']
    slowest = figures.duration(max(ours['lags'], default=0))
    return [
        figures.Row(
            measure=f'{count} {noun}, {samples["pool"]} workers: waiting',
            stock=_waiting(theirs['waiting'], theirs['refused']),
            ours=_waiting(ours['parked'], ours['refused']),
            target='all, no 503',
            met=ours['parked'] == count and not ours['refused'],
        ),
        probing.held_row(theirs, ours),
        figures.Row(
            measure='The most locked at one look, as for a nudge',
            stock=str(theirs['most_locks']),
            ours=str(ours['most_locks']),
        ),
        figures.Row(
            measure='Threads of the plugin, for all of them together',
            ours=str(len(ours['threads'])),
        ),
        figures.Row(
            measure='Resumed and powered on after one release (longest lag)',
            ours=f'{ours["resumed"]} ({slowest})',
            target='all',
            met=ours['resumed'] == count,
        ),
        probing.periodic_row(samples['periodic_task'], ours['parked'], noun),
    ]


def _waiting(count: int, refused: bool) -> str:
    return f'{count}, {"then" if refused else "no"} 503'

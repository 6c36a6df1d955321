"""Many cleanings that start while Neutron answers 503.

The conductor has Ironic's default pool, of 300 workers. Only
``max_concurrent_clean`` is raised, as it would refuse the 51st cleaning.
Neutron answers 503 to every request about ports. It still answers about
networks, or each cleaning would fail in its validation and never ask for a
port. One-port nodes (400 in a full run) are cleaned, each request following
the answer to the last. The outage goes on for 60 s after the last request.

Throughout, another node is powered on and off, with a second between one
change and the next request. A request is served if it is accepted at the first
try and the node reaches that state within 60 s. Before each, the conductor's
busy workers are counted from inside.

Once Neutron is back, each cleaning must have failed or have been powered on.
Then come 5 more power requests and a new cleaning, which must reach its
power-on. The ramdisks stay silent. Stock gets the same, in a lab without the
plugin. The two run one after the other, each with the machine's load noted.
"""

from concurrent import futures
import contextlib
import os
import threading
import time
from typing import Any

from tests import lab as labs
from tests.bench import boots
from tests.bench import figures
from tests.bench import probing
from tests.bench import runs

TITLE = 'Cleanings that start in a Neutron outage'

_SIDES = {'stock': boots.STOCK, 'ours': boots.OURS}
_POWER_TIMEOUT = 60
_BETWEEN_POWER_REQUESTS = 1
_POWER_REQUESTS_AFTER = 5


def measure(run: runs.Run) -> figures.Samples:
    return {
        'nodes': run.sizes.outage_cleanings,
        **{who: _one_side(run, name) for who, name in _SIDES.items()},
    }


def _one_side(run: runs.Run, interface: str) -> figures.Samples:
    count, plugin = run.sizes.outage_cleanings, interface == boots.OURS
    options: dict[str, dict[str, object]] = {
        'api': probing.OPTIONS['api'] if plugin else probing.ALONE,
        'conductor': {'max_concurrent_clean': 2 * count},
    }
    with run.lab(options, plugin=plugin) as lab:
        other, later, *nodes = boots.enroll(
            run, lab, count + 2, interface, vif=False, operation=boots.CLEANING
        )
        with lab.faults.add(labs.Fault(status=503, path='/v2.0/ports')):
            began = time.monotonic()
            started, during = _outage(run, lab, nodes, other)
            outage, load = time.monotonic() - began, os.getloadavg()[0]
        run.note('Neutron is back')
        ends = _await_ends(lab, started)
        return {
            'outage': outage,
            'load': load,
            'started': len(started),
            **ends,
            'during': during,
            'after': [
                _power(lab, other) for _ in range(_POWER_REQUESTS_AFTER)
            ],
            'new_cleaning': _boots(lab, later),
        }


def _outage(
    run: runs.Run, lab: labs.Lab, nodes: list[labs.Node], other: labs.Node
) -> tuple[list[labs.Node], list[figures.Samples]]:
    """Return the nodes whose cleaning began, and the power requests."""
    over = threading.Event()

    def keep_powering() -> list[figures.Samples]:
        samples = [_power(lab, other)]
        while not over.wait(_BETWEEN_POWER_REQUESTS):
            samples.append(_power(lab, other))
        return samples

    started = []
    with futures.ThreadPoolExecutor(1) as pool:
        powering = pool.submit(keep_powering)
        try:
            for number, node in enumerate(nodes, 1):
                run.note(f'Starting cleaning {number} of {len(nodes)}')
                if _clean(lab, node):
                    started.append(node)
            run.note('Neutron is still away')
            time.sleep(run.sizes.outage)
        finally:
            over.set()
    return started, powering.result()


def _clean(lab: labs.Lab, node: labs.Node) -> bool:
    return boots.ask_once(lab, node, 'provision', boots.CLEANING.verb).ok


def _power(lab: labs.Lab, node: labs.Node) -> figures.Samples:
    """Change the node's power. ``seconds`` is None if that was not served."""
    sample: dict[str, Any] = {
        'workers': probing.ask(lab, 'workers')['in_pools'],
        'seconds': None,
    }
    target = 'power off' if lab.machine(node).powered else 'power on'

    def done() -> bool:
        now = node.get()
        return now.power_state == target and not now.reservation

    asked = time.monotonic()
    if boots.ask_once(lab, node, 'power', target).ok:
        with contextlib.suppress(labs.LabError):
            lab.wait_until(done, target, timeout=_POWER_TIMEOUT)
            sample['seconds'] = time.monotonic() - asked
    return sample


def _await_ends(lab: labs.Lab, nodes: list[labs.Node]) -> dict[str, int]:
    def ends() -> dict[str, int]:
        states = boots.states(lab)
        on = [node for node in nodes if lab.machine(node).powered]
        return {
            'failed': sum(states[n.id][0] == 'clean failed' for n in nodes),
            'booted': sum(states[n.id][0] == 'clean wait' for n in on),
        }

    def all_ended() -> bool:
        # Listing every node more often would take the CPU from the boots.
        time.sleep(1)
        return sum(ends().values()) == len(nodes)

    # Nodes that stay behind are a result, not an error.
    with contextlib.suppress(labs.LabError):
        lab.wait_until(all_ended, 'every cleaning', timeout=boots.TIMEOUT)
    return ends()


def _boots(lab: labs.Lab, node: labs.Node) -> bool:
    with contextlib.suppress(labs.LabError):
        return _clean(lab, node) and not boots.power_on(lab, node).early
    return False


def rows(samples: figures.Samples) -> list[figures.Row]:
    count, ours = samples['nodes'], samples['ours']
    theirs, cells = _cells(samples['stock']), _cells(ours)

    def row(key: str, measure: str, met: bool | None = None) -> figures.Row:
        return figures.Row(
            measure=measure,
            stock=theirs[key],
            ours=cells[key],
            target='-' if met is None else 'all',
            met=met,
        )

    return [
        row(
            'started',
            f'{count} cleanings while Neutron answers 503: accepted',
            ours['started'] == count,
        ),
        row(
            'during',
            'Power requests served in the outage (slowest)',
            _all_served(ours['during']),
        ),
        row('workers', 'The most workers busy at one look'),
        row(
            'ends',
            'Cleanings that failed + booted once Neutron was back',
            ours['failed'] + ours['booted'] == ours['started'],
        ),
        row(
            'after',
            'Power requests served afterwards (slowest)',
            _all_served(ours['after']),
        ),
        row('new', 'New cleanings that boot afterwards', ours['new_cleaning']),
    ]


def _cells(side: figures.Samples) -> dict[str, str]:
    return {
        'started': str(side['started']),
        'during': _served(side['during']),
        'workers': str(max(each['workers'] for each in side['during'])),
        'ends': f'{side["failed"]} + {side["booted"]}',
        'after': _served(side['after']),
        'new': f'{side["new_cleaning"]:d} of 1',
    }


def _times(requests: list[figures.Samples]) -> list[float]:
    return [r['seconds'] for r in requests if r['seconds'] is not None]


def _all_served(requests: list[figures.Samples]) -> bool:
    return len(_times(requests)) == len(requests)


def _served(requests: list[figures.Samples]) -> str:
    times = _times(requests)
    slowest = f' ({figures.duration(max(times))})' if times else ''
    return f'{len(times)} of {len(requests)}{slowest}'

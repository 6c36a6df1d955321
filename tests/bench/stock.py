"""Stock Ironic's deploys, on a lab without the plugin.

Stock sleeps for all but a fraction of a second in each 10 s, so these deploys
overlap. Their starts are spread evenly over those 10 s, which keeps their
waking moments apart. Those that a target is judged against go first, in a
small wave of their own, so that the sweep cannot slow them.
"""

import time

from tests import lab as labs
from tests.bench import boots
from tests.bench import figures
from tests.bench import runs

#: Seconds between stock's looks at a port.
PERIOD = 10.0


def deploys(run: runs.Run) -> list[figures.Samples]:
    """4-port nodes at each switch delay, and 1-port nodes at the usual."""
    repeats = run.sizes.repeats
    delays = sorted(run.sizes.delays * repeats, reverse=True)
    with run.lab(plugin=False) as lab:
        boots.warm_up(run, lab, boots.STOCK)
        large = boots.enroll(run, lab, len(delays), boots.STOCK, nics=4)
        small = boots.enroll(run, lab, repeats, boots.STOCK)
        plan = [
            *zip(large, delays, strict=True),
            *((node, runs.SWITCH) for node in small),
        ]
        judged = [each for each in plan if each[1] == runs.SWITCH]
        # Large and small by turns, as the small are soon out of the way.
        judged = [judged[i + j] for i in range(repeats) for j in (0, repeats)]
        others = [each for each in plan if each not in judged]
        waves = filter(None, (judged, others))
        return [found for wave in waves for found in _wave(run, lab, wave)]


def _wave(
    run: runs.Run, lab: labs.Lab, plan: list[tuple[labs.Node, float]]
) -> list[figures.Samples]:
    for node, delay in plan:
        lab.switch.set(node, delay=delay)
    boots.settle(lab)
    run.note(f'Stock is deploying {len(plan)} nodes, at 10 s a look')
    sent, start = {}, time.monotonic()
    for index, (node, _) in enumerate(plan):
        due = start + index * PERIOD / len(plan)
        time.sleep(max(0, due - time.monotonic()))
        sent[node] = boots.request(node)
    return [
        {
            'ports': len(node.nics),
            'delay': delay,
            **boots.timed(lab, node, sent[node]),
        }
        for node, delay in plan
    ]


def select(
    samples: list[figures.Samples], ports: int, delay: float = runs.SWITCH
) -> list[figures.Samples]:
    return [s for s in samples if (s['ports'], s['delay']) == (ports, delay)]

"""Last ACTIVE to power-on, with Neutron's events.

From Neutron's commit of a node's last ACTIVE until the BMC is told to power
on. The node has 4 ports, and the switch finishes 2.5 s after each bind
request. ``poll_interval`` is 30 s, so only an event, or the quick reads that
follow one, can open the gate. Our deploys run one at a time, each begun only
when Neutron has no event held back.

Stock runs in a lab without the plugin. It sleeps for nearly all of each 10 s,
so its deploys overlap, with their starts spread evenly over those 10 s.
"""

import time

from tests.bench import boots
from tests.bench import figures
from tests.bench import runs

TITLE = 'Last ACTIVE to power-on, with events'

_NICS = 4


def measure(run: runs.Run) -> figures.Samples:
    return {'stock': _stock(run), 'ours': _ours(run)}


def _stock(run: runs.Run) -> list[figures.Samples]:
    with run.lab(plugin=False, switch_delay=runs.SWITCH) as lab:
        boots.warm_up(run, lab, boots.STOCK)
        count = run.sizes.repeats
        nodes = boots.enroll(run, lab, count, boots.STOCK, nics=_NICS)
        boots.settle(lab)
        run.note(f'Stock is deploying {count} nodes')
        sent = {}
        for node in nodes:
            sent[node] = boots.request(node)
            time.sleep(boots.STOCK_PERIOD / count)
        return [boots.timed(lab, node, sent[node]) for node in nodes]


def _ours(run: runs.Run) -> list[figures.Samples]:
    options = {'neutron_sync': {'poll_interval': 30}}
    with run.lab(options, switch_delay=runs.SWITCH) as lab:
        boots.warm_up(run, lab, boots.OURS)
        count = run.sizes.samples
        nodes = boots.enroll(run, lab, count, boots.OURS, nics=_NICS)
        run.note(f'Deploying {count} nodes, one at a time')
        return [boots.alone(lab, node) for node in nodes]


def rows(samples: figures.Samples) -> list[figures.Row]:
    ours = figures.median(samples['ours'], 'lag')
    worst = max(sample['lag'] for sample in samples['ours'])
    return [
        figures.Row(
            measure=f'Last ACTIVE to power-on, events, {_NICS} ports',
            stock=figures.duration(figures.median(samples['stock'], 'lag')),
            ours=figures.duration(ours),
            target='300 ms',
            met=ours <= 0.3,
        ),
        figures.Row(
            measure=f'The slowest of those {len(samples["ours"])} deploys',
            ours=figures.duration(worst),
            target='1 s',
            met=worst <= 1,
        ),
    ]

"""Last ACTIVE to power-on, by polling alone.

Neutron's notifier is off and ``poll_interval`` is the default, 1 s. One-port
nodes (100 in a full run) are parked at the real gate. That burst makes the
waiter slow down, so the cloud is left to fall quiet. Then the switch lets one
go every 0.618 s. That step spreads the samples evenly over the poll period.
Some polls thus find two nodes ready, and every read covers all that still
wait. The ports are DOWN for long enough to be nudged, and those requests fall
among the samples. So this is harder on us than one node on a quiet cloud. The
percentile is by nearest rank. Stock's figure is the worst of its deploys, at
any delay.
"""

import time

from tests.bench import boots
from tests.bench import figures
from tests.bench import runs
from tests.bench import stock

TITLE = 'Last ACTIVE to power-on, by polling'

_POLL_INTERVAL = 1.0
_QUIET = 10.0
_STEP = 0.618 * _POLL_INTERVAL


def measure(run: runs.Run) -> figures.Samples:
    theirs = [sample['lag'] for sample in run.once(stock.deploys)]
    options = {'neutron_sync': {'poll_interval': _POLL_INTERVAL}}
    with run.lab(options, notifier=False) as lab:
        boots.warm_up(run, lab, boots.OURS)
        count = run.sizes.polled_nodes
        nodes = boots.enroll(run, lab, count, boots.OURS, vif=False)
        lab.switch.hold()
        boots.park(run, lab, nodes)
        time.sleep(_QUIET)
        for number, node in enumerate(nodes, 1):
            run.note(f'Releasing node {number} of {count}')
            time.sleep(_STEP)
            lab.switch.release(node)
        # The last first: reading the journal now would disturb the samples.
        ours = [boots.timed(lab, node, 0)['lag'] for node in nodes[::-1]]
    return {'poll_interval': _POLL_INTERVAL, 'stock': theirs, 'ours': ours}


def rows(samples: figures.Samples) -> list[figures.Row]:
    limit = samples['poll_interval'] + 0.3
    ours = figures.percentile(samples['ours'], 99)
    count = len(samples['ours'])
    return [
        figures.Row(
            measure=f'Last ACTIVE to power-on, polling, p99 of {count}',
            stock=f'{figures.duration(max(samples["stock"]))} (worst)',
            ours=figures.duration(ours),
            target=figures.duration(limit),
            met=ours <= limit,
        )
    ]

"""What the plugin costs once its waits are over.

An Ironic with the plugin and one without (see ``pair``) are left alone for
the same window, which in a full run is longer than our periodic task's
period. Requests are all those in Neutron's journal. CPU time is that of
Ironic's processes. More than 1% of a core above stock counts as a busy loop.
"""

import time
from typing import Any

import psutil

from tests import lab as labs
from tests.bench import figures
from tests.bench import pair
from tests.bench import runs

TITLE = 'No waits'


def measure(run: runs.Run) -> figures.Samples:
    both = run.shared(pair.start)
    run.note('Leaving both alone')
    return leave_alone(both, run.sizes.window)


def leave_alone(both: dict[str, labs.Lab], seconds: float) -> dict[str, Any]:
    start = time.time()
    before = {who: _cpu_seconds(lab) for who, lab in both.items()}
    time.sleep(seconds)
    return {
        who: {
            'cpu': _cpu_seconds(lab) - before[who],
            'window': time.time() - start,
            'requests': len(lab.journal.records('request', since=start)),
        }
        for who, lab in both.items()
    }


def _cpu_seconds(lab: labs.Lab) -> float:
    parent = psutil.Process(lab.ironic.pid)
    family = (parent, *parent.children(recursive=True))
    return float(sum(sum(each.cpu_times()[:2]) for each in family))


def rows(samples: figures.Samples) -> list[figures.Row]:
    theirs, ours = samples['stock'], samples['ours']
    their_share, our_share = (s['cpu'] / s['window'] for s in (theirs, ours))
    return [
        figures.Row(
            measure='No waits: Neutron requests',
            stock=str(theirs['requests']),
            ours=str(ours['requests']),
            target='0',
            met=ours['requests'] == 0,
        ),
        figures.Row(
            measure="No waits: Ironic's share of a core",
            stock=f'{their_share:.1%}',
            ours=f'{our_share:.1%}',
            target='no busy loop',
            met=our_share <= their_share + 0.01,
        ),
    ]

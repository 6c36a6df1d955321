"""Many deploys waiting while Neutron is away.

One-port nodes (200 in a full run) are parked at the provisioning gate, with
the plugin's default options and their ports held by the switch. Neutron is
then killed, and started again after 60 s. It answers nothing until it has
loaded, so the outage is longer than that; the table has its real length.

The switch holds the ports for a while longer, so that whatever the conductor
has saved up shows by itself. Then it lets all go. A node has gone on if it is
powered on once, after ACTIVE. The ramdisks stay silent.

Requests to Neutron are counted inside the conductor as they are sent, so those
that find nobody listening count too. A peak is the most in any one second.
"Before" and "after" are windows of 30 s on either side of the outage. They
include the requests that nudge ports which have been DOWN for long. The last
peak is that of the nodes going on, and includes Ironic's own requests. Stock
is not run: its nodes could not wait in such numbers.
"""

import time

from tests import lab as labs
from tests.bench import boots
from tests.bench import figures
from tests.bench import pile_up
from tests.bench import probing
from tests.bench import runs

TITLE = 'A Neutron outage'

_PERIODS = {
    'before': 'before it',
    'during': 'during it',
    'after': 'after it',
    'going_on': 'as the nodes go on',
}


def measure(run: runs.Run) -> figures.Samples:
    count, window = run.sizes.outage_nodes, 2 * run.sizes.window
    with run.lab(probing.OPTIONS) as lab:
        nodes = boots.enroll(run, lab, count, boots.OURS, vif=False)
        lab.switch.hold()
        boots.park(run, lab, nodes)
        edges = [time.time()]
        run.note('Watching the conductor')
        time.sleep(window)
        edges.append(time.time())
        run.note('Neutron is away')
        lab.neutron.kill()
        time.sleep(run.sizes.outage)
        lab.neutron.start()
        edges.append(time.time())
        run.note('Neutron is back')
        time.sleep(window)
        edges.append(time.time())
        run.note('Releasing all the ports')
        released = pile_up.release(lab, count)
        edges.append(time.time())
        sent = _requests(lab)
    return {
        'nodes': count,
        'outage': edges[2] - edges[1],
        **released,
        'requests': {
            period: [at - start for at in sent if start <= at < end]
            for period, start, end in zip(
                _PERIODS, edges, edges[1:], strict=False
            )
        },
    }


def _requests(lab: labs.Lab) -> list[float]:
    sent = [
        float(at)
        for at, url in probing.ask(lab, 'requests')
        if url.startswith(f'{lab.neutron_url}/')
    ]
    # An HTTP client that got past the probe would look admirably quiet.
    if len(sent) < len(_served(lab)):
        raise labs.LabError("The probe missed some of Ironic's requests.")
    return sent


def _served(lab: labs.Lab) -> list[object]:
    """Requests about ports, of which the benchmark itself sends none."""
    return [
        request
        for request in lab.journal.records('request')
        if request['path'].startswith('/v2.0/ports')
    ]


def rows(samples: figures.Samples) -> list[figures.Row]:
    count = samples['nodes']
    return [
        figures.Row(
            measure=f'{count} nodes, Neutron away for '
            f'{figures.duration(samples["outage"])}: gone on afterwards',
            ours=str(samples['resumed']),
            target='all',
            met=samples['resumed'] == count,
        ),
        *(
            figures.Row(
                measure=f'Peak requests to Neutron {words}',
                ours=f'{figures.peak(samples["requests"][period])} a second',
            )
            for period, words in _PERIODS.items()
        ),
    ]

"""What Neutron spends on 1,000 waiting ports; ``crowd`` has the setup.

Ours is watched for a window (15 s in a full run) once it has spent the credit
that a new waiter starts with. Neutron's time is what it took to handle our
requests, by its own journal. Our reads' share of the wall time is taken at
the client, from sending a request to its answer.

Stock sends one GET for each waiting port every 10 s. That GET is sent here
through the same SDK call, to an otherwise idle Neutron, and the median
handling time is multiplied by stock's rate. Above 100%, one Neutron process
could not keep up with it. The ports stand for 1,000 nodes: stock polls only
one port of a node at a time.
"""

import statistics
import time
import urllib.parse

from ironic_neutron_sync.neutron import client
from tests.bench import crowd as crowds
from tests.bench import figures
from tests.bench import runs
from tests.bench import stock

TITLE = 'Many ports waiting'

_RUN_IN = 3.0


def measure(run: runs.Run) -> figures.Samples:
    crowd = run.shared(crowds.gather)
    run.note('Watching the waiter')
    time.sleep(_RUN_IN)
    start = time.time()
    before = len(crowd.reads)
    time.sleep(run.sizes.window)
    # A slow Neutron can be read more rarely than a short window lasts.
    crowd.lab.wait_until(lambda: len(crowd.reads) > before + 1, 'two reads')
    end = time.time()
    requests = [
        record
        for record in crowd.lab.journal.records('request', since=start)
        if client.APP_NAME in record['user_agent'] and record.time < end
    ]
    return {
        'ports': len(crowd.ports),
        'window': end - start,
        'handling': [record['seconds'] for record in requests],
        'batches': [
            len(urllib.parse.parse_qs(record['query'])['id'])
            for record in requests
        ],
        'reads': [took for at, took in crowd.reads if start <= at < end],
        'stock_handling': _stock_gets(run, crowd),
    }


def _stock_gets(run: runs.Run, crowd: crowds.Crowd) -> list[float]:
    run.note("Timing stock's GET")
    usual = crowd.waiter.poll_interval
    crowd.waiter.poll_interval = crowds.FOREVER
    with crowd.lab.connect() as connection:
        for port in crowd.ports[::5]:
            connection.network.get_port(port)
    crowd.waiter.poll_interval = usual
    return [
        record['seconds']
        for record in crowd.lab.journal.records('request', method='GET')
        if record['path'].startswith('/v2.0/ports/')
    ]


def rows(samples: figures.Samples) -> list[figures.Row]:
    ports, window = samples['ports'], samples['window']
    theirs = (
        statistics.median(samples['stock_handling']) * ports / stock.PERIOD
    )
    ours = sum(samples['handling']) / window
    share = sum(samples['reads']) / window
    return [
        figures.Row(
            measure=f"{ports:,} ports waiting: a Neutron process's time",
            stock=f'{theirs:.0%} (calculated)',
            ours=f'{ours:.1%} ({figures.times(theirs / ours)})',
            target='8x less',
            met=theirs / ours >= 8,
        ),
        figures.Row(
            measure='Wall time spent in our reads',
            ours=f'{share:.1%}',
            target='25%',
            met=share <= 0.25,
        ),
        figures.Row(
            measure='Time between polls of one port',
            stock=figures.duration(stock.PERIOD),
            ours=figures.duration(window * ports / sum(samples['batches'])),
        ),
    ]

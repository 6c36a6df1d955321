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

from tests.bench import boots
from tests.bench import crowd
from tests.bench import figures
from tests.bench import runs

TITLE = 'Many ports waiting'

_RUN_IN = 3.0


def measure(run: runs.Run) -> figures.Samples:
    waits = run.shared(crowd.gather)
    run.note('Watching the waiter')
    time.sleep(_RUN_IN)
    start = time.time()
    before = len(waits.reads)
    time.sleep(run.sizes.window)
    # A slow Neutron can be read more rarely than a short window lasts.
    waits.lab.wait_until(lambda: len(waits.reads) > before + 1, 'two reads')
    end = time.time()
    requests = [
        record
        for record in waits.lab.journal.records('request', since=start)
        if crowd.ports_read(record) and record.time < end
    ]
    return {
        'ports': len(waits.ports),
        'window': end - start,
        'handling': [record['seconds'] for record in requests],
        'batches': [len(crowd.ports_read(record)) for record in requests],
        'reads': [took for at, took in waits.reads if start <= at < end],
        'stock_handling': _stock_gets(run, waits),
    }


def _stock_gets(run: runs.Run, waits: crowd.Crowd) -> list[float]:
    run.note("Timing stock's GET")
    usual = waits.waiter.poll_interval
    waits.waiter.poll_interval = crowd.FOREVER
    with waits.lab.connect() as connection:
        for port in waits.ports[::5]:
            connection.network.get_port(port)
    waits.waiter.poll_interval = usual
    return [
        record['seconds']
        for record in waits.lab.journal.records('request', method='GET')
        if record['path'].startswith('/v2.0/ports/')
    ]


def rows(samples: figures.Samples) -> list[figures.Row]:
    ports, window = samples['ports'], samples['window']
    theirs = (
        statistics.median(samples['stock_handling'])
        * ports
        / boots.STOCK_PERIOD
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
            stock=figures.duration(boots.STOCK_PERIOD),
            ours=figures.duration(window * ports / sum(samples['batches'])),
        ),
    ]

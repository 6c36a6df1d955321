"""Unit costs, from which the load of a large cloud can be estimated.

* A read: Neutron's handling time for the waiter's own request, for 1 port and
  for a full batch. The difference gives the cost of a further port.
* An event: from Neutron sending it to our read arriving there. That spans
  Ironic's API, the cast and the waiter's waking, so it bounds the cast. The
  lab's Ironic is one process; a broker's hop would come on top.
* A park and resume: the SQL statements from request to power-on of a node
  that parks, less those of one whose mode is ``off``. They are counted inside
  the conductor, without BEGIN and connection pings. A node whose mode is
  ``off`` also saves a Hold, so that difference is not all that the plugin
  adds. The totals are therefore given too, beside that of a stock node on the
  same conductor which is told not to wait.
* The periodic task: run on demand inside the conductor, with no node parked.
  ``parked`` has the same with many.

Each figure is a median.
"""

import statistics
import time

import ironic_neutron_sync
from tests import lab as labs
from tests.bench import boots
from tests.bench import crowd
from tests.bench import figures
from tests.bench import probing
from tests.bench import runs

TITLE = 'Unit costs'

_READS = 15
#: The most ports that the waiter reads in one request.
_BATCH = 150


def measure(run: runs.Run) -> figures.Samples:
    repeats = run.sizes.repeats
    options = probing.OPTIONS | {'neutron_sync': {'poll_interval': 30}}
    with run.lab(options) as lab:
        periodic = probing.periodic_task(lab)
        boots.warm_up(run, lab, boots.OURS)
        parking = boots.enroll(run, lab, repeats, boots.OURS)
        passing = boots.enroll(
            run, lab, repeats, boots.OURS, neutron_sync_mode='off'
        )
        stock = boots.enroll(
            run, lab, repeats, boots.STOCK, fail_on_binding_failure=False
        )
        run.note('Counting statements')
        lab.switch.hold()
        parked = [_statements(lab, node, parks=True) for node in parking]
        off = [_statements(lab, node, parks=False) for node in passing]
        theirs = [_statements(lab, node, parks=False) for node in stock]
        events = [_event_to_read(lab, node) for node in parking]
        ports = crowd.create_ports(run, lab, _BATCH)
        run.note('Timing reads')
        return {
            'batch': len(ports),
            'read_one': _reads(lab, ports[:1]),
            'read_batch': _reads(lab, ports),
            'event_to_read': events,
            'statements': {'parked': parked, 'off': off, 'stock': theirs},
            'periodic_task': periodic,
        }


def _statements(lab: labs.Lab, node: labs.Node, parks: bool) -> int:
    boots.settle(lab)
    sent = boots.request(node)
    if parks:
        node.wait_for('wait call-back', step='wait_for_provisioning_ports')
        lab.switch.release(node)
    on = boots.power_on(lab, node).time
    return sum(sent <= at <= on for at in probing.ask(lab, 'statements'))


def _event_to_read(lab: labs.Lab, node: labs.Node) -> float:
    event = lab.journal.records('event', node=node, status='ACTIVE')[0]
    return next(
        read.time - event.time
        for read in lab.journal.records('request', since=event.time)
        if f'id={event.port}' in read['query']
    )


def _reads(lab: labs.Lab, ports: list[str]) -> list[float]:
    """Neutron's time for the first read of each of several new waits."""
    with (
        lab.connect() as connection,
        ironic_neutron_sync.Waiter(
            connection, poll_interval=crowd.FOREVER
        ) as waiter,
    ):
        crowd.watch(waiter, ports)
        start = time.time()
        for _ in range(_READS):
            crowd.watch(waiter, ports)
    return [
        request['seconds']
        for request in lab.journal.records('request', since=start)
        if set(crowd.ports_read(request)) == set(ports)
    ]


def rows(samples: figures.Samples) -> list[figures.Row]:
    one, batch, event = (
        statistics.median(samples[key])
        for key in ('read_one', 'read_batch', 'event_to_read')
    )
    parked, off, stock = (
        statistics.median(samples['statements'][key])
        for key in ('parked', 'off', 'stock')
    )
    size = samples['batch']
    costs = {
        "Neutron's time for a read of 1 port": figures.duration(one),
        f"Neutron's time for a read of {size}": figures.duration(batch),
        'each further port': figures.duration((batch - one) / (size - 1)),
        'event sent to read begun, cast included': figures.duration(event),
        'a park and resume': f'{parked - off:g} SQL (on top of {off:g})',
    }
    return [
        *(figures.Row(measure=f'Cost: {k}', ours=v) for k, v in costs.items()),
        figures.Row(
            measure='Cost: all SQL from request to power-on',
            stock=f'{stock:g}',
            ours=f'{parked:g} parked, {off:g} with mode off',
        ),
        probing.periodic_row(samples['periodic_task'], 0),
    ]

"""The waiter alone, against a stand-in server and not against Neutron.

The server is another process. The waits have 4 ports each, and then 1. Time
is this process's CPU time to start all the waits and read each once. Memory
is what tracemalloc finds still allocated after that, ids and futures
included, in a pass of its own. A poke is timed from ``poke()`` to the end of
the poked wait, which includes one read. Growth counts as linear, and a poke
as the same, if the cost for each at the larger size is within 1.5 times that
at the smaller. Times are medians.

A conductor also keeps a Hold and an Observer for each parked node. Those are
not the waiter's, and are not counted here.
"""

from collections.abc import Iterator
import contextlib
import gc
import statistics
import time
import tracemalloc
import uuid

from keystoneauth1 import noauth

from ironic_neutron_sync.lab.bench import crowd
from ironic_neutron_sync.lab.bench import figures
from ironic_neutron_sync.lab.bench import runs
from ironic_neutron_sync.lab.bench import stand_in
from ironic_neutron_sync.lab.services import auth
from ironic_neutron_sync.lab.services import site
from ironic_neutron_sync.waiter import thread as waiters

TITLE = 'The waiter alone, on a stand-in server'

_POKES = 10
_SAME = 1.5


def measure(run: runs.Run) -> figures.Samples:
    cases = []
    url = run.shared(_stand_in)
    for size in (4, 1):
        for ports in run.sizes.stand_in_ports:
            run.note(f'{ports:,} ports, {size} to a wait')
            passes = [
                _time(url, ports, size) for _ in range(run.sizes.repeats)
            ]
            cases.append(
                {
                    'ports': ports,
                    'ports_per_wait': size,
                    'cpu': [cpu for cpu, _ in passes],
                    'pokes': [poke for _, pokes in passes for poke in pokes],
                    'bytes': _memory(url, ports, size),
                }
            )
    return {'cases': cases}


def _stand_in(run: runs.Run) -> contextlib.AbstractContextManager[str]:
    return stand_in.served(stand_in.__name__)


@contextlib.contextmanager
def _waiter(url: str) -> Iterator[waiters.Waiter]:
    session = auth.new_session(noauth.NoAuth(), 'bench')
    with (
        auth.connection(session, network_endpoint_override=url) as connection,
        waiters.Waiter(connection, poll_interval=crowd.FOREVER) as waiter,
    ):
        # The first read also builds the client.
        crowd.watch_all(waiter, _ids(1), 1)
        gc.collect()
        yield waiter


def _ids(count: int) -> list[str]:
    return [str(uuid.uuid4()) for _ in range(count)]


def _time(url: str, count: int, size: int) -> tuple[float, list[float]]:
    ports = _ids(count)
    with _waiter(url) as waiter:
        started = time.process_time()
        crowd.watch_all(waiter, ports, size)
        cpu = time.process_time() - started
        return cpu, [_poke(url, waiter, size) for _ in range(_POKES)]


def _poke(url: str, waiter: waiters.Waiter, size: int) -> float:
    ports = _ids(size)
    wait = crowd.watch(waiter, ports)
    with site.http_session() as session:
        session.put(url, params={'id': ports}, timeout=60).raise_for_status()
    # Lets the pacing recover, which would otherwise be what is timed.
    time.sleep(0.03)
    started = time.perf_counter()
    waiter.poke(ports[:1])
    wait.result(60)
    return time.perf_counter() - started


def _memory(url: str, count: int, size: int) -> int:
    with _waiter(url) as waiter:
        tracemalloc.start()
        try:
            crowd.watch_all(waiter, _ids(count), size)
            time.sleep(0.1)  # For the last read's answer to be let go.
            gc.collect()
            return tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()


def rows(samples: figures.Samples) -> list[figures.Row]:
    cases = samples['cases']
    return [
        row
        for both in zip(cases[::2], cases[1::2], strict=True)
        for row in _compare(*both)
    ]


def _compare(*both: figures.Samples) -> list[figures.Row]:
    cpu = [statistics.median(case['cpu']) / case['ports'] for case in both]
    memory = [case['bytes'] / case['ports'] for case in both]
    poke = [statistics.median(case['pokes']) for case in both]
    sizes = ' / '.join(f'{case["ports"]:,}' for case in both)
    name = f'Stand-in, {sizes} ports, {both[0]["ports_per_wait"]} a wait'
    return [
        figures.Row(
            measure=f'{name}: CPU a port',
            ours=' / '.join(map(figures.duration, cpu)),
            target='linear',
            met=cpu[1] <= _SAME * cpu[0],
        ),
        figures.Row(
            measure=f'{name}: memory a port',
            ours=' / '.join(f'{each:,.0f} B' for each in memory),
            target='linear, 4 KB',
            met=memory[1] <= _SAME * memory[0] and max(memory) <= 4096,
        ),
        figures.Row(
            measure=f'{name}: a poke',
            ours=' / '.join(map(figures.duration, poke)),
            target='the same',
            met=poke[1] <= _SAME * poke[0],
        ),
    ]

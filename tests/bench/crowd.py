"""A real Waiter that waits on many real ports, one to a wait.

The ports are bulk-created with an address and left unbound, so they stay DOWN
at no cost to the simulated switch. The Waiter has its default options and
runs in this process, not in a conductor.
"""

from collections.abc import Iterator, Sequence
from concurrent import futures
import contextlib
import dataclasses
import secrets
import threading
import time
from typing import Any
import urllib.parse

import openstack.connection

import ironic_neutron_sync
from ironic_neutron_sync.lab import journal
from tests import lab as labs
from tests.bench import runs

FOREVER = 3600

_BULK = 100


@dataclasses.dataclass(frozen=True)
class Crowd:
    lab: labs.Lab
    waiter: ironic_neutron_sync.Waiter
    ports: list[str]
    #: When each of the waiter's requests was answered, and how long it took.
    reads: list[tuple[float, float]]


@contextlib.contextmanager
def gather(run: runs.Run) -> Iterator[Crowd]:
    with run.lab() as lab:
        ports = create_ports(run, lab, run.sizes.ports)
        with (
            lab.connect() as connection,
            ironic_neutron_sync.Waiter(connection) as waiter,
        ):
            reads = _time_requests(connection)
            run.note('Starting the waits')
            _watch_each(waiter, ports)
            yield Crowd(lab, waiter, ports, reads)


def create_ports(run: runs.Run, lab: labs.Lab, count: int) -> list[str]:
    port = {
        'network_id': lab.networks['tenant'],
        'binding:vnic_type': 'baremetal',
    }
    ids: list[str] = []
    while len(ids) < count:
        run.note(f'Creating ports: {len(ids)} of {count}')
        bulk = [
            port | {'mac_address': _mac()}
            for _ in range(min(_BULK, count - len(ids)))
        ]
        ids += [each.id for each in lab.cloud.network.create_ports(bulk)]
    return ids


def _mac() -> str:
    # Neutron's own have 24 random bits, and it retries a bulk request in
    # which one collides with the same MACs, for minutes.
    return f'06:{secrets.token_bytes(5).hex(":")}'


def _watch_each(
    waiter: ironic_neutron_sync.Waiter, ports: Sequence[str]
) -> None:
    """Start a wait for each port, and return when all have been read."""
    for port in ports[:-1]:
        waiter.watch([port], FOREVER)
    # New waits are read in the order in which they came.
    watch(waiter, ports[-1:])


def watch(
    waiter: ironic_neutron_sync.Waiter,
    ports: Sequence[str],
    timeout: float = FOREVER,
) -> futures.Future[ironic_neutron_sync.Report]:
    """Start a wait on pending ports, and return after its first read."""
    read = threading.Event()
    wait = waiter.watch(ports, timeout, on_progress=lambda _: read.set())
    if not read.wait(300):
        raise labs.LabError('The waiter did not read its ports in 300 s.')
    return wait


def ports_read(request: journal.LabRecord) -> list[str]:
    """The ids of the ports that a request in the journal asked for."""
    return urllib.parse.parse_qs(request['query']).get('id', [])


def _time_requests(
    connection: openstack.connection.Connection,
) -> list[tuple[float, float]]:
    reads = []

    def note(answer: Any, **_: object) -> None:
        reads.append((time.time(), answer.elapsed.total_seconds()))

    connection.session.session.hooks['response'].append(note)
    return reads

"""Events that are dropped, delayed, repeated and invented, all the while."""

import collections
from collections.abc import Iterable, Iterator
from concurrent import futures
import contextlib
import random
import threading
import uuid

from ironic_neutron_sync.lab.hardware import nodes
from tests import lab as labs

_SPELL = 6.0
_REPEATS = 10


class Noise:
    def __init__(self, lab: labs.Lab, seed: int) -> None:
        self._lab = lab
        self._rng = random.Random(seed)
        self._posted: collections.Counter[str] = collections.Counter()
        self._done = threading.Event()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with futures.ThreadPoolExecutor(1) as thread:
            spells = thread.submit(self._cast_spells)
            try:
                yield
            finally:
                self._done.set()
            spells.result()

    def counts(self) -> dict[str, int]:
        sent = self._lab.journal.records('event')
        return {
            'sent by Neutron': len(sent),
            'dropped': sum(each['answer'] == 'dropped' for each in sent),
            'delayed': sum(bool(each.data.get('delayed')) for each in sent),
            **self._posted,
        }

    def _cast_spells(self) -> None:
        while not self._done.is_set():
            with self._next_fault():
                self._repeat()
                self._invent()
                self._done.wait(_SPELL)

    def _next_fault(self) -> contextlib.ExitStack:
        match self._rng.randrange(3):
            case 0:
                return self._lab.faults.drop_events()
            case 1:
                return self._lab.faults.delay_events(self._rng.uniform(1, 10))
            case _:
                return contextlib.ExitStack()

    def _repeat(self) -> None:
        recent = self._lab.journal.records('event')[-_REPEATS:]
        self._post(
            'repeated',
            [_event(e.port, e['event'], e['status']) for e in recent],
        )

    def _invent(self) -> None:
        """Call every port that is still being wired ACTIVE, and deleted."""
        latest = {
            each.port: each for each in self._lab.journal.records('port')
        }
        pending = [
            port
            for port, record in latest.items()
            if record['links']
            and record['status'] != 'ACTIVE'
            and record['change'] != 'delete'
        ]
        self._post('invented for a port being wired', _lies(pending))
        self._post('invented for no port', _lies([str(uuid.uuid4())]))

    def _post(self, kind: str, events: list[dict[str, object]]) -> None:
        if events:
            nodes.call(self._lab.cloud, 'POST', '/events', {'events': events})
        self._posted[kind] += len(events)


def _lies(ports: Iterable[str | None]) -> list[dict[str, object]]:
    return [
        _event(port, *lie)
        for port in ports
        for lie in (
            ('network.bind_port', 'ACTIVE'),
            ('network.delete_port', 'DELETED'),
        )
    ]


def _event(port: str | None, name: str, status: str) -> dict[str, object]:
    return {
        'event': name,
        'port_id': port,
        'status': status,
        'mac_address': '52:54:00:00:00:00',
    }

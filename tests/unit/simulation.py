"""The waiter's engine on a clock and a Neutron that the test controls."""

import math
import uuid

from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.waiter import engine
from ironic_neutron_sync.waiter import judge

HOST = 'node-1'


def port_id(number):
    return str(uuid.UUID(int=number))


A, B, C = (port_id(n) for n in (0xA, 0xB, 0xC))


def seen(status='DOWN', host=HOST, vif_type='other', up=True):
    return rules.Observation(status, up, host, vif_type, ('genericswitch',))


DOWN = seen()
ACTIVE = seen('ACTIVE')
ERROR = seen('ERROR')
UNBINDABLE = seen(vif_type='binding_failed')


def want(port, **fields):
    return rules.Expectation(port, HOST, **fields)


class Simulation:
    def __init__(self, poll_interval=1.0, random=lambda: 0, dispatch=None):
        self.now = 0.0
        self.ports = {}
        self.failure = None
        self.reads = []
        self.errors = []
        self.cost = lambda ids: 0.0
        # Runs after Neutron has answered and before the answer arrives.
        self.in_flight = lambda: None
        self.engine = engine.Engine(
            self._read,
            lambda: self.now,
            poll_interval,
            self.errors.append,
            dispatch=dispatch,
            draw=random,
        )

    def watch(self, *ports, timeout=600, **kwargs):
        wanted = [want(p) if isinstance(p, str) else p for p in ports]
        return judge.watch(self.engine, wanted, timeout, **kwargs)

    def fail(self, reason='HTTP 503', status=503):
        self.failure = client.RequestFailed(reason, status)

    def run(self, seconds=0.0):
        end = self.now + seconds
        for _ in range(100_000):
            delay = self.engine.step()
            if self.now + delay > max(end, self.now):
                self.now = max(end, self.now)
                return
            self.now += delay and max(delay, 1e-9)
            if self.now > end + 1e-6:
                return
        raise AssertionError('the engine is spinning')

    def _read(self, ids):
        ids = list(ids)
        assert ids
        self.reads.append((self.now, ids))
        failure = self.failure
        answer = {i: self.ports[i] for i in ids if i in self.ports}
        self.now += self.cost(ids)
        self.in_flight()
        if failure:
            raise failure
        return answer


class Concurrent(Simulation):
    """Reads take their time beside the engine, as they do on threads."""

    def __init__(self, read_timeout=120, **kwargs):
        super().__init__(dispatch=self._send, **kwargs)
        self.read_timeout = read_timeout
        #: A read of any of these ports gets a 500.
        self.broken = set()
        self.under_way = []
        self._result = None

    def hang_next(self):
        usual = self.cost

        def hang(ids):
            self.cost = usual
            return math.inf

        self.cost = hang

    def run(self, seconds=0.0):
        end = self.now + seconds
        for _ in range(1_000_000):
            self.under_way.sort(key=lambda entry: entry[0])
            while self.under_way and self.under_way[0][0] <= self.now:
                _, read, self._result = self.under_way.pop(0)
                self.engine.perform(read)
            if not (delay := self.engine.step()):
                continue
            if self.now >= end:
                return
            ends = [entry[0] for entry in self.under_way]
            self.now = min(end, self.now + max(delay, 1e-9), *ends)
        raise AssertionError('the engine is spinning')

    def _send(self, read):
        ids = read.port_ids
        self.reads.append((self.now, ids))
        seconds = self.cost(ids)
        result = self.failure or {
            i: self.ports[i] for i in ids if i in self.ports
        }
        if self.broken.intersection(ids):
            result = client.RequestFailed('HTTP 500', 500)
        if seconds > self.read_timeout:
            seconds = self.read_timeout
            result = client.RequestFailed('no answer', timed_out=True)
        self.under_way.append((self.now + seconds, read, result))

    def _read(self, ids):
        if isinstance(self._result, Exception):
            raise self._result
        return self._result


def crowd(sim, count, per_wait=1, **kwargs):
    """Watch many ports that are DOWN; return their ids and the futures."""
    ids = [port_id(1000 + n) for n in range(count)]
    sim.ports.update(dict.fromkeys(ids, DOWN))
    waits = [
        sim.watch(*ids[n : n + per_wait], **kwargs)
        for n in range(0, count, per_wait)
    ]
    return ids, waits

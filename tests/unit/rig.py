"""The waiter's engine on a clock and a Neutron that the test controls."""

import uuid

from ironic_neutron_sync import client
from ironic_neutron_sync import engine
from ironic_neutron_sync import rules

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


class Rig:
    def __init__(self, poll_interval=1.0):
        self.now = 0.0
        self.ports = {}
        self.failure = None
        self.reads = []
        self.errors = []
        self.cost = lambda ids: 0.0
        # Runs after Neutron has answered and before the answer arrives.
        self.in_flight = lambda: None
        self.engine = engine.Engine(
            self._read, lambda: self.now, poll_interval, self.errors.append
        )

    def watch(self, *ports, timeout=600, **kwargs):
        wanted = [want(p) if isinstance(p, str) else p for p in ports]
        return self.engine.watch(wanted, timeout, **kwargs)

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

"""No order of events, reads and errors passes a wait without a good read."""

import dataclasses

import hypothesis
from hypothesis import strategies as st

import ironic_neutron_sync as sync
from tests.unit import rig as rigs

PORTS = st.sampled_from([rigs.A, rigs.B, rigs.C])
STATES = st.sampled_from(
    [
        *[rigs.ACTIVE, rigs.DOWN] * 4,
        rigs.ERROR,
        rigs.UNBINDABLE,
        rigs.seen('BUILD'),
        rigs.seen('ACTIVE', host='another'),
        rigs.seen('ACTIVE', host=None, vif_type=None),
        rigs.seen('ACTIVE', vif_type='unbound'),
        rigs.seen('ACTIVE', up=False),
        None,
    ]
)
CHANGES = st.one_of(
    st.tuples(st.just('set'), PORTS, STATES),
    st.tuples(st.just('poke'), st.lists(PORTS)),
    st.tuples(st.just('outage'), st.booleans()),
    st.tuples(
        st.just('watch'),
        st.sets(PORTS, min_size=1).map(sorted),
        st.sampled_from(['required', 'any']),
        st.sampled_from([0, 0.5, 3, 20]),
    ),
)
# Each change happens either between reads or while one is in flight.
SCRIPTS = st.lists(
    st.tuples(CHANGES, st.booleans(), st.sampled_from([0, 0.05, 0.4, 2])),
    min_size=4,
    max_size=40,
)


@dataclasses.dataclass
class Watched:
    ports: list
    need: str
    timeout: float
    began: float
    reads_before: int
    future: object
    ended: tuple = ()


class World(rigs.Rig):
    def __init__(self):
        super().__init__()
        self.ports = dict.fromkeys([rigs.A, rigs.B, rigs.C], rigs.DOWN)
        self.cost = lambda ids: 0.03
        self.truths = []
        self.watched = []
        self.delayed = []
        self.in_flight = self.flush

    def _read(self, ids):
        ids = list(ids)
        truth = {} if self.failure else {i: self.ports.get(i) for i in ids}
        self.truths.append(truth)
        return super()._read(ids)

    def flush(self):
        while self.delayed:
            self.apply(*self.delayed.pop(0))

    def apply(self, kind, *args):
        if kind == 'set':
            self.ports[args[0]] = args[1]
            self.ports = {k: v for k, v in self.ports.items() if v}
        elif kind == 'poke':
            self.engine.poke(args[0])
        elif kind == 'outage':
            self.fail()
            self.failure = self.failure if args[0] else None
        else:
            self.begin(*args)

    def begin(self, ports, need, timeout):
        wanted = [rigs.want(port, need=need) for port in ports]
        future = self.watch(*wanted, timeout=timeout)
        wait = Watched(
            ports, need, timeout, self.now, len(self.truths), future
        )
        future.add_done_callback(
            lambda _: setattr(wait, 'ended', (self.now, len(self.truths)))
        )
        self.watched.append(wait)


def play(script):
    world = World()
    for change, in_flight, pause in script:
        if in_flight:
            world.delayed.append(change)
        else:
            world.apply(*change)
        world.run(pause)
    world.flush()
    world.run(25)
    return world


@hypothesis.given(SCRIPTS)
def test_a_wait_passes_only_on_a_later_read_that_shows_it_ready(script):
    world = play(script)
    for wait in world.watched:
        if wait.future.exception(0) is None:
            _, reads = wait.ended
            assert reads > wait.reads_before
            truth = world.truths[reads - 1]
            enough = all if wait.need == 'required' else any
            assert enough(truth[port] == rigs.ACTIVE for port in wait.ports)


@hypothesis.given(SCRIPTS)
def test_every_wait_ends_and_only_a_read_fails_one_early(script):
    world = play(script)
    for wait in world.watched:
        error = wait.future.exception(0)
        ended, reads = wait.ended
        assert ended <= wait.began + wait.timeout + 0.1
        if isinstance(error, sync.PortFailed):
            assert reads > wait.reads_before
            assert world.truths[reads - 1]
        elif error:
            assert ended >= wait.began + wait.timeout

"""No order of events, reads and errors passes a wait without a good read."""

import dataclasses

import hypothesis
from hypothesis import strategies as st

import ironic_neutron_sync as sync
from tests.unit import simulation

PORTS = st.sampled_from([simulation.A, simulation.B, simulation.C])
STATES = st.sampled_from(
    [
        *[simulation.ACTIVE, simulation.DOWN] * 4,
        simulation.ERROR,
        simulation.UNBINDABLE,
        simulation.seen('BUILD'),
        simulation.seen('ACTIVE', host='another'),
        simulation.seen('ACTIVE', host=None, vif_type=None),
        simulation.seen('ACTIVE', vif_type='unbound'),
        simulation.seen('ACTIVE', up=False),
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


class World(simulation.Simulation):
    def __init__(self):
        super().__init__()
        self.ports = dict.fromkeys(
            [simulation.A, simulation.B, simulation.C], simulation.DOWN
        )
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
        wanted = [simulation.want(port, need=need) for port in ports]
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
            assert enough(
                truth[port] == simulation.ACTIVE for port in wait.ports
            )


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


TROUBLES = st.lists(
    st.tuples(
        st.one_of(
            CHANGES,
            st.tuples(st.just('break'), st.sets(PORTS)),
            st.tuples(st.just('slow'), st.sampled_from([0.03, 1.5, 11, 1e9])),
            st.tuples(st.just('cancel')),
        ),
        st.sampled_from([0, 0.05, 0.4, 2, 9]),
    ),
    min_size=4,
    max_size=40,
)


class TroubledWorld(simulation.Concurrent):
    def __init__(self):
        super().__init__(read_timeout=20)
        self.ports = {}
        #: For each wait, the ports that a read since its start saw ready.
        self.ready = {}

    def _send(self, read):
        super()._send(read)
        ready = {
            i for i in read.port_ids if self.ports.get(i) == simulation.ACTIVE
        }
        for seen in self.ready.values():
            seen.append(ready)

    def apply(self, kind, *args):
        if kind == 'break':
            self.broken = args[0]
        elif kind == 'slow':
            self.cost = lambda ids: args[0]
        elif kind == 'cancel':
            for future, _ in list(self.ready)[-1:]:
                future.cancel()
        else:
            World.apply(self, kind, *args)

    def begin(self, ports, need, timeout):
        self.ports = dict.fromkeys(ports, simulation.DOWN) | self.ports
        future = self.watch(*ports, timeout=timeout)
        self.ready[future, (frozenset(ports), timeout)] = []


@hypothesis.given(TROUBLES)
def test_overlapping_reads_end_every_wait_and_pass_none_wrongly(script):
    world = TroubledWorld()
    for change, pause in script:
        world.apply(*change)
        world.run(pause)
    world.run(90)
    assert not world.engine.schedule
    for (future, (ports, timeout)), reads in world.ready.items():
        if future.cancelled():
            continue
        error = future.exception(0)
        if error is None:
            assert any(ports <= ready for ready in reads)
        elif not isinstance(error, sync.PortFailed):
            assert error.report.elapsed >= timeout - 1e-6

"""The OVN proof's logic, on views and times that the tests make up."""

import dataclasses
import itertools
import queue
import socket
import threading

import pytest

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.ovn import barrier
from ironic_neutron_sync.ovn import connection
from ironic_neutron_sync.ovn import database
from ironic_neutron_sync.ovn import engine
from ironic_neutron_sync.ovn import prover
from ironic_neutron_sync.ovn import reader
from ironic_neutron_sync.ovn import view

READY, PENDING = rules.State.READY, rules.State.PENDING
OPTIONS = frozenset(
    {
        ('tag:!ipxe,67', 'snponly.efi', 4),
        ('tag:ipxe,67', 'http://a/boot.ipxe', 4),
        ('66', '192.0.2.1', 4),
        ('60', 'HTTPClient', 4),
        ('tag:ipxe6,59', 'http://[::1]/boot.ipxe', 6),
    }
)
WRITTEN = {
    'bootfile_name_alt': '"snponly.efi"',
    'bootfile_name': '"http://a/boot.ipxe"',
    'tftp_server': '"192.0.2.1"',
}
PORT = view.LogicalPort(
    'external', None, frozenset({'mac ip'}), {4: WRITTEN}, True
)


class Cloud:
    """An engine, and an OVN in which every port is alike."""

    def __init__(self):
        self.engine = engine.ProofEngine(75)
        self.watches = []
        self.now = 100.0
        self.port, self.chassis, self.bound = PORT, 'gw1', True
        self.nb_cfg = self.sb_cfg = self.confirmed = self.epoch = 7
        #: What other chassis have last answered.
        self.others = []

    def watch(self, options=OPTIONS):
        port = f'port-{len(self.watches)}'
        self.watches.append(engine.ProofRequest([port], options, print))
        return self

    def view(self, ports):
        chassis = self.chassis and view.Chassis(
            self.chassis, self.chassis, self.confirmed
        )
        return view.View(
            dict.fromkeys(ports if self.bound else (), chassis),
            dict.fromkeys(ports if self.port else (), self.port),
            view.Counters(self.nb_cfg, self.sb_cfg, self.epoch),
        )

    def read(self, after=0.05, took=0):
        """Return the finding of the newest watch."""
        self.now += after
        seen = self.view([p for w in self.watches for p in w.barriers])
        for watch in self.watches:
            found = self.engine.judge(watch, seen, self.now - took, self.now)
        if self.engine.wants_increment(self.watches, seen, self.now):
            self.nb_cfg += self.engine.may_increment(
                self.others, self.now, self.now
            )
        (finding,) = found.values()
        return finding

    def catch_up(self):
        self.sb_cfg = self.confirmed = self.nb_cfg
        return self

    def states(self, count, after=1):
        return [self.catch_up().read(after).state for _ in range(count)]


@pytest.fixture
def cloud():
    return Cloud().watch()


@pytest.mark.parametrize('options', [OPTIONS, frozenset()])
def test_a_lone_port_is_ready_after_two_increments_made_at_once(options):
    cloud = Cloud().watch(options)
    assert cloud.states(4, after=0) == [PENDING, PENDING, READY, READY]
    assert cloud.nb_cfg == 9


def test_a_wait_says_who_is_behind_and_asks_for_nothing_more(cloud):
    assert 'until nb_cfg is incremented (round 1 of 2)' in cloud.read().text
    assert 'ovn-northd has not passed nb_cfg 8' in cloud.read(60).text
    cloud.sb_cfg = 8
    assert 'chassis gw1 has not confirmed' in cloud.read(60).text
    assert cloud.nb_cfg == 8


def test_no_increment_is_made_while_northd_has_one_to_take_up(cloud):
    cloud.read()
    cloud.watch().read(60)
    assert cloud.nb_cfg == 8
    cloud.sb_cfg = 8
    cloud.read()
    assert cloud.nb_cfg == 9


@pytest.mark.parametrize(
    ('field', 'value', 'words'),
    [
        ('dhcp', {4: {}}, 'bootfile_name and bootfile_name_alt and tftp'),
        ('dhcp', {4: WRITTEN | {'tftp_server': '"old"'}}, "Ironic's tftp"),
        ('dhcp', {4: WRITTEN, 6: {}}, "Ironic's bootfile_name to"),
        ('type', '', 'not made it an external port'),
        ('bound', False, 'ovn-northd has not put it'),
        ('chassis', None, 'has claimed it'),
    ],
)
def test_no_round_starts_until_the_rows_are_right(cloud, field, value, words):
    if hasattr(cloud, field):
        setattr(cloud, field, value)
    else:
        cloud.port = dataclasses.replace(PORT, **{field: value})
    assert cloud.states(3, after=60) == [PENDING] * 3
    assert words in cloud.read().text
    assert cloud.nb_cfg == 7


@pytest.mark.parametrize(
    'change',
    [{'dhcp': {}}, {'type': 'vtep'}, {'type': '', 'vnic_type': 'smart-nic'}],
)
def test_a_port_that_ovn_does_not_serve_is_skipped(cloud, change):
    cloud.port = dataclasses.replace(PORT, has_gateway=False, **change)
    finding = cloud.read()
    assert (finding.state, cloud.nb_cfg) == (rules.State.SKIPPED, 7)
    assert 'OVN' in finding.text


@pytest.mark.parametrize(
    ('port', 'state'),
    [
        (None, rules.State.SKIPPED),
        (dataclasses.replace(PORT, has_gateway=False), rules.State.FAILED),
    ],
)
def test_what_is_missing_must_be_seen_to_stay_missing(cloud, port, state):
    almost = barrier.GRACE - 0.1
    cloud.port = port
    assert cloud.states(2, after=almost) == [PENDING] * 2
    cloud.port = PORT
    cloud.read()
    cloud.port = port
    assert cloud.states(2, after=almost) == [PENDING] * 2
    cloud.engine.unreadable(cloud.watches[0], 'down')
    assert cloud.states(3, after=almost) == [PENDING, PENDING, state]


@pytest.mark.parametrize('reads', [2, 3])
@pytest.mark.parametrize(
    'change',
    [
        {'chassis': 'gw2'},
        {'port': dataclasses.replace(PORT, addresses=frozenset({'other'}))},
        {'port': dataclasses.replace(PORT, dhcp={4: WRITTEN | {'mtu': '9'}})},
    ],
)
def test_a_change_starts_the_rounds_again(cloud, change, reads):
    cloud.states(reads)
    vars(cloud).update(change)
    assert cloud.states(3) == [PENDING, PENDING, READY]


def test_a_deposed_leader_passes_no_round(cloud):
    """It shows 7 for ever, while the cloud and the chassis have gone on."""
    cloud.confirmed = 20
    for _ in range(3):
        cloud.nb_cfg = 7
        assert 'has not reached (round 1' in cloud.read(1).text
    # Nor does the new leader vouch for a target that the old one gave.
    cloud.nb_cfg, cloud.epoch = 20, 8
    assert cloud.states(3) == [PENDING, PENDING, READY]


def test_what_took_long_to_read_is_not_ready(cloud):
    cloud.states(3)
    finding = cloud.read(took=engine.LONGEST_READ + 0.1)
    assert (finding.state, finding.unknown) == (PENDING, True)
    assert cloud.read().state is READY


def test_a_refused_increment_concerns_only_those_who_need_one(cloud):
    cloud.states(3)
    cloud.engine.refusal = 'refused'
    assert cloud.read().state is READY
    finding = cloud.watch().read()
    assert (finding.text, finding.unknown) == ('refused', True)


def test_a_wait_names_the_chassis_that_an_increment_would_harm(cloud):
    cloud.others = [view.Answer(name, 7, 0) for name in ('hv2', 'hv1')]
    assert cloud.states(9) == [PENDING] * 9
    finding = cloud.read()
    assert 'chassis hv1 and 1 more must answer nb_cfg 8' in finding.text
    assert 'up to 37.5 s' in finding.text
    assert (finding.unknown, cloud.nb_cfg) == (False, 8)
    # Waiting has used up none of the ration.
    cloud.others = []
    assert cloud.states(2, after=0) == [PENDING, READY]


def test_a_slow_chassis_takes_no_proof_away(cloud):
    cloud.states(3)
    proven = cloud.watches[0]
    cloud.others = [view.Answer('hv', 8, 0)]
    cloud.watch().states(2)
    assert 'chassis hv must answer' in cloud.read().text
    seen = cloud.view(proven.barriers)
    (finding,) = cloud.engine.judge(proven, seen, 0, 0).values()
    assert finding.state is READY


def test_a_chassis_that_has_died_holds_up_one_boot_only(cloud):
    cloud.others = [view.Answer('hv', 7, 0)]
    assert cloud.states(41).index(READY) == 40
    cloud.watches.clear()
    assert cloud.watch().states(3, after=0)[-1] is READY


def test_a_hundred_nodes_at_once_share_two_increments():
    cloud = Cloud()
    for _ in range(100):
        cloud.watch()
    assert cloud.states(3, after=0)[-1] is READY
    assert cloud.nb_cfg == 9


def test_a_hundred_nodes_in_ten_seconds_cause_at_most_ten():
    cloud = Cloud()
    for _ in range(100):
        cloud.watch().states(1, after=0.1)
    assert cloud.states(21)[-1] is READY
    assert cloud.nb_cfg - 7 <= 10


def test_nodes_that_boot_one_after_another_are_never_rationed():
    cloud = Cloud()
    for _ in range(20):
        assert cloud.watch().states(3, after=0)[-1] is READY
        cloud.watches.clear()
        cloud.engine.rest(cloud.now)
        cloud.now += 1


def test_reads_back_off_until_an_increment_is_seen(cloud):
    cloud.read()
    pauses = [cloud.engine.pause() for _ in range(10)]
    assert pauses == sorted(pauses)
    assert (pauses[0], pauses[-1]) == (0.05, 0.4)
    cloud.read()
    assert cloud.engine.pause() == 0.05


def test_reads_back_off_further_only_while_they_fail(cloud):
    cloud.engine.unreadable(cloud.watches[0], 'down')
    assert [cloud.engine.pause() for _ in range(20)][-1] == 2
    cloud.engine.readable()
    assert cloud.engine.pause() == 0.4


@pytest.mark.parametrize(
    ('address', 'words'),
    [
        ('192.0.2.1:6641', 'ovn_nb_connection has "192.0.2.1:6641"'),
        ('tcp:192.0.2.1', 'not tcp:HOST:PORT'),
        ('tcp:192.0.2.1:66410', 'not tcp:HOST:PORT'),
        ('unix:/a,tcp:a:b', '"tcp:a:b"'),
        ('ptcp:6641', 'not tcp:HOST:PORT'),
        (',', 'not tcp:HOST:PORT'),
        ('unix:/a, ssl:[2001:db8::1]:6641', 'ovn_nb_private_key is not set'),
    ],
)
def test_an_address_that_cannot_work_is_refused_at_once(address, words):
    with pytest.raises(conf.BadSetting, match=words):
        prover.Prover(conf.Ovn(address, 'unix:/b'), list)


@pytest.fixture
def answering(tmp_path, monkeypatch):
    """Connect to a server of ours that has sent these bytes and no more."""
    path = tmp_path / 's'
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        ours = connection.Connection(
            f'unix:{path}', connection.Tls('', '', '')
        )
        monkeypatch.setattr('ovs.jsonrpc.Message._next_id', 1)
        with listener.accept()[0] as server:

            def answer(data):
                server.sendall(data)
                server.shutdown(socket.SHUT_WR)
                return ours, server

            yield answer
        ours.close()


def test_a_probe_is_answered_in_the_middle_of_a_call(answering):
    ours, server = answering(
        b'{"id":"echo","method":"echo","params":[]} '
        b'{"id":1,"result":["\xc3\xa9}"],"error":null}'
    )
    assert ours.call('transact', []) == ['é}']
    assert b'"id": "echo"' in server.recv(999)


@pytest.mark.parametrize(
    ('data', 'words'),
    [
        (b'HTTP/1.1 400 Bad Request', 'not OVSDB'),
        (b'{"status": 400}', 'not OVSDB'),
        (b'{"id":1,"result":[', 'closed the connection'),
        (b'{"id":1,"result":null,"error":{"error":"unknown"}}', 'unknown'),
    ],
)
def test_a_wrong_answer_is_an_error(answering, data, words):
    ours, _ = answering(data)
    with pytest.raises(OSError, match=words):
        ours.call('transact', [])


class Threaded(Cloud):
    """A prover's thread on this OVN, whose chassis is never behind."""

    def __init__(self, monkeypatch, mode, list_agents=list, on_error=None):
        super().__init__()
        self.errors, self.refusals = [], []
        self.writes = 0
        monkeypatch.setattr(reader.Reader, 'read', self._read)
        monkeypatch.setattr(reader.Reader, 'increment', self._increment)
        monkeypatch.setattr(reader.Reader, 'one_behind', self._one_behind)
        monkeypatch.setattr(engine, 'QUICKEST', 0.001)
        monkeypatch.setattr(prover, 'LISTING_INTERVAL', 0)
        settings = conf.Ovn('unix:/a', 'unix:/b', conf.BarrierUse(mode))
        self.prover = prover.Prover(settings, list_agents, on_error)
        self.found = queue.SimpleQueue()

    def _read(self, ports):
        if self.errors:
            raise self.errors.pop(0)
        return self.catch_up().view(ports)

    def _one_behind(self, nb_cfg):
        return self.others

    def _increment(self, seen):
        if self.refusals:
            raise self.refusals.pop(0)
        self.nb_cfg, self.writes = seen + 1, self.writes + 1

    def until(self, wanted):
        reads = (self.found.get(timeout=60)['p'] for _ in itertools.count())
        return next(filter(wanted, reads))


def test_the_thread_outlives_every_error_and_ends_with_the_watch(monkeypatch):
    cloud = Threaded(monkeypatch, 'increment')
    cloud.errors = [
        database.DatabaseUnavailable('it is down'),
        KeyError('nb_cfg'),
    ]
    before = set(threading.enumerate())
    cancels = [
        cloud.prover.watch(['p'], OPTIONS, cloud.found.put),
        cloud.prover.watch(['q'], OPTIONS, lambda found: 1 / 0),
    ]
    (thread,) = set(threading.enumerate()) - before
    assert cloud.until(lambda f: f.unknown).text == 'it is down'
    assert 'not understood' in cloud.until(lambda f: f.unknown).text
    for _ in range(2):
        cloud.until(lambda f: f.state is READY)
    for cancel in cancels:
        cancel()
    thread.join(60)
    assert not thread.is_alive()
    cloud.found = queue.SimpleQueue()
    cancel = cloud.prover.watch(['p'], OPTIONS, cloud.found.put)
    cloud.until(lambda f: f.state is READY)
    cancel()


def test_each_failure_is_reported_and_each_cause_logged(monkeypatch, caplog):
    reported = []

    def on_error(reason):
        reported.append(reason)
        raise RuntimeError('the metrics back end is broken too')

    cloud = Threaded(monkeypatch, 'increment', on_error=on_error)
    cloud.errors = [database.DatabaseUnavailable('it is down')] * 3
    cloud.refusals = [database.DatabaseUnavailable('it is read-only')] * 2
    cancels = [
        cloud.prover.watch(['q'], OPTIONS, len),
        cloud.prover.watch(['p'], OPTIONS, cloud.found.put),
    ]
    cloud.until(lambda f: f.state is READY)
    for cancel in cancels:
        cancel()
    assert reported == ['it is down'] * 3 + ['it is read-only'] * 2
    warnings = [r.args for r in caplog.records if r.levelname == 'WARNING']
    assert warnings == [('it is down',), ('it is read-only',)]


def test_read_only_goes_on_reading_while_neutron_fails_or_hangs(monkeypatch):
    answers = queue.SimpleQueue()

    def list_agents():
        if error := answers.get(timeout=60):
            raise error
        cloud.nb_cfg += 1

    cloud = Threaded(monkeypatch, 'read-only', list_agents)
    cancel = cloud.prover.watch(['p'], OPTIONS, cloud.found.put)
    for _ in range(3):
        cloud.until(lambda f: 'until nb_cfg is incremented' in f.text)
    answers.put(client.RequestFailed('HTTP 503'))
    assert 'HTTP 503' in cloud.until(lambda f: f.unknown).text
    answers.put(None)
    answers.put(None)
    cloud.until(lambda f: f.state is READY)
    cancel()
    assert cloud.writes == 0


def test_read_only_has_neutron_make_no_harmful_increment(monkeypatch):
    def list_agents():
        cloud.nb_cfg += 1

    cloud = Threaded(monkeypatch, 'read-only', list_agents)
    cloud.others = [view.Answer('hv', 6, 0)]
    cancel = cloud.prover.watch(['p'], OPTIONS, cloud.found.put)
    for _ in range(3):
        cloud.until(lambda f: 'chassis hv must answer' in f.text)
    assert cloud.nb_cfg == 7
    cloud.others = []
    cloud.until(lambda f: f.state is READY)
    cancel()

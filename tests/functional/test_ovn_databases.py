"""The prover and ``check`` against bare ovsdb-servers.

The tests write the rows that Neutron, northd and a chassis would.
"""

import contextlib
import dataclasses
import datetime
import subprocess
import sys

import pytest

from ironic_neutron_sync import conf
from ironic_neutron_sync.cli.checks import ovn_checks
from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.lab.services import site
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.ovn import prover
from ironic_neutron_sync.ovn import reader
from ironic_neutron_sync.ovn import view
from tests.lab.ovn import databases
from tests.lab.ovn import namespaces
from tests.lab.ovn import tier

pytestmark = pytest.mark.ovn

PORT = 'port-1'
OPTIONS = frozenset({('67', 'bööt.efi', 4), ('59', 'tftp://[::1]/b.efi', 6)})


class Bare:
    """Two databases with one claimed port."""

    def __init__(self, where, north=None, options=()):
        self.south = serve(where, 'sb', databases.SOUTH, *options)
        self.north = north or [serve(where, 'nb', databases.NORTH, *options)]
        self.settings = conf.Ovn(
            ' , '.join(each.address for each in self.north), self.south.address
        )
        self.nbctl(
            '--id=@c create HA_Chassis chassis_name=gw -- '
            '--id=@g create HA_Chassis_Group name=g ha_chassis=@c -- '
            '--id=@o create DHCP_Options options:bootfile_name="bööt.efi" -- '
            f'ls-add net -- lsp-add net {PORT} -- set Logical_Switch_Port '
            f'{PORT} type=external ha_chassis_group=@g dhcpv4_options=@o'
        )
        self.sbctl(
            '--id=@e create Encap type=geneve ip=192.0.2.1 chassis_name=gw -- '
            '--id=@c create Chassis name=gw hostname=gw.lab encaps=@e -- '
            'create Chassis_Private name=gw chassis=@c -- '
            '--id=@d create Datapath_Binding tunnel_key=1 -- '
            f'create Port_Binding logical_port={PORT} tunnel_key=1 '
            'datapath=@d chassis=@c'
        )

    def nbctl(self, words):
        alive = [each.address for each in self.north if each.service.pid]
        return waiting.until(
            lambda: attempt('ovn-nbctl', f'--db={",".join(alive)}', words),
            'a leader',
        )[0]

    def sbctl(self, words):
        database = f'--db={self.south.address}'
        return namespaces.run('ovn-sbctl', database, *words.split())

    def nb_cfg(self):
        return int(self.nbctl('get NB_Global . nb_cfg'))

    def catch_up(self):
        value = self.nb_cfg()
        self.nbctl(f'set NB_Global . sb_cfg={value}')
        self.sbctl(f'set Chassis_Private gw nb_cfg={value}')

    def prove(self, findings):
        def ready():
            self.catch_up()
            return findings and findings[-1].state is rules.State.READY

        waiting.until(ready, 'the proof', explain=lambda: str(findings[-1:]))


def attempt(program, database, words):
    with contextlib.suppress(waiting.LabError):
        return [namespaces.run(program, database, *words.split())]


def serve(where, name, schema, *options):
    options = [each(name) if callable(each) else each for each in options]
    database = databases.Database(where, name, schema, *options)
    database.service.start()
    return database


@pytest.fixture
def where(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield site.Site(tmp_path_factory.mktemp('db'), stack)


@contextlib.contextmanager
def watched(settings):
    findings = []
    cancel = prover.Prover(settings, list).watch(
        [PORT], OPTIONS, lambda found: findings.append(found[PORT])
    )
    try:
        yield findings
    finally:
        cancel()


def await_text(findings, text):
    start = len(findings)
    return waiting.until(
        lambda: [each for each in findings[start:] if text in each.text],
        f'a finding with "{text}"',
        explain=lambda: str(findings[-1:]),
    )[0]


def checked(settings):
    verdicts = list(ovn_checks.databases(settings))
    return [v.result for v in verdicts], ' '.join(v.detail for v in verdicts)


def test_a_lone_port_takes_two_increments_and_its_chassis_is_named(where):
    bare = Bare(where)
    with watched(bare.settings) as findings:
        await_text(findings, 'ovn-northd has not passed nb_cfg 1')
        bare.nbctl('set NB_Global . sb_cfg=1')
        await_text(findings, 'chassis gw.lab has not confirmed its flows')
        bare.prove(findings)
    assert bare.nb_cfg() == 2


def test_two_conductors_that_read_the_same_value_increment_once(where):
    bare = Bare(where)
    key = 'external_ids:"neutron:liveness_check_at"'
    bare.nbctl(f'set NB_Global . {key}=old external_ids:other=kept')
    before = datetime.datetime.now(datetime.UTC)
    for _ in range(2):
        with contextlib.closing(reader.Reader(bare.settings)) as source:
            source.increment(seen=0)
    assert bare.nb_cfg() == 1
    stamp = bare.nbctl(f'get NB_Global . {key}').strip('"')
    assert datetime.datetime.fromisoformat(stamp) >= before
    assert bare.nbctl('get NB_Global . external_ids:other') == 'kept'


def test_a_deleted_chassis_is_not_waited_for(where):
    bare = Bare(where)
    bare.sbctl('create Chassis_Private name=deleted nb_cfg=4')
    bare.sbctl('set Chassis_Private gw nb_cfg=4 nb_cfg_timestamp=1500')
    with contextlib.closing(reader.Reader(bare.settings)) as source:
        assert source.one_behind(5) == [view.Answer('gw', 4, 1.5)]
        assert source.one_behind(4) == source.one_behind(6) == []


def test_a_stopped_server_is_unknown_even_after_the_proof(where):
    bare = Bare(where)
    with watched(bare.settings) as findings:
        bare.prove(findings)
        with tier.frozen(bare.north[0].service):
            finding = await_text(findings, 'no answer in 2 s')
        assert finding.unknown
        assert finding.text.startswith("OVN's northbound database")
        bare.prove(findings)


def test_check_tries_a_write_and_changes_nothing(where):
    bare = Bare(where)
    assert checked(bare.settings)[0] == ['pass'] * 3
    assert bare.nb_cfg() == 0
    assert bare.nbctl('get NB_Global . external_ids') == '{}'
    address = bare.north[0].listen_read_only()
    barred = dataclasses.replace(bare.settings, nb_connection=address)
    waiting.until(lambda: checked(barred)[0][1] == 'pass', 'the listener')
    results, text = checked(barred)
    assert results == ['pass', 'pass', 'fail']
    assert 'read only' in text
    with watched(barred) as findings:
        assert await_text(findings, 'could not be written').unknown
    read_only = dataclasses.replace(barred, barrier=conf.BarrierUse.READ_ONLY)
    assert checked(read_only)[0] == ['pass'] * 3
    results, text = checked(conf.Ovn(bare.south.address, bare.south.address))
    assert results == ['pass', 'fail']
    assert 'does not serve OVN_Northbound' in text


def certify(directory, name):
    key, certificate = (str(directory / f'{name}.{x}') for x in ('key', 'pem'))
    namespaces.run(
        *('openssl', 'req', '-x509', '-nodes', '-subj', f'/CN={name}'),
        *('-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1'),
        *('-keyout', key, '-out', certificate),
    )
    return key, certificate


def over_tls(where):
    server_key, server = certify(where.root, 'server')
    key, certificate = certify(where.root, 'client')
    bare = Bare(
        where,
        options=(
            lambda name: f'--remote=pssl:{where.port(name)}:{site.HOST}',
            *('-p', server_key, '-c', server, '-C', certificate),
        ),
    )
    files = {'private_key': key, 'certificate': certificate, 'ca_cert': server}
    return bare, conf.Ovn(
        f'ssl:{site.HOST}:{where.port("nb")}',
        f'SSL:localhost:{where.port("sb")}',
        **{f'{db}_{k}': v for db in ('nb', 'sb') for k, v in files.items()},
    )


def test_over_tls_each_database_has_files_of_its_own(where):
    bare, settings = over_tls(where)
    with watched(settings) as findings:
        bare.prove(findings)
    key, stranger = certify(where.root, 'stranger')
    for change, words in (
        ({'nb_ca_cert': stranger}, 'certificate verify failed'),
        ({'nb_private_key': key, 'nb_certificate': stranger}, 'northbound'),
        ({'nb_private_key': f'{key}.lost'}, 'key.lost'),
    ):
        results, text = checked(dataclasses.replace(settings, **change))
        assert results == ['pass', 'fail']
        assert words in text


UNDER_EVENTLET = """
import eventlet
eventlet.monkey_patch()
import time
from ironic_neutron_sync.conf import Ovn
from ironic_neutron_sync.ovn import prover
found = []
prover.Prover(Ovn(**{settings}), list).watch(['port-1'], (), found.append)
turns = 0
while not (found and 'no answer' in found[-1]['port-1'].text):
    turns += not found
    time.sleep(0.001)
print(turns, flush=True)
while found[-1]['port-1'].unknown:
    time.sleep(0.01)
"""


def test_under_eventlet_a_stopped_server_blocks_no_other_thread(where):
    bare, settings = over_tls(where)
    fields = dataclasses.asdict(settings) | {'barrier': 'increment'}
    command = sys.executable, '-c', UNDER_EVENTLET.format(settings=fields)
    with contextlib.ExitStack() as stack:
        with tier.frozen(bare.south.service):
            child = subprocess.Popen(command, stdout=subprocess.PIPE)
            stack.enter_context(child)
            stack.callback(child.kill)
            assert int(child.stdout.readline()) > 2
        assert child.wait(timeout=120) == 0


def cluster(where):
    names = 'nb1', 'nb2', 'nb3'
    first, *others = (f'tcp:{site.HOST}:{where.port(n)}' for n in names)
    members = [databases.Database(where, name, None) for name in names]
    databases.tool('create-cluster', members[0].file, databases.NORTH, first)
    for member, own in zip(members[1:], others, strict=True):
        databases.tool(
            'join-cluster', member.file, 'OVN_Northbound', own, first
        )
    for member in members:
        member.service.start()
    waiting.until(
        lambda: all('cluster member' in status(m) for m in members),
        'the cluster to form',
    )
    return members


def status(member):
    return member.control('cluster/status', 'OVN_Northbound')


def leader(members):
    alive = [each for each in members if each.service.pid]
    return waiting.until(
        lambda: [m for m in alive if 'Role: leader' in status(m)], 'a leader'
    )[0]


def test_a_cluster_is_read_through_its_leader_whichever_that_is(where):
    members = cluster(where)
    bare = Bare(where, north=members[::-1])
    with watched(bare.settings) as findings:
        await_text(findings, 'ovn-northd has not passed')
        leader(members).service.kill()
        bare.prove(findings)
        (follower,) = (
            each
            for each in members
            if each.service.pid and each is not leader(members)
        )
        alone = dataclasses.replace(
            bare.settings, nb_connection=follower.address
        )
        assert 'is not the leader' in checked(alone)[1]
        # The last member still has every row, and would go on showing them.
        follower.service.kill()
        assert await_text(findings, 'cut off from its cluster').unknown

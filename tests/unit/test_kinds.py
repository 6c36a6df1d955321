"""The table of kinds against Neutron's library, and waits for each kind."""

import queue
import urllib.parse

from keystoneauth1 import noauth
from keystoneauth1 import session
from neutron_lib import constants
from neutron_lib.api.definitions import firewall_v2
from neutron_lib.api.definitions import l3
from neutron_lib.api.definitions import network
from neutron_lib.api.definitions import port
from neutron_lib.api.definitions import taas
from neutron_lib.api.definitions import trunk
from neutron_lib.api.definitions import vpn
from neutron_lib.services.trunk import constants as trunk_constants
import openstack
from openstack.network.v2 import _proxy as sdk
import pytest

import ironic_neutron_sync as sync
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import reader
from tests import command
from tests.unit.simulation import A
from tests.unit.simulation import B
from tests.unit.simulation import C
from tests.unit.simulation import port_id

PATIENCE = 60
Kind = sync.Kind


def named(module, prefix, suffix=''):
    return {
        value
        for name, value in vars(module).items()
        if name.startswith(prefix) and name.endswith(suffix)
    }


# The advanced services have no constants of their own.
SERVICE = {constants.DOWN, constants.ERROR, constants.PENDING_DELETE}
SERVICE |= set(constants.ACTIVE_PENDING_STATUSES)
FIREWALL = SERVICE | {constants.INACTIVE}
#: The API definition, the SDK's name and every status of each kind.
NEUTRON = {
    Kind.PORT: (port, 'port', named(constants, 'PORT_STATUS_')),
    Kind.NETWORK: (network, 'network', named(constants, 'NET_STATUS_')),
    Kind.ROUTER: (l3, 'router', named(constants, 'ROUTER_STATUS_')),
    Kind.FLOATING_IP: (
        l3,
        'floating_ip',
        named(constants, 'FLOATINGIP_STATUS_'),
    ),
    Kind.TRUNK: (trunk, 'trunk', named(trunk_constants, 'TRUNK_', '_STATUS')),
    Kind.FIREWALL_GROUP: (firewall_v2, 'firewall_group', FIREWALL),
    Kind.VPN_SERVICE: (vpn, 'vpn_service', SERVICE),
    Kind.IPSEC_SITE_CONNECTION: (vpn, 'vpn_ipsec_site_connection', SERVICE),
    Kind.TAP_SERVICE: (taas, 'tap_service', SERVICE),
    Kind.TAP_FLOW: (taas, 'tap_flow', SERVICE),
}
#: A status that a new neutron-lib adds has to be put here or in the table.
WAITED_OUT = {
    constants.PORT_STATUS_BUILD,
    constants.PORT_STATUS_NOTAPPLICABLE,
    constants.ROUTER_STATUS_ALLOCATING,
    constants.PENDING_CREATE,
    constants.PENDING_UPDATE,
    constants.PENDING_DELETE,
}
OTHERS = [kind for kind in Kind if kind is not Kind.PORT]


def collection(path):
    return path.rpartition('/')[2].replace('-', '_')


def sdk_path(kind):
    return sdk.Proxy._resource_registry[NEUTRON[kind][1]].base_path


@pytest.mark.parametrize('kind', Kind)
def test_the_table_accounts_for_neutrons_statuses_and_no_others(kind):
    traits, statuses = kinds.TRAITS[kind], NEUTRON[kind][2]
    listed = [*traits.ready, *traits.failed, *traits.down]
    assert len(listed) == len(set(listed))
    assert set(listed) <= statuses
    assert traits.ready == (constants.ACTIVE,)
    assert constants.ERROR in traits.failed
    assert statuses - set(listed) <= WAITED_OUT


@pytest.mark.parametrize('kind', Kind)
def test_the_table_asks_for_what_neutrons_api_has(kind):
    traits = kinds.TRAITS[kind]
    assert f'/{traits.path}' == sdk_path(kind)
    fields = NEUTRON[kind][0].RESOURCE_ATTRIBUTE_MAP[collection(traits.path)]
    assert fields['id']['is_filter']
    assert fields['status']['is_visible']
    # A trunk's admin state locks it against changes, and stops no traffic.
    switchable = 'admin_state_up' in fields and kind is not Kind.TRUNK
    assert traits.can_be_disabled == switchable


@pytest.mark.parametrize(
    'typed', ['floating-ip', 'Floating IP', ' FLOATING_IP ', 'floatingip']
)
def test_a_kind_is_taken_as_people_type_it(typed):
    assert sync.Expectation(A, kind=typed).kind is Kind.FLOATING_IP


@pytest.mark.parametrize(
    ('fields', 'error'),
    [
        ({'kind': 'subnet'}, "'subnet' is not one of port, network, router"),
        ({'kind': 'router', 'port_id': 'r1'}, "router id 'r1' is not a UUID"),
        ({'kind': 'router', 'host': 'one'}, 'a router has no host'),
        ({'kind': 'trunk', 'subports': True}, 'a trunk has no host, subp'),
        ({'kind': 'trunk', 'drivers': 'ovn'}, 'subports or drivers'),
        ({'kind': 'router', 'goal': 'down'}, 'never reports a router as down'),
    ],
)
def test_a_wait_that_makes_no_sense_is_refused(fields, error):
    with pytest.raises(ValueError, match=error):
        sync.Expectation(**{'port_id': A, **fields})


class Neutron:
    """Serves each collection at the path where the SDK looks for it."""

    def __init__(self):
        self.items = {sdk_path(kind): {} for kind in Kind}
        #: By path, a status and body in place of the listing.
        self.answers = {}
        self.reads = []

    def put(self, kind, id_, status, **fields):
        item = {'id': id_, 'status': status, 'admin_state_up': True}
        self.items[sdk_path(kind)][id_] = item | fields

    def bind(self, id_, status, *drivers, vif_type='other', subports=()):
        fields = {
            'binding:host_id': 'node-1',
            'binding:vif_type': vif_type,
            'binding:vif_details': {'bound_drivers': dict(enumerate(drivers))},
        }
        if subports:
            members = [{'port_id': subport} for subport in subports]
            fields['trunk_details'] = {'sub_ports': members}
        self.put(Kind.PORT, id_, status, **fields)

    def answer(self, request, _):
        url = urllib.parse.urlsplit(request.path)
        path = url.path.removeprefix('/v2.0')
        if path not in self.items:
            link = {'rel': 'self', 'href': f'{self.url}/v2.0/'}
            version = {'id': 'v2.0', 'status': 'CURRENT', 'links': [link]}
            return 200, {'versions': [version]}
        query = urllib.parse.parse_qs(url.query)
        self.reads.append((path, query['id']))
        found = [
            {k: v for k, v in item.items() if k in query['fields']}
            for item in map(self.items[path].get, query['id'])
            if item
        ]
        return self.answers.get(path, (200, {collection(path): found}))

    def connect(self):
        return openstack.connection.Connection(
            session=session.Session(auth=noauth.NoAuth()),
            network_endpoint_override=self.url,
        )


@pytest.fixture
def neutron():
    made = Neutron()
    with command.serve(made.answer) as made.url:
        yield made


@pytest.fixture
def waiter(neutron):
    with sync.Waiter(neutron.connect(), poll_interval=3600) as made:
        yield made


def watch_until_read(waiter, *wanted):
    reads = queue.Queue()
    future = waiter.watch(wanted, 3600, on_progress=reads.put)
    return future, reads.get(timeout=PATIENCE)


def failure(waiter, *wanted):
    """A long timeout shows that the wait does not need it to fail."""
    error = waiter.watch(wanted, 3600).exception(PATIENCE)
    assert type(error) is sync.PortFailed
    return error


def causes(report):
    return [each.cause for each in report.ports]


@pytest.mark.parametrize('kind', OTHERS)
def test_each_status_passes_fails_or_is_waited_out(neutron, waiter, kind):
    want, noun = sync.Expectation(A, kind=kind), kinds.TRAITS[kind].noun
    for status in sorted(NEUTRON[kind][2]):
        neutron.put(kind, A, status)
        if status == 'ACTIVE':
            (found,) = waiter.wait([want], PATIENCE).ports
            assert (found.expectation, found.state) == (want, 'ready')
        elif status in ('ERROR', 'DEGRADED'):
            assert f'{noun} {A} went to {status}' in str(failure(waiter, want))
        else:
            late = f'^{noun} {A} was still {status}'
            with pytest.raises(sync.WaitTimeout, match=late):
                waiter.wait([want], 0)


def test_one_wait_takes_several_kinds_and_a_poke_wakes_it(neutron, waiter):
    wanted = {Kind.PORT: A, Kind.ROUTER: B, Kind.FIREWALL_GROUP: C}
    for kind, id_ in wanted.items():
        neutron.put(kind, id_, 'ALLOCATING' if id_ == B else 'DOWN')
    future, first = watch_until_read(
        waiter, *(sync.Expectation(i, kind=k) for k, i in wanted.items())
    )
    assert causes(first) == [sync.Cause.NOT_YET] * 3
    for kind, id_ in wanted.items():
        neutron.put(kind, id_, 'ACTIVE')
    waiter.poke(B.upper())
    assert future.result(PATIENCE).trigger is sync.Trigger.EVENT


def test_each_kind_is_read_in_batches_of_its_own(neutron):
    ids = [port_id(n) for n in range(reader.BATCH_SIZE + 1)]
    some = Kind.ROUTER, Kind.FLOATING_IP, Kind.TRUNK, Kind.FIREWALL_GROUP
    keys = [kinds.key(kind, id_) for id_ in ids for kind in some]
    for kind, id_ in map(kinds.split, keys):
        neutron.put(kind, id_, 'ACTIVE')
    seen = reader.read(client.Client(neutron.connect(), PATIENCE), keys)
    assert set(seen) == set(keys)
    assert neutron.reads == [
        (sdk_path(kind), batch)
        for kind in some
        for batch in (ids[:1], ids[1:])
    ]


def test_separate_waits_share_a_read(sim):
    wanted = [sync.Expectation(port_id(n), kind='trunk') for n in range(20)]
    down = sync.Observation('DOWN', True, None, None)
    sim.ports = {want.key: down for want in wanted}
    for want in wanted:
        sim.watch(want)
    sim.run(3)
    assert {len(keys) for _, keys in sim.reads} == {20}


def test_a_resource_does_not_pass_for_one_of_another_kind(neutron, waiter):
    neutron.put(Kind.PORT, A, 'ACTIVE')
    error = failure(waiter, A, sync.Expectation(A, kind='router'))
    assert causes(error.report) == [None, sync.Cause.DELETED]
    assert f'Router {A} was deleted' in str(error)


def test_a_disabled_router_fails_and_a_locked_trunk_passes(neutron, waiter):
    neutron.put(Kind.ROUTER, A, 'ACTIVE', admin_state_up=False)
    neutron.put(Kind.TRUNK, B, 'ACTIVE', admin_state_up=False)
    error = failure(
        waiter,
        sync.Expectation(A, kind='router'),
        sync.Expectation(B, kind='trunk'),
    )
    assert causes(error.report) == [sync.Cause.DISABLED, None]


def test_the_other_goals_hold_for_other_kinds(neutron, waiter):
    neutron.put(Kind.FIREWALL_GROUP, A, 'ACTIVE')
    neutron.put(Kind.FLOATING_IP, B, 'DOWN')
    future, first = watch_until_read(
        waiter,
        sync.Expectation(A, kind='firewall-group', goal='down'),
        sync.Expectation(B, kind='floating-ip', goal='deleted'),
    )
    assert causes(first) == [sync.Cause.NOT_YET] * 2
    neutron.put(Kind.FIREWALL_GROUP, A, 'INACTIVE')
    neutron.items['/floatingips'].clear()
    waiter.poke(A)
    assert causes(future.result(PATIENCE)) == [None, None]


@pytest.mark.parametrize('goal', ['active', 'deleted'])
def test_a_missing_extension_fails_only_its_own_waits(neutron, waiter, goal):
    neutron.answers['/trunks'] = 404, {}
    neutron.put(Kind.PORT, B, 'ACTIVE')
    error = failure(waiter, sync.Expectation(A, kind='trunk', goal=goal), B)
    assert causes(error.report) == [sync.Cause.UNSUPPORTED, None]
    assert 'service_plugins' in str(error)


@pytest.mark.parametrize(
    ('answer', 'error'),
    [
        # Every path has it, so this 404 is a proxy's.
        ((404, {}), sync.NeutronUnavailable),
        ((503, {}), sync.NeutronUnavailable),
        ((200, {'routers': [{'id': A}]}), sync.NeutronUnavailable),
        ((403, {}), sync.NotAuthorized),
    ],
)
def test_a_failed_read_says_nothing_of_a_router(
    neutron, waiter, answer, error
):
    neutron.answers = dict.fromkeys(neutron.items, answer)
    want = sync.Expectation(A, kind='router', goal='deleted')
    with pytest.raises(error, match=f'nothing is known of router {A}'):
        waiter.wait([want], 0)


def test_a_late_subport_holds_only_a_wait_that_asks(neutron, waiter):
    neutron.bind(A, 'ACTIVE', subports=[B, C])
    neutron.put(Kind.PORT, B, 'DOWN')
    neutron.put(Kind.PORT, C, 'DOWN', admin_state_up=False)
    (parent,) = waiter.wait([A], 0).ports
    assert parent.observation.late_subports == ((B, 'DOWN'),)
    want = sync.Expectation(A, subports=True)
    with pytest.raises(sync.WaitTimeout, match=f'but subport {B} was DOWN'):
        waiter.wait([want], 0)
    neutron.put(Kind.PORT, B, 'ACTIVE')
    assert causes(waiter.wait([want], 0)) == [None]


def test_a_subport_in_error_fails_and_is_named_first(neutron, waiter):
    late = [port_id(n) for n in range(100, 105)]
    neutron.bind(A, 'ACTIVE', subports=[*late, B])
    for id_ in late:
        neutron.put(Kind.PORT, id_, 'DOWN')
    neutron.put(Kind.PORT, B, 'ERROR')
    error = failure(waiter, sync.Expectation(A, subports=True))
    assert causes(error.report) == [sync.Cause.SUBPORT_ERROR]
    assert f'but subport {B} was ERROR' in str(error)


def test_a_subport_that_cannot_be_seen_is_not_ready(neutron, waiter):
    neutron.bind(A, 'ACTIVE', subports=[B])
    with pytest.raises(sync.WaitTimeout, match=f'{B} was not to be seen'):
        waiter.wait([sync.Expectation(A, subports=True)], 0)


def test_all_subports_cost_one_request_and_only_once_active(neutron):
    api = client.Client(neutron.connect(), PATIENCE)
    subports = {A: port_id(1), B: port_id(2)}
    for status in 'DOWN', 'ACTIVE':
        for parent, subport in subports.items():
            neutron.bind(parent, status, subports=[subport])
        reader.read(api, subports)
    asked = [ids for _, ids in neutron.reads]
    assert asked == [[A, B], [A, B], [*subports.values(), A, B]]


@pytest.mark.parametrize(
    ('status', 'vif_type', 'drivers', 'cause'),
    [
        ('ACTIVE', 'other', ['genericswitch'], None),
        # Of a binding on several levels, one trusted driver is enough.
        ('ACTIVE', 'other', ['baremetal', 'OVN'], None),
        ('DOWN', 'other', ['genericswitch'], 'not_yet'),
        ('ACTIVE', 'other', ['baremetal'], 'untrusted'),
        ('DOWN', 'other', ['baremetal'], 'untrusted'),
        ('ACTIVE', 'other', [], 'untrusted'),
        ('ACTIVE', 'unbound', [], 'not_yet'),
        ('DOWN', 'binding_failed', [], 'binding_failed'),
    ],
)
def test_only_a_trusted_driver_makes_a_port_ready(
    neutron, waiter, status, vif_type, drivers, cause
):
    neutron.bind(A, status, *drivers, vif_type=vif_type)
    want = sync.Expectation(A, drivers='GenericSwitch, ovn,')
    future = waiter.watch([want], 0)
    error = future.exception(PATIENCE)
    assert causes(error.report if error else future.result()) == [cause]


def test_an_untrusted_driver_is_named_beside_the_trusted(neutron, waiter):
    neutron.bind(A, 'ACTIVE', 'baremetal')
    assert causes(waiter.wait([A], 0)) == [None]
    error = failure(waiter, sync.Expectation(A, drivers={'ovn'}))
    assert 'driver baremetal; trusted: ovn' in str(error)


def test_a_hidden_binding_is_not_trusted(neutron, waiter):
    neutron.put(Kind.PORT, A, 'ACTIVE')
    with pytest.raises(sync.WaitTimeout, match='hides its binding'):
        waiter.wait([sync.Expectation(A, drivers={'ovn'})], 0)

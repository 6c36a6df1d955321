"""Events, tokens and roles with real Keystone in front of both APIs."""

import contextlib
import datetime
import itertools
import time
import uuid

import pytest

from ironic_neutron_sync.lab.services import site
from tests.functional import clusters
from tests.functional import gates
from tests.functional import wiring

LOG_RPC = {
    'DEFAULT': {'default_log_levels': 'ironic.common.json_rpc.server=DEBUG'},
    'json_rpc': {'debug_log_request_id_only': False},
}
# Long enough to park a node on a busy machine.
SHORT = {'neutron_sync_timeout': 30}


@pytest.fixture(scope='module')
def lab(make_module_lab):
    options = clusters.NO_POLLING | clusters.NEVER_OFFLINE | LOG_RPC
    return make_module_lab(keystone=True, conductors=1, ironic=options)


def park(lab, phase='tenant', **fields):
    node = lab.enroll(**fields)
    node.attach_vif()
    (parked,) = clusters.park(lab, (node, phase))
    return parked


def finish(lab, parked):
    lab.switch.release(parked.node)
    clusters.assert_deployed_once(lab, parked.node)


def revoke_tokens(lab, user):
    lab.keystone.set_enabled(user, False)
    lab.keystone.set_enabled(user, True)
    # Keystone also refuses the tokens issued in that same second.
    until = clusters.now() + datetime.timedelta(seconds=2)
    lab.wait_until(lambda: clusters.now() > until, 'the revocation')


def test_the_system_scoped_notifier_wakes_a_gate(lab):
    parked = park(lab)
    clusters.await_calm(parked)
    finish(lab, parked)
    (opening,) = clusters.openings(parked.node, 'tenant')
    assert '"woken_by": "event"' in opening['event']
    assert lab.journal.records('event', port=parked.port, answer=204)


def post(lab, token, *ports):
    headers = {'X-OpenStack-Ironic-API-Version': '1.54', 'X-Auth-Token': token}
    with site.http_session() as session:
        answer = session.post(
            f'{lab.ironic_url}/v1/events',
            json={'events': [gates.event(port) for port in ports]},
            headers=headers,
            timeout=120,
        )
    return answer.status_code, answer.text


def token_of(lab, user):
    return lab.keystone.connect_as(user).auth_token


@contextlib.contextmanager
def stock_api(lab):
    lab.ironic_conf.update({'api': {'middleware': None}})
    lab.ironic.restart()
    try:
        yield
    finally:
        lab.ironic_conf.update({'api': {'middleware': 'neutron-sync'}})
        lab.ironic.restart()


@pytest.mark.long
def test_a_refused_post_is_answered_as_stock_does_and_causes_nothing(lab):
    parked = park(lab, 'provisioning')
    forged, genuine = str(uuid.uuid4()), str(uuid.uuid4())
    tokens = [None, 'made-up', *(token_of(lab, u) for u in ('member', 'lab'))]
    with stock_api(lab):
        stock = [post(lab, token, parked.port, forged) for token in tokens]
    clusters.await_calm(parked)
    reads = gates.reads(lab, parked.port)

    ours = [post(lab, token, parked.port, forged) for token in tokens]
    assert ours == stock
    assert all(status >= 400 for status, _ in ours)
    # A conductor is sent ids in order, so by then it has had any others.
    assert post(lab, token_of(lab, 'notifier'), genuine) == (204, '')
    rpc_log = lab.cluster.conductors[0].service.output
    lab.wait_until(lambda: genuine in rpc_log(), 'the cast')
    assert forged not in rpc_log()
    assert gates.reads(lab, parked.port) == reads
    finish(lab, parked)


def owned_by(lab, user, **fields):
    # Ironic looks its networks up with the user's token.
    for network in lab.networks.values():
        lab.cloud.network.update_network(network, is_shared=True)
    node = lab.enroll(owner=user.current_project_id, **fields)
    node.attach_vif(node.create_vif(project_id=user.current_project_id))
    return node


@pytest.mark.every_release
def test_a_members_undeploy_removes_the_port_of_a_booting_ramdisk(lab):
    member = lab.keystone.connect_as('member')
    # Stock Ironic 39 fails a member's deploy: it makes the boot port with the
    # service's token, and then binds it with the member's.
    stock = ['neutron'] if lab.ironic_release == 35 else []
    nodes = [
        owned_by(lab, member, network_interface=name)
        for name in (*stock, 'neutron-sync')
    ]

    def ask(verb, state, step=None):
        for node in nodes:
            member.baremetal.set_node_provision_state(node.id, verb)
        for node in nodes:
            node.wait_for(state, step=step)

    for node in nodes:
        lab.machine(node).pause_agent()
    ask('active', gates.WAITING, 'deploy')
    ask('deleted', 'available')
    for node in nodes:
        assert wiring.boot_ports(lab, node) == []
        node.attach_vif()
        node.start_deploy()
    for node in nodes:
        node.wait_for(gates.WAITING, step='deploy')
        assert gates.boots(lab, node) == ['provisioning'] * 2


@pytest.mark.long
def test_a_users_token_is_neither_stored_nor_needed(lab):
    member = lab.keystone.connect_as('member')
    token = member.auth_token
    node = owned_by(lab, member)
    lab.switch.hold(node, network='provisioning')
    member.baremetal.set_node_provision_state(node.id, 'active')
    parked = gates.await_parking(node, 'provisioning')
    assert member.auth_token == token
    written = [*lab.site.root.glob('ironic.db*'), *lab.site.logs.iterdir()]
    contents = b''.join(path.read_bytes() for path in written)
    assert parked.stored['attempt'].encode() in contents
    assert token.encode() not in contents
    assert lab.keystone.password.encode() not in contents
    revoke_tokens(lab, 'member')
    finish(lab, parked)


def test_a_token_that_is_revoked_mid_wait_is_renewed(lab):
    parked = park(lab)
    since = time.time()
    revoke_tokens(lab, 'ironic')
    finish(lab, parked)
    # A slow read is sent again, so the old token may be refused twice.
    statuses = (
        request['status']
        for request in lab.journal.records('request', since=since)
        if gates.READER in request['user_agent']
    )
    assert [status for status, _ in itertools.groupby(statuses)] == [401, 200]


@contextlib.contextmanager
def token_life(lab, seconds):
    def change(life):
        lab.keystone.conf.update({'token': {'expiration': life}})
        lab.keystone.service.restart()

    change(seconds)
    try:
        yield
    finally:
        change(lab.settings.token_life)


@pytest.mark.long
def test_a_token_that_expires_mid_wait_is_renewed(lab):
    parked = park(lab)
    with token_life(lab, 5):
        # The waiter trades its long-lived token for a short one.
        revoke_tokens(lab, 'ironic')
        before = len(gates.reads(lab, parked.port))
        assert gates.post_events(lab, gates.event(parked.port)) == 204
        lab.wait_until(
            lambda: any(
                read['status'] == 200
                for read in gates.reads(lab, parked.port)[before:]
            ),
            'a read with the new token',
        )
        younger = token_of(lab, 'notifier')
        lab.wait_until(
            lambda: post(lab, younger, str(uuid.uuid4()))[0] == 401,
            'the tokens to expire',
        )
        finish(lab, parked)


@contextlib.contextmanager
def conductor_frozen(lab):
    """So that no deadline is judged while Keystone is half changed."""
    (conductor,) = lab.cluster.conductors
    lab.cluster.freeze(conductor)
    try:
        yield
    finally:
        conductor.service.thaw()


@pytest.mark.long
def test_a_disabled_user_fails_the_wait_and_names_the_credentials(lab):
    parked = park(lab, 'provisioning', driver_info=SHORT)
    with conductor_frozen(lab):
        lab.keystone.set_enabled('ironic', False)
    try:
        error = gates.failure(lab, parked.node, 'provisioning')
    finally:
        lab.keystone.set_enabled('ironic', True)
    assert 'The credentials for Neutron were refused' in error
    assert '[neutron] section' in error
    assert lab.keystone.password not in error


@pytest.mark.long
def test_hidden_bindings_fail_the_wait_and_name_the_missing_role(lab):
    parked = park(lab, 'provisioning', driver_info=SHORT)
    try:
        with conductor_frozen(lab):
            lab.keystone.grant('ironic', 'member')
            for role in ('admin', 'service'):
                lab.keystone.revoke('ironic', role)
            revoke_tokens(lab, 'ironic')
        lab.switch.release(parked.node)
        error = gates.failure(lab, parked.node, 'provisioning')
    finally:
        for role in ('admin', 'service'):
            lab.keystone.grant('ironic', role)
    assert 'Neutron hides its binding:* fields' in error
    assert 'the service or admin role' in error

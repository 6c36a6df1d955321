"""Placing nodes on conductors, and seeing which of them did what."""

import datetime

from tests.functional import gates

#: The settings of each transport's lab.
JSON_RPC = {}
RABBITMQ = {'rabbitmq': True, 'mariadb': True}

#: No poll comes within a test, so only an event can open a gate.
NO_POLLING = {'neutron_sync': {'poll_interval': 3600}}
#: The API goes on sending to a conductor that is stalled, frozen or dead.
NEVER_OFFLINE = {'conductor': {'heartbeat_timeout': 3600}}

WORKERS = 16
# Once Ironic's pool has grown to its full size it refuses work for good, and
# its periodic tasks, which all start in the same second, would fill this one.
FEW_WORKERS = {
    'conductor': {
        'workers_pool_size': WORKERS,
        'periodic_max_workers': 1,
        'sync_power_state_workers': 1,
        'check_allocations_interval': 3600,
        'check_provision_state_interval': 3600,
        'check_rescue_state_interval': 3600,
        'sync_local_state_interval': 3600,
    },
    'redfish': {
        'firmware_update_fail_interval': 3600,
        'firmware_update_status_interval': 3600,
    },
}

_FIRST_NUDGE = datetime.timedelta(seconds=30)
_CALM = datetime.timedelta(seconds=20)


def enroll_on(lab, conductor, state='available', **fields):
    """A node that the ring gives to a conductor; if available, with a VIF."""

    def candidate():
        node = lab.enroll(state='enroll', **fields)
        return node if lab.cluster.owner(node) is conductor else None

    node = lab.wait_until(candidate, f'a node on {conductor.host}')
    node.provision('manage')
    node.wait_for('manageable')
    if state == 'available':
        node.provision('provide')
        node.wait_for('available')
        node.attach_vif()
    return node


def park(lab, *placed):
    """Deploy nodes, each given with a phase, as far as that phase's gate."""
    for node, phase in placed:
        lab.switch.hold(node, network=phase)
        node.start_deploy()
    parked = [gates.await_parking(node, phase) for node, phase in placed]
    for each in parked:
        await_first_read(lab, each.port)
    return parked


def reads_since(lab, port, since):
    return [read for read in gates.reads(lab, port) if read.time > since]


def await_first_read(lab, port):
    """After it, only an event or a poll can open the gate."""
    bound = lab.journal.records('bind', port=port)[-1].time
    lab.wait_until(lambda: reads_since(lab, port, bound), 'the first read')


def await_calm(parked):
    """Let a nudge that is near go by, as it brings a read of its own."""

    def calm():
        record = parked.node.get()
        (binding,) = record.driver_internal_info['neutron_sync']['bindings']
        tries = binding['tries']
        last = datetime.datetime.fromisoformat(tries['last'])
        due = last + _FIRST_NUDGE * 2 ** tries['nudges']
        return due - now() > _CALM and not record.reservation

    parked.node.wait_until(calm, 'the nudge')


def openings(node, phase):
    """The entries in a node's history that say that a gate opened."""
    return [
        entry
        for entry in node.history()
        if f'{phase} ports ready' in entry['event']
    ]


def assert_deployed_once(lab, node):
    node.wait_for('active')
    assert gates.boots(lab, node) == gates.BOTH
    commands = lab.journal.records('agent', node=node, step='write_image')
    assert len(commands) == 1
    assert [len(openings(node, phase)) for phase in gates.BOTH] == [1, 1]


def assert_still_parked(parked):
    record = parked.node.get()
    assert record.provision_state == gates.WAITING
    stored = record.driver_internal_info['neutron_sync']
    assert _apart_from_nudges(stored) == _apart_from_nudges(parked.stored)


def _apart_from_nudges(stored):
    """A port that has been DOWN for long is nudged, but not bound again."""
    bindings = [
        binding | {'tries': binding['tries']['count']}
        for binding in stored['bindings']
    ]
    return stored | {'bindings': bindings}


def deadline(parked):
    return datetime.datetime.fromisoformat(parked.stored['deadline'])


def now():
    return datetime.datetime.now(datetime.timezone.utc)

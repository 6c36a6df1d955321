"""Placing nodes on conductors, and seeing which of them did what."""

import datetime

from tests.functional import gates

#: The settings of each transport's lab.
JSON_RPC = {}
RABBITMQ = {'rabbitmq': True, 'mariadb': True}

#: No poll comes within a test, so only an event can open a gate.
NO_POLLING = {'neutron_sync': {'poll_interval': 3600}}


def enroll_on(lab, conductor, **fields):
    """An available node with a VIF, which the ring gives to a conductor."""

    def candidate():
        node = lab.enroll(state='enroll', **fields)
        return node if lab.cluster.owner(node) is conductor else None

    node = lab.wait_until(candidate, f'a node on {conductor.host}')
    node.provision('manage')
    node.wait_for('manageable')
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
    assert record.driver_internal_info['neutron_sync'] == parked.stored


def deadline(parked):
    return datetime.datetime.fromisoformat(parked.stored['deadline'])


def now():
    return datetime.datetime.now(datetime.UTC)

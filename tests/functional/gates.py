"""Bringing a node to a gate, and looking at what happened to it there."""

import contextlib
import dataclasses
import json
import re
import sqlite3

from tests import lab as labs

WAITING = 'wait call-back'
READER = 'ironic-neutron-sync'
BOTH = ['provisioning', 'tenant']
#: A BMC that forgets its boot device in a minute rules parking out for a
#: cleaning, an inspection or a ramdisk deploy.
IN_PLACE = {'ipmi_disable_boot_timeout': False}
ONE_TRY = {'neutron_sync_bind_retries': 0}
_OPENED = re.compile(r'\d+ of \d+ \w+ ports ready')
_WOKEN = re.compile(r'"woken_by": "(\w+)"')


def step(phase):
    return f'wait_for_{phase}_ports'


def start(lab, phase, outcome='held', nics=1, **fields):
    """Start a deploy whose ports on one network meet with an outcome."""
    node = lab.enroll(nics, **fields)
    node.attach_vif(nic=node.nics[0])
    lab.switch.set(node, outcome, network=phase)
    node.start_deploy()
    return node


@dataclasses.dataclass
class Parked:
    node: labs.Node
    stored: dict
    port: str


def await_parking(node, phase):
    record = node.wait_for(WAITING, step=step(phase))
    stored = record.driver_internal_info['neutron_sync']
    return Parked(node, stored, stored['bindings'][0]['port'])


def park(lab, phase, **fields):
    return await_parking(start(lab, phase, **fields), phase)


def boots(lab, node):
    """The network of each power-on, which must not have been early."""
    assert lab.early_power_ons(node) == []
    return [
        max(boot.ports, key=lambda port: port['status'] == 'ACTIVE')['network']
        for boot in lab.power_ons(node)
    ]


def assert_not_booted(lab, node, phase):
    assert phase not in boots(lab, node)
    assert not lab.machine(node).powered


def failure(lab, node, phase):
    """Wait for the deploy to fail with the node off; return last_error."""
    record = node.wait_for('deploy failed')
    assert_not_booted(lab, node, phase)
    assert record.power_state == 'power off'
    assert 'neutron_sync' not in record.driver_internal_info
    return record.last_error


def notes(node):
    """Without the one that every boot over a VIF has."""
    return [
        entry['event']
        for entry in node.history()
        if entry['event_type'] == 'neutron-sync'
        and 'the ports existed before' not in entry['event']
    ]


def openings(node):
    """Each "N of M ... ports ready" in the node's history."""
    found = (_OPENED.match(entry['event']) for entry in node.history())
    return [each[0] for each in found if each]


def woken_by(node):
    """What brought the read that opened each gate."""
    found = (_WOKEN.search(entry['event']) for entry in node.history())
    return [each[1] for each in found if each]


def logged(lab, node, text):
    """The plugin's log lines about a node that have this text."""
    return [
        line
        for line in lab.ironic.log.read_text().splitlines()
        if ' ironic_neutron_sync.' in line and node.id in line and text in line
    ]


def reads(lab, port):
    """The plugin's reads of a port's status."""
    return [
        request
        for request in lab.journal.records('request', method='GET')
        if READER in request['user_agent']
        and port in request['query']
        and 'fields=ip_allocation' not in request['query']
        # The door's, before a write.
        and 'fields=revision_number' not in request['query']
    ]


def await_reads(lab, port, more=2):
    """Two more reads: the second shows that the first decided nothing."""
    wanted = len(reads(lab, port)) + more
    lab.wait_until(lambda: len(reads(lab, port)) >= wanted, 'more reads')


def reload(lab):
    """Ironic answers SIGHUP by replacing its worker process."""

    def starts():
        return lab.ironic.log.read_text().count('Successfully started conduc')

    before = starts()
    lab.ironic.sighup()
    lab.wait_until(lambda: starts() > before, 'the reload')
    lab.ironic.start()


def event(port, **fields):
    return {
        'event': 'network.bind_port',
        'port_id': port,
        'mac_address': '52:54:00:00:00:01',
        'status': 'ACTIVE',
        **fields,
    }


def post_events(lab, *events):
    return lab.cloud.baremetal.post(
        '/events', json={'events': events}, microversion='1.54'
    ).status_code


def overwrite_stored(lab, node, value):
    """No API can write driver_internal_info."""
    path = lab.site.root / 'ironic.sqlite'
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as db, db:
        db.execute(
            'UPDATE nodes SET driver_internal_info = json_set('
            "driver_internal_info, '$.neutron_sync', json(?)) WHERE uuid = ?",
            (json.dumps(value), node.id),
        )

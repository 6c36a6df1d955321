"""Put nodes through operations, and see how their ports were wired."""

import contextlib
import re
import time

from ironic_neutron_sync.neutron import client

CLEAN_STEP = {'interface': 'deploy', 'step': 'erase_devices_metadata'}
SERVICE_STEP = {'interface': 'deploy', 'step': 'lab_service'}


def manageable(lab, nics=1, **fields):
    return lab.enroll(nics, state='manageable', **fields)


def deployable(lab, nics=1, **fields):
    """A node with its VIFs. By default it needs no agent, which is quick."""
    node = lab.enroll(nics, **{'deploy_interface': 'ramdisk'} | fields)
    node.attach_vifs()
    return node


def active(lab, nics=1, **fields):
    node = deployable(lab, nics, **fields)
    node.deploy()
    return node


def clean(node):
    node.provision('clean', clean_steps=[CLEAN_STEP])


def inspect(node):
    node.provision('inspect')


def rescue(node):
    node.provision('rescue', rescue_password='secret')


def service(node):
    node.provision('service', service_steps=[SERVICE_STEP])


def stop_in_cleaning(lab, node):
    """Start a cleaning that goes no further than the boot."""
    lab.machine(node).pause_agent()
    clean(node)


def await_boot(lab, node, state, **limit):
    """A node is in the same state while parked as once it has booted."""

    def booted():
        info = node.wait_for(state, **limit).driver_internal_info
        stage = info.get('neutron_sync', {}).get('stage')
        return stage in (None, 'booting') and lab.power_ons(node)

    node.wait_until(booted, 'the boot', **limit)
    node.wait_for(state)


def steps_run(lab, node, since=0):
    records = lab.journal.records('agent', node=node, since=since)
    return [record for record in records if record['step']]


def vifs(lab, node):
    return lab.cloud.baremetal.list_node_vifs(node.id)


def boot_ports(lab, node):
    """The ports that Ironic made for a node. VIFs here have no device."""
    return list(lab.cloud.network.ports(device_id=node.id))


def internal_info(lab, node):
    return [
        lab.cloud.baremetal.get_port(nic.id).internal_info for nic in node.nics
    ]


def assert_no_boot_port_is_left(lab, node):
    assert boot_ports(lab, node) == []
    keys = {key for info in internal_info(lab, node) for key in info}
    assert keys <= {'tenant_vif_port_id'}


def notes(node, text):
    """The entries that say this to people. A Hold's data may repeat it."""
    events = (entry['event'] for entry in node.history())
    return [each for each in events if text in each.partition(' Data: {')[0]]


def networks_booted(lab, node, since=0):
    """The network of each boot, none of which may have been early."""
    assert lab.early_power_ons(node) == []
    return [
        boot.ports[0]['network']
        for boot in lab.power_ons(node)
        if boot.time >= since
    ]


def networks_wired(lab, node):
    """All the networks that a node was on at each boot, none of them early."""
    assert lab.early_power_ons(node) == []
    return [
        {port['network'] for port in boot.bound_elsewhere()}
        for boot in lab.power_ons(node)
    ]


def failed_tries(node):
    """The number of each failed try that the plugin has put in history."""
    found = (
        re.search(r'That was try (\d+)', entry['event'])
        for entry in node.history()
        if entry['event_type'] == 'neutron-sync'
    )
    return [int(each[1]) for each in found if each]


def reads(lab, port, since=0):
    """The plugin's reads of a port."""
    return [
        record
        for record in lab.journal.records('request', method='GET', since=since)
        if port in record['query']
        and client.APP_NAME in record['user_agent']
        and 'fields=ip_allocation' not in record['query']
        # The door's, before a write.
        and 'fields=revision_number' not in record['query']
    ]


@contextlib.contextmanager
def late(lab, node, network, nic=None):
    """Keep a port DOWN until the plugin has seen it so, and looked again.

    The block starts the operation. Had the node not been held, the plugin
    would not have read twice, or the judge would find the boot early.
    """
    since = time.time()
    lab.switch.hold(nic or node, network=network)
    yield

    def seen_down_twice():
        bound = lab.journal.records(
            'port', node=node, since=since, network=network, vif_type='other'
        )
        return any(
            len(reads(lab, record.port, record.time)) > 1
            for record in bound
            if nic is None or record['mac'] == nic.mac
        )

    node.wait_until(
        lambda: seen_down_twice() or lab.early_power_ons(node),
        f'two reads of the {network} port',
    )
    assert lab.early_power_ons(node) == []
    assert node.get().target_provision_state
    lab.switch.release(nic or node, network=network)

"""Each way into a network waits for a late port, and fails on a bad one."""

from collections.abc import Callable
import dataclasses
import time

import pytest

from ironic_neutron_sync.lab.hardware import nodes
from tests.functional import wiring


def rescue_aborted(lab):
    """A rescue that ends well has put the tenant's ports back already."""
    node = wiring.active(lab)
    lab.machine(node).pause_agent()
    wiring.rescue(node)
    node.wait_for('rescue wait')
    node.provision('abort')
    node.wait_for('rescue failed')
    return node


def written_to_disk(lab):
    # Ironic cannot service a node that runs from a ramdisk.
    return wiring.active(lab, deploy_interface='direct')


def with_boot_volume(lab):
    node = wiring.deployable(
        lab,
        deploy_interface='direct',
        storage_interface='external',
        properties={'capabilities': 'iscsi_boot:True'},
    )
    no_image = [{'op': 'add', 'path': '/instance_info', 'value': {'a': 'b'}}]
    nodes.call(lab.cloud, 'PATCH', f'/nodes/{node}', no_image)
    lab.cloud.baremetal.create_volume_connector(
        node_id=node.id, type='iqn', connector_id=f'iqn.2026-01.lab:{node}'
    )
    lab.cloud.baremetal.create_volume_target(
        node_id=node.id,
        volume_type='iscsi',
        boot_index=0,
        volume_id='root',
        properties={
            'target_iqn': 'iqn.2026-01.lab:root',
            'target_lun': 0,
            'target_portal': '127.0.0.1:3260',
        },
    )
    return node


def verb(name):
    return lambda node: node.provision(name)


@dataclasses.dataclass
class Phase:
    prepare: Callable
    start: Callable
    #: The one whose port is late or fails.
    network: str
    #: The networks that the node boots into, if all goes well and if not.
    boots: list[str]
    boots_on_failure: list[str]
    done: str
    failed: str


# fmt: off
PHASES = {
    'cleaning': Phase(
        wiring.manageable, wiring.clean, 'cleaning',
        ['cleaning'], [], 'manageable', 'clean failed',
    ),
    'inspection': Phase(
        wiring.manageable, wiring.inspect, 'inspection',
        ['inspection'], [], 'manageable', 'inspect failed',
    ),
    'rescue': Phase(
        wiring.active, wiring.rescue, 'rescuing',
        ['rescuing'], [], 'rescue', 'rescue failed',
    ),
    # The running ramdisk is moved to the tenant's network.
    'end-of-rescue': Phase(
        wiring.active, wiring.rescue, 'tenant',
        ['rescuing'], ['rescuing'], 'rescue', 'rescue failed',
    ),
    'unrescue': Phase(
        rescue_aborted, verb('unrescue'), 'tenant',
        ['tenant'], [], 'active', 'unrescue failed',
    ),
    # Ironic's clean-up gives the node back to its tenant.
    'into-servicing': Phase(
        written_to_disk, wiring.service, 'servicing',
        ['servicing', 'tenant'], ['tenant'], 'active', 'service failed',
    ),
    'out-of-servicing': Phase(
        written_to_disk, wiring.service, 'tenant',
        ['servicing', 'tenant'], ['servicing'], 'active', 'service failed',
    ),
    'rebuild': Phase(
        written_to_disk, verb('rebuild'), 'tenant',
        ['provisioning', 'tenant'], ['provisioning'],
        'active', 'deploy failed',
    ),
    'boot-from-volume': Phase(
        with_boot_volume, verb('active'), 'tenant',
        ['tenant'], [], 'active', 'deploy failed',
    ),
}
# fmt: on


def each_phase(names, short=()):
    cases = [
        pytest.param(
            PHASES[name],
            id=name,
            marks=() if name in short else pytest.mark.long,
        )
        for name in names
    ]
    return pytest.mark.parametrize('phase', cases)


@each_phase(PHASES, short=['rescue', 'out-of-servicing', 'boot-from-volume'])
@pytest.mark.every_release
def test_a_late_port_delays_the_boot(lab, phase):
    if phase.start is wiring.service and lab.ironic_release == 32:
        pytest.skip("Ironic 32 refuses an agent's lookup in 'service wait'")
    node = phase.prepare(lab)
    since = time.time()
    with wiring.late(lab, node, phase.network):
        phase.start(node)
    assert node.wait_for(phase.done).last_error is None
    assert wiring.networks_booted(lab, node, since) == phase.boots
    assert not wiring.notes(node, 'Released port')
    assert not wiring.notes(node, 'wrote other DHCP options')
    boots_over_a_vif = phase.prepare not in (
        wiring.manageable,
        written_to_disk,
    )
    assert bool(wiring.notes(node, 'DHCP readiness')) == boots_over_a_vif
    wiring.assert_no_boot_port_is_left(lab, node)


# tests/plugin has the other phases.
@each_phase(['end-of-rescue', 'out-of-servicing', 'boot-from-volume'])
def test_a_port_that_fails_to_bind_fails_the_operation(lab, phase):
    node = phase.prepare(lab)
    since = time.time()
    lab.switch.set(node, 'refuse', network=phase.network)
    phase.start(node)
    error = node.wait_for(phase.failed).last_error
    *_, refused = lab.journal.records(
        'port', node=node, network=phase.network, vif_type='binding_failed'
    )
    assert f'{phase.network.capitalize()} port {refused.port}' in error
    assert 'failed to bind' in error
    assert wiring.networks_booted(lab, node, since) == phase.boots_on_failure
    assert not lab.machine(node).powered
    wiring.assert_no_boot_port_is_left(lab, node)

"""Each way into a network waits for a late port, and fails on a bad one."""

from collections.abc import Callable
import dataclasses
import time

import pytest

from ironic_neutron_sync.lab.hardware import nodes
from tests.functional import stalls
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

each_phase = pytest.mark.parametrize('phase', PHASES.values(), ids=PHASES)


@each_phase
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


@each_phase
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
    assert lab.machine(node).powered == ('tenant' in phase.boots_on_failure)
    wiring.assert_no_boot_port_is_left(lab, node)


@stalls.repeated_after_a_timeout
def test_the_clean_up_of_servicing_leaves_an_unwired_node_off(lab):
    node = wiring.active(lab, driver_info={'neutron_sync_timeout': 15})
    since = time.time()
    lab.switch.set(node, 'error', network='servicing')
    lab.switch.set(node, 'never', network='tenant')
    wiring.service(node)
    error = node.wait_for('service failed').last_error
    assert 'Servicing port' in error
    assert 'went to ERROR' in error
    assert wiring.notes(node, 'was still DOWN')
    assert wiring.networks_booted(lab, node, since) == []
    wiring.assert_no_boot_port_is_left(lab, node)


@stalls.repeated_after_a_timeout
def test_a_boot_port_that_stays_down_times_out_and_is_removed(lab):
    node = wiring.manageable(lab, driver_info={'neutron_sync_timeout': 1})
    lab.switch.set(node, 'never')
    wiring.clean(node)
    assert 'was still DOWN' in node.wait_for('clean failed').last_error
    assert wiring.networks_booted(lab, node) == []
    wiring.assert_no_boot_port_is_left(lab, node)


def test_with_the_mode_off_a_phase_boots_early(lab):
    node = wiring.manageable(lab, driver_info={'neutron_sync_mode': 'off'})
    lab.switch.hold(node)
    wiring.stop_in_cleaning(lab, node)
    node.wait_for('clean wait')
    assert len(lab.early_power_ons(node)) == 1

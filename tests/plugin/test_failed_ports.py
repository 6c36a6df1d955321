"""What fails an operation, what the operator is told, and what is left."""

import math

import pytest
import requests

from tests.plugin import operations as ops
from tests.plugin.world import neutron

ONE_TRY = {'neutron_sync_bind_retries': 0}
BRIEF = {'neutron_sync_timeout': 3}


def boot_ports(world):
    return world.neutron.ports(device_owner=['baremetal:none'])


def break_reads(world, status):
    """Answer each read of ports with a status, or with nothing for None."""

    def hang(method, kind):
        if (method, kind) == ('GET', 'ports'):
            raise requests.ReadTimeout('Read timed out.')

    if status is None:
        world.neutron.on_request = hang
    else:
        world.neutron.faults.append(neutron.Fault('GET', status, math.inf))


def refuse_create(world, mac):
    answer = world.neutron.answer
    world.neutron.answer = lambda method, *request: (
        (400, {})
        if method == 'POST' and mac in str(request)
        else answer(method, *request)
    )


def test_a_nic_whose_create_is_rejected_is_left_out_with_a_note(world):
    node = ops.MANUAL.enroll(world, nics=[{}] * 3)
    refuse_create(world, node.macs[1])
    node.clean()
    node.run_agent()
    assert ops.MANUAL.boots(node) == [['ACTIVE'] * 2]
    note = node.notes.partition('No cleaning port could be created')[2]
    assert node.macs[1] in note
    assert 'HTTP 400' in note
    assert (node.state, boot_ports(world)) == ('manageable', [])


def test_the_other_port_is_removed_if_it_then_fails(world):
    node = ops.PROVISIONING.enroll(world, nics=[{}, {}], driver_info=ONE_TRY)
    refuse_create(world, node.macs[1])
    world.neutron.switch['provisioning'] = 'error'
    node.deploy()
    assert 'went to ERROR' in node.record.last_error
    assert (node.boots, boot_ports(world)) == ([], [])


def test_when_every_create_fails_the_error_has_neutrons_answer(world):
    node = ops.PROVISIONING.enroll(world, nics=[{}, {}])
    world.neutron.faults.append(neutron.Fault('POST', 409, math.inf))
    node.deploy()
    assert node.state == 'deploy failed'
    for text in 'HTTP 409', *node.macs:
        assert text in node.record.last_error
    assert (node.boots, boot_ports(world)) == ([], [])


def test_when_both_boot_ports_fail_the_error_names_both(world):
    world.neutron.switch['provisioning'] = 'binding_failed'
    node = ops.PROVISIONING.enroll(world, nics=[{}, {}], driver_info=ONE_TRY)
    node.deploy()
    assert (node.state, node.boots) == ('deploy failed', [])
    assert all(mac in node.record.last_error for mac in node.macs)


def test_a_boot_port_that_another_host_takes_fails_the_deploy(world):
    node = ops.PROVISIONING.park(world)
    (port,) = boot_ports(world)
    world.neutron.update(port['id'], **{'binding:host_id': 'elsewhere'})
    world.run(2)
    assert (node.state, node.boots) == ('deploy failed', [])
    assert 'was bound to host elsewhere' in node.record.last_error


def test_a_port_deleted_during_maintenance_fails_the_deploy_after_it(world):
    node = ops.PROVISIONING.park(world)
    (port,) = boot_ports(world)
    node.change(maintenance=True)
    world.neutron.release()
    world.run(3)
    world.neutron.answer('DELETE', f'/v2.0/ports/{port["id"]}', {}, None)
    node.change(maintenance=False)
    world.run(12)
    assert (node.state, node.boots) == ('deploy failed', [])
    assert 'was deleted' in node.record.last_error


def test_a_node_can_be_deployed_again_after_a_failure(world):
    world.neutron.switch['provisioning'] = 'error'
    node = ops.TENANT.enroll(world, driver_info=ONE_TRY)
    node.deploy()
    assert (node.state, node.boots) == ('deploy failed', [])
    world.neutron.release()
    ops.TENANT.start(node)
    assert (node.state, len(node.boots)) == ('active', 2)


def test_a_failed_binding_needs_no_event_and_one_read(world):
    node = ops.RAMDISK.enroll(world, driver_info=ONE_TRY)
    world.neutron.switch['tenant'] = 'binding_failed'
    answer, reads = world.neutron.answer, []

    def count(method, path, query, body):
        fields = query.get('fields', [])
        # The look before a write asks for the revision too.
        if 'status' in fields and 'revision_number' not in fields:
            reads.extend(query.get('id', []))
        return answer(method, path, query, body)

    world.neutron.answer = count
    node.deploy()
    assert 'failed to bind' in node.record.last_error
    assert len(reads) == 1


@pytest.mark.parametrize(
    ('status', 'words'),
    [
        (429, 'Neutron could not be read (HTTP 429'),
        (None, 'Neutron could not be read (no answer within '),
        (403, 'The credentials for Neutron were refused (HTTP 403'),
    ],
)
def test_reads_that_fail_past_the_deadline_are_named(world, status, words):
    node = ops.RAMDISK.park(world, driver_info=BRIEF)
    world.neutron.release()
    break_reads(world, status)
    world.run(5)
    assert (node.state, node.boots) == ('deploy failed', [])
    assert words in node.record.last_error


@pytest.mark.parametrize(
    ('status', 'words'), [(503, 'HTTP 503'), (None, 'no answer within')]
)
def test_nothing_is_bound_while_stale_ports_cannot_be_listed(
    world, status, words
):
    node = ops.RAMDISK.enroll(world, driver_info=BRIEF)
    break_reads(world, status)
    node.deploy()
    assert (node.state, node.boots) == ('deploy failed', [])
    assert 'may be on another network' in node.record.last_error
    assert words in node.record.last_error
    assert not world.neutron.binds


def deployed(world, **driver_info):
    # Ironic 39 cannot rebuild a node whose image type it does not know.
    info = {'image_type': 'partition', 'image_source': world.image.as_uri()}
    node = ops.TENANT.enroll(
        world, instance_info=info, driver_info=ONE_TRY | driver_info
    )
    ops.TENANT.start(node)
    assert node.state == 'active'
    node.machine.boots.clear()
    return node


def rescue(node):
    node.call('do_node_rescue', 'password')


def unrescue(node):
    rescue(node)
    node.abort()
    node.call('do_node_unrescue')


def service(node):
    node.service()


def rebuild(node):
    node.rebuild()
    node.run_agent()


@pytest.mark.parametrize(
    ('start', 'network', 'failed', 'boots'),
    [
        (rescue, 'rescuing', 'rescue failed', []),
        (unrescue, 'tenant', 'unrescue failed', ['rescuing']),
        # Ironic's clean-up gives the node back to its tenant.
        (service, 'servicing', 'service failed', ['tenant']),
        (rebuild, 'tenant', 'deploy failed', ['provisioning']),
    ],
)
def test_a_failed_bind_fails_an_operation_on_an_instance(
    world, start, network, failed, boots
):
    node = deployed(world)
    world.neutron.switch[network] = 'binding_failed'
    start(node)
    assert node.state == failed
    assert f'{network.capitalize()} port ' in node.record.last_error
    assert 'failed to bind' in node.record.last_error
    assert [boot.vlans[0] for boot in node.machine.boots] == boots
    assert node.machine.on == ('tenant' in boots)
    assert boot_ports(world) == []


def test_the_clean_up_of_a_servicing_leaves_an_unwired_node_off(world):
    node = deployed(world, **BRIEF)
    world.neutron.switch['servicing'] = 'error'
    world.neutron.hold('tenant')
    node.service()
    assert (node.state, node.boots) == ('service failed', [])
    assert 'Servicing port' in node.record.last_error
    assert 'went to ERROR' in node.record.last_error
    assert 'was still DOWN' in node.notes
    assert boot_ports(world) == []

"""Attaching a VIF to a running node, and letting go of ports."""

from concurrent import futures

import openstack.exceptions
import pytest

from tests import lab as labs
from tests.functional import stalls
from tests.functional import wiring
from tests.lab import faults

STILL_BOUND = 'is still bound to this node'


def with_a_free_nic(lab, **fields):
    node = lab.enroll(2, deploy_interface='ramdisk', **fields)
    node.attach_vif(nic=node.nics[0])
    node.deploy()
    return node


@pytest.mark.every_release
def test_an_attach_returns_only_once_the_port_is_active(lab):
    node = with_a_free_nic(lab)
    vif = node.create_vif()
    lab.switch.hold(vif)
    with futures.ThreadPoolExecutor() as pool:
        attach = pool.submit(node.attach_vif, vif)
        node.wait_until(
            lambda: len(wiring.reads(lab, vif)) > 1 or attach.done(), 'reads'
        )
        assert not attach.done()
        lab.switch.release(vif)
        attach.result()
    assert lab.cloud.network.get_port(vif).status == 'ACTIVE'
    assert vif in wiring.vifs(lab, node)


@pytest.mark.parametrize(
    ('outcome', 'timeout', 'reason'),
    [
        ('refuse', 600, 'failed to bind'),
        ('never', 5, 'was still DOWN'),
    ],
)
@stalls.repeated_after_a_timeout
def test_a_failed_attach_is_undone(lab, outcome, timeout, reason):
    node = with_a_free_nic(lab)
    # Only now, or the deploy would have to be that quick too.
    patch = {'path': '/driver_info/neutron_sync_timeout', 'value': timeout}
    lab.cloud.baremetal.patch_node(node.id, [{'op': 'add'} | patch])
    before = wiring.vifs(lab, node)
    vif = node.create_vif()
    lab.switch.set(vif, outcome)
    # Nova removes its half of the interface only after a 400.
    with pytest.raises(openstack.exceptions.BadRequestException, match=reason):
        node.attach_vif(vif)
    assert wiring.vifs(lab, node) == before
    port = lab.cloud.network.get_port(vif)
    assert not port.binding_host_id
    assert port.mac_address != node.nics[1].mac
    assert node.get().provision_state == 'active'
    assert lab.machine(node).powered


@stalls.repeated_after_a_timeout
def test_a_vif_that_is_still_bound_after_teardown_is_warned_of(lab):
    node = wiring.active(lab)
    (vif,) = wiring.vifs(lab, node)
    # Ironic takes a 404 to mean that there is nothing left to unbind.
    lab.faults.add(labs.Fault(status=404, method='PUT', path='/v2.0/ports'))
    assert node.undeploy().last_error is None
    assert vif in wiring.notes(node, STILL_BOUND)[0]


@stalls.repeated_after_a_timeout
def test_a_boot_port_that_outlives_its_removal_is_deleted(lab):
    node = wiring.manageable(lab)
    lab.faults.add(labs.Fault(status=404, method='DELETE', times=1))
    wiring.clean(node)
    assert node.wait_for('manageable').last_error is None
    wiring.assert_no_boot_port_is_left(lab, node)


@pytest.mark.parametrize('fault', [{'hang': True}, {'status': 503}], ids=str)
@stalls.repeated_after_a_timeout
def test_teardown_goes_on_when_the_released_ports_cannot_be_read(lab, fault):
    node = wiring.active(lab)
    (vif,) = wiring.vifs(lab, node)
    lab.faults.add(labs.Fault(query=faults.STATUS_READ, **fault))
    assert node.undeploy().last_error is None
    assert wiring.reads(lab, vif)[-1]['faulted']
    assert not lab.cloud.network.get_port(vif).binding_host_id
    assert not wiring.notes(node, STILL_BOUND)

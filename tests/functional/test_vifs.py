"""Attaching a VIF to a running node."""

from concurrent import futures

import openstack.exceptions
import pytest

from tests.functional import wiring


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


def test_a_failed_attach_is_undone(lab):
    node = with_a_free_nic(lab)
    before = wiring.vifs(lab, node)
    vif = node.create_vif()
    lab.switch.set(vif, 'refuse')
    # Nova removes its half of the interface only after a 400.
    with pytest.raises(
        openstack.exceptions.BadRequestException, match='failed to bind'
    ):
        node.attach_vif(vif)
    assert wiring.vifs(lab, node) == before
    port = lab.cloud.network.get_port(vif)
    assert not port.binding_host_id
    assert port.mac_address != node.nics[1].mac
    assert node.get().provision_state == 'active'
    assert lab.machine(node).powered

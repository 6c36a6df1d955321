"""The agent's other deploy interfaces are held at both gates too."""

import pytest

from tests.functional import wiring

pytestmark = pytest.mark.long

INTERFACES = ['autodetect', 'bootc', 'custom-agent']


@pytest.fixture(scope='module')
def lab(make_module_lab):
    options = {
        'enabled_deploy_interfaces': ','.join(['direct', *INTERFACES]),
        'autodetect_deploy_interfaces': 'direct',
    }
    return make_module_lab(ironic={'DEFAULT': options})


def deployable(lab, interface):
    # Nothing pulls the image, and nothing listens at its address.
    image = {'image_source': f'oci://127.0.0.1:{lab.site.port("oci")}/os:1'}
    return wiring.deployable(
        lab,
        deploy_interface=interface,
        instance_info=image if interface == 'bootc' else {},
    )


@pytest.mark.parametrize('interface', INTERFACES)
def test_a_late_port_parks_the_node_at_each_gate(lab, interface):
    node = deployable(lab, interface)
    lab.switch.hold(node)
    node.start_deploy()
    for network in ('provisioning', 'tenant'):
        node.wait_for('wait call-back', step=f'wait_for_{network}_ports')
        assert not lab.machine(node).powered
        lab.switch.release(node, network=network)
    assert node.wait_for('active').last_error is None
    assert wiring.networks_booted(lab, node) == ['provisioning', 'tenant']
    wiring.assert_no_boot_port_is_left(lab, node)


@pytest.mark.parametrize('interface', INTERFACES)
def test_a_failed_port_fails_the_deploy(lab, interface):
    node = deployable(lab, interface)
    lab.switch.set(node, 'refuse')
    node.start_deploy()
    assert 'failed to bind' in node.wait_for('deploy failed').last_error
    assert wiring.networks_booted(lab, node) == []
    wiring.assert_no_boot_port_is_left(lab, node)

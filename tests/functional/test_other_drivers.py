"""Other people's hardware types, steps and deploy interfaces.

Ansible's playbooks and Anaconda's installer run on the machine, so they are
simulated: the first by ``true``, the second by posting its last heartbeat.
"""

import re
import uuid

import openstack.exceptions
import pytest

from ironic_neutron_sync.lab.hardware import enrolment
from ironic_neutron_sync.lab.hardware import nodes
from tests.functional import cli_helpers
from tests.functional import gates
from tests.functional import third_party

ENTRY_POINTS = """\
[ironic.hardware.types]
acme = acme:Acme
[ironic.hardware.interfaces.boot]
acme = acme:OwnBootFile
[ironic.hardware.interfaces.vendor]
acme = custom_step:Steps
"""
TEMPLATE = 'token {{ ks_options.agent_token }} {{ ks_options.heartbeat_url }}'


@pytest.fixture(scope='module')
def lab(make_module_lab, tmp_path_factory):
    interfaces = {
        'enabled_hardware_types': 'ipmi,redfish,acme',
        'enabled_boot_interfaces': 'ipxe,acme',
        'enabled_deploy_interfaces': 'direct,ramdisk,ansible,anaconda',
        'enabled_vendor_interfaces': 'no-vendor,acme',
    }
    with third_party.installed(
        tmp_path_factory, 'acme', 'custom_step', ENTRY_POINTS
    ):
        yield make_module_lab(
            ironic={
                'DEFAULT': interfaces,
                'ansible': {'ansible_playbook_script': 'true'},
                'api': {
                    'disallow_deploy_steps': (
                        'network.wait_for_provisioning_ports'
                    )
                },
            }
        )


def enroll_acme(lab, driver_info=None, **fields):
    """The lab does not know that this hardware type speaks IPMI."""
    node = str(uuid.uuid4())
    info = enrolment.ipmi_info(node, 0) | (driver_info or {})
    return lab.enroll(driver='acme', uuid=node, driver_info=info, **fields)


def boot_port(lab, node, network):
    (first, *_) = lab.wait_until(
        lambda: lab.journal.records('bind', node=node, network=network),
        f'a {network} port',
    )
    return first.port


def assert_held_in_place(lab, node, port, phase):
    gates.await_reads(lab, port)
    assert node.get().reservation
    gates.assert_not_booted(lab, node, phase)


def test_a_hardware_type_takes_ours_only_where_it_takes_the_parent(lab):
    driver = lab.cloud.baremetal.get_driver('acme')
    assert set(driver.enabled_network_interfaces) == {
        'neutron',
        'neutron-sync',
    }
    with pytest.raises(openstack.exceptions.BadRequestException):
        lab.enroll(driver='acme', network_interface='flat-sync')


@pytest.mark.long
def test_without_its_gate_the_provisioning_hook_waits_in_place(lab):
    node = gates.start(lab, 'provisioning')
    port = boot_port(lab, node, 'provisioning')
    assert_held_in_place(lab, node, port, 'provisioning')
    lab.switch.release(node)
    node.wait_for('active')
    assert gates.boots(lab, node) == gates.BOTH
    assert not any('DHCP' in note for note in gates.notes(node))


@pytest.mark.long
def test_other_dhcp_options_than_those_sent_are_written_and_noted(lab):
    node = enroll_acme(lab, boot_interface='acme')
    node.attach_vif()
    lab.machine(node).pause_agent()
    node.start_deploy()
    node.wait_for(gates.WAITING, step='deploy')
    port = lab.cloud.network.get_port(boot_port(lab, node, 'provisioning'))
    assert 'acme.efi' in [o['opt_value'] for o in port.extra_dhcp_opts]
    (note,) = (note for note in gates.notes(node) if 'DHCP' in note)
    assert note.startswith('DHCP readiness is not proven')


@pytest.mark.parametrize('outcome', ['held', 'error'])
def test_the_documented_step_waits_on_a_stock_interface(lab, outcome):
    node = enroll_acme(
        lab,
        vendor_interface='acme',
        deploy_interface='ramdisk',
        network_interface='neutron',
        driver_info={
            'fail_on_binding_failure': False,
            'neutron_sync_mode': 'enforce',
        },
    )
    vif = node.attach_vif()
    lab.switch.set(node, outcome)
    node.start_deploy()
    if outcome == 'error':
        error = node.wait_for('deploy failed').last_error
        assert f'{vif} (MAC {node.nics[0].mac}' in error
        assert len(lab.power_ons(node)) == 1
        return
    gates.await_reads(lab, vif)
    assert len(lab.power_ons(node)) == 1
    lab.switch.release(node)
    node.wait_for('active')
    assert [boot.early for boot in lab.power_ons(node)] == [True, False]


@pytest.mark.long
@pytest.mark.parametrize('outcome', ['held', 'refuse'])
def test_ansible_waits_in_place_and_then_at_the_tenant_gate(lab, outcome):
    node = lab.enroll(
        deploy_interface='ansible',
        driver_info={'deploy_forces_oob_reboot': True},
    )
    node.attach_vif()
    lab.switch.hold(node, network='provisioning')
    lab.switch.set(node, outcome, network='tenant')
    node.start_deploy()
    port = boot_port(lab, node, 'provisioning')
    assert_held_in_place(lab, node, port, 'provisioning')
    lab.switch.release(node, network='provisioning')
    if outcome == 'refuse':
        assert 'failed to bind' in gates.failure(lab, node, 'tenant')
        return
    gates.await_parking(node, 'tenant')
    lab.switch.release(node)
    node.wait_for('active')
    assert gates.boots(lab, node) == gates.BOTH


@pytest.mark.long
@pytest.mark.parametrize('outcome', ['held', 'refuse'])
def test_anaconda_waits_in_place_twice(lab, outcome):
    template = lab.site.directory('http') / 'template'
    template.write_text(TEMPLATE + ' {{ ks_options.liveimg_url }}')
    image = f'{lab.site.url("agents")}/image'
    node = lab.enroll(
        deploy_interface='anaconda',
        instance_info={
            **dict.fromkeys(['kernel', 'ramdisk', 'stage2'], image),
            'ks_template': f'{lab.site.url("agents")}/template',
            'image_type': 'partition',
            'root_gb': 1,
        },
    )
    vif = node.attach_vif()
    lab.machine(node).pause_agent()
    lab.switch.hold(node, network='provisioning')
    lab.switch.set(node, outcome, network='tenant')
    node.start_deploy()
    port = boot_port(lab, node, 'provisioning')
    assert_held_in_place(lab, node, port, 'provisioning')
    cli = cli_helpers.runner(lab)
    assert cli('status', node.name).column('Port', 'Phase') == {
        port: 'provisioning'
    }
    waiting = ('wait', '--node', node.name, '--timeout', '0')
    assert cli(*waiting).column('Port', 'State') == {port: 'pending'}
    lab.switch.release(node, network='provisioning')
    node.wait_for(gates.WAITING, step='deploy')
    assert cli(*waiting).column('Port', 'State') == {port: 'ready'}

    kickstart = (lab.site.root / 'http' / node.id / 'ks.cfg').read_text()
    heartbeat = {
        'callback_url': '',
        'agent_token': re.search(r'token (\S+)', kickstart)[1],
        'agent_status': 'end',
    }
    nodes.call(lab.cloud, 'POST', f'/heartbeat/{node.id}', heartbeat)
    if outcome == 'refuse':
        assert 'failed to bind' in gates.failure(lab, node, 'tenant')
        return
    assert_held_in_place(lab, node, vif, 'tenant')
    lab.switch.release(node)
    node.wait_for('active')
    assert gates.boots(lab, node) == gates.BOTH

"""An operator's way from a stock cloud to the plugin, and back."""

import pytest

from tests.functional import cli_helpers as helpers
from tests.functional import gates

pytestmark = pytest.mark.long

PLUGIN = {
    'DEFAULT': {'enabled_network_interfaces': 'neutron-sync,neutron,flat'},
    'api': {'middleware': 'neutron-sync'},
}
STOCK = {
    'DEFAULT': {'enabled_network_interfaces': 'neutron,flat,noop'},
    'api': {'middleware': None},
}


def test_a_stock_cloud_is_switched_over_and_back(make_lab):
    lab = make_lab(plugin=False)
    cli = helpers.runner(lab)
    good, bad = lab.enroll(), lab.enroll()
    child = lab.enroll(state='enroll', parent_node=good.id)
    nodes = good, bad, child
    good.attach_vif()
    vif = bad.attach_vif()
    files = (
        *('--config-file', lab.ironic_conf.path),
        *('--neutron-config-file', lab.neutron_conf.path),
    )

    result = helpers.check(lab, *files)
    assert result.column('Check', 'Result')['interfaces'] == 'fail'
    result = cli('adopt', '--all', '--apply')
    assert result.code == 1
    assert 'neutron-sync is not enabled' in result.rows[0]['Detail']

    lab.ironic_conf.update(PLUGIN)
    assert helpers.check(lab, *files).code == 0
    uncleaned = gate_with_the_option(lab, cli, files)
    assert cli('adopt', '--all', '--apply').code == 0
    assert {n.get().network_interface for n in nodes} == {'neutron-sync'}

    lab.switch.set(bad, 'never', network='tenant')
    bad.start_deploy()
    good.deploy()
    bad.wait_for('wait call-back', step='wait_for_tenant_ports')
    (row,) = cli('status').rows
    assert (row['Node'], row['Phase'], row['Port']) == (
        bad.name,
        'tenant',
        vif,
    )
    assert bad.links[0] in row['Link']
    lab.cloud.network.delete_port(vif)
    bad.wait_for('deploy failed')
    assert f'Tenant port {vif}' in cli('status', bad.name).err
    assert not lab.early_power_ons()
    assert [
        (row['Node'], row['Problem'], row['Port']) for row in cli('audit').rows
    ] == [
        (bad.name, 'missing', vif),
        *((node.name, 'unproven', '') for node in uncleaned),
    ]

    result = cli('adopt', '--revert', '--all', '--include-active', '--apply')
    assert result.code == 0
    lab.ironic_conf.update(STOCK)
    hide_the_package(lab)
    lab.ironic.restart()
    for node in nodes:
        now = node.get()
        assert (now.network_interface, now.is_maintenance) == (
            'neutron',
            False,
        )
    good.undeploy()
    bad.undeploy()


def gate_with_the_option(lab, cli, files):
    """The commands see stock nodes wait, parked and in place."""
    lab.ironic_conf.update({'neutron_sync': {'gate_stock_interfaces': True}})
    result = helpers.check(lab, *files)
    assert 'Add flat-sync' in result.column('Check', 'Remedy')['gating']
    enabled = 'neutron-sync,flat-sync,neutron,flat'
    lab.ironic_conf.update(
        {'DEFAULT': {'enabled_network_interfaces': enabled}}
    )
    result = helpers.check(lab, *files)
    assert (result.code, 'adopt' in result.out) == (0, False)
    lab.ironic.restart()

    parked = lab.enroll(network_interface='neutron')
    in_place = lab.enroll(
        network_interface='neutron',
        deploy_interface='ramdisk',
        driver_info=gates.IN_PLACE,
    )
    for node in parked, in_place:
        node.attach_vif()
        lab.switch.hold(node)
        node.start_deploy()
    ports = {
        parked.name: gates.await_parking(parked, 'provisioning').port,
        in_place.name: helpers.await_binding(lab, in_place, 'tenant'),
    }
    assert cli('status').column('Node', 'Port') == ports
    late = cli('wait', '--node', parked.name, '--timeout', '0')
    assert late.column('Port', 'State') == {ports[parked.name]: 'pending'}
    assert cli('audit').code == 0
    lab.switch.release()
    for node in parked, in_place:
        assert node.wait_for('active').network_interface == 'neutron'
        node.undeploy()
    lab.ironic_conf.update({'neutron_sync': {'gate_stock_interfaces': None}})
    lab.ironic.restart()
    return parked, in_place


def hide_the_package(lab):
    """Processes started from now on fail if they import any of it."""
    shadow = lab.site.directory('python') / 'ironic_neutron_sync.py'
    shadow.write_text('raise ImportError("the package has been removed")\n')

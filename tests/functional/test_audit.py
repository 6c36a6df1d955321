"""``audit --fix`` against real Ironic and Neutron.

The chaos run ends with every kind of leftover at once. The lab here has other
tests' nodes too, so each test looks only at its own ports.
"""

import json
import pathlib
import sys

import openstack.exceptions
import pytest

from ironic_neutron_sync.cli import progress
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.cli.nodes import findings
from ironic_neutron_sync.cli.nodes import repairs
from ironic_neutron_sync.cli.nodes import survey
from tests import command
from tests.functional import cli_helpers as helpers
from tests.lab.chaos import leftovers

UNDO = pathlib.Path(__file__).parents[2] / 'doc/source/examples/undo.py'
BINDING = 'mac_address', 'binding:host_id', 'binding:profile', 'fixed_ips'


def audit(lab, *args):
    rows = helpers.runner(lab)('audit', *args).rows
    return {row['Port']: row for row in rows}


def binding(lab, port_id):
    def active():
        port = lab.cloud.network.get(f'/ports/{port_id}').json()['port']
        return port['status'] == 'ACTIVE' and [port[key] for key in BINDING]

    return lab.wait_until(active, 'an ACTIVE port')


def littered(lab):
    """A vacant node with a tenant's port and a boot port, and their state."""
    node = lab.enroll(2)
    boot = {'device_owner': 'baremetal:none', 'device_id': node.id}
    ports = (
        leftovers.wire(lab, node, 0, 'tenant'),
        leftovers.wire(lab, node, 1, 'cleaning', **boot),
    )
    return {port: binding(lab, port) for port in ports}


def test_a_port_that_holds_a_mac_blocks_an_attach_until_repaired(lab):
    # A gated node's attach would free the MAC by itself.
    node = lab.enroll(network_interface='neutron')
    holder = node.create_vif(mac_address=node.nics[0].mac)
    with pytest.raises(openstack.exceptions.HttpException):
        node.attach_vif()
    row = audit(lab, '--fix', '--apply')[holder]
    assert (row['Problem'], row['Result']) == ('holds-mac', 'fixed')
    node.attach_vif()


@pytest.mark.long
def test_the_manuals_script_undoes_a_repair(lab, tmp_path):
    before = littered(lab)
    rows = audit(lab, '--fix', '--apply')
    ours = [rows[port] for port in before]
    assert [(row['Fix'], row['Result']) for row in ours] == [
        ('unbind', 'fixed'),
        ('delete', 'fixed'),
    ]
    saved = tmp_path / 'repairs.json'
    saved.write_text(json.dumps(ours))
    env = command.standalone(lab.ironic_url, lab.neutron_url)
    script = sys.executable, UNDO
    with command.start(env, saved, ours[0]['Node'], program=script) as process:
        undone, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    restored = [binding(lab, port) for port in undone.split()]
    assert restored == list(before.values())


def test_neutron_refuses_a_repair_if_the_port_has_just_changed(
    lab, monkeypatch
):
    before = littered(lab)
    connection = lab.connect()
    cloud = access.Cloud(
        ironic_api.Ironic(connection, 60), neutron_api.Neutron(connection, 60)
    )
    found = findings.find(survey.whole(cloud, progress.quiet), ())
    planned = {finding.port: finding for finding in found}
    look_again = survey.again

    def look_again_too_soon(cloud, finding, networks):
        fleet = look_again(cloud, finding, networks)
        assert fleet
        lab.cloud.network.update_port(finding.port, name='claimed')
        return fleet

    monkeypatch.setattr(survey, 'again', look_again_too_soon)
    for port, was in before.items():
        repair = repairs.PortRepair(cloud, planned[port], ())
        repair.run()
        assert (repair.result, binding(lab, port)) == ('skipped', was)


@pytest.mark.long
def test_a_failed_nodes_stale_port_is_found_and_left_alone(lab):
    node = lab.enroll(2, deploy_interface='ramdisk')
    vifs = node.attach_vifs()
    lab.switch.set(node.nics[1], 'error')
    node.start_deploy()
    node.wait_for('deploy failed')
    assert not audit(lab).keys() & vifs
    # In this state Ironic forgets a VIF, and does not unbind it.
    lab.cloud.baremetal.detach_vif_from_node(node.id, vifs[0])
    row = audit(lab, '--fix', '--apply')[vifs[0]]
    assert (row['Problem'], row['Result']) == ('still-bound', 'left')
    node.undeploy()
    assert audit(lab, '--fix', '--apply')[vifs[0]]['Result'] == 'fixed'


@pytest.mark.long
def test_a_deleted_nodes_port_is_found_and_left_alone(lab):
    node = lab.enroll(state='enroll')
    port = leftovers.wire(lab, node, 0, 'tenant')
    was = binding(lab, port)
    lab.cloud.baremetal.delete_node(node.id)
    row = audit(lab, '--fix', '--apply')[port]
    assert (row['Node'], row['Problem']) == (node.id, 'no-node')
    assert (row['Result'], binding(lab, port)) == ('left', was)


@pytest.mark.long
def test_an_adopted_nodes_vif_is_to_be_attached_again(lab):
    node = lab.enroll(2, state='manageable')
    vif = node.attach_vif(nic=node.nics[0])
    node.provision('adopt')
    node.wait_for('active')
    by_hand = leftovers.wire(lab, node, 1, 'tenant')
    was = binding(lab, by_hand)
    rows = audit(lab, '--fix', '--apply')
    assert 'never wired' in rows[vif]['Detail']
    assert (rows[by_hand]['Result'], binding(lab, by_hand)) == ('left', was)
    lab.cloud.baremetal.detach_vif_from_node(node.id, vif)
    node.attach_vif(vif, nic=node.nics[0])
    assert vif not in audit(lab)

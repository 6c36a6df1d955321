"""Incidents, traced as the manual says, under Keystone's own policy."""

import itertools
import json
import uuid

import pytest

from tests import command
from tests import lab as labs
from tests.functional import gates
from tests.functional import wiring

pytestmark = pytest.mark.long

PORTS = itertools.count(11)


@pytest.fixture(scope='module')
def lab(make_module_lab):
    soon = {'deploy_callback_timeout': 60, 'check_provision_state_interval': 5}
    return make_module_lab(keystone=True, ironic={'conductor': soon})


@pytest.fixture(scope='module')
def cli(lab, tmp_path_factory):
    """Run a command as typed, and return all that it prints, on one line."""
    users = {'system-admin': 'admin', 'service': 'ironic'}
    clouds = {
        name: {'auth': lab.keystone.credentials(user)}
        for name, user in users.items()
    }
    path = tmp_path_factory.mktemp('cli') / 'clouds.yaml'
    path.write_text(json.dumps({'clouds': clouds}))
    env = {
        'OS_CLIENT_CONFIG_FILE': str(path),
        'OS_CLOUD': 'system-admin',
        'OS_NEUTRON_CLOUD': 'service',
        'COLUMNS': '80',
    }

    def run(line, code=0):
        with command.start(env, *line.split(), '--fit-width') as process:
            result = command.finish(process)
        print(f'$ ironic-neutron-sync {line}\n{result.err}{result.out}')
        assert result.code == code
        return ' '.join(result.out.split())

    return run


def on(*leaves, port=None, **fields):
    link = {
        'switch_id': '00:00:00:00:00:00',
        'port_id': port or f'Ethernet1/{next(PORTS)}',
    }
    return [
        labs.Nic(
            fields={
                'local_link_connection': link | {'switch_info': leaf},
                'physical_network': 'physnet1',
            },
            **fields,
        )
        for leaf in leaves
    ]


def diagnosis(text):
    return text.partition(' Node Name ')[0]


def test_a_dead_cable(lab, cli):
    instance = str(uuid.uuid4())
    node = wiring.deployable(
        lab,
        on('leaf-3', port='Ethernet1/7'),
        instance_uuid=instance,
    )
    lab.machine(node).lose_boots(2)
    node.start_deploy()
    node.wait_until(lambda: lab.power_ons(node), 'the boot')
    node.wait_for(gates.WAITING, step='wait_for_boot')
    assert 'has yet to fetch' in cli('status --switch leaf-3')
    node.wait_for('deploy failed', timeout=300)
    told = diagnosis(cli(f'explain {instance}'))
    assert 'has never fetched its boot script' in told
    assert 'leaf-3 Ethernet1/7' in told
    assert 'Check the cable' in told


def test_a_failed_spawn_that_nova_has_cleaned_up(lab, cli):
    instance = str(uuid.uuid4())
    node = wiring.deployable(lab, on('leaf-4'), instance_uuid=instance)
    (vif,) = wiring.vifs(lab, node)
    with lab.switch.away(node):
        node.start_deploy()
        assert vif[:8] in node.wait_for('deploy failed').last_error
    assert 'HTTP 500' in cli('status --failed --switch leaf-4')
    assert node.links[0] in diagnosis(cli(f'explain {node.name}'))
    node.undeploy()
    for text in instance, vif[:8]:
        assert node.links[0] in diagnosis(cli(f'explain {text}'))


def test_a_slow_leaf_of_a_bond(lab, cli):
    nics = on('leaf-1', 'leaf-2', portgroup='bond')
    node = wiring.deployable(lab, nics, deploy_interface='direct')
    with lab.switch.slow('leaf-2', seconds=8, action='plug'):
        node.deploy()
    rows = cli('report --by switch --since 1h -f value -c Name -c Median')
    names = [row for row in rows.replace(' + ', '+').split() if 'leaf' in row]
    assert names.index('leaf-2') < names.index('leaf-1')
    assert 'leaf-1+leaf-2' in names
    cli('report --by switch --since 1h')


def test_a_miscabled_node(lab, cli):
    live = wiring.active(lab, on('leaf-5', port='Ethernet1/9'))
    new = wiring.manageable(lab, on('leaf-5', port='Ethernet1/9'))
    found = cli('audit -f value -c Node -c Problem -c Link', code=1)
    assert f'{new.name} shared-link switch leaf-5 Ethernet1/9' in found
    wiring.clean(new)
    new.wait_for('clean failed')
    told = diagnosis(cli(f'explain {new.nics[0].mac}'))
    assert f'{live.name} (active)' in told
    assert 'correct the local_link_connection' in told
    assert lab.switch.vlans(live) == ['tenant']


def test_a_missed_unplug(lab, cli):
    node = wiring.active(lab, on('leaf-6'))
    with lab.switch.away(node):
        node.undeploy()
    assert lab.switch.vlans(node) == ['tenant']
    assert 'unproven' in cli(f'audit {node.name}')
    told = diagnosis(cli(f'explain {node.name}'))
    assert f"{node.links[0]}: It may still be on an earlier tenant's" in told
    assert 'next cleaning' in told
    assert 'To settle it now, clean the node.' in told


def test_a_replaced_switch(lab, cli):
    node = wiring.active(lab, on('leaf-7'))
    lab.switch.set_by_hand(node, None)
    told = diagnosis(cli(f'explain {node.name}'))
    assert 'No switch was read' in told
    assert f'rewire {node.name} --apply' in told
    assert 'planned' in cli('rewire --switch leaf-7')
    cli('rewire --switch leaf-7 --apply')
    assert lab.switch.vlans(node) == ['tenant']


def test_a_node_left_in_maintenance(lab, cli):
    node = wiring.manageable(lab, on('leaf-8'))
    with lab.switch.away(node):
        wiring.clean(node)
        node.wait_for('clean wait')
        lab.cloud.baremetal.set_node_maintenance(node.id, 'leaf-8 is away')
    assert 'Unset maintenance' in cli('status --switch leaf-8')
    told = diagnosis(cli(f'explain {node.name}'))
    assert 'Unset maintenance' in told
    assert 'Its last bind had failed (HTTP 500' in told
    lab.cloud.baremetal.unset_node_maintenance(node.id)
    node.wait_for('manageable')

"""Each limit on clearing a binding, from both sides."""

import dataclasses

import pytest

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import stale

TENANT, CLEANING = needs.Phase.TENANT, needs.Phase.CLEANING
VACANT, OCCUPIED, RUNNING = stale.Occupancy
LINK = {'switch_id': '0a:00:00:00:00:01', 'port_id': 'Eth1'}
MAC_2, LINK_2 = '52:54:00:00:00:bb', LINK | {'port_id': 'Eth7'}
OTHER_MAC = '52:54:00:00:00:99'
PORT = stale.Port(
    id='port',
    network='tenant',
    mac='52:54:00:00:00:aa',
    owner='compute:nova',
    device='instance',
    host='node',
    vif_type='other',
    links=[LINK],
)
BOOT = {'owner': 'baremetal:none', 'network': 'boot'}


def action(
    occupancy=VACANT,
    phase=CLEANING,
    vifs=(),
    flat=False,
    smart=None,
    beside=(),
    **changes,
):
    nic = needs.Nic(
        uuid='nic',
        mac=PORT.mac,
        label='',
        vifs=dict(vifs),
        pxe_enabled=True,
        in_portgroup=False,
        smart_nic_host=smart,
        links=[LINK],
    )
    second = dataclasses.replace(nic, mac=MAC_2, links=[LINK_2], vifs={})
    situation = stale.Situation(
        node=needs.Node(
            uuid='node', nics=[nic, second], flat=flat, boots_by_pxe=True
        ),
        phase=phase,
        occupancy=occupancy,
        instance='instance',
        boot_networks=['boot'],
    )
    ports = [dataclasses.replace(PORT, **changes), *beside]
    found = {s.port.id: s.action.name for s in stale.find(situation, ports)}
    return found.get('port')


@pytest.mark.parametrize(
    'case',
    [
        {},
        {'host': 'NODE', 'mac': PORT.mac.upper(), 'links': []},
        {'mac': OTHER_MAC},
        {
            'mac': OTHER_MAC,
            'links': [LINK | {'switch_id': '0A:00:00:00:00:01'}],
        },
        {'host': 'nic-1', 'smart': 'nic-1'},
        {'vifs': {TENANT: 'port'}},
        {'flat': True, 'links': []},
        {'network': 'boot'},
        {'owner': 'baremetal:none'},
        {**BOOT, 'vifs': {TENANT: 'port'}},
    ],
)
def test_on_a_vacant_node_this_is_unbound_and_under_an_instance_noted(case):
    assert action(**case) == 'UNBIND'
    assert action(OCCUPIED, **case) == action(RUNNING, **case) == 'NOTE'


@pytest.mark.parametrize('occupancy', stale.Occupancy)
@pytest.mark.parametrize(
    'case',
    [
        {'vif_type': 'unbound', 'links': []},
        {'vif_type': 'binding_failed', 'links': []},
        {'vif_type': None, 'links': []},
        {'host': 'another-node'},
        {'host': ''},
        {'mac': OTHER_MAC, 'links': [LINK | {'port_id': 'Eth2'}]},
        {'mac': OTHER_MAC, 'links': [LINK | {'switch_id': 'another'}]},
        {'mac': OTHER_MAC, 'links': [{}]},
        {'host': 'nic-1', 'smart': 'nic-1', 'mac': OTHER_MAC},
        {'host': 'nic-2', 'smart': 'nic-1'},
        {'owner': 'trunk:subport'},
        {'vifs': {TENANT: 'port'}, 'links': []},
        {'vifs': {TENANT: 'port'}, 'flat': True},
        {'vifs': {TENANT: 'port'}, 'phase': TENANT},
    ],
)
def test_this_is_never_touched(occupancy, case):
    assert action(occupancy, **case) is None


@pytest.mark.parametrize(
    ('case', 'vacant', 'occupied'),
    [
        (BOOT, 'DELETE', 'DELETE'),
        ({**BOOT, 'device': 'node'}, 'DELETE', 'DELETE'),
        ({**BOOT, 'device': 'somebody'}, 'DELETE', 'NOTE'),
        (
            {'owner': 'baremetal:none', 'vifs': {CLEANING: 'port'}},
            'DELETE',
            'DELETE',
        ),
    ],
)
def test_what_is_taken_for_a_boot_port(case, vacant, occupied):
    assert (action(**case), action(OCCUPIED, **case)) == (vacant, occupied)


@pytest.mark.parametrize('vif_type', ['unbound', 'binding_failed'])
def test_a_failed_binding_to_a_link_is_cleared_from_a_vacant_node(vif_type):
    assert action(vif_type=vif_type) == 'UNBIND'
    assert action(OCCUPIED, vif_type=vif_type) is None


def test_a_running_instance_keeps_a_boot_port_that_it_may_depend_on():
    case = {**BOOT, 'phase': TENANT, 'vifs': {TENANT: 'vif'}}
    same_nic = dataclasses.replace(PORT, id='vif')
    other_nic = dataclasses.replace(same_nic, mac=MAC_2, links=[LINK_2])
    unwired = dataclasses.replace(other_nic, links=[])
    assert action(RUNNING, beside=[other_nic], **case) == 'DELETE'
    for beside in ([same_nic], [unwired], []):
        assert action(RUNNING, beside=beside, **case) == 'NOTE'

"""Which bindings are stale, from both sides."""

import pytest

from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import stale
from tests.unit import fleet

TENANT, CLEANING = needs.Phase.TENANT, needs.Phase.CLEANING
OTHER_MAC = '52:54:00:00:00:99'


def is_stale(vacant, phase=CLEANING, vifs=(), flat=False, smart=None, **port):
    node = fleet.node(vifs, flat, smart)
    return bool(stale.find(node, phase, vacant, [fleet.port(**port)]))


@pytest.mark.parametrize('vacant', [True, False])
@pytest.mark.parametrize(
    'case',
    [
        {},
        {'links': []},
        {'mac': OTHER_MAC},
        {'mac': OTHER_MAC, 'links': [fleet.LINK | {'port_id': 'Eth2'}]},
        {'host': 'nic-1', 'smart': 'NIC-1'},
        {'vifs': {TENANT: 'port'}},
        {'flat': True, 'links': []},
        {'owner': 'baremetal:none'},
    ],
)
def test_this_is_stale(vacant, case):
    assert is_stale(vacant, **case)


@pytest.mark.parametrize('vacant', [True, False])
@pytest.mark.parametrize(
    'case',
    [
        {'vif_type': 'unbound', 'links': []},
        {'vif_type': 'binding_failed', 'links': []},
        {'vif_type': None, 'links': []},
        {'host': 'another-node'},
        {'host': ''},
        {'mac': OTHER_MAC, 'links': []},
        {'host': 'nic-1', 'smart': 'nic-1', 'mac': OTHER_MAC},
        {'host': 'nic-2', 'smart': 'nic-1'},
        {'owner': 'trunk:subport'},
        {'vifs': {TENANT: 'port'}, 'links': []},
        {'vifs': {TENANT: 'port'}, 'flat': True},
        {'vifs': {TENANT: 'PORT'}, 'phase': TENANT},
    ],
)
def test_this_is_not(vacant, case):
    assert not is_stale(vacant, **case)


@pytest.mark.parametrize('vif_type', ['unbound', 'binding_failed'])
def test_a_failed_binding_to_a_link_is_stale_on_a_vacant_node(vif_type):
    assert is_stale(True, vif_type=vif_type)
    assert not is_stale(False, vif_type=vif_type)

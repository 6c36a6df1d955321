"""Run on each supported Ironic; the functional tests show them at work."""

import importlib.metadata
import subprocess
import sys
import types

from ironic import objects
from ironic.common import driver_factory
from ironic.common import exception
from ironic.common import neutron
from ironic.conductor import base_manager
from ironic.conductor import manager
from ironic.conductor import steps
from ironic.drivers.modules.network import flat
import pytest

from ironic_neutron_sync import releases
from ironic_neutron_sync.plugin import events
from ironic_neutron_sync.plugin import network
from ironic_neutron_sync.plugin import seams
from tests.plugin import conftest


@pytest.fixture(scope='module', autouse=True)
def interfaces(ironic_options):
    return network.NeutronSyncNetwork(), network.FlatSyncNetwork()


@pytest.mark.parametrize(('owner', 'name', '_'), seams.NEEDED)
def test_a_missing_seam_stops_start_up_and_is_named(
    monkeypatch, owner, name, _
):
    monkeypatch.setattr(owner, name, None)
    with pytest.raises(releases.UnsupportedIronic, match=name):
        network.NeutronSyncNetwork()


def test_a_changed_signature_stops_start_up(monkeypatch):
    monkeypatch.setattr(
        base_manager.BaseConductorManager, '_spawn_worker', lambda self, f: f
    )
    with pytest.raises(releases.UnsupportedIronic, match='_spawn_worker'):
        network.FlatSyncNetwork()


@pytest.mark.parametrize('version', ['29.0.3', '40.0.0.dev7'])
def test_an_unsupported_release_is_refused_before_it_is_imported(version):
    code = (
        'import importlib.metadata as m, ironic_neutron_sync;'
        f'm.version = lambda name: {version!r};'
        'import ironic_neutron_sync.plugin.network'
    )
    ended = subprocess.run(
        [sys.executable, '-c', code], capture_output=True, text=True
    )
    assert ended.returncode
    assert f'39 (2026.2), not {version}' in ended.stderr


@pytest.mark.parametrize('name', conftest.HARDWARE)
def test_each_hardware_type_takes_ours_and_keeps_its_default(interfaces, name):
    supported = driver_factory.get_hardware_type(
        name
    ).supported_network_interfaces
    assert supported[0] is flat.FlatNetwork
    for interface in interfaces:
        assert supported.count(type(interface)) == 1


def test_the_gates_are_collected_ahead_of_equal_steps(interfaces):
    ranks = steps.DEPLOYING_INTERFACE_PRIORITY
    assert max(ranks, key=ranks.get) == 'network'
    task = types.SimpleNamespace(node=objects.Node(driver_internal_info={}))
    for interface in interfaces:
        offered = interface.get_deploy_steps(task)
        assert {step['step']: step['priority'] for step in offered} == {
            'wait_for_provisioning_ports': 2**31 - 1,
            'wait_for_tenant_ports': 29,
        }


@pytest.mark.parametrize(
    ('interface', 'valid'),
    [
        ('neutron', False),
        ('neutron-sync', False),
        ('flat', True),
        ('flat-sync', True),
    ],
)
def test_a_nic_with_no_link_is_treated_as_under_the_parent(interface, valid):
    uuid = '349fc2b1-83c1-4301-90ce-bd4e18c0d26c'
    node = objects.Node(
        uuid=uuid, network_interface=interface, instance_info={}
    )
    port = objects.Port(
        uuid=uuid, extra={}, local_link_connection={}, is_smartnic=False
    )
    assert neutron.validate_port_info(node, port) is valid


def test_ironics_own_wait_is_off_only_where_we_bind():
    def get_port(port_id):
        raise exception.NotAuthorized

    client = types.SimpleNamespace(get_port=get_port)
    with seams.stock_wait_off():
        assert neutron.wait_for_port_status(client, 'port', 'ACTIVE')
    with pytest.raises(exception.NotAuthorized):
        neutron.wait_for_port_status(client, 'port', 'ACTIVE')


def test_a_cast_arrives_through_ironics_own_dispatch(monkeypatch):
    poked = []
    waiter = types.SimpleNamespace(poke=poked.append)
    monkeypatch.setattr(events.runtime, 'waiter', lambda: waiter)
    conductor = object.__new__(manager.ConductorManager)

    def prepare(topic, version):
        assert topic == 'conductors.one'
        return types.SimpleNamespace(
            cast=lambda context, method, **kwargs: getattr(conductor, method)(
                context, **kwargs
            )
        )

    api = types.SimpleNamespace(topic='conductors', _prepare_call=prepare)
    target = events.NeutronSyncEvents
    seams.cast_to_object(api, None, 'one', target, 'poke', ['a'])
    assert poked == [['a']]


def test_the_plugin_does_not_use_ironic_lib():
    """The functional tests of the older releases run with it installed."""
    assert 'ironic_lib' not in sys.modules
    required = importlib.metadata.requires('ironic-neutron-sync')
    assert not any(each.startswith('ironic-lib') for each in required)

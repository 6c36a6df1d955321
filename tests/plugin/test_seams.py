"""Run on each supported Ironic; the functional tests show them at work."""

import ast
import functools
import importlib.metadata
import pathlib
import pkgutil
import re
import subprocess
import sys
import types

from ironic import objects
from ironic.common import async_steps
from ironic.common import driver_factory
from ironic.common import exception
from ironic.common import neutron
from ironic.conductor import manager
from ironic.conductor import rpcapi
from ironic.conductor import steps
from ironic.drivers.modules import deploy_utils
from ironic.drivers.modules.network import flat
import pytest

from ironic_neutron_sync import plugin
from ironic_neutron_sync import releases
from ironic_neutron_sync.plugin import network
from ironic_neutron_sync.plugin.compat import inventory
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.plugin.events import receiver
from tests.plugin import conftest


@pytest.fixture(scope='module', autouse=True)
def interfaces(ironic_options):
    return network.NeutronSyncNetwork(), network.FlatSyncNetwork()


class Gone:
    """Hides an attribute that a class inherits."""

    def __get__(self, instance, owner):
        raise AttributeError


def test_each_missing_seam_stops_start_up_and_is_named():
    for seam in inventory.seams(releases.installed()):
        module, _, path = seam.name.partition(':')
        parents, _, name = path.rpartition('.')
        owner = pkgutil.resolve_name(f'{module}:{parents}')
        with pytest.MonkeyPatch.context() as patch:
            if parents:
                patch.setattr(owner, name, Gone())
            else:
                patch.delattr(owner, name)
            with pytest.raises(releases.UnsupportedIronic) as refused:
                network.NeutronSyncNetwork()
        assert f'{module}.{path}' in str(refused.value)


def _used_of_ironic(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    modules = {
        each.asname or each.name: f'{node.module}.{each.name}'
        for node in nodes
        if isinstance(node, ast.ImportFrom)
        and node.module.partition('.')[0] == 'ironic'
        for each in node.names
    }
    return {
        f'{modules[node.value.id]}:{node.attr}'
        for node in nodes
        if isinstance(node, ast.Attribute)
        and getattr(node.value, 'id', None) in modules
    }


def test_the_inventory_has_all_that_the_plugin_uses_of_ironic():
    sources = pathlib.Path(network.__file__).parent.rglob('*.py')
    used = set().union(*map(_used_of_ironic, sources))
    listed = {
        re.sub(r'(:\w+).*', r'\1', seam.name)
        for quirks in releases.SUPPORTED.values()
        for seam in inventory.seams(quirks)
    }
    assert 'ironic.conductor.utils:node_power_action' in used
    assert used - listed == set()


def test_a_missing_module_is_named_before_the_plugin_imports_it(monkeypatch):
    monkeypatch.setitem(sys.modules, 'ironic.drivers.modules.ramdisk', None)
    with pytest.raises(releases.UnsupportedIronic, match=r'modules\.ramdisk'):
        importlib.reload(plugin)


def test_a_power_on_that_would_pass_us_by_stops_start_up(monkeypatch):
    monkeypatch.setattr(
        deploy_utils,
        'prepare_inband_cleaning',
        lambda task: task.driver.power.reboot(task),
    )
    with pytest.raises(
        releases.UnsupportedIronic,
        match=r'prepare_inband_cleaning \(no node_power_action',
    ):
        network.NeutronSyncNetwork()


def test_a_renamed_flag_stops_start_up(monkeypatch):
    monkeypatch.setattr(async_steps, 'DEPLOYMENT_POLLING', 'step_polling')
    with pytest.raises(releases.UnsupportedIronic, match='DEPLOYMENT_POLLING'):
        network.NeutronSyncNetwork()


@pytest.mark.parametrize('ahead', [0, 1])
def test_only_a_release_newer_than_the_table_is_warned_of(
    monkeypatch, caplog, ahead
):
    version = f'{max(releases.SUPPORTED) + ahead}.1.0.dev7'
    monkeypatch.setattr(releases, 'version', lambda: version)
    fresh = functools.cache(receiver.process.current.__wrapped__)
    monkeypatch.setattr(receiver.process, 'current', fresh)
    network.NeutronSyncNetwork()
    network.FlatSyncNetwork()
    assert caplog.text.count(f'Ironic {version} is newer than') == ahead


def test_the_table_has_no_gap():
    assert sorted(releases.SUPPORTED) == [
        *range(24, max(releases.SUPPORTED) + 1)
    ]


def test_a_changed_signature_stops_start_up(monkeypatch):
    monkeypatch.setattr(
        rpcapi.ConductorAPI, '_prepare_call', lambda self, topic: topic
    )
    with pytest.raises(releases.UnsupportedIronic, match='_prepare_call'):
        network.FlatSyncNetwork()


@pytest.mark.parametrize('version', ['9.1.7', '23.1.0', '0.0.0', 'unknown'])
def test_an_older_release_is_refused(version):
    with pytest.raises(releases.UnsupportedIronic, match=f'not {version}'):
        releases.quirks_of(version)


def test_an_unsupported_release_is_refused_before_it_is_imported():
    version = '24.0.0'
    code = (
        'import importlib.metadata as m, ironic_neutron_sync;'
        f'm.version = lambda name: {version!r};'
        'import ironic_neutron_sync.plugin.network'
    )
    ended = subprocess.run(
        [sys.executable, '-c', code], capture_output=True, text=True
    )
    assert ended.returncode
    assert f'24.1 (2024.1) or later, not {version}' in ended.stderr


@pytest.mark.parametrize('name', conftest.HARDWARE)
def test_each_hardware_type_takes_ours_and_keeps_its_default(interfaces, name):
    supported = driver_factory.get_hardware_type(
        name
    ).supported_network_interfaces
    assert supported[0] is flat.FlatNetwork
    for interface in interfaces:
        assert supported.count(type(interface)) == 1


@pytest.mark.parametrize('by_script', [False, True])
def test_the_gates_are_collected_ahead_of_equal_steps(interfaces, by_script):
    ranks = steps.DEPLOYING_INTERFACE_PRIORITY
    assert max(ranks, key=ranks.get) == 'network'
    node = objects.Node(
        driver_internal_info={}, instance_info={}, deploy_interface='ramdisk'
    )
    boot = types.SimpleNamespace(ipxe_enabled=by_script)
    task = types.SimpleNamespace(
        node=node, driver=types.SimpleNamespace(boot=boot)
    )
    for interface in interfaces:
        offered = interface.get_deploy_steps(task)
        assert {step['step']: step['priority'] for step in offered} == {
            'wait_for_provisioning_ports': 2**31 - 1,
            'wait_for_tenant_ports': 29,
            **({'wait_for_boot': 19} if by_script else {}),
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
    with patches.stock_wait_off():
        assert neutron.wait_for_port_status(client, 'port', 'ACTIVE')
    with pytest.raises(exception.NotAuthorized):
        neutron.wait_for_port_status(client, 'port', 'ACTIVE')


def test_a_cast_arrives_through_ironics_own_dispatch(monkeypatch):
    poked = []
    ours = types.SimpleNamespace(hear_event=poked.append)
    monkeypatch.setattr(receiver.process, 'current', lambda: ours)
    conductor = object.__new__(manager.ConductorManager)

    def prepare(topic, version):
        assert topic == 'conductors.one'
        return types.SimpleNamespace(
            cast=lambda context, method, **kwargs: getattr(conductor, method)(
                context, **kwargs
            )
        )

    api = types.SimpleNamespace(topic='conductors', _prepare_call=prepare)
    target = receiver.NeutronSyncEvents
    seams.cast_to_object(api, None, 'one', target, 'poke', ['a'])
    assert poked == [['a']]


def test_ironic_lib_is_not_used_where_ironic_has_taken_it_in():
    """The tests of the older releases run with it installed."""
    assert 'ironic_lib' not in sys.modules
    required = importlib.metadata.requires('ironic-neutron-sync')
    assert not any(each.startswith('ironic-lib') for each in required)

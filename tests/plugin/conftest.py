"""These tests run Ironic's code in this process, and start no service."""

# Selects oslo.service's threading backend, as each of Ironic's commands does.
import ironic.command  # noqa: F401

# isort: split
import time

from ironic import objects
from ironic.common import config
from ironic.common import rpc
from ironic.common import utils
from ironic.conductor import utils as conductor_utils
from ironic.db.sqlalchemy import models
from ironic.drivers.modules import ipmitool
from oslo_config import cfg
from oslo_db.sqlalchemy import enginefacade
from oslo_log import log
from oslo_utils import timeutils
import pytest
import requests

from ironic_neutron_sync import conf
from ironic_neutron_sync.plugin import process
from tests.plugin import thrift
from tests.plugin.world import neutron
from tests.plugin.world import world as worlds

# This has to precede any parsing of the options, by any test.
log.register_options(cfg.CONF)

HARDWARE = ['ipmi', 'redfish', 'manual-management', 'intel-ipmi', 'idrac']
INTERFACES = {
    'bios': ['no-bios'],
    'boot': ['ipxe'],
    'deploy': ['custom-agent', 'ramdisk', 'anaconda'],
    'firmware': ['no-firmware'],
    'inspect': ['agent', 'no-inspect'],
    'management': [
        'ipmitool',
        'intel-ipmitool',
        'redfish',
        'idrac-redfish',
        'noop',
    ],
    'network': ['neutron-sync', 'flat-sync', 'neutron', 'flat'],
    'power': ['ipmitool', 'redfish', 'idrac-redfish', 'fake'],
    'raid': ['no-raid'],
    'storage': ['noop', 'external'],
    'rescue': ['agent', 'no-rescue'],
    'vendor': ['no-vendor'],
}


def _options(state):
    values = {
        (None, 'enabled_hardware_types'): HARDWARE,
        (None, 'default_network_interface'): 'neutron-sync',
        (None, 'default_deploy_interface'): 'custom-agent',
        (None, 'default_rescue_interface'): 'agent',
        (None, 'host'): 'one',
        (None, 'rpc_transport'): 'none',
        (None, 'auth_strategy'): 'noauth',
        (None, 'minimum_required_memory'): 0,
        (None, 'force_raw_images'): False,
        (None, 'tempdir'): str(state),
        ('agent', 'require_tls'): False,
        ('agent', 'deploy_logs_collect'): 'never',
        ('conductor', 'disable_deep_image_inspection'): True,
        ('conductor', 'file_url_allowed_paths'): [str(state)],
        ('database', 'connection'): f'sqlite:///{state}/db?{thrift.POOLED}',
        ('database', 'sqlite_synchronous'): False,
        ('deploy', 'http_root'): str(state),
        ('deploy', 'http_url'): 'http://boot.invalid',
        ('neutron', 'auth_type'): 'none',
        ('neutron', 'endpoint_override'): neutron.URL,
        ('neutron', 'allow_disabling_power_off'): True,
        ('pxe', 'images_path'): str(state / 'images'),
        ('pxe', 'tftp_root'): str(state),
        ('pxe', 'tftp_master_path'): str(state / 'master'),
        ('service_catalog', 'auth_type'): 'none',
        ('service_catalog', 'endpoint_override'): 'http://ironic.invalid',
    }
    for name, network in neutron.NETWORKS.items():
        if name != 'tenant':
            values['neutron', f'{name}_network'] = network
    for kind, names in INTERFACES.items():
        values[None, f'enabled_{kind}_interfaces'] = names
    return values


@pytest.fixture(scope='package')
def ironic_options(tmp_path_factory):
    """Configure Ironic, and return the directory for its files."""
    state = tmp_path_factory.mktemp('ironic')
    path = state / 'ironic.conf'
    path.write_text('[DEFAULT]\ntransport_url = fake://\n')
    config.parse_args(['ironic'], default_config_files=[str(path)])
    conf.load(cfg.CONF)
    objects.register_all()
    values = _options(state)
    for (group, name), value in values.items():
        cfg.CONF.set_override(name, value, group)
    with pytest.MonkeyPatch.context() as patch:
        # That looks for the ipmitool program.
        patch.setattr(ipmitool, '_constructor_checks', lambda driver: None)
        thrift.install(patch)
        yield state
    # The tests of "check" read files into the same options.
    for group, name in values:
        cfg.CONF.clear_override(name, group)


@pytest.fixture
def override(ironic_options):
    changed = []

    def override(group, name, value):
        cfg.CONF.set_override(name, value, group)
        changed.append((name, group))

    yield override
    usual = _options(ironic_options)
    for name, group in changed:
        cfg.CONF.clear_override(name, group)
        if (group, name) in usual:
            cfg.CONF.set_override(name, usual[group, name], group)


@pytest.fixture(scope='package')
def database(ironic_options):
    engine = enginefacade.writer.get_engine()
    models.Base.metadata.create_all(engine)
    return engine


@pytest.fixture
def world(ironic_options, database, monkeypatch):
    """An empty cloud with one conductor running."""
    with database.begin() as connection:
        for table in reversed(models.Base.metadata.sorted_tables):
            connection.execute(table.delete())
    image = ironic_options / 'image'
    image.write_bytes(b'image')
    world = worlds.World(image)

    def utcnow(with_timezone=False):
        return world.clock.utcnow(with_timezone)

    def await_power(task, state, timeout=None):
        # Ironic's own loop sleeps on a thread, out of the clock's reach.
        return task.driver.power.get_power_state(task)

    utcnow.override_time = None
    for owner, name, value in (
        (process, 'current', lambda: world.current.plugin),
        (conductor_utils, 'node_wait_for_power_state', await_power),
        (ipmitool, '_exec_ipmitool', world.ipmitool),
        (requests.Session, 'send', lambda _, *a, **k: world.send(*a, **k)),
        (rpc, 'GLOBAL_MANAGER', None),
        # With SQLite, Ironic takes no conductor for dead.
        (utils, 'USING_SQLITE', False),
        (time, 'sleep', world.clock.sleep),
        (timeutils, 'utcnow', utcnow),
    ):
        monkeypatch.setattr(owner, name, value)
    world.start()
    yield world
    assert world.bypasses == [], 'a write did not pass the door'

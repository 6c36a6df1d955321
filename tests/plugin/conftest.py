"""These tests run Ironic's code in this process, and start no service."""

# Selects oslo.service's threading backend, as each of Ironic's commands does.
import ironic.command  # noqa: F401

# isort: split
from ironic import objects
from ironic.common import config
from oslo_config import cfg
import pytest

HARDWARE = ['ipmi', 'redfish', 'manual-management', 'intel-ipmi', 'idrac']
INTERFACES = {
    'bios': 'no-bios',
    'boot': 'ipxe',
    'deploy': 'direct',
    'firmware': 'no-firmware',
    'inspect': 'no-inspect',
    'management': 'redfish',
    'network': 'neutron-sync',
    'power': 'redfish',
    'raid': 'no-raid',
    'vendor': 'no-vendor',
}


@pytest.fixture(scope='session')
def ironic_options(tmp_path_factory):
    config.parse_args(['ironic'], default_config_files=[])
    objects.register_all()
    cfg.CONF.set_override('enabled_hardware_types', HARDWARE)
    for kind, name in INTERFACES.items():
        cfg.CONF.set_override(f'enabled_{kind}_interfaces', [name])
    state = tmp_path_factory.mktemp('ironic')
    cfg.CONF.set_override('connection', f'sqlite:///{state}/db', 'database')
    for group, name in (('deploy', 'http_root'), ('pxe', 'tftp_root')):
        cfg.CONF.set_override(name, str(state), group)


@pytest.fixture
def override(ironic_options):
    changed = []

    def override(group, name, value):
        cfg.CONF.set_override(name, value, group)
        changed.append((name, group))

    yield override
    for name, group in changed:
        cfg.CONF.clear_override(name, group)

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


@pytest.fixture(scope='package')
def ironic_options(tmp_path_factory):
    config.parse_args(['ironic'], default_config_files=[])
    objects.register_all()
    state = tmp_path_factory.mktemp('ironic')
    values = {
        (None, 'enabled_hardware_types'): HARDWARE,
        ('database', 'connection'): f'sqlite:///{state}/db',
        ('deploy', 'http_root'): str(state),
        ('pxe', 'tftp_root'): str(state),
    }
    for kind, name in INTERFACES.items():
        values[None, f'enabled_{kind}_interfaces'] = [name]
    for (group, name), value in values.items():
        cfg.CONF.set_override(name, value, group)
    yield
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
    for name, group in changed:
        cfg.CONF.clear_override(name, group)

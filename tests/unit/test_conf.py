import importlib.metadata

from oslo_config import cfg
import pytest

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import holds

DEFAULTS = conf.Settings(
    holds.Mode.ENFORCE, 1000, 1.0, 4, 60, 3, conf.StaleBindings.CLEAR, False
)


@pytest.fixture
def load(tmp_path):
    def load(*lines):
        path = tmp_path / 'ironic.conf'
        path.write_text('\n'.join(['[neutron_sync]', *lines]))
        options = cfg.ConfigOpts()
        options(['--config-file', str(path)])
        return conf.load(options)

    return load


def test_the_defaults_are_the_documented_ones(load):
    assert load() == DEFAULTS


def test_options_are_taken_as_people_type_them(load):
    assert load(
        'mode = "Warn" ',
        'timeout = "30"',
        'poll_interval =  .5',
        'bind_retries = "0"',
        'stale_bindings = Fail',
        'gate_stock_interfaces = "Yes" ',
    ) == conf.Settings(
        holds.Mode.WARN, 30, 0.5, 4, 60, 0, conf.StaleBindings.FAIL, True
    )


@pytest.mark.parametrize(
    'line',
    [
        'gate_stock_interfaces = maybe',
        'gate_stock_interfaces =',
        'mode = strict',
        'mode =',
        'timeout = 0',
        'timeout = 10m',
        'timeout = nan',
        'timeout = inf',
        'timeout =',
        'poll_interval = 0',
        'poll_interval = 0,5',
        'bind_concurrency = 0',
        'bind_retries = -1',
        'bind_retries = 1.5',
        'bind_retries =',
        'stale_bindings = keep',
    ],
)
def test_a_bad_option_is_refused_by_name(load, line):
    with pytest.raises(conf.BadSetting) as caught:
        load(line)
    assert f'[neutron_sync]{line.split()[0]} is not valid' in str(caught.value)


@pytest.mark.parametrize(
    ('driver_info', 'mode', 'timeout'),
    [
        ({}, 'enforce', 1000),
        ({'neutron_sync_mode': ' Warn '}, 'warn', 1000),
        (
            {'neutron_sync_mode': '', 'neutron_sync_timeout': None},
            'enforce',
            1000,
        ),
        ({'neutron_sync_timeout': ' 30 '}, 'enforce', 30),
        ({'neutron_sync_timeout': 2.5}, 'enforce', 2.5),
        ({'fail_on_binding_failure': False}, 'off', 1000),
        ({'fail_on_binding_failure': 'False'}, 'off', 1000),
        ({'fail_on_binding_failure': True}, 'enforce', 1000),
        (
            {'fail_on_binding_failure': False, 'neutron_sync_mode': 'warn'},
            'warn',
            1000,
        ),
    ],
)
def test_a_node_overrides_the_options(driver_info, mode, timeout):
    settings = DEFAULTS.for_node(driver_info)
    assert (settings.mode, settings.timeout) == (mode, timeout)


@pytest.mark.parametrize(
    ('key', 'value'),
    [
        ('neutron_sync_mode', 'maybe'),
        ('neutron_sync_mode', ['warn']),
        ('neutron_sync_timeout', True),
        ('neutron_sync_timeout', -5),
        ('neutron_sync_timeout', 'NaN'),
        ('neutron_sync_timeout', 10**400),
        ('neutron_sync_bind_retries', 99999999),
        ('fail_on_binding_failure', 'perhaps'),
    ],
)
def test_a_bad_override_is_named_and_not_applied(key, value):
    (fault,) = conf.overrides({key: value}).faults
    assert fault.startswith(f'driver_info/{key} is not valid')
    assert DEFAULTS.for_node({key: value}) == DEFAULTS


def test_the_config_generator_finds_the_options():
    (entry,) = importlib.metadata.entry_points(
        group='oslo.config.opts', name='ironic_neutron_sync'
    )
    ((group, options),) = entry.load()()
    assert group == 'neutron_sync'
    assert {'mode', 'timeout', 'poll_interval'} <= {o.name for o in options}

from oslo_config import cfg
import pytest

from ironic_neutron_sync import conf
from ironic_neutron_sync.plugin import process


@pytest.fixture
def configure(monkeypatch, tmp_path):
    path = tmp_path / 'ironic.conf'
    path.touch()
    options = cfg.ConfigOpts()
    options(['--config-file', str(path)])
    monkeypatch.setattr(cfg, 'CONF', options)

    def configure(line):
        path.write_text(f'[neutron_sync]\n{line}\n')
        options.mutate_config_files()

    return configure


def test_a_bad_value_at_start_up_is_raised(configure):
    configure('mode = of')
    with pytest.raises(conf.BadSetting, match='mode is not valid'):
        process.Conductor(None, None)


def test_a_bad_value_on_a_reload_keeps_the_previous_ones(configure, caplog):
    configure('mode = warn')
    running = process.Conductor(None, None)
    assert running.settings.mode == 'warn'
    configure('mode = of')
    assert running.settings.mode == running.settings.mode == 'warn'
    assert caplog.text.count('[neutron_sync]mode is not valid') == 1
    configure('mode = off')
    assert running.settings.mode == 'off'

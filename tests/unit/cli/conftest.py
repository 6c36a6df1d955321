import logging
import os

import pytest

from ironic_neutron_sync.cli import main
from tests import command
from tests.unit.cli import stand_in


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command in this process."""
    for name in filter(command.foreign, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setenv('OS_CLIENT_CONFIG_FILE', os.devnull)
    root = logging.getLogger()

    def run(*args, form=('-f', 'json')):
        handlers, level = root.handlers[:], root.level
        try:
            code = main.main([*map(str, args), *form])
        except SystemExit as exc:
            code = exc.code
        finally:
            logging.captureWarnings(False)
            root.handlers[:] = handlers
            root.setLevel(level)
        return command.Result(code, *capsys.readouterr())

    return run


@pytest.fixture
def cloud(cli, monkeypatch):
    """A stand-in that the OS_* variables lead to."""
    cloud = stand_in.Cloud()
    with command.serve(cloud.answer) as cloud.url:
        env = command.standalone(f'{cloud.url}/ironic', f'{cloud.url}/neutron')
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        yield cloud

"""Credentials, addresses and installations, right and wrong."""

import contextlib
import os
import pty
import sys
import uuid

import pytest

from tests import command

SECRET = 'hunter2'
COMMANDS = [
    ['status'],
    ['audit'],
    ['adopt', '--all'],
    ['wait', uuid.UUID(int=1)],
]
BARE = (
    sys.executable,
    '-c',
    """
import sys
absent = 'ironic neutron neutron_lib cheroot eventlet matplotlib sushy_tools'
sys.modules.update(dict.fromkeys(absent.split()))
from ironic_neutron_sync.cli import main
sys.exit(main.main())
""",
)


@pytest.fixture
def clouds_yaml(cli, tmp_path, monkeypatch):
    path = tmp_path / 'clouds.yaml'
    monkeypatch.setenv('OS_CLIENT_CONFIG_FILE', str(path))
    return path


def basic_cloud(url, password):
    return f"""# облако
clouds:
  metal:
    auth_type: http_basic
    auth:
      username: ops
      password: {password}
    baremetal_endpoint_override: {url}/ironic
    network_endpoint_override: {url}/neutron
"""


@pytest.mark.parametrize('args', COMMANDS)
def test_http_basic_works_and_a_refusal_shows_no_password(
    cli, cloud, clouds_yaml, args
):
    cloud.port(cloud.nic(cloud.node()), id=str(uuid.UUID(int=1)))
    text = basic_cloud(cloud.url, SECRET)
    clouds_yaml.write_text(text, encoding='utf-8', newline='\r\n')
    cloud.login = f'ops:{SECRET}'
    assert cli(*args, '--os-cloud', 'metal').code == 0
    assert cli('--os-cloud', 'metal', *args).code == 0

    cloud.login = 'ops:changed'
    log = clouds_yaml.with_name('log')
    result = cli('--debug', '--log-file', log, *args, '--os-cloud', 'metal')
    assert result.code == 3
    assert 'were refused (HTTP 401)' in result.err
    assert SECRET not in result.err + log.read_text()


@pytest.mark.parametrize('args', COMMANDS)
def test_a_password_in_a_url_is_not_shown(cli, monkeypatch, args):
    with command.dead_url() as dead:
        url = dead.replace('//', f'//ops:a@{SECRET}@')
        for name, value in command.standalone(url, url).items():
            monkeypatch.setenv(name, value)
        result = cli('--debug', '-vvv', *args)
    assert result.code == 3
    assert SECRET not in result.err


@pytest.mark.parametrize('args', COMMANDS)
def test_a_token_with_a_line_end_is_not_shown(cli, cloud, monkeypatch, args):
    monkeypatch.setenv('OS_AUTH_TYPE', 'admin_token')
    monkeypatch.setenv('OS_TOKEN', f'{SECRET}\r')
    result = cli('--debug', *args)
    assert result.code == 3
    assert SECRET not in result.err


@pytest.mark.parametrize('args', COMMANDS)
def test_a_server_that_never_answers_is_given_up(cli, monkeypatch, args):
    monkeypatch.setenv('OS_API_TIMEOUT', '0.1')
    with command.dead_url(hung=True) as url:
        for name, value in command.standalone(url, url).items():
            monkeypatch.setenv(name, value)
        result = cli(*args)
    assert result.code == 3
    assert result.err.count('\n') == 1


@pytest.mark.parametrize('args', COMMANDS)
def test_a_missing_ca_file_is_named(cli, monkeypatch, tmp_path, args):
    monkeypatch.setenv('OS_CACERT', str(tmp_path / 'absent.pem'))
    with command.dead_url() as dead:
        url = dead.replace('http', 'https')
        for name, value in command.standalone(url, url).items():
            monkeypatch.setenv(name, value)
        result = cli(*args)
    assert result.code == 3
    assert 'absent.pem' in result.err


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        (basic_cloud('', f'*{SECRET}'), 'line 7, is not valid YAML'),
        ('clouds: {other: {}}', 'metal was not found'),
        ('clouds: {metal: {auth_type: nonsense}}', 'nonsense'),
        ('clouds: {metal: {auth: {username: x}}}', 'auth_url'),
        ('clouds: [metal]', 'No usable cloud'),
    ],
)
def test_a_wrong_clouds_yaml_is_named(cli, clouds_yaml, text, message):
    clouds_yaml.write_text(text, encoding='utf-8')
    result = cli('--debug', 'status', '--os-cloud', 'metal')
    assert result.code == 2
    assert message in result.err
    assert SECRET not in result.err


def test_with_no_credentials_it_says_how_to_give_them(cli):
    result = cli('status')
    assert result.code == 2
    assert '--os-cloud' in result.err


@pytest.mark.parametrize('args', COMMANDS)
def test_the_commands_need_neither_ironic_nor_the_lab(cloud, args):
    cloud.port(cloud.nic(cloud.node()), id=str(uuid.UUID(int=1)))
    env = command.standalone(f'{cloud.url}/ironic', f'{cloud.url}/neutron')
    result = command.run(env, *args, program=BARE)
    assert result.code == 0
    assert '\x1b' not in result.out + result.err


@pytest.mark.parametrize('args', [['--help'], []])
def test_help_needs_neither_ironic_nor_the_lab(args):
    with command.start({}, *args, program=BARE) as process:
        result = command.finish(process)
    assert (result.code, 'Could not' in result.out) == (0, False)
    names = 'adopt audit check demo explain report status wait'
    for name in names.split():
        assert f'\n  {name} ' in result.out


def test_check_says_that_ironic_is_missing():
    result = command.run({}, 'check', program=BARE)
    assert result.code == 1
    assert 'Ironic cannot be imported' in result.rows[0]['Detail']


def test_a_terminal_gets_progress_and_the_output_stays_clean(cloud):
    cloud.port(cloud.nic(cloud.node()))
    env = command.standalone(f'{cloud.url}/ironic', f'{cloud.url}/neutron')
    screen, terminal = pty.openpty()
    shown = b''
    with command.start(
        env | {'TERM': 'xterm'}, 'audit', '-f', 'json', stderr=terminal
    ) as process:
        os.close(terminal)
        # Linux ends a terminal with EIO.
        with contextlib.suppress(OSError):
            while data := os.read(screen, 4096):
                shown += data
        assert process.stdout.read().strip() == '[]'
    os.close(screen)
    assert b'Reading Ironic and Neutron' in shown

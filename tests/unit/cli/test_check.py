import pytest

from ironic_neutron_sync import releases

SECRET = 'hunter2'
GOOD = """
[DEFAULT]
enabled_network_interfaces = neutron-sync,flat-sync,neutron,flat
default_network_interface = neutron-sync
[api]
middleware = neutron-sync
[neutron]
auth_type = none
endpoint_override = {url}/neutron
"""
NOTIFIER = """
[ironic]
enable_notifications = True
auth_type = none
endpoint_override = {url}/ironic
"""


@pytest.fixture
def check(cli, cloud, tmp_path, monkeypatch):
    """Run on a good ironic.conf, with a second file laid over it."""
    cfg = pytest.importorskip('ironic.conf').CONF
    # keystoneauth registers the options of each auth_type that it meets.
    group = cfg._groups['neutron']
    monkeypatch.setattr(group, '_opts', dict(group._opts))
    cloud.port(cloud.nic(cloud.node()))

    def run(extra='', *args, encoding='utf-8'):
        good, more = tmp_path / 'ironic.conf', tmp_path / 'more.conf'
        good.write_text(GOOD.format(url=cloud.url))
        more.write_text(extra, encoding=encoding)
        files = '--config-file', good, '--config-file', more
        return cli('--debug', 'check', *files, *args)

    yield run
    cfg.clear()


def complaints(result):
    return [row for row in result.rows if row['Result'] != 'pass']


def test_a_good_file_passes_and_only_reads(check, cloud):
    result = check()
    assert (result.code, complaints(result)) == (0, [])
    assert cloud.requests == [('GET', 'neutron/ports')]


@pytest.mark.parametrize(
    ('section', 'options', 'verdict', 'words'),
    [
        (
            'DEFAULT',
            'enabled_network_interfaces = neutron-sync',
            'warn',
            '--revert',
        ),
        ('DEFAULT', 'default_network_interface = flat', 'warn', 'stock'),
        ('DEFAULT', 'default_network_interface = x', 'fail', 'not enabled'),
        (
            'DEFAULT',
            'enabled_network_interfaces = neutron-sync,neutron # old',
            'fail',
            '"neutron # old"',
        ),
        ('neutron-sync', 'mode = off', 'fail', '[neutron-sync] is ignored'),
        ('neutron_sync', 'mod = off', 'fail', ']mod is ignored'),
        ('api', 'middleware =', 'warn', 'polled'),
        ('api', 'middleware = neutron_sync', 'fail', '"neutron_sync"'),
        ('api', 'middleware = neutron-sync,typo', 'fail', '"typo"'),
        (
            'api',
            'disallow_deploy_steps = network.wait_for_tenant_ports',
            'warn',
            'in place',
        ),
        ('pxe', 'boot_retry_timeout = 600', 'warn', 'in place'),
        ('pxe', 'boot_retry_timeout = soon', 'fail', 'boot_retry_timeout'),
        ('neutron', 'fail_on_port_binding_failure = no', 'warn', 'no effect'),
        ('neutron', 'auth_type = password', 'fail', 'auth_url'),
        ('neutron', 'auth_type = nonsense', 'fail', 'nonsense'),
        ('neutron_sync', 'mode = Off', 'warn', 'mode is off'),
        ('neutron_sync', 'timeout = 10m', 'fail', '[neutron_sync]timeout'),
        ('neutron_sync', 'poll_interval = 600', 'warn', 'whole of'),
        ('conductor', 'deploy_callback_timeout = 600', 'fail', 'parked'),
        (
            'redfish',
            'use_swift = true\nswift_object_expiry_timeout = 300',
            'warn',
            'Swift',
        ),
        (
            'agent',
            'image_download_source = swift\n[neutron_sync]\ntimeout = 1500',
            'warn',
            'Swift',
        ),
    ],
)
def test_each_setting_gets_its_verdict(
    check, section, options, verdict, words
):
    result = check(f'[{section}]\n{options}\n')
    (row,) = complaints(result)
    assert (row['Result'], result.code) == (verdict, int(verdict == 'fail'))
    assert words in row['Detail']
    assert row['Remedy']


def test_no_deploy_timeout_contradicts_nothing(check):
    assert not complaints(check('[conductor]\ndeploy_callback_timeout = 0'))


def test_ironic_32_is_not_told_to_add_the_middleware(check, monkeypatch):
    monkeypatch.setattr(releases, 'installed', lambda: 32)
    assert not complaints(check('[api]\nmiddleware ='))
    assert 'no effect' in complaints(check())[0]['Remedy']


def test_an_ironic_that_cannot_disallow_steps_passes(check, monkeypatch):
    options = pytest.importorskip('ironic.conf').CONF._groups['api']._opts
    monkeypatch.delitem(options, 'disallow_deploy_steps')
    assert not complaints(check())


def test_an_unsupported_ironic_fails(check, monkeypatch):
    monkeypatch.setattr(releases, 'SUPPORTED', {1: 'old'})
    assert check().column('Check', 'Result') == {'release': 'fail'}


def test_hidden_bindings_fail_and_no_port_proves_nothing(check, cloud):
    cloud.hide_bindings = True
    assert check().column('Check', 'Result')['neutron'] == 'fail'
    cloud.ports.clear()
    assert check().column('Check', 'Result')['neutron'] == 'warn'


@pytest.mark.parametrize(
    ('extra', 'status', 'remedy'),
    [
        ('', 403, 'system_scope'),
        ('', 401, '[ironic] in neutron.conf'),
        ('enable_notifications = false', 500, 'enable_notifications'),
    ],
)
def test_the_notifier_gets_its_remedy(
    check, cloud, tmp_path, extra, status, remedy
):
    path = tmp_path / 'neutron.conf'
    path.write_text(NOTIFIER.format(url=cloud.url) + extra)
    cloud.before = lambda method, path: status if method == 'POST' else None
    (row,) = complaints(check('', '--neutron-config-file', path))
    assert remedy in row['Remedy']


@pytest.mark.parametrize(
    ('text', 'encoding', 'message'),
    [
        (f'[neutron]\npassword {SECRET}', 'utf-8', 'more.conf, line 2'),
        ('[neutron]', 'utf-8-sig', 'byte order mark'),
        ('# Größe', 'latin-1', 'Save it as UTF-8'),
    ],
)
def test_a_file_that_ironic_cannot_read_is_named(
    check, text, encoding, message
):
    result = check(text, encoding=encoding)
    assert result.code == 2
    assert message in result.err
    assert SECRET not in result.err


@pytest.mark.parametrize(
    'flag', ['--config-file', '--config-dir', '--neutron-config-file']
)
def test_a_missing_path_is_named(check, tmp_path, flag):
    result = check('', flag, tmp_path / 'absent')
    assert result.code == 2
    assert 'absent' in result.err


def test_a_dollar_in_a_password_is_explained_without_showing_it(check):
    result = check(f'[neutron]\nauth_type = http_basic\npassword = a${SECRET}')
    assert '$$' in complaints(result)[0]['Remedy']
    assert SECRET not in result.out + result.err

import re
import sys

# Before the loopback guard is up: on import, Ironic looks for its own address.
import ironic.conf  # noqa: F401
import pytest

from ironic_neutron_sync import releases
from ironic_neutron_sync import script_sign
from tests import command
from tests.unit.cli import test_boots

SECRET = 'hunter2'
PROBE = script_sign.probe
GOOD = """
[DEFAULT]
enabled_network_interfaces = neutron-sync,flat-sync,neutron,flat
default_network_interface = neutron-sync
[api]
middleware = neutron-sync
[neutron]
auth_type = none
endpoint_override = {url}/neutron
provisioning_network = boot
cleaning_network = boot
[deploy]
http_root = {root}
http_url = {url}/http
"""
GATED = """
[neutron_sync]
gate_stock_interfaces = true
[DEFAULT]
default_network_interface = neutron
enabled_network_interfaces = """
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
    monkeypatch.setattr(script_sign, 'probe', lambda *_: '')

    def run(extra='', *args, encoding='utf-8'):
        good, more = tmp_path / 'ironic.conf', tmp_path / 'more.conf'
        good.write_text(GOOD.format(url=cloud.url, root=tmp_path))
        more.write_text(extra, encoding=encoding)
        files = '--config-file', good, '--config-file', more
        return cli('--debug', 'check', *files, *args)

    yield run
    cfg.clear()


@pytest.fixture
def notifier(cloud, tmp_path):
    """The flags for a good neutron.conf, and a directory laid over it."""

    def flags(extra):
        path, directory = tmp_path / 'neutron.conf', tmp_path / 'neutron.d'
        path.write_text(NOTIFIER.format(url=cloud.url))
        directory.mkdir()
        (directory / 'site.conf').write_text(f'[ironic]\n{extra}')
        return '--neutron-config-file', path, '--neutron-config-dir', directory

    return flags


def details(result):
    return result.column('Check', 'Detail')


def complaints(result):
    return [row for row in result.rows if row['Result'] != 'pass']


def test_a_good_file_passes(check, cloud):
    result = check()
    assert (result.code, complaints(result)) == (0, [])
    writes = [call for call in cloud.requests if call[0] != 'GET']
    assert writes == [('POST', 'neutron/ports')]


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
        ('DEFAULT', 'default_network_interface =', 'fail', 'not enabled'),
        ('DEFAULT', 'gate_stock_interfaces = true', 'fail', 'is ignored'),
        ('default', 'enabled_network_interfaces = x', 'fail', 'is ignored'),
        (' neutron_sync ', 'mode = off', 'fail', 'is ignored'),
        ('neutron_sync', 'gate-stock-interfaces = 1', 'fail', 'is ignored'),
        ('neutron_sync', 'gate_stock_interfaces = 1 # on', 'fail', 'valid'),
        ('neutron', 'provisioning_network =', 'warn', 'is not set'),
        ('neutron', 'cleaning_network = Boot', 'fail', 'no such network'),
        ('neutron', 'rescuing_network = twin', 'fail', '2 networks'),
        (
            'neutron',
            'cleaning_network_security_groups = default',
            'fail',
            'no security group',
        ),
        ('neutron', 'cafile = /absent.pem', 'fail', 'No such file'),
        ('neutron', f'cafile = {__file__}', 'fail', 'not valid PEM'),
        ('neutron', f'certfile = {__file__}', 'fail', ']certfile'),
        ('neutron', 'auth_section = mine', 'fail', 'names [mine]'),
        ('api', 'middleware = neutron_sync', 'fail', '"neutron_sync"'),
        ('api', 'middleware = neutron-sync,typo', 'fail', '"typo"'),
        (
            'api',
            'disallow_deploy_steps = network.wait_for_tenant_ports',
            'warn',
            'in place',
        ),
        (
            'api',
            'disallow_deploy_steps = network.wait_for_boot',
            'warn',
            'active at its power-on',
        ),
        ('deploy', 'http_root = /absent', 'warn', 'Not checked'),
        (
            'neutron_sync',
            'boot_timeout = 60\nboot_retries = 0',
            'warn',
            'no effect',
        ),
        (
            'conductor',
            'clean_callback_timeout = 1200\n'
            '[neutron_sync]\nboot_timeout = 1200',
            'warn',
            'clean_callback_timeout (1200 s)',
        ),
        ('pxe', 'boot_retry_timeout = soon', 'fail', 'boot_retry_timeout'),
        ('neutron', 'fail_on_port_binding_failure = no', 'warn', 'no effect'),
        ('neutron', 'auth_type = password', 'fail', 'auth_url'),
        ('neutron', 'auth_type = nonsense', 'fail', 'nonsense'),
        ('neutron_sync', 'mode = Off', 'warn', 'mode is off'),
        ('neutron_sync', 'timeout = 10m', 'fail', '[neutron_sync]timeout'),
        ('neutron_sync', 'poll_interval = 1000', 'warn', 'whole of'),
        ('conductor', 'deploy_callback_timeout = 600', 'fail', 'parked'),
        ('ipmi', 'disable_boot_timeout = false', 'warn', 'in place'),
        ('conductor', 'clean_callback_timeout = 600', 'fail', 'parked'),
        ('conductor', 'inspect_wait_timeout = 600', 'fail', 'parked'),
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


@pytest.mark.parametrize(
    ('options', 'words'),
    [
        ('', "Only a deploy's boot"),
        ('[pxe]\nboot_retry_timeout = 600', 'boot_retry_timeout (600 s)'),
        ('[neutron_sync]\nboot_timeout = 300', '300 s of silence'),
        ('[neutron_sync]\nboot_retries = 0', 'repeats no boot'),
    ],
)
def test_it_says_when_a_boot_is_repeated(check, options, words):
    result = check(options)
    assert not complaints(result)
    assert words in details(result)['boot']


def test_a_sign_that_does_not_work_is_explained(check, monkeypatch, tmp_path):
    monkeypatch.setattr(script_sign, 'probe', PROBE)
    with command.dead_url() as dead:
        url = dead.replace('//', f'//user:{SECRET}@')
        result = check(f'[deploy]\nhttp_url = {url}')
    (row,) = complaints(result)
    assert (row['Check'], row['Result'], result.code) == ('script', 'warn', 0)
    assert 'http_url cannot be reached' in row['Detail']
    assert SECRET not in result.out + result.err
    assert not list(tmp_path.glob('neutron-sync-probe-*'))


def test_without_ipxe_no_sign_is_asked_for(check):
    result = check(
        '[DEFAULT]\nenabled_boot_interfaces = pxe\n[deploy]\nhttp_root = /no'
    )
    assert not complaints(result)
    assert 'iPXE' in details(result)['script']


@pytest.mark.parametrize(
    'agents', [[], ['DHCP agent'], ['DHCP agent', 'OVN Controller agent']]
)
def test_nothing_claims_that_active_proves_the_boot_file(
    check, cli, cloud, agents
):
    """No read shows an early ACTIVE, or a failed reload of dnsmasq."""
    cloud.agents += [{'agent_type': kind} for kind in agents]
    result = check()
    assert 'ACTIVE does not prove' in details(result)['dhcp']
    boot = test_boots.Booting(cloud, 'tenant', 'unknown')
    boot.end('unseen')
    boot.node.update(provision_state='active', target_provision_state=None)
    history = cli('explain', boot.node['name']).out
    assert 'the wait passed' in history
    claims = (
        'not needed|no need|needs no|unless DHCP|ACTIVE (proves|shows|means)|'
        '(?<!not )(is|are) proven|node booted'
    )
    assert not re.search(claims, result.out + history)


def test_no_deploy_timeout_contradicts_nothing(check):
    assert not complaints(check('[conductor]\ndeploy_callback_timeout = 0'))


def test_polling_does_the_job_where_there_is_no_middleware(
    check, notifier, monkeypatch
):
    monkeypatch.setattr(releases, 'version', lambda: '34.0.0')
    result = check('[api]\nmiddleware =', *notifier('enable_notifications=0'))
    assert not complaints(result)
    assert 'polling does the job' in details(result)['middleware']
    assert 'no effect' in complaints(check())[0]['Remedy']


def test_a_newer_ironic_gets_a_warning_and_every_row(check, monkeypatch):
    monkeypatch.setattr(releases, 'version', lambda: '99.0.0')
    result = check()
    (row,) = complaints(result)
    assert (row['Check'], row['Result'], result.code) == ('release', 'warn', 0)
    assert 'binding' in details(result)


def test_gating_is_shown_and_needs_no_adoption(check):
    assert 'are not gated' in details(check())['gating']
    result = check(GATED + 'neutron,flat-sync,neutron-sync')
    assert not complaints(result)
    assert details(result)['gating'] == 'Nodes on neutron are gated.'


@pytest.mark.parametrize(
    ('rest', 'verdict', 'words'),
    [
        ('neutron,flat,neutron-sync', 'fail', 'Add flat-sync to'),
        ('neutron,neutron-sync\n[neutron_sync]\nmode = off', 'warn', 'mode'),
    ],
)
def test_gating_that_is_incomplete_is_named(check, rest, verdict, words):
    row = complaints(check(GATED + rest))[0]
    assert (row['Check'], row['Result']) == ('gating', verdict)
    assert words in row['Remedy']


def test_variables_count_as_they_do_for_the_service(check, monkeypatch):
    monkeypatch.setenv('OS_NEUTRON_SYNC__GATE_STOCK_INTERFACES', 'Yes')
    monkeypatch.setenv('OS_NEUTRON_SYNC_MODE', 'off')
    result = check()
    assert details(result)['gating'] == 'Nodes on neutron and flat are gated.'
    (row,) = complaints(result)
    assert 'OS_NEUTRON_SYNC_MODE is ignored' in row['Detail']


def test_ironics_own_variables_name_its_files(
    check, cli, cloud, tmp_path, monkeypatch
):
    (tmp_path / 'base').write_text(GOOD.format(url=cloud.url, root=tmp_path))
    (tmp_path / 'site.conf').write_text('[NEUTRON_SYNC]\nmode: "Warn"')
    monkeypatch.setenv('IRONIC_CONFIG_FILE', str(tmp_path / 'base'))
    monkeypatch.setenv('IRONIC_CONFIG_DIR', str(tmp_path))
    assert [row['Check'] for row in complaints(cli('check'))] == ['mode']


def test_flat_needs_no_provisioning_network(check, cloud):
    assert not complaints(
        check(
            '[DEFAULT]\nenabled_network_interfaces = flat,flat-sync\n'
            'default_network_interface = flat-sync\n'
            '[neutron]\nprovisioning_network =\n'
            f'cleaning_network = {cloud.networks[1]["id"]}'
        )
    )


@pytest.mark.parametrize(
    ('status', 'words'), [(403, 'service role'), (404, 'did not say')]
)
def test_only_an_unknown_network_shows_that_binds_are_allowed(
    check, cloud, status, words
):
    cloud.before = lambda method, path: status if method == 'POST' else None
    (row,) = complaints(check())
    assert (row['Check'], row['Result']) == ('binding', 'fail')
    assert words in row['Detail']


def test_options_that_a_release_lacks_are_passed_over(check, monkeypatch):
    groups = pytest.importorskip('ironic.conf').CONF._groups
    for group, name in (
        ('api', 'disallow_deploy_steps'),
        ('neutron', 'fail_on_port_binding_failure'),
    ):
        monkeypatch.delitem(groups[group]._opts, name, raising=False)
    assert not complaints(check())


def test_an_unsupported_ironic_fails(check, monkeypatch):
    monkeypatch.setattr(releases, 'version', lambda: '23.0.5')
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
        ('cafile = $state_path/absent.pem', None, 'Correct the path'),
        ('auth_section = mine\n[mine]\nauth_type = none', None, '[ironic]'),
        (
            'enable_notifications = false\nauth_type = password\n'
            'auth_url = unused\nsystem_scope = all\ntenant_name = service',
            None,
            'only the Neutron server reads',
        ),
    ],
)
def test_the_notifier_gets_its_remedy(
    check, cloud, notifier, extra, status, remedy
):
    cloud.before = lambda method, path: status if 'events' in path else None
    (row,) = complaints(check('', *notifier(extra)))
    assert remedy in row['Remedy']


@pytest.mark.parametrize('section', ['nova', 'keystone_authtoken'])
def test_the_notifier_can_borrow_credentials(check, cloud, notifier, section):
    flags = notifier(
        f'auth_section = {section}\n[DEFAULT]\nhost = ops\n[{section}]\n'
        'auth_type = http_basic\nusername = $host\npassword = a$$b'
    )
    cloud.login = 'ops:a$b'
    assert check('', *flags).column('Check', 'Result')['notifier'] == 'pass'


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


@pytest.mark.parametrize('sign', ['port', 'agent'])
def test_a_cloud_on_ovn_is_warned_that_the_proof_is_off(check, cloud, sign):
    if sign == 'port':
        cloud.ports[0]['device_owner'] = 'network:distributed'
    else:
        cloud.agents.append({'agent_type': 'OVN Controller Gateway agent'})
    (row,) = complaints(check())
    assert (row['Check'], row['Result']) == ('ovn', 'warn')
    assert 'ovn_nb_connection' in row['Remedy']


def with_ovn(check, north, south):
    result = check(
        f'[neutron_sync]\novn_nb_connection = {north}\n'
        f'ovn_sb_connection = {south}\n'
    )
    assert result.code == 1
    return [row['Detail'] for row in complaints(result)]


def test_each_ovn_database_that_is_away_is_named(check, tmp_path):
    south, north = with_ovn(check, f'unix:{tmp_path}/n', f'unix:{tmp_path}/s')
    assert f'southbound database could not be read (unix:{tmp_path}/s' in south
    assert f'northbound database could not be read (unix:{tmp_path}/n' in north


def test_a_bad_ovn_address_is_named(check, tmp_path):
    (detail,) = with_ovn(check, f'unix:{tmp_path}/n', '6642')
    assert 'ovn_sb_connection has "6642"' in detail


def test_the_missing_ovn_extra_is_named(check, tmp_path, monkeypatch):
    monkeypatch.delattr('ironic_neutron_sync.ovn.reader', raising=False)
    monkeypatch.delitem(sys.modules, 'ironic_neutron_sync.ovn.reader', False)
    monkeypatch.setitem(sys.modules, 'ovs.db', None)
    (detail,) = with_ovn(check, f'unix:{tmp_path}/n', f'unix:{tmp_path}/s')
    assert 'lacks the ovn extra' in detail


@pytest.mark.parametrize(
    'extra',
    [
        '[dhcp]\ndhcp_provider = dnsmasq',
        '[DEFAULT]\nenabled_boot_interfaces = redfish-virtual-media',
    ],
)
def test_the_proof_is_not_advised_without_neutrons_dhcp(check, cloud, extra):
    cloud.agents.append({'agent_type': 'OVN Controller Gateway agent'})
    result = check(extra)
    assert complaints(result) == []
    assert 'port_setup_delay' not in result.out


def test_an_install_with_no_events_gets_no_complaint(check):
    assert complaints(check('[api]\nmiddleware =')) == []

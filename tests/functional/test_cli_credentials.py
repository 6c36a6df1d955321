"""The commands against real Keystone and the default policies."""

import json
import pathlib
import re
import textwrap
import time

from keystoneauth1 import exceptions
from keystoneauth1 import loading
from oslo_config import cfg
import pytest

from tests import command
from tests.functional import cli_helpers as helpers

WRONG = 'not-the-password'
EVENTS = pathlib.Path(__file__).parents[2] / 'doc/source/install/events.rst'


@pytest.fixture(scope='module')
def lab(make_module_lab):
    return make_module_lab(keystone=True)


@pytest.fixture(scope='module')
def deployed(lab):
    return helpers.active(lab)


@pytest.fixture(scope='module')
def cli(lab, tmp_path_factory):
    """Each user is a cloud; "wrong" has a wrong password."""
    users = 'admin', 'ironic', 'member'
    auths = {user: lab.keystone.credentials(user) for user in users}
    auths['wrong'] = auths['ironic'] | {'password': WRONG}
    path = tmp_path_factory.mktemp('cli') / 'clouds.yaml'
    clouds = {name: {'auth': auth} for name, auth in auths.items()}
    path.write_text(json.dumps({'clouds': clouds}))

    def run(cloud, *args):
        env = {'OS_CLIENT_CONFIG_FILE': str(path)}
        result = command.run(env, '--debug', *args, '--os-cloud', cloud)
        assert_no_secret(lab, result)
        return result

    return run


def assert_no_secret(lab, result):
    # Every Fernet token starts like the last of these.
    for secret in lab.keystone.password, WRONG, 'gAAAAA':
        assert secret not in result.out + result.err


@pytest.mark.long
@pytest.mark.parametrize('name', ['status', 'audit', 'adopt', 'wait'])
def test_a_wrong_password_is_named_as_such(cli, deployed, name):
    extra = {'adopt': ['--all'], 'wait': [deployed[1]]}.get(name, [])
    result = cli('wrong', name, *extra)
    assert (result.code, result.rows) == (3, [])
    assert 'were refused' in result.err


@pytest.mark.long
def test_os_variables_work_too(lab, deployed):
    def run(user, *args):
        auth = lab.keystone.credentials(user)
        env = {f'OS_{key.upper()}': value for key, value in auth.items()}
        return command.run(env, *args)

    node, vif = deployed
    assert run('ironic', 'wait', vif).column('Port', 'State') == {vif: 'ready'}
    result = run('admin', 'adopt', '--revert', '--include-active', '--all')
    assert result.column('Node', 'Result') == {node.name: 'planned'}


def test_a_system_admin_needs_a_second_cloud_for_neutron(cli, deployed):
    result = cli('admin', 'audit')
    assert (result.code, result.rows) == (3, [])
    assert '--neutron-cloud' in result.err
    result = cli('admin', 'audit', '--neutron-cloud', 'ironic')
    assert (result.code, result.rows) == (0, [])
    assert 'audited: 1' in result.err


@pytest.mark.long
def test_a_project_is_told_that_it_sees_no_node(cli, deployed):
    result = cli('ironic', 'adopt', '--all')
    assert 'shows these credentials no node' in result.err
    assert (result.code, 'system-scoped' in result.err) == (3, True)


@pytest.mark.long
def test_a_scope_left_over_from_an_openrc_is_named(cli):
    result = cli('admin', 'status', '--os-project-name', 'service')
    assert (result.code, 'more than one scope' in result.err) == (3, True)


def ini(section, options):
    lines = [f'{name} = {value}' for name, value in (options or {}).items()]
    return '\n'.join([f'[{section}]', *lines, ''])


def complaints(lab, *args):
    result = helpers.check(lab, '--debug', *args)
    assert_no_secret(lab, result)
    found = {row['Check']: row for row in result.rows if row['Remedy']}
    assert result.code == any(r['Result'] == 'fail' for r in found.values())
    return found


def check(lab, tmp_path, ironic=None, notifier=None):
    args = []
    for flag, base, section, options in (
        ('--config-file', lab.ironic_conf, 'neutron', ironic),
        ('--neutron-config-file', lab.neutron_conf, 'ironic', notifier),
    ):
        (tmp_path / section).write_text(ini(section, options))
        args += [flag, base.path, flag, tmp_path / section]
    return complaints(lab, *args)


def test_check_passes_the_right_credentials_and_leaves_nothing(
    lab, deployed, tmp_path
):
    def inventory():
        network = lab.cloud.network
        return {x.id for x in (*network.ports(), *network.security_groups())}

    # A project in which Neutron has yet to make a default security group.
    lab.keystone.admin.create_project('fresh', domain_id='default')
    lab.keystone.add_user('fresh', 'fresh', ['admin', 'service'])
    before, since = inventory(), time.time()
    assert check(lab, tmp_path, lab.keystone.credentials('fresh')) == {}
    assert inventory() == before
    assert not lab.journal.records('bind', since=since)


def test_check_fails_an_admin_whose_binds_neutron_refuses(
    lab, deployed, tmp_path
):
    lab.keystone.add_user('only-admin', 'service', ['admin'])
    network = lab.keystone.connect_as('only-admin').network
    refusal = network.put(
        f'/ports/{deployed[1]}', json={'port': {'binding:profile': {}}}
    )
    assert refusal.status_code == 403
    found = check(lab, tmp_path, lab.keystone.credentials('only-admin'))
    assert list(found) == ['binding']
    assert found['binding']['Result'] == 'fail'
    assert 'the service role' in found['binding']['Remedy']


@pytest.mark.long
def test_check_looks_for_the_networks_and_files(lab, deployed, tmp_path):
    group = lab.cloud.network.create_security_group(name='boot').id
    network = lab.networks['tenant']
    options = {
        'provisioning_network': '',
        'cleaning_network': 'claening',
        'rescuing_network': network,
        'rescuing_network_security_groups': f'{group},{network}',
        'cafile': tmp_path / 'absent.pem',
    }
    (path := tmp_path / 'more.conf').write_text(ini('neutron', options))
    files = '--config-file', lab.ironic_conf.path, '--config-file', path
    rows = [row for row in helpers.check(lab, *files).rows if row['Remedy']]
    assert [(row['Result'], row['Detail'].split()[0]) for row in rows] == [
        ('fail', '[neutron]cafile'),
        ('warn', '[neutron]provisioning_network'),
        ('fail', '[neutron]cleaning_network'),
        ('fail', '[neutron]rescuing_network_security_groups'),
    ]


def notifier_of_the_manual(lab):
    block = re.search(
        r'code-block:: ini\n\n(.*?)\n\n', EVENTS.read_text(), re.S
    )
    return (
        textwrap.dedent(block[1])
        .replace('https://keystone.example.com/v3', lab.keystone.url)
        .replace('= neutron', '= notifier')
        .replace('...', lab.keystone.password)
    )


def log_in_as_the_agent(path):
    """networking-baremetal's agent loads [ironic] of the files it is given."""
    config = cfg.ConfigOpts()
    loading.register_auth_conf_options(config, 'ironic')
    loading.register_session_conf_options(config, 'ironic')
    config(['--config-file', str(path)])
    auth = loading.load_auth_from_conf_options(config, 'ironic')
    session = loading.load_session_from_conf_options(config, 'ironic')
    session.session.trust_env = False
    return auth.get_access(session)


@pytest.mark.long
def test_the_manuals_notifier_leaves_the_agent_its_project(
    lab, deployed, tmp_path
):
    shared, own = tmp_path / 'neutron.conf', tmp_path / 'notifier.ini'
    project = {'auth_type': 'password'} | lab.keystone.credentials('ironic')
    shared.write_text(ini('ironic', project))
    own.write_text(notifier_of_the_manual(lab))
    files = '--config-file', lab.ironic_conf.path
    files += '--neutron-config-file', shared
    assert complaints(lab, *files, '--neutron-config-file', own) == {}
    assert log_in_as_the_agent(shared).project_name == 'service'

    added = {'enable_notifications': True, 'system_scope': 'all'}
    shared.write_text(ini('ironic', project | added))
    with pytest.raises(exceptions.AuthorizationFailure):
        log_in_as_the_agent(shared)
    row = complaints(lab, *files)['notifier']
    assert 'both system_scope and project_name' in row['Detail']


@pytest.mark.long
def test_check_follows_auth_section(lab, deployed, tmp_path):
    login = {'auth_type': 'password'} | lab.keystone.credentials('notifier')
    (path := tmp_path / 'neutron.conf').write_text(
        ini('ironic', {'enable_notifications': True, 'auth_section': 'nova'})
        + ini('nova', login)
    )
    (more := tmp_path / 'more.conf').write_text(
        ini('neutron', {'auth_section': 'service_catalog', 'password': WRONG})
    )
    files = '--config-file', lab.ironic_conf.path, '--config-file', more
    assert complaints(lab, *files, '--neutron-config-file', path) == {}


@pytest.mark.long
def test_check_fails_wrong_passwords(lab, tmp_path):
    found = check(lab, tmp_path, {'password': WRONG}, {'password': WRONG})
    for name in 'neutron', 'notifier':
        assert found[name]['Result'] == 'fail'
        assert 'were refused' in found[name]['Detail']


@pytest.mark.long
def test_check_fails_users_that_lack_a_role_or_scope(lab, tmp_path):
    member = lab.keystone.connect_as('member').network
    member.create_port(network_id=member.create_network(name='own').id)
    found = check(
        lab,
        tmp_path,
        lab.keystone.credentials('member'),
        lab.keystone.credentials('ironic') | {'system_scope': ''},
    )
    assert 'hides the binding' in found['neutron']['Detail']
    assert 'the service role' in found['binding']['Detail']
    assert 'system_scope' in found['notifier']['Remedy']

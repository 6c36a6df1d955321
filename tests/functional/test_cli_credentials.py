"""The commands against real Keystone and the default policies."""

import json

import pytest

from tests import command
from tests.functional import cli_helpers as helpers

WRONG = 'not-the-password'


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


@pytest.mark.parametrize('name', ['status', 'audit', 'adopt', 'wait'])
def test_a_wrong_password_is_named_as_such(cli, deployed, name):
    extra = {'adopt': ['--all'], 'wait': [deployed[1]]}.get(name, [])
    result = cli('wrong', name, *extra)
    assert (result.code, result.out) == (3, '')
    assert 'were refused' in result.err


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
    assert (result.code, result.out) == (3, '')
    assert '--neutron-cloud' in result.err
    result = cli('admin', 'audit', '--neutron-cloud', 'ironic')
    assert (result.code, result.rows) == (0, [])
    assert 'audited: 1' in result.err


def test_a_project_is_told_that_it_sees_no_node(cli, deployed):
    result = cli('ironic', 'adopt', '--all')
    assert 'shows these credentials no node' in result.err
    assert (result.code, 'system-scoped' in result.err) == (3, True)


def check(lab, tmp_path, ironic=None, notifier=None):
    args = []
    for flag, base, section, options in (
        ('--config-file', lab.ironic_conf, 'neutron', ironic),
        ('--neutron-config-file', lab.neutron_conf, 'ironic', notifier),
    ):
        lines = [f'{k} = {v}' for k, v in (options or {}).items()]
        (tmp_path / section).write_text('\n'.join([f'[{section}]', *lines]))
        args += [flag, base.path, flag, tmp_path / section]
    result = helpers.check(lab, '--debug', *args)
    assert_no_secret(lab, result)
    return {row['Check']: row for row in result.rows if row['Remedy']}


def test_check_passes_the_right_credentials(lab, deployed, tmp_path):
    assert check(lab, tmp_path) == {}


def test_check_fails_wrong_passwords(lab, tmp_path):
    found = check(lab, tmp_path, {'password': WRONG}, {'password': WRONG})
    for name in 'neutron', 'notifier':
        assert found[name]['Result'] == 'fail'
        assert 'were refused' in found[name]['Detail']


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
    assert 'system_scope' in found['notifier']['Remedy']

"""Flags win over variables, and both over clouds.yaml."""

import argparse
import json

import pytest

from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.cli.cloud import os_options
from tests.unit.cli import histories

LOGIN = {'auth_url': 'unused', 'username': 'ops', 'password': 'filed'}
OPENRC = {'OS_AUTH_URL': 'other', 'OS_USERNAME': 'me', 'OS_REGION_NAME': 'A'}


@pytest.fixture
def write_clouds(cli, tmp_path, monkeypatch):
    path = tmp_path / 'clouds.yaml'
    monkeypatch.setenv('OS_CLIENT_CONFIG_FILE', str(path))
    return lambda **clouds: path.write_text(json.dumps({'clouds': clouds}))


@pytest.mark.parametrize(
    ('variable', 'before', 'after'),
    [
        ('Two', [], []),
        ('One', ['--os-region-name', 'Two'], []),
        ('', [], ['--os-region-name=Two']),
    ],
)
def test_both_services_are_reached_in_the_region_named(
    cli, cloud, write_clouds, monkeypatch, variable, before, after
):
    def region(name, prefix):
        urls = {
            'baremetal_endpoint_override': f'{prefix}/ironic',
            'network_endpoint_override': f'{prefix}/neutron',
        }
        return {'name': name, 'values': urls}

    regions = [region('One', f'{cloud.url}/one'), region('Two', cloud.url)]
    entry = {'auth_type': 'none', 'regions': regions}
    write_clouds(metal=entry, net=entry)
    monkeypatch.setenv('OS_CLOUD', 'metal')
    monkeypatch.setenv('OS_REGION_NAME', variable)
    node = cloud.node(network_interface='neutron-sync')
    cloud.port(cloud.nic(node))
    revert = 'adopt', '--revert', '--apply', '--all', '--include-active'
    assert cli(*before, *revert, *after).code == 0
    assert node['network_interface'] == 'neutron'
    assert cli(*before, 'audit', '--neutron-cloud', 'net', *after).code == 0


def test_a_region_that_the_cloud_lacks_is_named(cli, write_clouds):
    write_clouds(metal={'auth_type': 'none', 'regions': ['One']})
    result = cli('status', '--os-cloud', 'metal', '--os-region-name', 'one')
    assert (result.code, 'not a valid region' in result.err) == (2, True)


@pytest.fixture
def connect(write_clouds, monkeypatch):
    """The SDK's settings for Neutron, given variables and flags."""

    def load(variables, *flags):
        write_clouds(metal={'auth': LOGIN, 'interface': 'internal'})
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        os_options.add_arguments(parser := argparse.ArgumentParser())
        cloud = access.connect(parser.parse_args(flags))
        config = cloud.neutron.connection.config.config
        return config | config['auth']

    return load


@pytest.mark.parametrize(
    ('variables', 'flags', 'expected'),
    [
        ({}, [], {'interface': 'internal', 'user_domain_id': 'default'}),
        ({'OS_INTERFACE': 'admin'}, [], {'interface': 'admin'}),
        ({'OS_CACERT': 'a'}, [], {'cacert': 'a'}),
        ({}, ['--insecure'], {'insecure': True}),
        ({'OS_PASSWORD': 'a{b}'}, [], {'password': 'a{b}'}),
        ({'OS_PASSWORD': 'a'}, ['--os-password', 'b'], {'password': 'b'}),
        ({'OS_USER_DOMAIN_NAME': 'x'}, [], {'user_domain_id': None}),
        (
            {'OS_TENANT_NAME': 'p', 'OS_DEFAULT_DOMAIN': 'd'},
            [],
            {'project_name': 'p', 'project_domain_id': 'd'},
        ),
    ],
)
def test_what_is_given_is_laid_over_the_cloud(
    connect, variables, flags, expected
):
    config = connect({'OS_CLOUD': 'metal'} | variables, *flags)
    assert {name: config.get(name) for name in expected} == expected


def test_a_flag_wins_over_an_openrc(connect):
    config = connect(OPENRC | {'OS_API_TIMEOUT': '7'}, '--os-region-name', 'B')
    assert (config['region_name'], config['api_timeout']) == ('B', 7)


def test_a_cloud_named_by_flag_takes_only_the_region_of_an_openrc(connect):
    config = connect(OPENRC, '--os-cloud', 'metal')
    assert (config['username'], config['region_name']) == ('ops', 'A')


def test_flags_alone_take_no_password_from_the_only_cloud(connect):
    config = connect({}, '--os-auth-url', 'other', '--os-token', 't')
    assert (config['auth_type'], config.get('password')) == ('token', None)


def test_the_cloud_for_neutron_keeps_its_own_user(connect):
    config = connect(OPENRC | {'OS_NEUTRON_CLOUD': 'metal'})
    assert (config['username'], config['region_name']) == ('ops', 'A')


@pytest.mark.parametrize('command', ['status', 'report', 'audit'])
def test_the_cloud_for_neutron_can_be_named_anywhere(
    cli, cloud, write_clouds, monkeypatch, command
):
    url = f'{cloud.url}/neutron'
    write_clouds(net={'auth_type': 'none', 'network_endpoint_override': url})
    monkeypatch.setenv('OS_NETWORK_ENDPOINT_OVERRIDE', f'{cloud.url}/ironic')
    node = cloud.node()
    cloud.port(cloud.nic(node))
    histories.hold(cloud, node, histories.port())
    assert cli('--neutron-cloud', 'net', command).code == 0
    monkeypatch.setenv('OS_NEUTRON_CLOUD', 'unknown')
    assert cli(command, '--neutron-cloud', 'net').code == 0

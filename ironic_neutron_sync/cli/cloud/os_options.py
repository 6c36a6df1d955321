"""The ``--os-*`` flags and ``OS_*`` variables, as in the openstack client.

A flag wins over its variable, and both win over clouds.yaml. The SDK's own
``register_argparse_arguments`` does not do that: it lets clouds.yaml win over
a credential, replaces a cloud's interface with "public", and takes
``--timeout``, which ``wait`` has. osc-lib does not fit either: it cannot tell
a flag from a variable, which ``--os-cloud`` needs to set an openrc aside.
"""

import argparse
from collections.abc import Iterable
import functools
import os
from typing import Any

from keystoneauth1 import loading
from openstack.config import cloud_region
from openstack.config import loader

_COMMON = {
    'cloud': 'a cloud in clouds.yaml',
    'region_name': 'the region of Ironic and Neutron',
    'interface': 'public, internal or admin',
    'cacert': 'a file of CA certificates',
    'cert': 'a client certificate',
    'key': "that certificate's key",
    'auth_type': 'such as password, v3applicationcredential or http_basic',
    'default_domain': 'the ID of a domain that is not named otherwise',
}
# These say where a service is and how to reach it, but not who asks.
_ROUTE = ('region_name', 'interface', 'cacert', 'cert', 'key', 'insecure')
# Values that include one of these are a whole login, with no need of a cloud.
_LOGIN = {'auth_url', 'endpoint'}

Given = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        'credentials',
        'Each --os-X flag defaults to OS_X. The options of every auth type '
        'are taken too: --os-auth-url, --os-username, --os-system-scope ...',
    )
    hidden = dict.fromkeys(_auth_options(), argparse.SUPPRESS)
    for name, text in (hidden | _COMMON).items():
        group.add_argument(
            f'--os-{name.replace("_", "-")}',
            type=str.strip if name in _COMMON else str,
            metavar=name.upper(),
            help=text,
        )
    # By default Ironic wants a system's token, and Neutron a project's.
    group.add_argument(
        '--neutron-cloud',
        metavar='NAME',
        type=str.strip,
        default=os.environ.get('OS_NEUTRON_CLOUD'),
        help='another cloud in clouds.yaml, for Neutron (default: '
        'OS_NEUTRON_CLOUD)',
    )
    group.add_argument(
        '--insecure',
        dest='os_insecure',
        action='store_true',
        help="do not verify the servers' certificates",
    )


@functools.cache
def _auth_options() -> list[str]:
    plugins: Iterable[Any] = loading.get_available_plugin_loaders().values()
    options = (option for p in plugins for option in p.get_options())
    return sorted({option.name.replace('-', '_') for option in options})


def given(options: argparse.Namespace) -> Given:
    """What the flags and the variables say, by the SDK's names."""
    flags = {
        name.removeprefix('os_'): value
        for name, value in vars(options).items()
        if name.startswith('os_') and value
    }
    variables = {
        name: value
        for name in (*_COMMON, *_auth_options())
        if (value := os.environ.get(f'OS_{name.upper()}'))
    }
    if 'cloud' in flags and variables.keys() & _LOGIN:
        # Drop a sourced openrc's credentials, so that --os-cloud wins.
        variables = _route(variables)
    return variables | flags


def for_other_cloud(first: Given, name: str) -> Given:
    """The values for another cloud, with the first one's region and TLS."""
    return _route(first) | {'cloud': name}


def _route(values: Given) -> Given:
    return {name: values[name] for name in _ROUTE if name in values}


class CloudConfig(loader.OpenStackConfig):
    def region(self, values: Given) -> cloud_region.CloudRegion:
        name = values.get('cloud')
        if not name and values.keys() & _LOGIN:
            # Name no cloud. Otherwise the SDK would add the password of the
            # only cloud in clouds.yaml, and refuse any region but the
            # variable's.
            variables = self.cloud_config['clouds'].get(self.envvar_key, {})
            name, values = '', variables | values
        return self.get_one(name, argparse=argparse.Namespace(**values))

    def auth_config_hook(self, config: dict[str, Any]) -> dict[str, Any]:
        auth = config['auth']
        auth.update({name: config[name] for name in auth if config.get(name)})
        known = {name for name, value in (config | auth).items() if value}
        by_token = 'token' in known and not known & {'username', 'user_id'}
        if config['auth_type'] == 'password' and by_token:
            config['auth_type'] = 'token'
        if config['auth_type'] in ('password', 'v3password'):
            for kind in _without_domain(known):
                domain = config.get('default_domain', 'default')
                auth[f'{kind}_domain_id'] = domain
        return config


def _without_domain(known: set[str]) -> list[str]:
    """Which of user and project has a name, but no domain to find it in."""
    return [
        kind
        for kind, name in (('user', 'username'), ('project', 'project_name'))
        if name in known
        and not any(
            key.startswith((f'{kind}_domain_', 'default_domain_'))
            for key in known
        )
    ]

"""Reach Ironic and Neutron as the flags, variables and clouds.yaml say."""

import argparse
import dataclasses
import getpass
import logging
import sys

import keystoneauth1.exceptions
from openstack.config import cloud_region
import openstack.connection
import openstack.exceptions
import yaml

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.cli.cloud import neutron_api
from ironic_neutron_sync.cli.cloud import os_options
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.neutron import redaction

#: Seconds for one request, unless the cloud sets ``api_timeout``.
TIMEOUT = 20.0

EPILOG = (
    'Credentials come from --os-cloud, --neutron-cloud, the other --os-* '
    'flags and the OS_* variables; see "ironic-neutron-sync --help".'
)
_HINT = (
    'Name a cloud from clouds.yaml with --os-cloud, or set the OS_* variables.'
)


@dataclasses.dataclass(frozen=True)
class Cloud:
    ironic: ironic_api.Ironic
    neutron: neutron_api.Neutron


def connect(options: argparse.Namespace) -> Cloud:
    """Load the credentials in the global options. No request is made yet."""
    given = os_options.given(options)
    first = second = _connection(given)
    if other := options.neutron_cloud:
        second = _connection(os_options.for_other_cloud(given, other))
    timeout = second.config.config['api_timeout']
    return Cloud(
        ironic_api.Ironic(first), neutron_api.Neutron(second, timeout)
    )


def _connection(given: os_options.Given) -> openstack.connection.Connection:
    try:
        region = _region(given)
        timeout = float(region.config.get('api_timeout') or TIMEOUT)
        region.config['api_timeout'] = timeout
        return openstack.connection.Connection(config=region)
    except (
        keystoneauth1.exceptions.ClientException,
        openstack.exceptions.SDKException,
        OSError,
    ) as exc:
        raise failures.CommandError(
            f'No usable cloud: {redaction.quote(exc).rstrip(".")}. {_HINT}'
        ) from None
    except (AttributeError, LookupError, TypeError, ValueError) as exc:
        # Show only the error's type, as the bad value may be a password.
        raise failures.CommandError(
            'No usable cloud: clouds.yaml or an OS_* variable has a value of '
            f'the wrong form ({type(exc).__name__}).'
        ) from None


def _region(given: os_options.Given) -> cloud_region.CloudRegion:
    # Stop at a broken file. Older SDKs raise, but newer ones only log it and
    # read the next file, which may be for another cloud.
    logging.getLogger('openstack.config').addFilter(_stop_at_broken_file)
    try:
        config = os_options.CloudConfig(
            app_name=client.APP_NAME,
            pw_func=_ask if sys.stdin and sys.stdin.isatty() else None,
        )
    except yaml.YAMLError as exc:
        raise _broken_file(exc) from None
    finally:
        logging.getLogger('openstack.config').removeFilter(
            _stop_at_broken_file
        )
    return config.region(given)


def _ask(prompt: str | None = None) -> str:
    return getpass.getpass(prompt or 'Password: ')


def _stop_at_broken_file(record: logging.LogRecord) -> bool:
    for argument in record.args or ():
        if isinstance(argument, yaml.YAMLError | ValueError):
            raise _broken_file(argument)
    return True


def _broken_file(error: Exception) -> failures.CommandError:
    # Do not show the parser's error, which can quote a password.
    mark = getattr(error, 'problem_mark', None)
    where = f'{mark.name}, line {mark.line + 1},' if mark else 'clouds.yaml'
    return failures.CommandError(
        f'No usable cloud: {where} is not valid YAML.'
    )

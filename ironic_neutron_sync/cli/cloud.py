"""Reach Ironic and Neutron as clouds.yaml or the OS_* variables say."""

import dataclasses

from keystoneauth1 import exceptions as ks_exceptions
from openstack import connection as sdk_connection
from openstack import exceptions as sdk_exceptions
from openstack.config import cloud_region
from openstack.config import loader
import yaml

from ironic_neutron_sync import client
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import ironic_api
from ironic_neutron_sync.cli import neutron_api

#: Seconds for one request, unless the cloud sets ``api_timeout``.
TIMEOUT = 20.0

_HINT = (
    'Name a cloud from clouds.yaml with --os-cloud, or set the OS_* variables.'
)


@dataclasses.dataclass(frozen=True)
class Cloud:
    connection: sdk_connection.Connection
    timeout: float
    ironic: ironic_api.Ironic
    neutron: neutron_api.Neutron


def connect(name: str | None) -> Cloud:
    """Load the credentials. No request is made yet."""
    try:
        region = _region(name)
        timeout = float(region.config.get('api_timeout') or TIMEOUT)
        region.config['api_timeout'] = timeout
        connection = sdk_connection.Connection(config=region)
    except (
        ks_exceptions.ClientException,
        sdk_exceptions.SDKException,
        OSError,
    ) as exc:
        raise failures.Failure(
            f'No usable cloud: {failures.quote(exc).rstrip(".")}. {_HINT}'
        ) from None
    except (AttributeError, LookupError, TypeError, ValueError) as exc:
        # The SDK does not validate, and what it trips over may be a password.
        raise failures.Failure(
            'No usable cloud: clouds.yaml or an OS_* variable has a value of '
            f'the wrong form ({type(exc).__name__}).'
        ) from None
    return Cloud(
        connection,
        timeout,
        ironic_api.Ironic(connection),
        neutron_api.Neutron(connection, timeout),
    )


def _region(name: str | None) -> cloud_region.CloudRegion:
    try:
        config = loader.OpenStackConfig(app_name=client.APP_NAME)
    except yaml.YAMLError as exc:
        # The parser's own words can quote a password.
        mark = getattr(exc, 'problem_mark', None)
        where = f'{mark.name}, line {mark.line + 1},' if mark else 'A file'
        raise failures.Failure(
            f'No usable cloud: {where} is not valid YAML.'
        ) from None
    return config.get_one(name or None)

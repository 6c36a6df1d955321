"""Connect with a section of a service's configuration, as the service does."""

import os
import ssl

from keystoneauth1 import loading
import keystoneauth1.exceptions
import openstack.connection
from oslo_config import cfg

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.checks import config_files
from ironic_neutron_sync.cli.checks import verdicts
from ironic_neutron_sync.cli.cloud import access
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.neutron import redaction

_OTHER_SCOPES = (
    'project_name',
    'project_id',
    'domain_name',
    'domain_id',
    'trust_id',
)


def connect(
    config: cfg.ConfigOpts, group: str, service: str
) -> openstack.connection.Connection:
    """No request is made yet. Raises CommandError."""
    section = _section(config, group)
    if section not in config or 'auth_type' not in config[section]:
        raise failures.CommandError(
            f'[{group}]auth_section names [{explain.plain(section)}], which '
            'is not a section that the service takes credentials from.'
        )
    try:
        auth = loading.load_auth_from_conf_options(config, group)
    except keystoneauth1.exceptions.ClientException as exc:
        raise failures.CommandError(
            f'The credentials in [{section}] are not usable: '
            f'{redaction.quote(exc)}'
        ) from None
    if auth is None and not config[group].endpoint_override:
        raise failures.CommandError(f'[{section}]auth_type is not set.')
    session = loading.load_session_from_conf_options(config, group, auth=auth)
    return openstack.connection.Connection(
        session=session, oslo_conf=config, service_types=[service]
    )


def timeout(config: cfg.ConfigOpts, group: str) -> float:
    return float(config[group].timeout or access.TIMEOUT)


def scope_clash(config: cfg.ConfigOpts, group: str) -> str | None:
    """Call it after ``connect``, which registers the auth type's options."""
    section = _section(config, group)
    if config_files.option(config, section, 'system_scope'):
        for name in _OTHER_SCOPES:
            if config_files.option(config, section, name):
                return (
                    f'[{section}] has both system_scope and {name}, and a '
                    'token can have only one scope.'
                )
    return None


def tls_files(config: cfg.ConfigOpts, group: str) -> verdicts.Verdicts:
    """Try to load the TLS files. A request loads them only for https."""
    options = config[group]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if (cafile := options.cafile) and not options.insecure:
        try:
            if not os.path.isdir(cafile):
                context.load_verify_locations(cafile)
        except OSError as exc:
            yield _unusable(f'[{group}]cafile', [cafile], exc)
    if options.certfile:
        paths = options.certfile, options.keyfile or None
        try:
            # With no password given, OpenSSL would ask for one.
            context.load_cert_chain(*paths, password='')
        except OSError as exc:
            name = f'[{group}]certfile' + (' or keyfile' if paths[1] else '')
            yield _unusable(name, list(filter(None, paths)), exc)


def _unusable(
    name: str, paths: list[str], error: OSError
) -> verdicts.CheckVerdict:
    reason = 'not valid PEM' if isinstance(error, ssl.SSLError) else None
    return verdicts.fail(
        f'{name} cannot be loaded ({redaction.quote(", ".join(paths))}: '
        f'{reason or error.strerror}).',
        'Correct the path, or run this where the service runs, as its user.',
    )


def _section(config: cfg.ConfigOpts, group: str) -> str:
    return str(config[group].auth_section or group)

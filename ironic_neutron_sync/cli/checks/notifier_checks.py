"""Try the credentials of Neutron's notifier."""

import contextlib
import uuid

from oslo_config import cfg

from ironic_neutron_sync import releases
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli.checks import credentials
from ironic_neutron_sync.cli.checks import verdicts
from ironic_neutron_sync.cli.cloud import ironic_api
from ironic_neutron_sync.neutron import client

_NOTIFIER_VERSION = '1.54'
_CORRECT = 'Correct [ironic] in neutron.conf.'
_OWN_FILE = (
    'in a file that only the Neutron server reads, with an empty '
    '"project_name =". networking-baremetal\'s agent reads [ironic] too.'
)


def rows(config: cfg.ConfigOpts, quirks: releases.Quirks) -> verdicts.Checks:
    yield 'tls', credentials.tls_files(config, 'ironic')
    yield 'notifier', _notifier(config, quirks)


def _notifier(
    config: cfg.ConfigOpts, quirks: releases.Quirks
) -> verdicts.Verdicts:
    if clash := _clash(config):
        yield verdicts.fail(clash, f'Keep system_scope {_OWN_FILE}')
    elif config.ironic.enable_notifications:
        yield _try(config)
    elif quirks.middleware:
        yield verdicts.warn(
            "Neutron's notifier is off, so waits are polled.",
            f'Set [ironic]enable_notifications and system_scope {_OWN_FILE}',
        )
    else:
        yield verdicts.ok('It is off, and this Ironic has no use for it.')


def _clash(config: cfg.ConfigOpts) -> str | None:
    """Find two scopes in [ironic], which stop networking-baremetal too."""
    with contextlib.suppress(failures.CommandError):
        credentials.connect(config, 'ironic', 'baremetal')
        return credentials.scope_clash(config, 'ironic')
    return None


def _try(config: cfg.ConfigOpts) -> verdicts.CheckVerdict:
    try:
        connection = credentials.connect(config, 'ironic', 'baremetal')
        timeout = credentials.timeout(config, 'ironic')
        _post_event(ironic_api.Ironic(connection, timeout))
    except failures.CommandError as failure:
        return verdicts.fail(str(failure), _CORRECT)
    except client.RequestFailed as exc:
        if ironic_api.forbidden(exc):
            return verdicts.fail(
                f"Neutron's notifier may not post events ({exc}).",
                f'Give [ironic] an admin with system_scope = all, {_OWN_FILE}',
            )
        return verdicts.fail(str(failures.of_service('Ironic', exc)), _CORRECT)
    return verdicts.ok("Neutron's notifier is on, and may post events.")


def _post_event(ironic: ironic_api.Ironic) -> None:
    # Send a valid event, as Ironic validates it before it checks the policy.
    # The port does not exist, so the event changes nothing.
    event = {
        'event': 'network.bind_port',
        'port_id': str(uuid.uuid4()),
        'mac_address': '02:00:00:00:00:00',
        'status': 'DOWN',
    }
    ironic.request(
        'POST', '/events', _NOTIFIER_VERSION, json={'events': [event]}
    )

"""The checks that try the services' own credentials."""

from collections.abc import Iterator
import uuid

from keystoneauth1 import exceptions as ks_exceptions
from keystoneauth1 import loading
from openstack import connection as sdk_connection
from oslo_config import cfg

from ironic_neutron_sync import client
from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.cli import ironic_api
from ironic_neutron_sync.cli import neutron_api
from ironic_neutron_sync.cli import verdicts

# The waiter gives up on a read after as long.
_TIMEOUT = 10.0
_NOTIFIER_VERSION = '1.54'

_Verdicts = Iterator[verdicts.Verdict]


def neutron(config: cfg.ConfigOpts) -> _Verdicts:
    try:
        connection = _connect(config, 'neutron', 'network')
        api = neutron_api.Neutron(connection, _timeout(config, 'neutron'))
        visible = api.shows_bindings()
    except failures.Failure as failure:
        yield verdicts.fail(str(failure), 'Correct [neutron] in ironic.conf.')
        return
    role = 'the user in [neutron] has the service or admin role.'
    if visible:
        yield verdicts.ok('Neutron answers, and shows the binding:* fields.')
    elif visible is None:
        yield verdicts.warn(
            'Neutron answers, but lists no port on which to try binding:*.',
            f'If the cloud does have ports, see that {role}',
        )
    else:
        yield verdicts.fail(
            'Neutron hides the binding:* fields, so no wait can pass.',
            f'See that {role}',
        )


def notifier(config: cfg.ConfigOpts) -> _Verdicts:
    if not config.ironic.enable_notifications:
        yield verdicts.warn(
            "Neutron's notifier is off, so waits are polled.",
            'Set [ironic]enable_notifications = true in neutron.conf.',
        )
        return
    remedy = 'Correct [ironic] in neutron.conf.'
    try:
        _post_event(_connect(config, 'ironic', 'baremetal'))
    except failures.Failure as failure:
        yield verdicts.fail(str(failure), remedy)
    except client.RequestFailed as exc:
        detail = str(failures.of_service('Ironic', exc))
        if ironic_api.forbidden(exc):
            detail = f"Neutron's notifier may not post events ({exc})."
            remedy = (
                'Give [ironic] in neutron.conf an admin with system_scope = '
                'all.'
            )
        yield verdicts.fail(detail, remedy)
    else:
        yield verdicts.ok("Neutron's notifier is on, and may post events.")


def _post_event(connection: sdk_connection.Connection) -> None:
    # Ironic validates before it authorises, so only a valid event tells. One
    # about a port that does not exist is stored nowhere and wakes no wait.
    event = {
        'event': 'network.bind_port',
        'port_id': str(uuid.uuid4()),
        'mac_address': '02:00:00:00:00:00',
        'status': 'DOWN',
    }
    ironic_api.Ironic(connection).request(
        'POST', '/events', _NOTIFIER_VERSION, json={'events': [event]}
    )


def _timeout(config: cfg.ConfigOpts, group: str) -> float:
    return float(min(config[group].timeout or _TIMEOUT, _TIMEOUT))


def _connect(
    config: cfg.ConfigOpts, group: str, service: str
) -> sdk_connection.Connection:
    try:
        auth = loading.load_auth_from_conf_options(config, group)
    except ks_exceptions.ClientException as exc:
        raise failures.Failure(
            f'The credentials are not usable: {failures.quote(exc)}'
        ) from None
    if auth is None and not config[group].endpoint_override:
        raise failures.Failure(f'[{group}]auth_type is not set.')
    session = loading.load_session_from_conf_options(
        config, group, auth=auth, timeout=_timeout(config, group)
    )
    return sdk_connection.Connection(
        session=session, oslo_conf=config, service_types=[service]
    )

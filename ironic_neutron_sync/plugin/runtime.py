"""What one conductor process shares between its waits.

Ironic forks or spawns after import, so all of it is made on first use.
"""

import functools
import threading
from typing import Any

from ironic.common import exception
from ironic.common import keystone
from ironic.common import rpc
from openstack import connection as sdk_connection
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync import client
from ironic_neutron_sync import conf
from ironic_neutron_sync import waiter as waiter_module
from ironic_neutron_sync.plugin import telemetry

LOG = log.getLogger(__name__)

_lock = threading.RLock()
_connection: sdk_connection.Connection | None = None
_waiter: waiter_module.Waiter | None = None
_settings: conf.Settings | None = None
_complaint = ''


def settings() -> conf.Settings:
    """The options in force; a bad value stops start-up but not a reload."""
    global _settings, _complaint
    try:
        _settings, _complaint = conf.load(cfg.CONF), ''
    except conf.BadSetting as exc:
        if _settings is None:
            raise
        if str(exc) != _complaint:
            _complaint = str(exc)
            LOG.error('Keeping the previous settings: %s', exc)
    return _settings


def settings_for(node: Any) -> conf.Settings:
    try:
        return settings().for_node(node.driver_info)
    except conf.BadSetting as exc:
        raise exception.InvalidParameterValue(str(exc)) from None


def manager() -> Any:
    """The conductor; None until it has started and once it has stopped."""
    return rpc.GLOBAL_MANAGER


def waiter() -> waiter_module.Waiter:
    global _waiter
    with _lock:
        if _waiter is None:
            _waiter = waiter_module.Waiter(
                _connect(), on_read_error=telemetry.read_failed
            )
        _waiter.poll_interval = settings().poll_interval
        return _waiter


@functools.lru_cache(maxsize=16)
def neutron(timeout: float) -> client.Client:
    """A client with Ironic's own credentials, never a user's."""
    with _lock:
        return client.Client(_connect(), timeout)


def _connect() -> sdk_connection.Connection:
    global _connection
    if _connection is None:
        auth = keystone.get_auth('neutron')
        _connection = sdk_connection.Connection(
            session=keystone.get_session('neutron', auth=auth),
            oslo_conf=cfg.CONF,
            service_types=['network'],
        )
    return _connection

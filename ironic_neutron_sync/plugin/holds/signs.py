"""Gather the facts of a boot: its signs, and the settings that apply to it.

None of this needs the node's lock, its BMC or Neutron.
"""

import contextlib
import datetime
import pathlib

from ironic.common import pxe_utils
from ironic.common import states
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync import script_sign
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin.compat import protocols

LOG = log.getLogger(__name__)

_BETWEEN_PROBES = 60.0
# Only these phases have a use for Ironic's callback timeout.
_CALLBACK_TIMEOUTS = {
    needs.Phase.PROVISIONING: 'deploy_callback_timeout',
    needs.Phase.TENANT: 'deploy_callback_timeout',
    needs.Phase.CLEANING: 'clean_callback_timeout',
    needs.Phase.RESCUING: 'rescue_callback_timeout',
}


def probe_if_due(conductor: process.Conductor) -> None:
    """On a thread of the plugin's, so that no operation waits for it."""

    def probe() -> None:
        fault = script_sign.probe(
            cfg.CONF.deploy.http_root,
            cfg.CONF.deploy.http_url,
            cfg.CONF.webserver_verify_ca,
        )
        if fault and fault != conductor.probe_fault:
            LOG.info('Boot scripts give no sign of a boot, as %s.', fault)
        conductor.probe_fault = fault

    if (now := conductor.clock.monotonic()) >= conductor.probe_due:
        conductor.probe_due = now + _BETWEEN_PROBES
        conductor.queue.add('probe', probe)


def arm(conductor: process.Conductor, task: protocols.Task) -> boots.Script:
    """Just before a power-on: make the node's script unread, if it can be."""
    if conductor.probe_fault == '' and has_script(task):
        with contextlib.suppress(OSError):
            script_sign.arm(_path(task.node.uuid))
            return boots.Script.UNREAD
    return boots.Script.UNKNOWN


def has_script(task: protocols.Task) -> bool:
    """Whether the node boots from a script under ``http_root``."""
    return bool(getattr(task.driver.boot, 'ipxe_enabled', False))


def script(
    conductor: process.Conductor, node_uuid: str, hold: holds.Hold
) -> tuple[boots.Script, datetime.datetime | None]:
    """The script's state, and when it was read."""
    boot = hold.current_boot
    if boot.script is not boots.Script.UNREAD:
        return boot.script, boot.read_at
    # Another conductor's script is not here to be looked at.
    if hold.owner != conductor.host:
        return boots.Script.UNKNOWN, None
    return _look(conductor, node_uuid)


def is_unread(conductor: process.Conductor, node_uuid: str) -> bool:
    """By the file alone, for a node that has no Hold."""
    return _look(conductor, node_uuid)[0] is boots.Script.UNREAD


def _look(
    conductor: process.Conductor, node_uuid: str
) -> tuple[boots.Script, datetime.datetime | None]:
    with contextlib.suppress(OSError):
        if read_at := script_sign.read_at(_path(node_uuid)):
            return boots.Script.READ, read_at
        if not conductor.probe_fault:
            return boots.Script.UNREAD, None
    return boots.Script.UNKNOWN, None


def gather(
    conductor: process.Conductor, node: protocols.NodeRow, hold: holds.Hold
) -> boots.BootFacts:
    boot, info = hold.current_boot, node.driver_internal_info
    settings = conductor.settings_for(node)
    state, read_at = script(conductor, node.uuid, hold)
    option = _CALLBACK_TIMEOUTS.get(hold.phase)
    enforced = settings.mode is holds.Mode.ENFORCE
    return boots.BootFacts(
        script=state,
        read_at=read_at,
        called=boots.agent_called(boot, info),
        called_at=boots.heartbeat_at(boot, info),
        timeout=settings.boot_timeout,
        retries=settings.boot_retries if enforced else 0,
        pxe_timeout=cfg.CONF.pxe.boot_retry_timeout or 0,
        callback_timeout=cfg.CONF.conductor[option] if option else 0,
        maintenance=node.maintenance,
        powered_off=node.power_state == states.POWER_OFF,
    )


def _path(node_uuid: str) -> pathlib.Path:
    path = pxe_utils.get_pxe_config_file_path(node_uuid, ipxe_enabled=True)
    return pathlib.Path(path)

"""Look often at the scripts of instances whose deploy waits for their boot.

An agent reports its own boot, but for an instance only the file tells. One job
looks at all of them, and takes no lock.
"""

from collections.abc import Callable, Collection
import contextlib
import functools
import math

from ironic.common import exception
from ironic.common import states
from ironic.conductor import task_manager

from ironic_neutron_sync.model import boot_summary
from ironic_neutron_sync.model import boots
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import signs

_INTERVAL = 0.5

_Wake = Callable[[process.Conductor, str, protocols.Context], object]


def watch(
    conductor: process.Conductor,
    node_uuid: str,
    script: process.ScriptWatch,
    wake: _Wake,
) -> None:
    """Call ``wake`` once the node's script is no longer unread."""
    conductor.scripts[node_uuid] = script
    _schedule(conductor, wake)


def keep_only(
    conductor: process.Conductor, attempts: Collection[str], before: float
) -> None:
    """Forget other boots, unless their watch began too late to be listed."""
    for node_uuid, script in list(conductor.scripts.items()):
        if script.hold.attempt in attempts or script.began >= before:
            continue
        if not script.detached:
            _forget(conductor, node_uuid, script)
        else:
            _record_if_ended(conductor, node_uuid, script)


def _schedule(conductor: process.Conductor, wake: _Wake) -> None:
    job = functools.partial(_look, conductor, wake)
    conductor.queue.add('lookout', job, _INTERVAL)


def _look(conductor: process.Conductor, wake: _Wake) -> None:
    if conductor.scripts and not conductor.stopping:
        _schedule(conductor, wake)
    for node_uuid, script in list(conductor.scripts.items()):
        state, _ = signs.script(conductor, node_uuid, script.hold)
        if state is boots.Script.UNREAD:
            continue
        if script.detached:
            _record_if_ended(conductor, node_uuid, script)
        else:
            _forget(conductor, node_uuid, script)
            wake(conductor, node_uuid, script.context)


def _forget(
    conductor: process.Conductor, node_uuid: str, script: process.ScriptWatch
) -> bool:
    with conductor.lock:
        if known := conductor.scripts.get(node_uuid) is script:
            del conductor.scripts[node_uuid]
        return known


def _record_if_ended(
    conductor: process.Conductor, node_uuid: str, script: process.ScriptWatch
) -> None:
    """In ``warn`` mode, record what ``enforce`` would have waited for."""
    hold, now = script.hold, conductor.clock.now()
    outcome = None
    with (
        contextlib.suppress(exception.NodeNotFound),
        task_manager.acquire(script.context, node_uuid, shared=True) as task,
    ):
        node = task.node
        facts = signs.gather(conductor, node, hold)
        silent = (now - hold.current_boot.began).total_seconds()
        meant_to_boot = not facts.powered_off and node.provision_state in (
            states.DEPLOYING,
            states.DEPLOYWAIT,
            states.ACTIVE,
        )
        if facts.script is boots.Script.READ:
            outcome = boot_summary.BootOutcome.BOOTED
        elif facts.script is boots.Script.UNREAD and meant_to_boot:
            if silent < (facts.timeout or facts.callback_timeout or math.inf):
                return
            outcome = boot_summary.BootOutcome.LOST
        if outcome and _forget(conductor, node_uuid, script):
            entry = boot_summary.summarize(hold, facts, outcome, now)
            telemetry.boot_ended(node, entry)
    _forget(conductor, node_uuid, script)

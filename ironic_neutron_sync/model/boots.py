"""Judge a boot by its two signs: when it is over, and when it is repeated.

The signs are that the node's own boot script was read, and that its agent
called. The script counts only where that sign is known to work; elsewhere it
is *unknown*, and nothing is done or delayed on its account.

========== =========================== ==============================
Kind       Over when                   May be repeated while
========== =========================== ==============================
Agent      The agent has called        It has not
Inspection The agent has called        The script is unread
Instance   The script is not unread    The script is unread
========== =========================== ==============================

A firmware update can make a self-test very long. So a boot is repeated only at
a time that the operator has chosen, or else, for a deploy, in place of the
failure that Ironic's callback timeout brings. The last try gets all of that
timeout.
"""

from collections.abc import Mapping
import dataclasses
import datetime

from ironic_neutron_sync.model import enums

#: Keys of ``driver_internal_info`` that Ironic writes for its agent.
TOKEN = 'agent_secret_token'
HEARTBEAT = 'agent_last_heartbeat'

_Time = datetime.datetime


class BootKind(enums.StrEnum):
    AGENT = 'agent'
    #: Its agent can work for long before it calls.
    INSPECTION = 'inspection'
    #: An instance that boots by script: a ramdisk, or from a volume.
    INSTANCE = 'instance'


class Script(enums.StrEnum):
    UNKNOWN = 'unknown'
    UNREAD = 'unread'
    READ = 'read'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Boot:
    """One power-on, as the Hold stores it."""

    kind: BootKind
    #: Just before the power-on.
    began: _Time
    #: Counts the operation's power-ons, and when the first of them began.
    number: int
    first: _Time
    #: As of the Hold's last save.
    script: Script
    read_at: _Time | None = None
    #: A token was made beforehand, so it is no sign of the agent. Ironic's
    #: API would mask a key with "token" in its name.
    pregenerated: bool = False
    #: Ironic's record of the last heartbeat before the power-on.
    heartbeat: str | None = None
    #: ``[pxe]boot_retry_timeout`` would apply to it in stock Ironic.
    pxe_retry: bool = False
    #: False once a repeat was found to be forbidden, or has been started.
    repeatable: bool = True
    #: Ironic's callback timeout has fired, and was put off once.
    overdue: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class BootFacts:
    """The signs as they are now, and the settings in force."""

    script: Script
    read_at: _Time | None = None
    called: bool = False
    #: Unknown if the agent has only fetched its token.
    called_at: _Time | None = None
    #: ``boot_timeout`` and ``boot_retries``. Only ``enforce`` has retries.
    timeout: float | None = None
    retries: int = 0
    #: Ironic's own options, where 0 is never.
    pxe_timeout: float = 0
    callback_timeout: float = 0
    maintenance: bool = False
    powered_off: bool = False
    #: The node must not be powered off, or its boot cannot be prepared again.
    #: Only a locked node is checked for that.
    forbidden: bool = False


def agent_called(boot: Boot, info: Mapping[str, object]) -> bool:
    """By the node's ``driver_internal_info``."""
    new_token = TOKEN in info and not boot.pregenerated
    return new_token or heartbeat_at(boot, info) is not None


def heartbeat_at(boot: Boot, info: Mapping[str, object]) -> _Time | None:
    """The agent's last heartbeat, if it came after the power-on."""
    if (stamp := info.get(HEARTBEAT)) in (None, boot.heartbeat):
        return None
    time = datetime.datetime.fromisoformat(str(stamp))
    return time.replace(tzinfo=datetime.timezone.utc)


def is_over(boot: Boot, facts: BootFacts) -> bool:
    if boot.kind is BootKind.INSTANCE:
        return facts.script is not Script.UNREAD
    return facts.called


def is_ours_to_repeat(boot: Boot, facts: BootFacts) -> bool:
    """If not, Ironic's own retry works as in stock."""
    return (
        facts.retries > 0
        and boot.repeatable
        and not (facts.maintenance or facts.powered_off)
        and not (facts.forbidden or facts.called)
        and (boot.kind is BootKind.AGENT or facts.script is Script.UNREAD)
    )


def repeat_at(boot: Boot, facts: BootFacts) -> _Time | None:
    """When the boot is to be repeated, if the signs stay as they are."""
    if not is_ours_to_repeat(boot, facts):
        return None
    stock = facts.pxe_timeout if boot.pxe_retry else 0
    seconds = facts.timeout or stock
    at = boot.began + datetime.timedelta(seconds=seconds) if seconds else None
    if boot.number <= facts.retries:
        return boot.began if boot.overdue else at
    if not (stock and at):
        return None
    # Stock Ironic counts no tries, but ends them at its callback timeout.
    limit = facts.callback_timeout
    in_time = not limit or (at - boot.first).total_seconds() < limit
    return at if in_time else None


def is_due(boot: Boot, facts: BootFacts, now: _Time) -> bool:
    at = repeat_at(boot, facts)
    return at is not None and at <= now


def with_signs(boot: Boot, facts: BootFacts) -> Boot:
    """What the Hold should store, so that the commands can show it."""
    return dataclasses.replace(
        boot,
        script=facts.script,
        read_at=facts.read_at,
        repeatable=boot.repeatable and not facts.forbidden,
    )

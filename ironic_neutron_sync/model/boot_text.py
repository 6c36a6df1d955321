"""Say how far a silent boot got, and where to look."""

from collections.abc import Iterable
import datetime

from ironic_neutron_sync.model import boots
from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import needs

_CHECK_LINK = (
    "Check the cable and that switch port, then DHCP and the node's console."
)
_CHECK_AGENT = (
    "Check the console, the kernel and ramdisk, and the route to Ironic's API."
)


def silence(
    boot: boots.Boot, bindings: Iterable[needs.Binding], now: datetime.datetime
) -> str:
    """For a boot that is not over."""
    again = f', for the {_ordinal(boot.number)} time' * (boot.number > 1)
    on = f'The node was powered on {span(now - boot.began)} ago{again}'
    link = _links(bindings)
    if boot.script is boots.Script.READ:
        return (
            f'{on}. It fetched its boot script, so its link, VLAN and DHCP '
            f'worked ({link}). Its agent has not called. {_CHECK_AGENT}'
        )
    if boot.script is boots.Script.UNREAD:
        return (
            f'{on}, and has never fetched its boot script. It boots over '
            f'{link}. {_CHECK_LINK}'
        )
    return (
        f'{on}, and its agent has not called. It is not known whether it '
        f'fetched its boot script. It boots over {link}. {_CHECK_LINK}'
    )


def advice(script: boots.Script) -> str:
    """Where to look if a boot that has got this far stays silent."""
    return _CHECK_AGENT if script is boots.Script.READ else _CHECK_LINK


def unfollowed(called: bool, bindings: Iterable[needs.Binding]) -> str:
    """For a silence that came after the boot, or after a step's reboot."""
    link = _links(bindings)
    if called:
        return (
            'The node booted and its agent called, but then fell silent. '
            f'Check its console, and that its link is still up ({link}).'
        )
    return (
        "No agent has called since the node's last power-on. It is not known "
        f'whether it fetched its boot script. It boots over {link}. '
        f'{_CHECK_LINK}'
    )


def span(time: datetime.timedelta) -> str:
    seconds = max(0.0, time.total_seconds())
    return f'{seconds:.0f} s' if seconds < 120 else f'{seconds // 60:.0f} min'


def _links(bindings: Iterable[needs.Binding]) -> str:
    labels = [explain.plain(binding.label, 160) for binding in bindings]
    return explain.listing(labels)


def _ordinal(number: int) -> str:
    teen = number % 100 in (11, 12, 13)
    suffix = {1: 'st', 2: 'nd', 3: 'rd'}.get(0 if teen else number % 10, 'th')
    return f'{number}{suffix}'

"""The Ironic releases that the plugin knows, and what differs between them."""

import dataclasses
import functools
import importlib.metadata
import re


@dataclasses.dataclass(frozen=True, kw_only=True)
class Quirks:
    """What differs between Ironic releases. The defaults are the newest's."""

    #: The OpenStack release that it belongs to, or leads up to.
    series: str
    #: It has ``[api]middleware``, and so can pass on Neutron's events.
    middleware: bool = True
    #: A boot port's profile names the NIC's physical network.
    physnet_in_profile: bool = True
    #: A boot port's profile repeats the VTEP keys of an OVN link.
    vtep_in_profile: bool = False
    #: It runs under eventlet, and keeps no ``Event`` for a stop or a drain.
    eventlet: bool = False
    #: The package of its commands.
    commands: str = 'ironic.command'
    #: It has ``[neutron]fail_on_port_binding_failure``, and a wait of its own.
    stock_waits: bool = True
    #: With virtual media every NIC gets a boot port, whatever its PXE flag.
    all_ports_without_pxe: bool = True
    #: The module that sends its metrics.
    metrics: str = 'ironic.common.metrics_utils'
    #: Nodes have ``disable_power_off``.
    disable_power_off: bool = True
    #: The method with which the ``agent`` inspect interface powers a node on.
    inspection_power_on: str = '_power_on_or_reboot'
    #: It has ``ironic.common.async_steps``, at every patch level.
    async_steps: bool = True


_older = dataclasses.replace

#: By major version. Each is given by how it differs from the next.
SUPPORTED = {39: Quirks(series='2026.2')}
SUPPORTED[38] = SUPPORTED[37] = SUPPORTED[36] = SUPPORTED[39]
SUPPORTED[35] = _older(SUPPORTED[36], series='2026.1')
SUPPORTED[34] = _older(SUPPORTED[35], middleware=False)
SUPPORTED[33] = _older(SUPPORTED[34], vtep_in_profile=True)
SUPPORTED[32] = _older(
    SUPPORTED[33], series='2025.2', physnet_in_profile=False
)
SUPPORTED[31] = SUPPORTED[30] = _older(SUPPORTED[32], eventlet=True)
SUPPORTED[29] = SUPPORTED[28] = _older(
    SUPPORTED[30],
    series='2025.1',
    commands='ironic.cmd',
    stock_waits=False,
    all_ports_without_pxe=False,
)
SUPPORTED[27] = _older(SUPPORTED[28], metrics='ironic_lib.metrics_utils')
SUPPORTED[26] = SUPPORTED[25] = _older(
    SUPPORTED[27],
    series='2024.2',
    disable_power_off=False,
    inspection_power_on='_start_managed_inspection',
)
SUPPORTED[24] = _older(SUPPORTED[25], series='2024.1', async_steps=False)

_OLDEST = (24, 1)


class UnsupportedIronic(RuntimeError):
    """The installed Ironic is not one that the plugin can be trusted on."""


@functools.cache
def version() -> str:
    """That of the Ironic in this process, even after an upgrade on disk."""
    return importlib.metadata.version('ironic')


def installed() -> Quirks:
    """The installed Ironic's quirks, if it is not too old."""
    return quirks_of(version())


def quirks_of(ironic_version: str) -> Quirks:
    """A release that is newer than the table is taken to be as the newest."""
    numbers = _numbers(ironic_version)
    if numbers < _OLDEST:
        raise UnsupportedIronic(
            'ironic-neutron-sync needs Ironic 24.1 (2024.1) or later, not '
            f'{ironic_version}. Upgrade Ironic, or take the plugin out of '
            'enabled_network_interfaces.'
        )
    return SUPPORTED[min(numbers[0], max(SUPPORTED))]


def untested() -> str | None:
    """A warning, if the installed Ironic is newer than the table."""
    newest = max(SUPPORTED)
    if _numbers(version())[:1] <= (newest,):
        return None
    return (
        f'Ironic {version()} is newer than {newest} '
        f'({SUPPORTED[newest].series}), the last that this release of '
        'ironic-neutron-sync was tested with. It has every seam that the '
        'plugin needs.'
    )


def _numbers(ironic_version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r'\d+', ironic_version)[:2]))

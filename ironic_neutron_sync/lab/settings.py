"""What can differ from one lab to the next."""

from collections.abc import Mapping
import dataclasses
import os
import pathlib
import sys

Options = Mapping[str, Mapping[str, object]]

BOOT_NETWORKS = (
    'provisioning',
    'cleaning',
    'inspection',
    'rescuing',
    'servicing',
)
NETWORKS = (*BOOT_NETWORKS, 'tenant')
PHYSICAL_NETWORK = 'physnet1'

#: Turns off Ironic's 5 s between two commands to one BMC, which a simulated
#: BMC does not need. Ironic divides by the option, so it cannot be 0.
UNPACED: Options = {'ipmi': {'min_command_interval': -1}}


def merged(*layers: Options) -> dict[str, dict[str, object]]:
    """Options in layers, the last of which wins."""
    result: dict[str, dict[str, object]] = {}
    for layer in layers:
        for section, options in layer.items():
            result.setdefault(section, {}).update(options)
    return result


def switch_name(index: int) -> str:
    return f'leaf-{index + 1}'


def _python(variable: str) -> str:
    return os.environ.get(variable) or sys.executable


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabSettings:
    #: Enable neutron-sync, flat-sync and the events middleware.
    plugin: bool = True
    #: Enable Neutron's own Ironic notifier.
    notifier: bool = True
    #: Laid over ironic.conf and neutron.conf. None removes an option.
    ironic: Options = dataclasses.field(default_factory=dict)
    neutron: Options = dataclasses.field(default_factory=dict)
    ironic_python: str = dataclasses.field(
        default_factory=lambda: _python('LAB_IRONIC_PYTHON')
    )
    neutron_python: str = dataclasses.field(
        default_factory=lambda: _python('LAB_NEUTRON_PYTHON')
    )
    #: Seconds that a switch takes over a port, unless told otherwise.
    switch_delay: float = 0.0
    #: Kept afterwards. The default is a temporary directory, which is kept
    #: only if a LabError, which points into it, ends the lab.
    directory: pathlib.Path | None = None

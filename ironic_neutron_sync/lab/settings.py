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


def _python(variable: str) -> str:
    return os.environ.get(variable) or sys.executable


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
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
    #: If not 0, networking-generic-switch replaces the lab's switch, with
    #: this many fake devices. A node's NICs are spread over them.
    generic_switches: int = 0
    #: If not 0, Ironic is an API process and this many conductors, over
    #: JSON-RPC or, if there is one, RabbitMQ.
    conductors: int = 0
    #: Put Keystone in front of both APIs.
    keystone: bool = False
    #: Seconds until a Keystone token expires.
    token_life: int = 3600
    #: Keep every database in a private MariaDB instead of SQLite.
    mariadb: bool = False
    #: Run a private RabbitMQ, for Neutron's agents and a cluster's RPC.
    rabbitmq: bool = False
    #: Kept afterwards. The default is a temporary directory, which is kept
    #: only if a LabError, which points into it, ends the lab.
    directory: pathlib.Path | None = None

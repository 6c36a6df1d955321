"""Ironic as it runs in production: an API and conductors, each a process."""

import dataclasses

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.hardware import nodes
from ironic_neutron_sync.lab.services import ini
from ironic_neutron_sync.lab.services import ironic_service
from ironic_neutron_sync.lab.services import process

#: The conductor group of those without the plugin. Ironic requires that the
#: conductors of one group enable the same interfaces.
STOCK_GROUP = 'stock'

_STOCK: settings.Options = {
    'DEFAULT': {
        'enabled_network_interfaces': 'neutron,flat,noop',
        'default_network_interface': 'neutron',
    },
    'conductor': {'conductor_group': STOCK_GROUP},
}


# Ironic's defaults take minutes to notice that a conductor is gone.
_WATCHFUL: settings.Options = {
    'DEFAULT': {'hash_ring_reset_interval': 2},
    'conductor': {
        'heartbeat_interval': 1,
        'heartbeat_timeout': 10,
        'check_provision_state_interval': 3,
    },
}


@dataclasses.dataclass(frozen=True)
class Conductor:
    #: As Ironic's API, reservations and node history name it.
    host: str
    service: process.Service
    #: What this conductor lays over the lab's ironic.conf.
    conf: ini.ConfigFile


class Cluster(labs.Component):
    def __init__(self, size: int, rpc_transport: str) -> None:
        self.conductors: list[Conductor] = []
        self._size = size
        self._rpc_transport = rpc_transport

    def prepare(self, lab: labs.Lab) -> None:
        lab.separate_conductors = True
        self._lab = lab
        self._site = lab.site

    def ironic_options(self) -> settings.Options:
        rpc: settings.Options = {
            'DEFAULT': {'rpc_transport': self._rpc_transport},
            'json_rpc': {'auth_strategy': 'noauth', 'port': None},
        }
        return settings.merged(_WATCHFUL, rpc)

    def start(self, lab: labs.Lab) -> None:
        for _ in range(self._size):
            self.add(start=False).service.start(wait=False)

    def await_ready(self) -> None:
        for conductor in self.conductors:
            conductor.service.start()

    def add(self, *, plugin: bool = True, start: bool = True) -> Conductor:
        name = f'conductor-{len(self.conductors) + 1}'
        host = self._address(name)
        conf = ini.ConfigFile(
            self._site.root / f'{name}.conf',
            {'DEFAULT': {'host': host}, 'json_rpc': {'host_ip': host}},
            ironic_service.paths(self._site, name),
            {} if plugin else _STOCK,
        )
        service: process.Service = self._site.service(
            name,
            *ironic_service.command(
                self._lab.settings.ironic_python,
                'conductor',
                self._lab.ironic_conf.path,
            ),
            '--config-file',
            conf.path,
            # After a kill -9 the database still lists it as alive.
            ready=lambda: 'Created RPC server' in service.output(),
        )
        self.conductors.append(conductor := Conductor(host, service, conf))
        if start:
            service.start()
        return conductor

    def owner(self, node: object) -> Conductor:
        """The conductor that the API's hash ring now names for a node."""
        path = f'/nodes/{node}?fields=conductor'
        host = nodes.call(self._lab.cloud, 'GET', path)['conductor']
        return next(each for each in self.conductors if each.host == host)

    def alive(self) -> set[str]:
        """The hosts whose heartbeat Ironic counts as recent."""
        listed = nodes.call(self._lab.cloud, 'GET', '/conductors')[
            'conductors'
        ]
        return {each['hostname'] for each in listed if each['alive']}

    def freeze(self, conductor: Conductor) -> None:
        """Suspend a conductor, but not with the whole database locked."""
        with self._lab.database.no_writer('ironic'):
            conductor.service.freeze()

    def _address(self, name: str) -> str:
        # On any but the default JSON-RPC port, Ironic registers as host:port
        # yet locks nodes as host, and so never frees a dead conductor's
        # locks. So each has a loopback address, made unique by a port that
        # the lab holds.
        high, low = divmod(self._site.port(name), 256)
        return f'127.{high}.{low}.1'

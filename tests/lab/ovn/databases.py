"""One ovsdb-server with one database."""

import pathlib
import socket

from ironic_neutron_sync.lab.services import site
from tests.lab import programs
from tests.lab.ovn import namespaces

NORTH = '/usr/share/ovn/ovn-nb.ovsschema'
SOUTH = '/usr/share/ovn/ovn-sb.ovsschema'
SWITCH = '/usr/share/openvswitch/vswitch.ovsschema'


def private(directory: pathlib.Path) -> dict[str, str]:
    """The environment that keeps a daemon out of the system's directories."""
    return {
        f'{project}_{kind}DIR': str(directory)
        for project in ('OVS', 'OVN')
        for kind in ('RUN', 'LOG', 'DB', 'SYSCONF')
    }


def tool(*arguments: object) -> None:
    program = programs.find('ovsdb-tool', 'openvswitch-switch')
    namespaces.run(program, *arguments)


class Database:
    """Served on a Unix socket, which reaches into every namespace.

    With no schema, the caller makes the file.
    """

    def __init__(
        self, where: site.Site, name: str, schema: str | None, *options: str
    ) -> None:
        self.directory = where.directory(f'ovn/{name}')
        self.file = self.directory / 'db'
        self.socket = self.directory / 'db.sock'
        self.address = f'unix:{self.socket}'
        if schema:
            tool('create', self.file, schema)
        self.service = where.service(
            f'ovsdb-{name}',
            programs.find('ovsdb-server', 'openvswitch-switch'),
            self.file,
            f'--remote=p{self.address}',
            f'--unixctl={self.directory / "control"}',
            *options,
            ready=self._listens,
            **private(self.directory),
        )

    def control(self, *command: str) -> str:
        target = self.directory / 'control'
        return namespaces.run('ovs-appctl', '-t', target, *command)

    def listen_read_only(self) -> str:
        """Add an address that refuses writes, until the server ends."""
        address = f'unix:{self.directory / "read-only.sock"}'
        # Only the southbound schema can describe such a listener, but that
        # then applies to each database of the server.
        tool('create', self.directory / 'listeners', SOUTH)
        self.control('ovsdb-server/add-db', str(self.directory / 'listeners'))
        namespaces.run(
            *('ovn-sbctl', f'--db={self.address}'),
            *('set-connection', 'read-only', f'p{address}'),
        )
        column = 'db:OVN_Southbound,SB_Global,connections'
        self.control('ovsdb-server/add-remote', column)
        return address

    def _listens(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

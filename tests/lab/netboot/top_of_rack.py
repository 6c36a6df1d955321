"""A switch of Open vSwitch, which networking-generic-switch reaches by SSH.

Its network namespace has no address, so a guest gets only the packets that the
switch forwards.
"""

from collections.abc import Iterator
import contextlib
import json
import pathlib

from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.services import site
from tests.lab import programs
from tests.lab.ovn import databases
from tests.lab.ovn import namespaces

NAME = settings.switch_name(0)

_BRIDGE = 'rack'


class TopOfRack:
    def __init__(self, where: site.Site, name: str = NAME) -> None:
        self.name = name
        self._site = where
        self._ssh_port = where.port(f'{name}-sshd')
        self._database = databases.Database(where, name, databases.SWITCH)
        self._files = self._database.directory
        self._key = self._files / 'key'
        #: The process whose network namespace holds the switch's ports.
        self.pid = namespaces.create(where, name)
        self._start_open_vswitch()
        self._start_sshd()

    def device_options(self, **more: object) -> settings.Options:
        device = {
            'device_type': 'netmiko_ovs_linux',
            'ip': site.HOST,
            'port': self._ssh_port,
            # Under another name with uid 0, netmiko logs out and times out.
            'username': 'root',
            'key_file': self._key,
            'ngs_fake_sleep_min_s': None,
            'ngs_fake_sleep_max_s': None,
        }
        return {f'genericswitch:{self.name}': device | more}

    def add_port(self, name: str, vlan: int | None = None) -> None:
        """Switch an interface of this namespace; with no VLAN, as a trunk."""
        namespaces.ip(self.pid, 'link', 'set', name, 'up')
        tag = [f'tag={vlan}'] if vlan else []
        self._vsctl('add-port', _BRIDGE, name, *tag)

    def add_tap(self, name: str) -> None:
        namespaces.ip(self.pid, 'tuntap', 'add', name, 'mode', 'tap')
        self.add_port(name)

    def add_cableless_port(self, name: str) -> None:
        """Add a port that has a VLAN tag like any other, but no traffic."""
        # A patch port needs no device, so its name may have a slash.
        self._vsctl(
            *('add-port', _BRIDGE, name, '--', 'set', 'interface', name),
            *('type=patch', 'options:peer=nothing'),
        )

    def cable(self, name: str, pid: int, vlan: int) -> None:
        """Add a port whose other end, of the same name, is at a process."""
        peer = ('peer', 'name', name, 'netns', pid)
        namespaces.ip(self.pid, 'link', 'add', name, 'type', 'veth', *peer)
        # A userspace switch would forward packets without their checksums.
        offload = ('ethtool', '--offload', name, 'tx', 'off')
        namespaces.run(*namespaces.inside(pid), *offload)
        namespaces.ip(pid, 'link', 'set', name, 'up')
        self.add_port(name, vlan)

    def vlan(self, name: str) -> int | None:
        return json.loads(self._vsctl('get', 'port', name, 'tag')) or None

    def changes(self, name: str) -> list[tuple[float, int | None]]:
        """The time and the new tag of each change of a port's VLAN.

        The database's file is a log of its transactions, each with its time.
        """
        row = self._vsctl('get', 'port', name, '_uuid')
        *lines, _unfinished = self._database.file.read_text().split('\n')
        found = []
        for done in (json.loads(x) for x in lines if x.startswith('{')):
            if tag := done.get('Port', {}).get(row, {}).get('tag'):
                vlan = tag if isinstance(tag, int) else None
                found.append((done['_date'] / 1000, vlan))
        return found

    def forget_vlan(self, name: str) -> None:
        self._vsctl('clear', 'port', name, 'tag', 'vlan_mode')

    @contextlib.contextmanager
    def away(self) -> Iterator[None]:
        """Refuse SSH. The ports keep their VLANs."""
        self._sshd.kill()
        try:
            yield
        finally:
            self._sshd.start()

    def _vsctl(self, *arguments: str) -> str:
        database = f'--db={self._database.address}'
        return namespaces.run('ovs-vsctl', database, *arguments)

    def _start_open_vswitch(self) -> None:
        self._database.service.start()
        self._site.service(
            self.name,
            *namespaces.inside(self.pid),
            programs.find('ovs-vswitchd', 'openvswitch-switch'),
            *(self._database.address, '--disable-system'),
            **databases.private(self._files),
        ).start()
        self._vsctl(
            *('init', '--', 'add-br', _BRIDGE),
            *('--', 'set', 'bridge', _BRIDGE, 'datapath_type=netdev'),
        )

    def _start_sshd(self) -> None:
        server = programs.find('sshd', 'openssh-server')
        namespaces.run(
            'ssh-keygen', '-q', '-t', 'ed25519', '-N', '', '-f', self._key
        )
        self._sshd = self._site.service(
            f'{self.name}-sshd',
            *(server, '-D', '-e', '-f', self._sshd_config()),
            ready=lambda: site.listens(self._ssh_port),
        )
        self._sshd.start()

    def _sshd_config(self) -> pathlib.Path:
        options = {
            'ListenAddress': f'{site.HOST}:{self._ssh_port}',
            'HostKey': self._key,
            'AuthorizedKeysFile': f'{self._key}.pub',
            'AuthenticationMethods': 'publickey',
            'MaxStartups': 100,
            'StrictModes': 'no',
            'PidFile': 'none',
            # Nothing is read from root's home, or written there.
            'PermitUserRC': 'no',
            'SetEnv': f'HOME={self._files} OVS_RUNDIR={self._files}',
            'ForceCommand': '/bin/sh',
        }
        path = self._files / 'sshd_config'
        path.write_text(''.join(f'{k} {v}\n' for k, v in options.items()))
        return path

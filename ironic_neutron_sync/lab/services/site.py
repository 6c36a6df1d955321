"""The lab's directory, its loopback ports and the processes run there."""

from collections.abc import Callable
import contextlib
import os
import pathlib
import shutil
import socket
import urllib.parse

import requests

from ironic_neutron_sync.lab.services import process

HOST = '127.0.0.1'

_SOURCE = pathlib.Path(__file__).parent
_ENTRY_POINTS = """\
[neutron.ml2.mechanism_drivers]
lab-recorder = ironic_neutron_sync.lab.in_neutron.recorder:Recorder
lab-switch = ironic_neutron_sync.lab.in_neutron.driver:SwitchDriver
[sqlalchemy.dialects]
lab.file = sqlalchemy.dialects.sqlite.pysqlite:dialect
[sqlalchemy.plugins]
lab = lab_sqlite:Plugin
"""


class Site:
    """Everything made here is undone when the stack closes."""

    def __init__(self, root: pathlib.Path, stack: contextlib.ExitStack):
        self.root = root
        self.services: dict[str, process.Service] = {}
        self._stack = stack
        self._urls: dict[str, str] = {}
        self.logs = self.directory('logs')
        self._install()

    def directory(self, name: str) -> pathlib.Path:
        path = self.root / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def url(self, name: str) -> str:
        """The address reserved for a name, the same for the lab's life."""
        if name not in self._urls:
            # Reserve the port by binding it without listening. Other labs then
            # cannot get it, but a server that sets SO_REUSEADDR can.
            holder = self._stack.enter_context(socket.socket())
            holder.bind((HOST, 0))
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._urls[name] = f'http://{HOST}:{holder.getsockname()[1]}'
        return self._urls[name]

    def port(self, name: str) -> int:
        return urllib.parse.urlsplit(self.url(name)).port or 0

    def service(
        self,
        name: str,
        *command: str | pathlib.Path,
        ready: Callable[[], bool] = lambda: True,
        **env: str,
    ) -> process.Service:
        """Define a service without starting it."""
        self.services[name] = service = process.Service(
            name,
            command,
            log=self.logs / f'{name}.log',
            env=self._environment() | env,
            ready=ready,
        )
        self._stack.callback(service.kill)
        return service

    def add_entry_points(self, package: str, listing: str) -> None:
        """Make the services find entry points, as if a package had them."""
        info = self.directory(f'python/{package}-0.dist-info')
        (info / 'METADATA').write_text(f'Name: {package}\nVersion: 0\n')
        (info / 'entry_points.txt').write_text(listing)

    def on_exit(self, undo: Callable[[], object]) -> None:
        self._stack.callback(undo)

    def check(self) -> None:
        for service in list(self.services.values()):
            service.check()

    def _environment(self) -> dict[str, str]:
        # The user's own cloud and proxies must not leak into the lab.
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith('OS_')
            and not name.lower().endswith('_proxy')
        }
        for name, first in (('PATH', 'bin'), ('PYTHONPATH', 'python')):
            paths = (str(self.root / first), env.get(name))
            env[name] = os.pathsep.join(filter(None, paths))
        return env | {
            'LAB_DIRECTORY': str(self.root),
            'PYTHONUNBUFFERED': '1',
            'TMPDIR': str(self.directory('tmp')),
        }

    def _install(self) -> None:
        self.add_entry_points('lab', _ENTRY_POINTS)
        # A copy, so that a stock Ironic need not have this package.
        shutil.copy(
            _SOURCE / 'sqlite_plugin.py', self.root / 'python/lab_sqlite.py'
        )
        ipmitool = self.directory('bin') / 'ipmitool'
        shutil.copy(_SOURCE.parent / 'hardware' / 'ipmitool.sh', ipmitool)
        ipmitool.chmod(0o755)


def own_root() -> pathlib.Path:
    """The lab's directory, for code that runs in one of its services."""
    return pathlib.Path(os.environ['LAB_DIRECTORY'])


def http_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    return session


def answers(url: str) -> bool:
    with http_session() as session:
        try:
            session.get(url, timeout=5)
        except requests.RequestException:
            return False
    return True


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0

"""Network namespaces that end with the lab, and the switch between them."""

import itertools
import pathlib
import subprocess

from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.lab.services import site
from tests.lab import programs


def run(*command: object) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    if done.returncode:
        raise waiting.LabError(f'{" ".join(words)} failed: {done.stderr}')
    return done.stdout.strip()


def inside(pid: int) -> tuple[str, ...]:
    """What to put before a command to run it in a process's namespace."""
    return 'nsenter', f'--net=/proc/{pid}/ns/net'


def ip(pid: int, *arguments: object) -> None:
    run(*inside(pid), programs.find('ip', 'iproute2'), *arguments)


def create(where: site.Site, name: str) -> int:
    """Return the id of the process that keeps a new namespace alive."""
    ours = pathlib.Path('/proc/self/ns/net').readlink()
    holder = where.service(
        f'{name}-namespace',
        *('unshare', '--net', 'sleep', 'infinity'),
        ready=lambda: (
            pathlib.Path(f'/proc/{holder.pid}/ns/net').readlink() != ours
        ),
    )
    holder.start()
    return holder.pid


class PhysicalSwitch:
    """A Linux bridge on which every port is a trunk for every VLAN."""

    def __init__(self, where: site.Site) -> None:
        self.pid = create(where, 'ovn-switch')
        self._numbers = itertools.count(1)
        ip(self.pid, 'link', 'add', 'switch', 'up', 'type', 'bridge')

    def cable(self, pid: int, interface: str) -> None:
        """Give the namespace of a process an interface on this switch."""
        port = f'port{next(self._numbers)}'
        peer = ('peer', 'name', interface, 'netns', pid)
        ip(self.pid, 'link', 'add', port, 'type', 'veth', *peer)
        ip(self.pid, 'link', 'set', port, 'master', 'switch', 'up')
        ip(pid, 'link', 'set', interface, 'up')

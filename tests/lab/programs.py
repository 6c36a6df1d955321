"""Finding the programs that pip cannot install."""

import os
import shutil

from ironic_neutron_sync.lab import waiting

_DAEMONS = ('/usr/sbin', '/sbin')


def find(name: str, package: str) -> str:
    """The path of a program, which the Debian package provides."""
    path = os.pathsep.join([*os.get_exec_path(), *_DAEMONS])
    if found := shutil.which(name, path=path):
        return found
    raise waiting.LabError(
        f'This lab needs {name}, which is not installed. On Debian: '
        f'apt-get install --no-install-recommends {package}'
    )

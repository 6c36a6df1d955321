"""The hardware and the software that a run was made on."""

import importlib.metadata
import os
import pathlib
import platform
import re

import psutil

_PACKAGES = (
    'ironic-neutron-sync',
    'ironic',
    'neutron',
    'networking-generic-switch',
    'openstacksdk',
)


def describe() -> dict[str, object]:
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {
        'hardware': {
            'processor': _processor(),
            'cores': len(os.sched_getaffinity(0)),
            'memory_bytes': psutil.virtual_memory().total,
            'system': platform.platform(),
            'load_before': os.getloadavg()[0],
        },
        'versions': {'python': platform.python_version(), **versions},
    }


def _processor() -> str:
    cpus = pathlib.Path('/proc/cpuinfo').read_text()
    model = re.search(r'^model name\s*: (.*)$', cpus, re.MULTILINE)
    return model[1] if model else platform.machine()

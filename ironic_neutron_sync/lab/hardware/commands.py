"""What the simulated ramdisk answers. No command does any work."""

from collections.abc import Mapping, Sequence
from typing import Any

#: A step that always fails, and runs only when it is asked for.
FAILING_STEP = 'lab_fail'

_PRIORITIES = {
    'deploy': {'write_image': 0, 'lab_in_band': 70},
    'clean': {'erase_devices_metadata': 99},
    'service': {'lab_service': 0},
}


def run(name: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """The finished command, as ironic-python-agent would report it."""
    extension, _, command = name.partition('.')
    result: dict[str, Any] = {}
    if command == f'get_{extension}_steps':
        result = {
            f'{extension}_steps': {'Lab': _steps(extension)},
            'hardware_manager_version': {'Lab': '1'},
        }
    elif command == f'execute_{extension}_step':
        result = {f'{extension}_step': params['step']}
    failed = step_name(params) == FAILING_STEP
    return {
        'command_name': command,
        'command_status': 'FAILED' if failed else 'SUCCEEDED',
        'command_result': result,
        'command_error': {'message': 'Failed as asked'} if failed else None,
    }


def step_name(params: Mapping[str, Any]) -> str | None:
    return str(params['step']['step']) if 'step' in params else None


def _steps(kind: str) -> list[dict[str, Any]]:
    return [
        {
            'interface': 'deploy',
            'step': step,
            'priority': priority,
            'abortable': True,
            'reboot_requested': False,
        }
        for step, priority in (_PRIORITIES[kind] | {FAILING_STEP: 0}).items()
    ]


def inventory(macs: Sequence[str]) -> dict[str, Any]:
    return {
        'interfaces': [
            {
                'name': f'eth{index}',
                'mac_address': mac,
                'ipv4_address': f'192.0.2.{index % 250 + 1}',
            }
            for index, mac in enumerate(macs)
        ],
        'boot': {'current_boot_mode': 'uefi'},
        'cpu': {'architecture': 'x86_64', 'count': 4},
        'memory': {'physical_mb': 8192},
        'disks': [{'name': '/dev/sda', 'size': 100 * 2**30}],
    }

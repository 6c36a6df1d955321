"""What the tier needs of this machine."""

import os
import pathlib

from ironic_neutron_sync.lab import waiting
from tests.lab import programs

#: Where .ci/install-guest-kernel puts the guests' kernel and its modules.
KERNEL = pathlib.Path('/usr/local/share/ironic-neutron-sync-guest')

# Each Debian package, with a program or a file that shows it to be there.
_PACKAGES = {
    'busybox-static': 'busybox',
    'ethtool': 'ethtool',
    'ipmitool': 'ipmitool',
    'ipxe-qemu': '/usr/lib/ipxe/qemu/efi-virtio.rom',
    'openssh-client': 'ssh-keygen',
    'openssh-server': 'sshd',
    'openvswitch-switch': 'ovs-vswitchd',
    'qemu-system-x86': 'qemu-system-x86_64',
}
# Only a dynamically linked program names its loader. A guest has none.
_LOADER = b'/ld-linux'


def check() -> None:
    """Raise a LabError that names all that the guests lack here."""
    advice = []
    if 'LAB_CONTAINED' not in os.environ:
        advice.append('Start it with "./run netboot", as root.')
    if missing := [name for name in _PACKAGES if not _installed(name)]:
        advice.append(
            'Run "apt-get install --no-install-recommends '
            f'{" ".join(missing)}".'
        )
    if not (KERNEL / 'vmlinuz').exists():
        advice.append('Run ".ci/install-guest-kernel".')
    if not os.path.exists('/dev/net/tun'):
        advice.append('Provide /dev/net/tun.')
    if advice:
        raise waiting.LabError(
            f'The netboot tier cannot start. {" ".join(advice)}'
        )


def _installed(package: str) -> bool:
    sign = _PACKAGES[package]
    if os.path.isabs(sign):
        return os.path.exists(sign)
    try:
        program = pathlib.Path(programs.find(sign, package))
    except waiting.LabError:
        return False
    return sign != 'busybox' or _LOADER not in program.read_bytes()

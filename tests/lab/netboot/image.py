"""The kernel and the initramfs that a guest boots."""

import pathlib
import shutil
import subprocess
import uuid

from ironic_neutron_sync.lab.services import ironic_service
from ironic_neutron_sync.lab.services import site
from tests.lab import programs
from tests.lab.netboot import gateway
from tests.lab.netboot import needs

# In the order of loading.
_MODULES = (
    'virtio_ring',
    'virtio',
    'virtio_pci_legacy_dev',
    'virtio_pci_modern_dev',
    'virtio_pci',
    'failover',
    'net_failover',
    'virtio_net',
)


def build(where: site.Site) -> dict[str, str]:
    """Return the URLs from which Ironic fetches kernel and ramdisk."""
    served = where.directory('http')
    shutil.copy(needs.KERNEL / 'vmlinuz', served / 'kernel')
    (served / 'ramdisk').write_bytes(_initramfs(where.directory('initramfs')))
    return {part: _cached(where, part) for part in ('kernel', 'ramdisk')}


def _cached(where: site.Site, name: str) -> str:
    """Put a served file in Ironic's cache, and return its URL.

    The clean-up after one download can fail if it meets another.
    """
    url = f'{where.url("agents")}/{name}'
    cache = ironic_service.paths(where)['pxe']['tftp_master_path']
    cache.mkdir(exist_ok=True)
    entry = cache / str(uuid.uuid5(uuid.NAMESPACE_URL, url))
    shutil.copy(where.directory('http') / name, entry)
    return url


def _initramfs(tree: pathlib.Path) -> bytes:
    busybox = programs.find('busybox', 'busybox-static')
    for folder in ('bin', 'modules'):
        (tree / folder).mkdir()
    shutil.copy(busybox, tree / 'bin')
    shutil.copy(pathlib.Path(__file__).with_name('init.sh'), tree / 'init')
    (tree / 'init').chmod(0o755)
    (tree / 'report-url').write_text(gateway.URL + gateway.REPORT)
    for place, name in enumerate(_MODULES):
        shutil.copy(
            needs.KERNEL / f'{name}.ko', tree / f'modules/{place}-{name}'
        )
    files = sorted(str(each.relative_to(tree)) for each in tree.rglob('*'))
    return subprocess.check_output(
        [busybox, 'cpio', '-o', '-H', 'newc'],
        input='\n'.join(files).encode(),
        cwd=tree,
    )

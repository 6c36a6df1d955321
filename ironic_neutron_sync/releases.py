"""The Ironic releases that the plugin is tested against."""

import importlib.metadata

SUPPORTED = {32: '2025.2', 35: '2026.1', 39: '2026.2'}
#: The first release with ``[api]middleware``.
FIRST_WITH_MIDDLEWARE = 35


class UnsupportedIronic(RuntimeError):
    """The installed Ironic is not one that the plugin can be trusted on."""


def installed() -> int:
    """The installed Ironic's major version, if it is supported."""
    version = importlib.metadata.version('ironic')
    major = int(version.partition('.')[0])
    if major not in SUPPORTED:
        known = ', '.join(f'{n} ({name})' for n, name in SUPPORTED.items())
        raise UnsupportedIronic(
            f'ironic-neutron-sync supports Ironic {known}, not {version}. '
            'Install a release of it that supports this Ironic, or take it '
            'out of enabled_network_interfaces and [api]middleware.'
        )
    return major

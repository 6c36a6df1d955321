"""Everything that imports Ironic. Only ``api`` is for other programs."""

from ironic_neutron_sync.plugin.compat import inventory

# Before an import from an unknown Ironic can fail with a vaguer message.
inventory.verify()

"""Everything that imports Ironic. Only ``api`` is for other programs."""

from ironic_neutron_sync.plugin.compat import inventory

# Check Ironic first, before an import can fail with a vaguer message.
inventory.verify()

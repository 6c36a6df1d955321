"""HTTP to Neutron."""

"""Ironic and Neutron, as the commands reach them."""

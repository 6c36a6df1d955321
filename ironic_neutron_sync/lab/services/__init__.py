"""Configuring and running Ironic and Neutron in the lab's directory."""

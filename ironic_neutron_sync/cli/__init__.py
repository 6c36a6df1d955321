"""The ``ironic-neutron-sync`` command; one subcommand in each module."""

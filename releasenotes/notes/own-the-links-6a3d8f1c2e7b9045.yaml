---
features:
  - |
    A node whose NIC names a switch port that another node is using is refused
    before its first bind, and the error names that node. The option is
    ``[neutron_sync]guard_links``, and it is on by default.
  - |
    Each switch port that has carried a tenant is bound again before the node
    boots for a cleaning, an inspection or the next tenant, as an unbind does not
    prove that the VLAN is gone. The option is ``[neutron_sync]prove_isolation``,
    and it is on by default.
upgrade:
  - |
    Run ``ironic-neutron-sync audit`` before you upgrade the conductors, and
    correct each ``shared-link``. Such nodes are now refused.
  - |
    A NIC with no PXE flag that has had a VIF now gets a port with no address
    during the next cleaning, inspection, deploy or rebuild. Allow for it in the service
    project's quota of ports.
  - |
    A switch that fails a bind is now tried once a minute until
    ``[neutron_sync]timeout``. ``bind_retries`` still bounds a port that every
    driver declines, a VIF attach, and the first wait of a new deploy. Set it to 0
    to fail at once.
  - |
    A conductor of an earlier release fails a parked node that waits for a link to
    be proven, and says why. Before a roll-back, wait until no node is in an
    operation.
fixes:
  - |
    A deploy or a rebuild no longer writes the disk while a switch that the
    tenant's ports will need is failing.
  - |
    A VIF attach no longer fails because the last tenant's port on that network
    still has the NIC's MAC.

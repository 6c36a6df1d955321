---
prelude: >
    Ironic powers a node on only once Neutron reports its ports ACTIVE.
features:
  - |
    The ``neutron-sync`` and ``flat-sync`` network interfaces wait for a
    node's ports in every phase. Most agent deploys wait with no lock or
    worker, and survive a restart of Neutron or of the conductor.
  - |
    Boot ports are created with their DHCP options, so that with Neutron's
    DHCP agent ACTIVE also means that the boot file is served.
  - |
    The optional ``neutron-sync`` API middleware passes Neutron's events on to
    the conductors. It needs Ironic 35 or later.
  - |
    The ``ironic-neutron-sync`` command has ``check``, ``status``, ``wait``,
    ``audit``, ``adopt`` and ``demo``.
  - |
    ``ironic_neutron_sync.Waiter`` waits for ports from any Python program.

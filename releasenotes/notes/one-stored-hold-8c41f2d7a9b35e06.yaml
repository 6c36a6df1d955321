---
features:
  - |
    Cleaning, inspection and ramdisk deploys wait with no lock or worker. They
    can be aborted meanwhile, and survive a restart or the loss of their
    conductor.
  - |
    ``[neutron_sync]grace_period`` (60 seconds) limits the wait for a node's
    other boot ports once it can boot from one.
  - |
    ``status`` shows a bind in progress, and the deadline of a wait in place.
upgrade:
  - |
    Waits are stored in format 2, which earlier releases cannot read. Nodes that
    they have parked are resumed. Upgrade the conductors one at a time, in the
    order that the manual gives.
  - |
    A node in ``clean wait`` or ``inspect wait`` may still be off. Keep
    ``[neutron_sync]timeout`` below ``[conductor]clean_callback_timeout`` and
    ``inspect_wait_timeout``; ``check`` tests this.
  - |
    A wait that passes without a late or failed port counts as
    ``outcome.degraded``, not as ``outcome.passed``.
  - |
    With IPMI's ``disable_boot_timeout`` false, a deploy waits for its
    provisioning ports in place, because the BMC would forget its boot device.
fixes:
  - |
    A node that had to queue for its resume is read again before it boots, and
    neither stalled BMCs nor a full worker pool hold it up.
  - |
    A node on ``neutron-sync`` or ``flat-sync`` waits even if its
    ``instance_info/network_interface`` names a stock interface.
  - |
    ``[neutron]port_setup_delay`` counts from ACTIVE, and holds no worker.
  - |
    The tenant gate sends the BMC no command of its own.
  - |
    A wait in place outlasts SIGHUP or a stop for nearly all of
    ``[DEFAULT]graceful_shutdown_timeout``.
  - |
    With virtual media, a node boots from a NIC without ``pxe_enabled`` if its
    ``network_data`` names that NIC, or if no other has a port.
  - |
    ``wait_for_ports`` with no ports given skips those that the network
    interfaces skip, and the commands judge an ``anaconda`` deploy by its
    provisioning port.

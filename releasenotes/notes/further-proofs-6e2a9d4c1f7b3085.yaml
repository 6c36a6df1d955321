---
features:
  - |
    ``[neutron_sync]wait_for_subports`` waits for a trunk's subports, and
    ``trusted_drivers`` fails a port that another mechanism driver has bound.
  - |
    The waiter takes routers, floating IPs, trunks, firewall groups and other
    resources that have a status, by ``Expectation.kind``. A custom deploy step
    can park on them with ``park_until_ready``.
  - |
    Node history and the log say how long each hold spent in the bind, until
    ACTIVE, in each proof and until the power-on, with its tries, its outcome and
    the driver that bound its ports.
  - |
    Node history notes a subport that is not ACTIVE, a PXE port that will get no
    lease, and a boot whose DHCP readiness is not proven.
upgrade:
  - |
    Each hold adds up to two entries of the type ``neutron-sync-timing`` to node
    history. Raise ``[conductor]node_history_max_entries`` to keep as many
    operations as before.
fixes:
  - |
    The waiter works with a connection that has ``network_endpoint_override`` and
    has already been used.

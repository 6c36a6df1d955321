---
upgrade:
  - |
    The plugin now needs ``cattrs``. Add it to an image that is built without
    resolving requirements.
  - |
    The metric ``wait_time.<phase>`` is gone, as it hid a switch that works
    inside the bind request. Use ``hold_time.<phase>``.
  - |
    A healthy hold writes one entry of node history, of the type
    ``neutron-sync-timing``. It begins with the "ports ready" sentence that used
    to be an entry of its own. "Waiting until" and "Powered on" are now only in
    the conductor's log, and the metric ``power_on_time`` stays. Change a script
    that looks for those entries. Older entries are still read. With
    ``[neutron]port_setup_delay`` set, "DHCP readiness is not proven" is only
    logged too.
features:
  - |
    A hold's history entry has its failure as data: ``error`` and ``reported``.
fixes:
  - |
    If Neutron hangs as a parked node is resumed, the node is parked again after
    two seconds. It used to stay locked for a minute, so that an abort got 409.
  - |
    A step of the conductor's clock no longer stretches the gaps between tries,
    or fails an operation without trying again.
  - |
    A programming error in creating or mending a port is logged with its
    traceback.
  - |
    Loading an interface many times no longer ends in a ``RecursionError``.

---
features:
  - |
    ``explain NODE`` shows a node's ports with their switches and drivers, the
    timeline of its last hold, why it waits or failed, and what to do next.
  - |
    ``report`` gives the count, median, 95th percentile, retries and failures of
    a period's holds by switch, phase and cause, worst first. It reads node
    history, and so covers only holds since the upgrade.
  - |
    ``wait`` takes ``--router``, ``--floating-ip``, ``--trunk``,
    ``--firewall-group`` and the other Neutron resources that have a status.
upgrade:
  - |
    ``status NODE`` and ``wait --node NODE`` print a row with the cause for a
    node that has failed, where they printed none.
  - |
    In CSV, a cell that a spreadsheet would run as a formula gets a leading
    ``'``.
fixes:
  - |
    A command that fails prints a valid document in the format asked for.
  - |
    ``wait --node`` says that a VIF which was attached before the node's adoption
    was never wired, instead of blaming the NIC's link.

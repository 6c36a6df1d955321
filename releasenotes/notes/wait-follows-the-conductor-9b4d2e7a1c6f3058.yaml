---
upgrade:
  - |
    Without ``--timeout``, ``wait --node`` now waits for as long as the node
    has a hold, and otherwise for 1000 seconds. It used to give up after 600.
    If ``--timeout`` runs out while the conductor still holds a node whose
    ports are not all ready, the exit code is 4, even if one boot port is ready
    or a port has failed.
fixes:
  - |
    ``wait --node`` now ends as the conductor decides. It exits with 0 when the
    node boots without a spare port, or goes on in ``warn`` mode. It used to
    wait on, and could exit with 1 once the boot ports were deleted.
  - |
    ``explain``, ``status`` and ``wait`` now tell whether a hold failed a node
    by the error that the hold recorded. A slow clean-up, or another error soon
    after the hold, no longer gives the wrong cause.
  - |
    ``audit`` now compares links as the conductor does. It no longer reports a
    ``mismatch`` when the ``switch_id`` and the port agree, and only one side
    has a ``switch_info``.

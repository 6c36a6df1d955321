---
critical:
  - |
    Upgrade soon. Earlier releases can cut a running server off, delete a
    tenant's port, fill a conductor's worker pool in a Neutron outage, and with
    the OVN proof make a slow hypervisor look dead.
upgrade:
  - |
    Before you upgrade the conductors, run the new ``check`` and ``audit``, and
    correct each ``shared-link``. Such nodes are now refused, as ``guard_links``
    is on by default. So is a deploy whose VIF's NIC has joined a portgroup,
    which shows as ``mismatch``.
  - |
    Upgrade one conductor at a time. Before a roll-back, wait until no node is
    in an operation, as an earlier release cannot resume it.
  - |
    The plugin needs ``cattrs`` and ``tenacity``. Add them to an image that is
    built without resolving requirements.
  - |
    ``timeout`` defaults to 1000 seconds, not 600, and includes the bind
    requests. Keep Ironic's callback timeouts and the life of Swift URLs above
    it. A node's own timeout is cut to 90% of the shortest callback timeout.
  - |
    A failing switch is tried until the timeout, except at the start of a new
    deploy. Set ``bind_retries = 0`` to fail at once.
  - |
    A port that was bound to a node by hand is unbound at the node's next
    cleaning, inspection or new deploy. To keep it, set ``stale_bindings``.
  - |
    A ``ramdisk`` or iSCSI instance is ``active`` only once it has fetched its
    iPXE script. Allow for the self-test in programs that wait for that. A
    silent deploy is booted once more, so it fails after two callback timeouts,
    unless ``boot_retries = 0``. The conductor now fetches a probe file through
    ``[deploy]http_url``.
  - |
    ``prove_isolation`` is on by default, so a NIC with no PXE flag that has had
    a VIF gets a port during the next boot. Allow for it in the service
    project's quota. ``bind_concurrency`` applies only across switches.
  - |
    A failed VIF attach is undone, with HTTP 400, only on a server whose deploy
    this release gated. On any other it stays attached and gets 500, as in stock
    Ironic.
  - |
    An unbind or a delete that times out fails its operation, and its switch
    port is not bound to another network for ten minutes. Keep
    ``[neutron]timeout`` and load balancers' timeouts above the slowest switch.
  - |
    With the OVN proof, set ``ovn_agent_down_time`` to Neutron's
    ``agent_down_time``, if that is not 75. A boot can wait that long for a slow
    chassis.
  - |
    Load the alert rules again. The metric ``wait_time.<phase>`` is gone; use
    ``hold_time.<phase>``. A healthy hold writes one history entry, and its
    sentences have changed, so have scripts read its JSON.
  - |
    For scripts: ``audit`` has rows with no ``Port``, and its ``unproven`` and
    ``override`` rows are not problems. ``audit --fix`` deletes a port only if
    Ironic made it for that node. ``report`` names a bond's switches as one row,
    such as ``leaf-1 + leaf-2``. ``explain`` begins with ``Diagnosis``, and has
    no ``Port`` section for a NIC with no port. ``wait --node`` waits for as long
    as the conductor does, unless it is given ``--timeout``. An unusable or
    redacted answer gives exit code 3.
  - |
    The ``bench`` command is gone. Run ``./run bench`` in a clone.

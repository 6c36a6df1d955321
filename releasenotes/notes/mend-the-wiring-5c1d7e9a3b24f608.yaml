---
features:
  - |
    A bind that gets HTTP 500, or whose port is ``binding_failed`` or in ERROR,
    is repeated ``[neutron_sync]bind_retries`` times, and a port that stays DOWN
    gets an empty update. ``driver_info/neutron_sync_bind_retries`` overrides the
    option for a node.
  - |
    An operation rides out an outage of Neutron at any of its requests, for up
    to ``[neutron_sync]timeout``.
  - |
    Before a node is put on a network, ports of an earlier phase or tenant that
    are still bound to it are cleared. See ``[neutron_sync]stale_bindings``.
upgrade:
  - |
    ``bind_retries`` defaults to 3, so a bind that cannot work fails after about
    8 seconds instead of at once. Set it to 0 to fail at the first refusal.
  - |
    ``stale_bindings`` defaults to ``clear``, which unbinds any port that was
    bound to a node by hand once that node is cleaned, inspected or newly
    deployed. Set it to ``fail`` to be told instead, or to ``ignore``.
  - |
    A VIF attach that fails on an active node gets HTTP 400 instead of 500, so
    that Nova cleans the port up.
  - |
    The waiter's ``read_timeout`` defaults to 120 seconds instead of 10, and in
    the conductor ``[neutron]timeout`` takes its place. Deadlines do not depend
    on it. ``tenacity`` is a new dependency.
fixes:
  - |
    One unreadable port, one slow batch or one hung request for a token no longer
    harms other waits. A load balancer that forgets idle connections has no
    effect, and the timeout also bounds an answer that trickles in.
  - |
    No part of a password in an endpoint's URL reaches an error of the plugin's.
  - |
    A VIF attach on an active node waits until 15 seconds before the RPC timeout,
    instead of half of it.
  - |
    Boot ports are deleted even if their NIC has lost ``pxe_enabled``, or if
    Ironic looks for them with a token that cannot see them.
  - |
    On a boot network that is short of addresses, one node's spare ports no
    longer take the first address of another that starts at the same time.

---
critical:
  - |
    The plugin's own requests could cut a running server off or delete a
    tenant's port. Every write to a port is now judged by the switch ports that
    it reaches. Clearing a stale port no longer resets a link that another node
    has taken, a failed VIF attach no longer resets the link of an adopted
    server, and only ports that Ironic made are deleted.
  - |
    A Neutron outage could fill a conductor's worker pool, which then refused
    all work until a restart. Waits that stock Ironic would not make now take at
    most a quarter of ``[conductor]workers_pool_size``. Past that, a failed
    request fails its operation at once.
upgrade:
  - |
    The default of ``[neutron_sync]timeout`` is now 1000 seconds, not 600, as
    stock Ironic waits 990 for a port. It now includes the look-ups and requests
    before the wait. If ``deploy_callback_timeout``, ``clean_callback_timeout``
    or ``inspect_wait_timeout`` is 1000 or less, raise it or set ``timeout``;
    ``ironic-neutron-sync check`` tells. If you set ``timeout`` yourself, allow
    for the time that your switches take inside a bind request. With
    ``[redfish]use_swift``, raise ``swift_object_expiry_timeout`` (900 seconds)
    above the timeout plus a boot.
  - |
    ``[neutron_sync]bind_concurrency`` now applies across switches only. A
    node's ports on one switch are created and bound one after the other, as in
    stock Ironic.
  - |
    A failed VIF attach is undone only on a server whose deploy this release
    gated. On any other the VIF stays attached and the request gets HTTP 500, as
    in stock Ironic. For the same reason, a leftover boot port on such a server
    is reported by the conductor and ``audit``, but not deleted.
  - |
    ``audit --fix`` no longer deletes a port for its owner and its
    ``--boot-network`` alone. The port must also be on record, be described as
    the node's boot port, or have the node or its present instance as its
    device. Any other is unbound.
  - |
    An unbind or a delete that times out or gets 504 now fails its operation, as
    in stock Ironic. After any unanswered write, a bind of that switch port to
    another network waits until 10 minutes after that write was sent. Meanwhile
    a boot by another NIC waits for such an unbind, and a deploy fails rather
    than give a tenant a link that such a bind may yet take.
  - |
    A deploy fails if a VIF's NIC has joined a portgroup, since Ironic would
    never bind that VIF. ``audit`` reports it as ``mismatch``.
fixes:
  - |
    A switch that takes one session at a time no longer fails a deploy or leaves
    boot ports unwired.
  - |
    After a failed servicing, the tenant's ports get the whole timeout instead
    of 10 seconds, so the server is powered on again.
  - |
    The ``reattach_networking`` service step always binds the VIFs again, even
    if a stale port cannot be cleared.
  - |
    A VIF that an earlier attempt left bound is unbound before it is bound
    again, so an old ACTIVE opens no gate. Nor does the early answer of a read
    that took several requests.
  - |
    A port that is bound to a node while it waits is cleared before the
    power-on, or fails the operation.
  - |
    A VIF attach honours ``rpc_response_timeout`` on a conductor with RabbitMQ.
  - |
    A deploy with no step but the two gates fails with Ironic's own error,
    instead of ending ``active``.
  - |
    A node whose deploy driver overrides ``tear_down_agent`` is no longer
    recorded as off. It waits in place.

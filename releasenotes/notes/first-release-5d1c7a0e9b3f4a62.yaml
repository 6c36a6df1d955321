---
prelude: >
    Ironic powers a node on only once it is wired, and sees whether it boots.
features:
  - |
    With ``[neutron_sync]gate_stock_interfaces``, nodes on ``neutron`` and
    ``flat`` wait for their ports in every phase, mostly with no lock or worker.
    On OVN they can also wait until the gateway serves their boot file. This
    runs on Ironic 24.1 to 39.
  - |
    Failed binds and lost boots are repeated, and outages of Neutron are ridden
    out. An error names the port, its switch port and how far the boot got.
  - |
    A miscabled node is kept off a live server's switch port. The last tenant's
    ports are cleared, and its switch ports bound again, before the next boot.
  - |
    ``explain`` says what is wrong with a node, given its name, an instance, a
    MAC or a port. ``status`` lists the nodes that wait or have failed,
    ``report`` ranks switches and nodes, ``audit`` repairs leftovers, and
    ``rewire`` restores the servers of a replaced switch.
  - |
    ``ironic_neutron_sync.Waiter`` waits for ports, routers and trunks in any
    Python program. ``etc`` has alert rules, a dashboard and files for Kolla.
security:
  - |
    The OVN proof writes to the northbound database, where write access means
    control of every logical network. With ``ovn_barrier = read-only`` it does
    not, and boots wait longer.

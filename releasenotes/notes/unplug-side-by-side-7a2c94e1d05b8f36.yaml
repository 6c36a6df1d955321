---
features:
  - |
    A node's ports are unbound and deleted on all its switches at once, up to
    ``[neutron_sync]bind_concurrency``. With networking-generic-switch, leaving
    a network takes one switch session instead of one for each NIC, if each NIC
    has a switch of its own. Ports on the same switch still go in turn.
  - |
    The source has Prometheus rules and a Grafana dashboard in ``etc/``.
  - |
    ``./run bench --only production`` times whole deploys and
    cleanings with Ironic's default IPMI pacing, beside stock Ironic and the
    same operation with no network to wire.
fixes:
  - |
    The boot ports of a failed wait are no longer deleted side by side if they
    are on the same switch. A switch that takes one session at a time could
    refuse an unplug, which Neutron does not report.

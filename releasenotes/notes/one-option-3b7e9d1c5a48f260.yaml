---
features:
  - |
    ``[neutron_sync]gate_stock_interfaces`` gates the nodes on ``neutron`` and
    ``flat``, with no change to any node. It can be turned on and off while
    operations run.
  - |
    The plugin runs on every Ironic from 24.1 (2024.1) to 39, and on Python
    3.10. A newer Ironic starts with a warning if it has all that the plugin
    uses.
  - |
    ``adopt`` takes ``--conductor-group``, ``--shard`` and ``--resource-class``.
  - |
    ``check`` tries whether Neutron's policy lets Ironic bind a port, looks the
    boot networks up, and loads the TLS files.
  - |
    ``etc/kolla`` has a template override and config files for Kolla.
upgrade:
  - |
    For a node that has an instance, ``last_error`` and the errors of the VIF API
    are short and name no switch, because Nova shows them to the tenant. The
    whole text is in node history and the conductor's log.
  - |
    Attaching a new VIF to a parked node that has an instance gets HTTP 400
    instead of 409, which Nova takes for success.
  - |
    If ``[ironic]system_scope`` is in a ``neutron.conf`` that
    networking-baremetal's agent reads too, move that section to a file that only
    the Neutron server reads.
fixes:
  - |
    The commands take the ``OS_*`` variables and ``--os-*`` flags as the
    ``openstack`` client does. They override the cloud that ``OS_CLOUD`` names;
    ``OS_REGION_NAME`` was ignored beside it.
  - |
    ``check`` follows ``auth_section`` in Neutron's ``[ironic]``.

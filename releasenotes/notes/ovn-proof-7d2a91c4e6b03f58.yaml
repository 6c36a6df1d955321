---
features:
  - |
    On ML2/OVN, a node can be held until the gateway chassis that answers its
    DHCP requests has the flows for its boot file. Install
    ``ironic-neutron-sync[ovn]`` and set ``[neutron_sync]ovn_nb_connection`` and
    ``ovn_sb_connection``. A boot on a network with no gateway chassis then
    fails in seconds and says so.
  - |
    ``check`` tries both of OVN's databases, and warns if Neutron runs on OVN
    with the proof off.
security:
  - |
    By default the OVN proof increments ``nb_cfg`` in the northbound database,
    where write access means control of every logical network. With
    ``[neutron_sync]ovn_barrier = read-only`` it needs none, and boots wait
    longer.

---
upgrade:
  - |
    With the OVN proof on, set the new option
    ``[neutron_sync]ovn_agent_down_time`` to Neutron's ``agent_down_time`` if
    that is not the default of 75 seconds.
  - |
    A boot under the OVN proof can now wait for a slow chassis that does not
    serve its port, for up to ``agent_down_time`` in all. A chassis that has
    just died costs half of that, once.
  - |
    With each increment of ``nb_cfg``, the OVN proof now sets
    ``external_ids:neutron:liveness_check_at`` in ``NB_Global``, as Neutron
    does.
fixes:
  - |
    The OVN proof could make Neutron take a healthy, quiet hypervisor for dead
    while it was slow to answer, so that VM ports there got ``binding_failed``.
    A chassis now gets half of ``agent_down_time`` to answer, as it does from
    Neutron.

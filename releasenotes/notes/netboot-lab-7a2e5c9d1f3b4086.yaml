---
other:
  - |
    ``./run netboot`` tests the plugin with QEMU guests that boot by iPXE,
    through the real ``ipmitool`` and networking-generic-switch, behind
    Neutron's DHCP agent and on OVN.

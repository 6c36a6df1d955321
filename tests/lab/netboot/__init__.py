"""The netboot tier: QEMU guests that boot by iPXE, in place of machines.

``rack`` is the lab's component. It runs in the driving process, with
``top_of_rack``, ``guest`` and ``image``. ``bmc`` and ``gateway`` are processes
of their own, and ``init.sh`` runs in a guest. ``contained.sh`` makes the
namespaces that all of it runs in, and ``needs`` checks the machine.
``leaves`` is a component with several such switches and no guests, for which
Neutron runs as ``neutron_server``.
"""

---
features:
  - |
    Each network boot is followed until the node has fetched its boot script or its
    agent has called. A lost boot is wired again and repeated; see
    ``[neutron_sync]boot_timeout`` and ``boot_retries``.
  - |
    Ironic's callback timeouts now say how far the boot got, and name the switch
    port. ``explain``, ``status`` and ``report`` show boots, and ``check`` says
    whether a read boot script can be seen.
  - |
    Nodes now park while ``[pxe]boot_retry_timeout`` is set.
upgrade:
  - |
    A ``ramdisk`` deploy, or a boot from an iSCSI volume, with iPXE is ``active``
    only once the node has fetched its boot script. Allow for the firmware's
    self-test in the timeouts of programs that wait for ``active``. To keep the old
    behaviour, list ``network.wait_for_boot`` in ``[api]disallow_deploy_steps``, if
    your Ironic has that option.
  - |
    A deploy whose node stays silent is now booted once more, so it fails after
    twice ``[conductor]deploy_callback_timeout``. Set ``boot_retries = 0`` to fail
    after the first.
  - |
    The conductor fetches a probe file through ``[deploy]http_url`` once a minute.
  - |
    An earlier release does not know the step ``network.wait_for_boot``. Before a
    roll-back, wait until no node is in an operation.

---
features:
  - |
    ``rewire (NODE... | --switch SWITCH) [--apply]`` binds the ports of running
    servers again from their NICs' present links, with no reboot and no change
    of MAC or address. Use it after replacing a switch or moving cables.
  - |
    ``audit`` and ``explain`` show links that two nodes name (``shared-link``),
    and links that may still be on an earlier tenant's network (``unproven``).
    ``status`` and ``explain`` say why a boot port is no spare.
upgrade:
  - |
    ``audit`` exits with 1 if two nodes name one link. Its ``unproven`` rows do
    not change the exit code, so a script must not take every row for a problem.
    Both kinds of row have an empty ``Port``.
  - |
    ``explain`` now lists all of Ironic's ports, 500 to a request.
fixes:
  - |
    For a VIF that is bound to another link than its NIC's, ``audit`` advises
    ``rewire``. Detaching and attaching two swapped VIFs in turn, as it used to
    advise, cut the first one off.
  - |
    After an unbind or a delete, ``audit --fix --apply`` says that the switch
    was not checked.

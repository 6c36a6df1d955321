---
features:
  - |
    ``audit`` covers nodes in every state and the ports of deleted nodes, and
    finds five more problems: ``holds-mac``, ``missing``, ``bound-elsewhere``,
    ``mismatch`` and ``no-node``. ``audit --fix`` prints a plan of repairs, and
    ``--apply`` carries it out and prints how to undo each one.
upgrade:
  - |
    As ``audit`` finds more, it can exit with 1 on a cloud where it exited with
    0. It now lists all of Neutron's ports, and not only those of known nodes.
fixes:
  - |
    With credentials that see no port, ``audit`` exits with 3. It used to report
    no problems.
  - |
    ``audit`` says that a VIF which was attached before an adoption was never
    wired. It used to blame the NIC's link.

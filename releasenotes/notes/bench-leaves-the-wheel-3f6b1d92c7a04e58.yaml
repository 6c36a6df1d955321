---
upgrade:
  - |
    The command ``ironic-neutron-sync bench`` is gone, as the benchmark is no
    longer in the wheel. Run ``./run bench`` in a clone instead. It takes the
    same ``--output``, ``--only`` and ``--quick``.
    ``-f`` now takes only ``table`` or ``json``, and the options that select,
    sort or fit columns are gone. ``ironic-neutron-sync demo`` is unchanged.
  - |
    The benchmark's measures ``power-on``, ``polling`` and ``waiter-alone`` are
    gone, and ``events`` times only nodes with four ports. Remove the three
    names from any ``--only``. ``bench.png`` now shows ``production``.
  - |
    The ``lab`` extra now installs only what the demo needs. matplotlib,
    networking-generic-switch and psutil are in the ``test`` extra. To run the
    benchmark without ``./run``, use ``pip install '.[lab,test]'`` and
    ``python -m tests.bench`` in a clone.

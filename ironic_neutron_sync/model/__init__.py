"""The rules, as pure functions and values: no I/O, threads or Ironic."""

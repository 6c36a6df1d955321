"""The simulated machines and switch, and their nodes in Ironic."""

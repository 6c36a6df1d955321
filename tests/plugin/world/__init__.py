"""Ironic's conductor in this process, on a clock that the test turns.

The conductor manager, task manager, state machine, drivers and database are
Ironic's own. Neutron, the BMCs and the agents are simulated at the wire, and
no socket is opened. Nothing runs until the test calls ``World.run``.
"""

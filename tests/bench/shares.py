"""Divide an operation's time among the switches, the BMC and the rest."""

from collections.abc import Sequence
import itertools

#: The default of [ipmi]min_command_interval.
BMC_PAUSE = 5.0


def divide(
    total: float,
    commands: Sequence[float],
    sessions: Sequence[float],
    session: float,
) -> dict[str, float]:
    """From when each IPMI command came, and each switch session began.

    Where a switch works during a pause, that time is the switch's. So ``rest``
    is what a faster Ironic, Neutron and agent could save, and the only part
    that grows much with the load on the machine.
    """

    def switching(start: float, end: float) -> float:
        busy = 0.0
        for began in sorted(sessions):
            until = min(end, began + session)
            busy += max(0.0, until - max(start, began))
            start = max(start, until)
        return busy

    switch = switching(0.0, total)
    pauses = sum(
        max(0.0, min(end - start, BMC_PAUSE) - switching(start, end))
        for start, end in itertools.pairwise(sorted(commands))
    )
    return {
        'switch': switch,
        'pauses': pauses,
        'rest': total - switch - pauses,
    }

"""Taking Neutron or a conductor away, and noting whom that hit."""

from collections.abc import Callable, Sequence
import contextlib
import time

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab.chaos import plan
from ironic_neutron_sync.lab.chaos import states
from ironic_neutron_sync.lab.chaos import verdict

#: Waits, within limits, until some nodes are no longer parked.
AwaitResume = Callable[[Sequence[labs.Node]], object]


def strike(
    lab: labs.Lab,
    round_: plan.Round,
    targets: Sequence[labs.Node],
    await_resume: AwaitResume,
) -> verdict.Strike:
    """The targets' ports are released while the outage lasts."""
    if round_.outage in (plan.Outage.RESTART, plan.Outage.TAKEOVER):
        return _kill_conductor(lab, round_, targets, await_resume)
    began = time.time()
    with contextlib.ExitStack() as outage:
        if round_.outage is plan.Outage.NEUTRON_HUNG:
            outage.enter_context(lab.faults.add(labs.Fault(hang=True)))
        else:
            lab.neutron.kill()
            outage.callback(lab.neutron.start)
        parked = [n for n, now in states.read(lab.cloud).items() if now.parked]
        _release(lab, targets)
        time.sleep(round_.seconds)
    return verdict.Strike(round_.outage, began, time.time(), frozenset(parked))


def _kill_conductor(
    lab: labs.Lab,
    round_: plan.Round,
    targets: Sequence[labs.Node],
    await_resume: AwaitResume,
) -> verdict.Strike:
    victim = lab.cluster.owner(targets[0])
    began = time.time()
    victim.service.kill()
    # Its locks stay until it returns or is declared dead.
    found = states.read(lab.cloud).items()
    mid_step = frozenset(
        node
        for node, now in found
        if now.state == 'deploying' and now.locked_by == victim.host
    )
    parked = frozenset(
        node
        for node, now in found
        if now.parked and lab.cluster.owner(node) is victim
    )
    _release(lab, targets)
    if round_.outage is plan.Outage.TAKEOVER:
        await_resume(targets)
    victim.service.start()
    return verdict.Strike(round_.outage, began, time.time(), parked, mid_step)


def _release(lab: labs.Lab, targets: Sequence[labs.Node]) -> None:
    for node in targets:
        lab.switch.release(node)

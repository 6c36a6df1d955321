"""Taking Neutron or a conductor away, and noting whom that hit."""

from collections.abc import Callable, Mapping
import contextlib
import time

from tests import lab as labs
from tests.lab.chaos import facts
from tests.lab.chaos import plan
from tests.lab.chaos import states

# Seconds to wait for a node to park, and for a takeover to resume it.
_AIMING = 15.0
_TAKEOVER = 12.0


class Outages:
    """Each is aimed at parked nodes: the switch holds every new binding until
    one is parked, and lets go once the outage has begun.
    """

    def __init__(
        self,
        lab: labs.Lab,
        watch: states.Watch,
        release: Callable[[], None],
    ) -> None:
        self._lab = lab
        self._watch = watch
        self._release = release

    def strike(self, round_: plan.Round) -> facts.Strike:
        held = time.time()
        self._lab.switch.hold()
        target = self._await(
            lambda now: next(
                (n for n, s in now.items() if s.parked and s.since > held), ''
            ),
            _AIMING,
        )
        if round_.outage.of_neutron:
            return self._take_neutron(round_)
        return self._kill_conductor(round_, target)

    def _take_neutron(self, round_: plan.Round) -> facts.Strike:
        lab, began = self._lab, time.time()
        with contextlib.ExitStack() as outage:
            if round_.outage is plan.Outage.NEUTRON_HUNG:
                outage.enter_context(lab.faults.add(labs.Fault(hang=True)))
            else:
                lab.neutron.kill()
                outage.callback(lab.neutron.start)
            found = states.read(lab).items()
            self._release()
            self._watch.pause(round_.seconds)
        parked = frozenset(node for node, now in found if now.parked)
        return facts.Strike(round_.outage, began, time.time(), parked)

    def _kill_conductor(self, round_: plan.Round, target: str) -> facts.Strike:
        cluster = self._lab.cluster
        victim = cluster.owner(target) if target else cluster.conductors[0]
        began = time.time()
        victim.service.kill()
        # Its locks stay until it returns or is declared dead.
        found = states.read(self._lab).items()
        locked = frozenset(n for n, s in found if s.locked_by == victim.host)
        mid_step = locked & {node for node, now in found if now.mid_step}
        parked = frozenset(
            node
            for node, now in found
            if now.parked and cluster.owner(node) is victim
        )
        self._release()
        if round_.outage is plan.Outage.TAKEOVER:
            self._await(lambda _: victim.host not in cluster.alive(), 60)
            # Those at the provisioning gate wait for their own conductor.
            self._await(
                lambda now: not any(now[node].parked for node in parked),
                _TAKEOVER,
            )
        victim.service.start()
        return facts.Strike(
            round_.outage, began, time.time(), parked, mid_step, locked
        )

    def _await(
        self,
        condition: Callable[[Mapping[str, states.State]], object],
        seconds: float,
    ) -> str:
        """Give up quietly: the outage goes ahead with whatever it hits."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if found := condition(self._watch.next()):
                return str(found)
        return ''

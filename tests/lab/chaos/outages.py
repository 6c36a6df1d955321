"""Taking Neutron or a conductor away, and noting whom that hit."""

from collections.abc import Callable, Mapping
import contextlib
import dataclasses
import time

from tests import lab as labs
from tests.lab import cluster as clusters
from tests.lab.chaos import facts
from tests.lab.chaos import plan
from tests.lab.chaos import states

# Seconds to wait for a node to park, and for a takeover to resume it.
_AIMING = 15.0
_TAKEOVER = 12.0
_FURTHER_RESTARTS = 3


@dataclasses.dataclass(frozen=True)
class _Hit:
    """The nodes of a killed conductor, as ``facts.Strike`` sorts them."""

    parked: frozenset[str]
    locked: frozenset[str]
    #: With the time at which each entered its state.
    mid_step: dict[str, float]

    def __or__(self, other: '_Hit') -> '_Hit':
        return _Hit(
            self.parked | other.parked,
            self.locked | other.locked,
            self.mid_step | other.mid_step,
        )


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
        began, hit = time.time(), self._kill(victim)
        self._release()
        if round_.outage is plan.Outage.TAKEOVER:
            self._await(lambda _: victim.host not in cluster.alive(), 60)
            # Those at the provisioning gate wait for their own conductor.
            self._await(
                lambda now: not any(now[node].parked for node in hit.parked),
                _TAKEOVER,
            )
        victim.service.start()
        # A starting conductor fails only the unlocked nodes that the ring
        # gives it now, and nobody looks at the others again. An operator has
        # to restart the conductor that the ring names, and so does this.
        for _ in range(_FURTHER_RESTARTS):
            if not (node := self._abandoned(hit)):
                break
            owner = cluster.owner(node)
            hit |= self._kill(owner)
            owner.service.start()
        return facts.Strike(
            round_.outage,
            began,
            time.time(),
            hit.parked,
            frozenset(hit.mid_step),
            hit.locked,
        )

    def _kill(self, victim: clusters.Conductor) -> _Hit:
        victim.service.kill()
        # Its locks stay until it returns or is declared dead.
        found = states.read(self._lab)
        locked = frozenset(
            node for node, now in found.items() if now.locked_by == victim.host
        )
        parked = frozenset(
            node
            for node, now in found.items()
            if now.parked and self._lab.cluster.owner(node) is victim
        )
        mid_step = {n: found[n].since for n in locked if found[n].mid_step}
        return _Hit(parked, locked, mid_step)

    def _abandoned(self, hit: _Hit) -> str | None:
        """A node that is still in the step that a kill interrupted."""
        found = states.read(self._lab)
        return next(
            (
                n
                for n, since in hit.mid_step.items()
                if found[n].since == since
            ),
            None,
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

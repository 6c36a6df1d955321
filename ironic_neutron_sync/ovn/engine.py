"""What to report and do after each read, with neither thread nor I/O."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.ovn import barrier
from ironic_neutron_sync.ovn import liveness
from ironic_neutron_sync.ovn import ration
from ironic_neutron_sync.ovn import view

#: The pause between reads, in seconds, which grows while nothing is asked of
#: OVN. A gate opens only on a finding that is under a second old.
QUICKEST, SLOWEST = 0.05, 0.4
#: What it grows to while the databases cannot be read.
SLOWEST_RETRY = 2.0
_BACK_OFF = 1.5
#: What took longer to read is too old to open a gate.
LONGEST_READ = 1.0

Findings = Mapping[str, proofs.ProofResult]


class ProofRequest:
    def __init__(
        self,
        port_ids: Sequence[str],
        options: frozenset[holds.DhcpOption],
        on_read: Callable[[Findings], object],
    ) -> None:
        self.barriers = {port: barrier.Barrier(options) for port in port_ids}
        self.on_read = on_read


class ProofEngine:
    def __init__(self, agent_down_time: float) -> None:
        #: Why the last request for an increment failed, if it did.
        self.refusal = ''
        #: Why the increment that is due has been put off, if it has.
        self.delay = ''
        self._guard = liveness.Guard(agent_down_time)
        self._ration = ration.Ration()
        self._pause, self._slowest = QUICKEST, SLOWEST
        self._nb_cfg: int | None = None

    def judge(
        self, watch: ProofRequest, seen: view.View, began: float, now: float
    ) -> Findings:
        findings = {}
        for port, each in watch.barriers.items():
            finding = each.advance(port, seen, now)
            ready = finding.state is rules.State.READY
            if ready and now - began > LONGEST_READ:
                finding = _unknown(
                    f"OVN's databases took {now - began:.1f} s to answer, by "
                    'when the answer was out of date'
                )
            elif self.refusal and _needs_increment(each, seen):
                finding = _unknown(self.refusal)
            elif self._is_delayed(each, seen):
                finding = proofs.ProofResult(rules.State.PENDING, self.delay)
            findings[port] = finding
        return findings

    def _is_delayed(self, each: barrier.Barrier, seen: view.View) -> bool:
        current = self.delay and seen.counters.nb_cfg == self._nb_cfg
        return bool(current) and _needs_increment(each, seen)

    def readable(self) -> None:
        self._slowest = SLOWEST

    def unreadable(self, watch: ProofRequest, cause: str) -> Findings:
        self._slowest = SLOWEST_RETRY
        for each in watch.barriers.values():
            each.interrupt()
        return dict.fromkeys(watch.barriers, _unknown(cause))

    def wants_increment(
        self, watches: Collection[ProofRequest], seen: view.View, now: float
    ) -> bool:
        """Whether one is due. If so, ``may_increment`` has the last word."""
        self._guard.observe(seen.counters, now)
        self._ration.earn(now, len(watches))
        if seen.counters.nb_cfg != self._nb_cfg:
            # Another increment has just been sent, and is on its way to the
            # chassis.
            self._nb_cfg = seen.counters.nb_cfg
            self.refusal = self.delay = ''
            self.hurry()
        return (
            any(
                _needs_increment(each, seen)
                for watch in watches
                for each in watch.barriers.values()
            )
            # More would only pile up, to be passed on as one.
            and not seen.counters.northd_is_behind
            and self._ration.available
        )

    def may_increment(
        self, answers: Iterable[view.Answer], now: float, wall_clock: float
    ) -> bool:
        """Whether it would harm no chassis. If so, it counts as made."""
        if names := self._guard.endangered(answers, now, wall_clock):
            others = f' and {len(names) - 1} more' if names[1:] else ''
            self.delay = (
                f'OVN chassis {explain.plain(names[0])}{others} must answer '
                f'nb_cfg {self._nb_cfg} first, or the next increment would '
                'make Neutron take it for dead (it gets up to '
                f'{self._guard.allowance:g} s)'
            )
            return False
        self.delay = ''
        self._ration.take()
        return True

    def rest(self, now: float) -> None:
        """The last watch has ended."""
        self._ration.earn(now, 0)
        self.refusal = self.delay = ''

    def hurry(self) -> None:
        self._pause = QUICKEST

    def pause(self) -> float:
        """The seconds until the next read."""
        pause = min(self._pause, self._slowest)
        self._pause = pause * _BACK_OFF
        return pause


def _needs_increment(each: barrier.Barrier, seen: view.View) -> bool:
    return bool(each.target and each.target > seen.counters.nb_cfg)


def _unknown(text: str) -> proofs.ProofResult:
    return proofs.ProofResult(rules.State.PENDING, text, unknown=True)

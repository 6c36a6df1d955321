"""When an increment of nb_cfg would make a chassis look dead. Pure.

Neutron takes a chassis for alive if it is at most one behind nb_cfg, or has
answered within ``agent_down_time``. It binds no port to any other. A chassis
answers only when nb_cfg changes, so on a quiet cloud every answer is old.

Neutron's own increments are half of ``agent_down_time`` apart. That is the
*allowance*: a chassis that answers within it never looks dead. Ours keep
that promise. An increment changes Neutron's verdict only on a chassis that
is exactly one behind, so it waits for each of those, unless:

* The chassis answered less than the allowance ago. That keeps it alive for
  at least another allowance, however far behind it is.
* It has had the whole allowance to answer. Neutron would not wait longer.
  From then on it is two behind, and holds nothing up again.

``Reader.increment`` keeps others' increments from adding to ours.
"""

from collections.abc import Iterable

from ironic_neutron_sync.ovn import view


class Guard:
    def __init__(self, agent_down_time: float) -> None:
        self.allowance = agent_down_time / 2
        self._nb_cfg: int | None = None
        # When the chassis were first seen to have been sent that value.
        self._sent: float | None = None

    def observe(self, counters: view.Counters, now: float) -> None:
        """Take note of a read. ``now`` is monotonic, here and below."""
        if counters.nb_cfg != self._nb_cfg:
            self._nb_cfg, self._sent = counters.nb_cfg, None
        if self._sent is None and not counters.northd_is_behind:
            self._sent = now

    def endangered(
        self, answers: Iterable[view.Answer], now: float, wall_clock: float
    ) -> list[str]:
        """The names of the chassis that an increment must wait for."""
        if self._sent is not None and now - self._sent >= self.allowance:
            return []
        return sorted(
            answer.name
            for answer in answers
            if answer.nb_cfg + 1 == self._nb_cfg
            # An answer from far in the future means that a clock is wrong.
            and abs(wall_clock - answer.time) >= self.allowance
        )

"""Sessions with the switches, for the lab's driver and the generic device."""

import collections
from collections.abc import Iterator, Sequence
import contextlib
import functools
import pathlib
import threading
import time

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.hardware import conditions
from ironic_neutron_sync.lab.hardware import vlans
from ironic_neutron_sync.lab.in_neutron import database_lock
from ironic_neutron_sync.lab.services import control
from ironic_neutron_sync.lab.services import site


class Switches:
    def __init__(self, root: pathlib.Path) -> None:
        self._orders = conditions.orders(root)
        self._journal = journal.Journal(root)
        self._lock = threading.Lock()
        self._open: collections.Counter[str] = collections.Counter()
        # Read the counts from the journal, so that a restart renews no order.
        self._used: collections.Counter[str] = collections.Counter(
            order
            for record in journal.Journal(root).records('session')
            for order in record['orders']
        )

    @contextlib.contextmanager
    def session(
        self, link: str, action: conditions.Action, port: str | None = None
    ) -> Iterator[None]:
        """Raise ConnectionError, or enter when the switch does the work."""
        switch = vlans.switch_of(link)
        with self._lock:
            met = self._matching(link, action, port)
            self._used.update(each.id for each in met)
            refused = _refusal(met, self._open[switch])
            self._journal.write(
                'session',
                port=port,
                switch=switch,
                link=link,
                action=action,
                open=self._open[switch] + 1,
                refused=refused,
                orders=[each.id for each in met],
            )
            if refused:
                raise ConnectionError(f'Switch {switch} is {refused}')
            self._open[switch] += 1
        try:
            self._wait(met)
            yield
        finally:
            with self._lock:
                self._open[switch] -= 1

    def set_vlan(
        self, link: str, network: str | None, port: str | None = None
    ) -> None:
        cause = 'plug' if network else 'unplug'
        self._journal.write(
            'link', port=port, link=link, network=network, cause=cause
        )

    def away(self, link: str, port: str) -> bool:
        met = self._matching(link, 'plug', port)
        return any(each.kind == 'away' for each in met)

    def _matching(
        self, link: str, action: conditions.Action, port: str | None
    ) -> list[conditions.Condition]:
        return [
            each
            for each in self._given()
            if each.matches(action, vlans.switch_of(link), link, port)
            and (each.times is None or self._used[each.id] < each.times)
        ]

    def _given(self) -> list[conditions.Condition]:
        return [conditions.Condition(**each) for each in self._orders.read()]

    def _wait(self, met: Sequence[conditions.Condition]) -> None:
        seconds = max((each.seconds for each in met), default=0)
        late = [each for each in met if each.kind == 'late']
        if not seconds and not late:
            return
        # Let other requests run: a driver talks to a switch after the commit.
        with database_lock.released():
            time.sleep(seconds)
            while any(each in late for each in self._given()):
                time.sleep(5 * control.TICK)


@functools.cache
def switches() -> Switches:
    """One object for the process, as it counts the open sessions."""
    return Switches(site.own_root())


def _refusal(met: Sequence[conditions.Condition], others: int) -> str | None:
    kinds = {each.kind for each in met}
    if 'away' in kinds:
        return 'away'
    return 'busy' if others and 'one session' in kinds else None

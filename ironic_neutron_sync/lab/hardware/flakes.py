"""Passing failures of the simulated switch, and which attempts they hit.

An attempt is one try at wiring one port. It suffers at most one flake: that
of the earliest order that matches, has some left and wins its draw.
"""

import collections
from collections.abc import Collection, Mapping
import dataclasses
import pathlib
import random
import threading
from typing import Any, Literal

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.services import control

#: raise: the driver fails inside the request, as networking-generic-switch
#: does when it cannot reach a device. refuse: binding_failed. error: the port
#: goes to ERROR. lose: the switch finishes, and Neutron never hears of it.
Kind = Literal['raise', 'refuse', 'error', 'lose']


@dataclasses.dataclass(frozen=True)
class Flake:
    id: str
    kind: Kind
    #: The links and ports that it can hit. None is all.
    keys: Collection[str] | None
    network: str | None
    times: int | None
    rate: float
    seed: int
    in_a_row: int | None


def orders(root: pathlib.Path) -> control.Orders:
    return control.Orders(root, 'switch-flakes')


class Dice:
    """Decides, inside Neutron, which attempts fail.

    It reads its counts back from the journal after a restart.
    """

    def __init__(self, root: pathlib.Path) -> None:
        self._orders = orders(root)
        self._journal = journal.Journal(root)
        self._lock = threading.Lock()
        self._used: collections.Counter[str] = collections.Counter()
        # Count by cable, since a port that failed may be replaced by another.
        self._attempts: collections.Counter[str] = collections.Counter()
        self._streaks: collections.Counter[str] = collections.Counter()
        for record in journal.Journal(root).records('attempt'):
            self._count(record['cable'], record['order'])

    def roll(
        self, port: Mapping[str, Any], links: Collection[str], network: str
    ) -> Kind | None:
        """Begin an attempt, and say how it is going to fail, if it is."""
        host = port['binding:host_id']
        keys = {port['id'], *(links or [host])}
        cable = ', '.join(links) or host
        with self._lock:
            hits = (
                flake
                for flake in (Flake(**each) for each in self._orders.read())
                if flake.network in (None, network, port['network_id'])
                and (flake.keys is None or keys.intersection(flake.keys))
                and self._hits(flake, cable)
            )
            flake = next(hits, None)
            order, kind = (flake.id, flake.kind) if flake else (None, None)
            self._count(cable, order)
        self._journal.write(
            'attempt',
            node=host,
            port=port['id'],
            network=network,
            cable=cable,
            flake=kind,
            order=order,
        )
        return kind

    def _hits(self, flake: Flake, cable: str) -> bool:
        # Seed by cable, so that the order of the nodes changes nothing.
        draw = f'{flake.seed} {flake.kind} {cable} {self._attempts[cable]}'
        return (
            (flake.times is None or self._used[flake.id] < flake.times)
            and (
                flake.in_a_row is None or self._streaks[cable] < flake.in_a_row
            )
            and random.Random(draw).random() < flake.rate
        )

    def _count(self, cable: str, order: str | None) -> None:
        self._attempts[cable] += 1
        if order:
            self._used[order] += 1
            self._streaks[cable] += 1
        else:
            self._streaks[cable] = 0

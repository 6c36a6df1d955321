"""Orders that make the devices behind networking-generic-switch fail or stall.

An attempt is one session with a device, to plug a switch port into a network
or to unplug it. Orders are files, so they outlast a restart of Neutron.
"""

from collections.abc import Iterable, Iterator, Mapping
import contextlib
import pathlib
import random
from typing import Any

from ironic_neutron_sync.lab.hardware import switch
from ironic_neutron_sync.lab.services import control


class Devices:
    """The driving process's side."""

    def __init__(self, root: pathlib.Path) -> None:
        self._orders = orders(root)
        self._stalls = stalls(root)

    def fail_at_random(self, share: float, seed: int) -> None:
        """Fail a share of all attempts, each independently of the others."""
        self._orders.add({'share': share, 'seed': seed})

    def fail_plugs(
        self, target: switch.Cabled, *, times: int | None = None, skip: int = 0
    ) -> None:
        """Fail some attempts to plug each link, or all but the first few.

        ``skip`` counts from the link's first attempt ever.
        """
        self._orders.add(
            {'links': list(target.links), 'skip': skip, 'times': times}
        )

    @contextlib.contextmanager
    def stall(self, target: switch.Cabled) -> Iterator[None]:
        """Keep each plug of these links, and so its request, from ending."""
        self._stalls.add(list(target.links))
        try:
            yield
        finally:
            self._stalls.remove(list(target.links))

    def repair(self) -> None:
        self._orders.clear()


def orders(root: pathlib.Path) -> control.Orders:
    return control.Orders(root, 'generic-devices')


def stalls(root: pathlib.Path) -> control.Orders:
    return control.Orders(root, 'generic-stalls')


def fails(
    given: Iterable[Mapping[str, Any]], link: str, action: str, earlier: int
) -> bool:
    """Whether an attempt fails, after so many of its kind on that link."""
    return any(_fails(order, link, action, earlier) for order in given)


def _fails(
    order: Mapping[str, Any], link: str, action: str, earlier: int
) -> bool:
    if 'share' in order:
        # A draw of its own, so that the order of the threads changes nothing.
        draw = random.Random(f'{order["seed"]} {link} {action} {earlier}')
        return bool(draw.random() < order['share'])
    nth = earlier - order['skip']
    return (
        action == 'plug'
        and link in order['links']
        and nth >= 0
        and (order['times'] is None or nth < order['times'])
    )

"""The driving process's side of ``refusing_neutron``."""

from collections.abc import Iterator
import contextlib
import pathlib

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab.services import control


class Refusals(labs.Component):
    def prepare(self, lab: labs.Lab) -> None:
        lab.neutron_server = f'{__package__}.refusing_neutron'
        self._orders = orders(lab.site.root)

    @contextlib.contextmanager
    def of(self, path: str) -> Iterator[None]:
        """Have Neutron answer 503 for every path that starts so."""
        self._orders.add(path)
        try:
            yield
        finally:
            self._orders.remove(path)


def orders(root: pathlib.Path) -> control.Orders:
    return control.Orders(root, 'refusals')

"""What the measures of one run share: sizes, progress and labs."""

from collections.abc import Callable
import contextlib
import dataclasses
from typing import Any, TypeVar

from ironic_neutron_sync.lab import Component
from ironic_neutron_sync.lab import settings
from tests import lab as labs

T = TypeVar('T')

#: The switch delay of the targets, in seconds.
SWITCH = 2.5


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sizes:
    repeats: int = 3
    #: Seconds that a switch takes over a session, in the production profile.
    production_switch: float = 10.0
    #: Seconds between the starts of two of its operations. Not a multiple of
    #: the BMC's pause, or all nodes would wake together.
    production_stagger: float = 6.3
    #: For figures that are quick to take and vary more.
    samples: int = 5
    parked_nodes: int = 200
    workers: int = 50
    flaky_nodes: int = 200
    flaky_stock: int = 30
    outage_nodes: int = 200
    outage_cleanings: int = 400
    #: Seconds for which Neutron stays away once all nodes have started.
    outage: float = 60.0
    ports: int = 1000
    fleets: tuple[int, int] = (500, 5000)
    #: Seconds over which a load is watched.
    window: float = 15.0
    requests: int = 1000
    #: Enrolled NICs, and the binds with the guard on, and off, at each size.
    nics: tuple[int, ...] = (1000, 5000, 10_000)
    binds: int = 5


FULL = Sizes()
QUICK = Sizes(
    repeats=1,
    production_switch=SWITCH,
    production_stagger=1.3,
    samples=2,
    workers=16,
    parked_nodes=18,
    flaky_nodes=8,
    flaky_stock=4,
    outage_nodes=8,
    outage_cleanings=8,
    outage=3.0,
    ports=100,
    fleets=(50, 100),
    window=3.0,
    requests=100,
    nics=(100, 500),
    binds=1,
)

_IRONIC: settings.Options = {
    # The pauses between IPMI commands would hide what is being measured.
    **settings.UNPACED,
    # The lab shortens this, and stock Ironic is measured as it ships.
    'agent': {'neutron_agent_status_retry_interval': None},
    # Its sweep of every BMC would land in some samples and not in others.
    'conductor': {'sync_power_state_interval': 0},
}


class _Probe(Component):
    """Makes the probes known to Ironic. A measure's options turn one on."""

    def prepare(self, lab: labs.Lab) -> None:
        lab.site.add_entry_points(
            'probe',
            '[ironic.api.middleware]\n'
            'lab-probe = tests.bench.probe:Probe\n'
            'lab-link-probe = tests.bench.link_probe:LinkProbe\n',
        )


class Run:
    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        #: Says what a measure is doing at present.
        self.note: Callable[[str], object] = lambda detail: None
        self._setup: tuple[object, Any] = (None, None)
        self._stack = contextlib.ExitStack()

    def lab(
        self,
        ironic: settings.Options | None = None,
        **fields: Any,
    ) -> labs.Lab:
        """A lab to enter; ``fields`` are those of its Settings."""
        self.close()
        options = settings.merged(_IRONIC, ironic or {})
        wanted = labs.Settings(ironic=options, **fields)
        return labs.Lab(wanted, self.note, [_Probe()])

    def shared(
        self, setup: Callable[['Run'], contextlib.AbstractContextManager[T]]
    ) -> T:
        """A setup that stays up until a measure needs something else."""
        if self._setup[0] is not setup:
            self.close()
            self._setup = setup, self._stack.enter_context(setup(self))
        found: T = self._setup[1]
        return found

    def close(self) -> None:
        self._setup = (None, None)
        self._stack.close()

"""Starting, wiring and stopping the whole lab."""

from collections.abc import Callable, Iterator, Sequence
import contextlib
import pathlib
import shutil
import signal
import tempfile
import threading
from typing import Any, TypeVar

import openstack.connection
from typing_extensions import Self

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import judge
from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.lab.hardware import fleet
from ironic_neutron_sync.lab.hardware import machine
from ironic_neutron_sync.lab.hardware import nodes
from ironic_neutron_sync.lab.hardware import switch
from ironic_neutron_sync.lab.services import auth
from ironic_neutron_sync.lab.services import database
from ironic_neutron_sync.lab.services import ini
from ironic_neutron_sync.lab.services import ironic_service
from ironic_neutron_sync.lab.services import neutron_service
from ironic_neutron_sync.lab.services import site

T = TypeVar('T')

_AGENTS = 'ironic_neutron_sync.lab.hardware.agents'


class Component:
    """An extra service for a lab. Each method is called on all, in order."""

    def prepare(self, lab: 'Lab') -> None:
        """Before anything is configured, so it may replace the lab's parts.

        Those are ``database``, ``auth``, ``neutron_server``,
        ``separate_conductors`` and ``switch_count``.
        """

    def ironic_options(self) -> settings.Options:
        return {}

    def neutron_options(self) -> settings.Options:
        return {}

    def start(self, lab: 'Lab') -> None:
        """Ironic's database exists, and the two APIs are starting."""

    def await_ready(self) -> None:
        """Return once what start() left starting is up."""


class Lab:
    """A context manager: the services run inside the with block."""

    def __init__(
        self,
        wanted: settings.LabSettings | None = None,
        progress: Callable[[str], object] = lambda message: None,
        components: Sequence[Component] = (),
    ) -> None:
        self.settings = wanted or settings.LabSettings()
        self.progress = progress
        self._components = components

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(_sigterm_interrupts())
            root = stack.enter_context(_directory(self.settings.directory))
            # Give the site a stack of its own. After pop_all(), nobody would
            # run what is added to the outer one.
            undo = stack.enter_context(contextlib.ExitStack())
            self.site = site.Site(root, undo)
            self._prepare()
            self._configure()
            self._define_services()
            self._start()
            stack.callback(self.cloud.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def connect(
        self, user_agent: str = 'lab-user'
    ) -> openstack.connection.Connection:
        """A new connection. Its User-Agent marks it in the journal."""
        return self.auth.connect(user_agent)

    def wait_until(
        self,
        condition: Callable[[], T | None],
        what: str,
        *,
        timeout: float = waiting.TIMEOUT,
    ) -> T:
        """LabNode.wait_until does the same, and describes the node if late."""
        return waiting.until(
            condition,
            what,
            timeout=timeout,
            check=self.site.check,
            explain=lambda: f'Logs: {self.site.logs}',
        )

    def power_ons(self, node: object = None) -> list[judge.JudgedPowerOn]:
        """Each boot of a node, or of all, with its ports at that moment."""
        return [
            each
            for each in judge.power_ons(self.journal.records(*judge.EVIDENCE))
            if node is None or each.node == str(node)
        ]

    def early_power_ons(
        self, node: object = None
    ) -> list[judge.JudgedPowerOn]:
        return [each for each in self.power_ons(node) if each.early]

    def machine(self, node: object) -> machine.Machine:
        return machine.Machine(self.site.root, str(node))

    def enroll(self, *nics: Any, **fields: Any) -> nodes.LabNode:
        """Add a machine; see LabFleet.enroll."""
        return self._fleet.enroll(*nics, **fields)

    def _prepare(self) -> None:
        root = self.site.root
        self.ironic_release = ironic_service.release(
            self.settings.ironic_python
        )
        self.ironic_url = self.site.url('ironic')
        self.neutron_url = self.site.url('neutron')
        self.journal = journal.Journal(root)
        self.switch = switch.Switch(
            root, switch.Behaviour(delay=self.settings.switch_delay)
        )
        self.database: database.LabDatabase = database.Sqlite(root)
        self.auth: auth.Auth = auth.NoAuth(self.site)
        self.neutron_server = neutron_service.SERVER
        #: If set, self.ironic is only the API.
        self.separate_conductors = False
        #: A node's NICs are spread over this many switches.
        self.switch_count = 4
        for component in self._components:
            component.prepare(self)
        self.cloud = self.connect(auth.USER_AGENT)

    def _configure(self) -> None:
        wanted = self.settings
        plugin = ironic_service.plugin_options(self.ironic_release)
        self.ironic_conf = ini.ConfigFile(
            self.site.root / 'ironic.conf',
            *ironic_service.options(self.site),
            *(each.ironic_options() for each in self._components),
            self.database.create('ironic', shared=self.separate_conductors),
            self.auth.ironic_options(),
            plugin if wanted.plugin else {},
            wanted.ironic,
        )
        self.neutron_conf = ini.ConfigFile(
            self.site.root / 'neutron.conf',
            *neutron_service.options(self.site, wanted),
            *(each.neutron_options() for each in self._components),
            self.database.create('neutron'),
            self.auth.neutron_options(),
            wanted.neutron,
        )

    def _define_services(self) -> None:
        self.ironic = ironic_service.api(
            self.site,
            self.settings.ironic_python,
            self.ironic_conf.path,
            self.auth.ironic_session(),
            with_conductor=not self.separate_conductors,
        )
        self.neutron = neutron_service.api(
            self.site,
            self.settings.neutron_python,
            self.neutron_server,
            self.neutron_conf.path,
        )
        self.agents = fleet.simulator(
            self.site, 'agents', _AGENTS, self.ironic_url
        )

    def _start(self) -> None:
        wanted = self.settings
        self.progress('Creating the databases')
        self.neutron.start(wait=False)
        ironic_service.create_schema(
            self.site, wanted.ironic_python, self.ironic_conf.path
        )
        self.progress(f'Starting Ironic {self.ironic_release} and Neutron')
        self.ironic.start(wait=False)
        self.agents.start(wait=False)
        for component in self._components:
            component.start(self)
        self.neutron.start()
        self.progress('Creating the networks')
        self.networks = neutron_service.create_networks(self.cloud)
        for component in self._components:
            component.await_ready()
        self.ironic.start()
        self.agents.start()
        self._fleet = fleet.LabFleet(
            self.cloud, self.site, self.networks, self.switch_count
        )


@contextlib.contextmanager
def _directory(given: pathlib.Path | None) -> Iterator[pathlib.Path]:
    if given:
        given.mkdir(parents=True, exist_ok=True)
        if any(given.iterdir()):
            raise waiting.LabError(f'The lab directory {given} is not empty.')
        yield given.resolve()
        return
    root = tempfile.mkdtemp(prefix='ironic-neutron-sync-lab-')
    with contextlib.ExitStack() as removal:
        removal.callback(shutil.rmtree, root, ignore_errors=True)
        try:
            yield pathlib.Path(root).resolve()
        except waiting.LabError:
            removal.pop_all()
            raise


@contextlib.contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        if (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        ):
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        yield

"""Starting, wiring and stopping the whole lab."""

from collections.abc import Callable, Iterator
import contextlib
import pathlib
import shutil
import signal
import tempfile
import threading
from typing import Any, Self, TypeVar

import openstack.connection

from ironic_neutron_sync.lab import auth
from ironic_neutron_sync.lab import database
from ironic_neutron_sync.lab import faults
from ironic_neutron_sync.lab import fleet
from ironic_neutron_sync.lab import ini
from ironic_neutron_sync.lab import ironic_service
from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import judge
from ironic_neutron_sync.lab import mariadb
from ironic_neutron_sync.lab import neutron_service
from ironic_neutron_sync.lab import rabbitmq
from ironic_neutron_sync.lab import settings as lab_settings
from ironic_neutron_sync.lab import site
from ironic_neutron_sync.lab import switch
from ironic_neutron_sync.lab import waiting
from ironic_neutron_sync.lab.hardware import machine

T = TypeVar('T')


class Lab:
    """A context manager: the services run inside the with block."""

    def __init__(
        self,
        settings: lab_settings.Settings | None = None,
        progress: Callable[[str], object] = lambda message: None,
    ) -> None:
        self.settings = settings or lab_settings.Settings()
        self._progress = progress

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(_sigterm_interrupts())
            root = stack.enter_context(_directory(self.settings.directory))
            self.site = site.Site(root, stack)
            self._prepare()
            self._start_infrastructure()
            self._configure()
            self._start()
            stack.callback(self.cloud.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def connect(
        self, user_agent: str = 'lab-user'
    ) -> openstack.connection.Connection:
        """A new connection which, unlike self.cloud, meets the faults."""
        return self.auth.connect(user_agent)

    def wait_until(
        self,
        condition: Callable[[], T | None],
        what: str,
        *,
        timeout: float = waiting.TIMEOUT,
    ) -> T:
        """Node.wait_until does the same, and describes the node if late."""
        return waiting.until(
            condition,
            what,
            timeout=timeout,
            check=self.site.check,
            explain=lambda: f'Logs: {self.site.logs}',
        )

    def power_ons(self, node: object = None) -> list[judge.PowerOn]:
        """Each boot of a node, or of all, with its ports at that moment."""
        return [
            each
            for each in judge.power_ons(self.journal.records('port', 'power'))
            if node is None or each.node == str(node)
        ]

    def early_power_ons(self, node: object = None) -> list[judge.PowerOn]:
        return [each for each in self.power_ons(node) if each.early]

    def machine(self, node: object) -> machine.Machine:
        return machine.Machine(self.site.root, str(node))

    def _prepare(self) -> None:
        root = self.site.root
        self.ironic_release = ironic_service.release(
            self.settings.ironic_python
        )
        self.ironic_url = self.site.url('ironic')
        self.neutron_url = self.site.url('neutron')
        self.auth = auth.NoAuth(self.ironic_url, self.neutron_url)
        self.journal = journal.Journal(root)
        self.faults = faults.Faults(root)
        self.switch = switch.Switch(
            root, switch.Behaviour(delay=self.settings.switch_delay)
        )

    def _start_infrastructure(self) -> None:
        self.database: database.Sqlite | mariadb.MariaDb
        self.rabbitmq: rabbitmq.RabbitMq | None = None
        if self.settings.rabbitmq:
            self._progress('Starting RabbitMQ')
            self.rabbitmq = rabbitmq.RabbitMq(self.site)
            self.rabbitmq.start(wait=False)
        if self.settings.mariadb:
            self._progress('Starting MariaDB')
            self.database = mariadb.MariaDb(self.site)
            self.database.start()
        else:
            self.database = database.Sqlite(self.site.root)
        if self.rabbitmq:
            self.rabbitmq.start()

    def _configure(self) -> None:
        wanted = self.settings
        plugin = ironic_service.plugin_options(self.ironic_release)
        self.ironic_conf = ini.ConfigFile(
            self.site.root / 'ironic.conf',
            *ironic_service.options(self.site),
            self.database.create('ironic'),
            self.auth.ironic_options(),
            plugin if wanted.plugin else {},
            wanted.ironic,
        )
        self.neutron_conf = ini.ConfigFile(
            self.site.root / 'neutron.conf',
            *neutron_service.options(self.site, wanted),
            self.database.create('neutron'),
            self.auth.neutron_options(),
            self.rabbitmq.options() if self.rabbitmq else {},
            wanted.neutron,
        )

    def _start(self) -> None:
        wanted = self.settings
        ironic = (self.site, wanted.ironic_python, self.ironic_conf.path)
        self.ironic = ironic_service.all_in_one(*ironic)
        self.neutron = neutron_service.api(
            self.site, wanted.neutron_python, self.neutron_conf.path
        )
        self.agents = fleet.simulator(self.site, 'agents', self.ironic_url)
        self._progress('Creating the databases')
        self.neutron.start(wait=False)
        ironic_service.create_schema(*ironic)
        self._progress(f'Starting Ironic {self.ironic_release} and Neutron')
        self.ironic.start(wait=False)
        self.agents.start(wait=False)
        self.neutron.start()
        self._progress('Creating the networks')
        self.cloud = self.connect(auth.USER_AGENT)
        self.networks = neutron_service.create_networks(self.cloud)
        self.ironic.start()
        self.agents.start()
        self.enroll = fleet.Fleet(
            self.cloud, self.site, self.networks, wanted.generic_switches or 4
        ).enroll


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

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
from ironic_neutron_sync.lab import cluster
from ironic_neutron_sync.lab import database
from ironic_neutron_sync.lab import faults
from ironic_neutron_sync.lab import fleet
from ironic_neutron_sync.lab import ini
from ironic_neutron_sync.lab import ironic_service
from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab import judge
from ironic_neutron_sync.lab import keystone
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
            self._choose_auth()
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
            for each in judge.power_ons(self.journal.records(*judge.EVIDENCE))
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
        self.journal = journal.Journal(root)
        self.faults = faults.Faults(root)
        self.switch = switch.Switch(
            root, switch.Behaviour(delay=self.settings.switch_delay)
        )

    def _start_infrastructure(self) -> None:
        self.database: database.Database
        self.rabbitmq: rabbitmq.RabbitMq | None = None
        if self.settings.rabbitmq:
            self._progress('Starting RabbitMQ')
            self.rabbitmq = rabbitmq.RabbitMq(self.site)
            self.rabbitmq.start(wait=False)
        if self.settings.mariadb:
            self._progress('Starting MariaDB')
            self.database = server = mariadb.MariaDb(self.site)
            server.start()
        else:
            self.database = database.Sqlite(self.site.root)
        if self.rabbitmq:
            self.rabbitmq.start()

    def _choose_auth(self) -> None:
        self.auth: auth.NoAuth | keystone.Keystone
        if self.settings.keystone:
            self.auth = self.keystone = keystone.Keystone(
                self.site, self.settings, self.database.create('keystone')
            )
        else:
            self.auth = auth.NoAuth(self.ironic_url, self.neutron_url)
        self.cloud = self.connect(auth.USER_AGENT)

    def _configure(self) -> None:
        wanted = self.settings
        plugin = ironic_service.plugin_options(self.ironic_release)
        broker = self.rabbitmq.options() if self.rabbitmq else {}
        self.ironic_conf = ini.ConfigFile(
            self.site.root / 'ironic.conf',
            *ironic_service.options(self.site),
            *([cluster.options(wanted), broker] if wanted.conductors else []),
            self.database.create('ironic', shared=bool(wanted.conductors)),
            self.auth.ironic_options(),
            plugin if wanted.plugin else {},
            wanted.ironic,
        )
        self.neutron_conf = ini.ConfigFile(
            self.site.root / 'neutron.conf',
            *neutron_service.options(self.site, wanted),
            self.database.create('neutron'),
            self.auth.neutron_options(),
            broker,
            wanted.neutron,
        )

    def _define_services(self) -> None:
        wanted = self.settings
        ironic = (self.site, wanted.ironic_python)
        #: In a cluster, only the API.
        self.ironic = ironic_service.api(
            *ironic,
            self.ironic_conf.path,
            (self.keystone.admin if wanted.keystone else self.cloud).session,
            with_conductor=not wanted.conductors,
        )
        self.cluster = cluster.Cluster(
            *ironic, self.ironic_conf, self.cloud, self.database
        )
        for _ in range(wanted.conductors):
            self.cluster.add(start=False)
        self.neutron = neutron_service.api(
            self.site, wanted.neutron_python, self.neutron_conf.path
        )
        self.agents = fleet.simulator(self.site, 'agents', self.ironic_url)

    def _start(self) -> None:
        wanted = self.settings
        self._progress('Creating the databases')
        self.neutron.start(wait=False)
        ironic_service.create_schema(
            self.site, wanted.ironic_python, self.ironic_conf.path
        )
        self._progress(f'Starting Ironic {self.ironic_release} and Neutron')
        conductors = [each.service for each in self.cluster.conductors]
        others = [*conductors, self.ironic, self.agents]
        for service in others:
            service.start(wait=False)
        if wanted.keystone:
            self._progress('Starting Keystone')
            self.keystone.start()
        self.neutron.start()
        self._progress('Creating the networks')
        self.networks = neutron_service.create_networks(self.cloud)
        for service in others:
            service.start()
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

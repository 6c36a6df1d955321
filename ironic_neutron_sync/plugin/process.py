"""What one conductor process shares between its Holds."""

import dataclasses
import datetime
import functools
import importlib
import math
import threading
import weakref

from ironic.common import keystone
from ironic.common import rpc
import openstack.connection
from oslo_config import cfg
from oslo_log import log

from ironic_neutron_sync import conf
from ironic_neutron_sync import releases
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import summary
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin import workers
from ironic_neutron_sync.plugin import workqueue
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams
from ironic_neutron_sync.waiter import clocks
from ironic_neutron_sync.waiter import feeds
from ironic_neutron_sync.waiter import thread

LOG = log.getLogger(__name__)

# Unless [neutron]timeout is set. A driver may work on the switch in a write.
_READ_TIMEOUT = 30.0


@dataclasses.dataclass(frozen=True, eq=False)
class Watch:
    """A parked node that this process is going to wake."""

    feed: feeds.Feed
    context: protocols.Context
    began: float


@dataclasses.dataclass(frozen=True, eq=False)
class ScriptWatch:
    """An instance whose script this process looks at until it is read."""

    hold: holds.Hold
    context: protocols.Context
    began: float
    #: Its deploy has gone on, so the end of the boot is only recorded.
    detached: bool = False


class Conductor:
    """The settings, the clients, the waiter, the queue and the clock.

    The database is the truth about parked nodes, and all of this can be lost.
    """

    def __init__(self, clock: clocks.Clock, queue: workqueue.Queue) -> None:
        self.clock = clock
        self.queue = queue
        self.workers = workers.Quota()
        self.hint = telemetry.EventHint()
        #: Guards ``watches``, and whatever is made on first use.
        self.lock = threading.RLock()
        self.watches: dict[str, Watch] = {}
        self.scripts: dict[str, ScriptWatch] = {}
        #: Why a read script leaves no sign here: empty if it does, and None
        #: before the first probe.
        self.probe_fault: str | None = None
        self.probe_due = -math.inf
        #: The waiting nodes whose Hold named this conductor at the last look;
        #: None before the first.
        self.owned: set[str] | None = None
        self._clients: dict[float, client.Client] = {}
        self._settings = conf.load(cfg.CONF)
        self._complaint = ''
        #: Each task's latest Hold, only to time the power-on that follows it.
        self.last_holds = weakref.WeakKeyDictionary[
            protocols.Task, summary.Summary
        ]()
        #: The last Hold for the node's own ports that ended in each task. It
        #: tells which network a power-on is for, and hands a lost boot on.
        self.latest = weakref.WeakKeyDictionary[protocols.Task, holds.Hold]()
        #: The clock's epoch at each task's latest event, to notice a step.
        self.epochs = weakref.WeakKeyDictionary[
            protocols.Task, datetime.datetime
        ]()
        #: Whether each task's node was in use before the task began.
        self.was_in_use = weakref.WeakKeyDictionary[protocols.Task, bool]()
        self._provers: dict[conf.Ovn, feeds.ProofSource] = {}
        self._prover()  # A missing extra stops the start-up.

    @property
    def settings(self) -> conf.Settings:
        """The options in force. A bad value stops start-up, not a reload."""
        try:
            self._settings, self._complaint = conf.load(cfg.CONF), ''
        except conf.BadSetting as exc:
            if str(exc) != self._complaint:
                self._complaint = str(exc)
                LOG.error('Keeping the previous settings: %s', exc)
        return self._settings

    def settings_for(self, node: protocols.NodeRow) -> conf.Settings:
        # Ironic takes 0 for no limit.
        limits = (cfg.CONF.conductor[name] for name in conf.CALLBACK_TIMEOUTS)
        limit = min(filter(None, limits), default=math.inf)
        return self.settings.for_node(node.driver_info or {}, limit)

    def mode_for(self, node: protocols.NodeRow) -> holds.Mode:
        return self.settings_for(node).mode

    @property
    def manager(self) -> protocols.Manager | None:
        """Ironic's own; None until it has started and once it has stopped."""
        manager: protocols.Manager | None = rpc.GLOBAL_MANAGER
        return manager

    @property
    def stopping(self) -> bool:
        manager = self.manager
        return manager is not None and seams.stopping(manager)

    @property
    def host(self) -> str:
        """This conductor's name, which has the port in it with JSON-RPC."""
        return self.manager.host if self.manager else str(cfg.CONF.host)

    @property
    def waiter(self) -> thread.Waiter:
        with self.lock:
            self._waiter.poll_interval = self.settings.poll_interval
            return self._waiter

    def feed(self, hold: holds.Hold) -> feeds.Feed:
        return feeds.Feed(self.waiter, self.clock, hold, self._prover())

    def hear_event(self, port_ids: list[str]) -> None:
        """All that an event does is to have its ports read sooner."""
        self.hint.heard_event = True
        self.waiter.poke(port_ids)

    def neutron_for_reads(self, at_most: float | None = None) -> client.Client:
        usual = cfg.CONF.neutron.timeout or _READ_TIMEOUT
        return self.neutron(min(usual, at_most or usual))

    def neutron_for_writes(self) -> client.Client:
        return self.neutron(cfg.CONF.neutron.timeout or policy.LONGEST_WRITE)

    def neutron(self, timeout: float) -> client.Client:
        """A client with Ironic's own credentials, never a user's.

        It retries as ``[neutron]`` says, but never a POST.
        """
        with self.lock:
            if timeout not in self._clients:
                self._clients[timeout] = client.Client(
                    self._connection, timeout
                )
            return self._clients[timeout]

    def _prover(self) -> feeds.ProofSource | None:
        if (ovn := self.settings.ovn) is None:
            return None
        with self.lock:
            if ovn not in self._provers:
                self._provers[ovn] = self._new_prover(ovn)
            return self._provers[ovn]

    def _new_prover(self, ovn: conf.Ovn) -> feeds.ProofSource:
        try:
            module = importlib.import_module('ironic_neutron_sync.ovn.prover')
        except ImportError as exc:
            raise conf.BadSetting(
                f'[{conf.GROUP}]ovn_nb_connection is set, which needs the '
                f'"ovn" extra: install ironic-neutron-sync[ovn] ({exc})'
            ) from None
        prover: feeds.ProofSource = module.Prover(
            ovn, self._list_agents, telemetry.ovn_failed
        )
        return prover

    def _list_agents(self) -> object:
        query = {'fields': 'id'}
        return self.neutron_for_reads().request('GET', '/agents', params=query)

    @functools.cached_property
    def _waiter(self) -> thread.Waiter:
        return thread.Waiter(
            self._connection,
            read_timeout=cfg.CONF.neutron.timeout or thread.READ_TIMEOUT,
            on_read_error=telemetry.read_failed,
        )

    @functools.cached_property
    def _connection(self) -> openstack.connection.Connection:
        auth = keystone.get_auth('neutron')
        return openstack.connection.Connection(
            session=keystone.get_session('neutron', auth=auth),
            oslo_conf=cfg.CONF,
            service_types=['network'],
        )


@functools.cache
def current() -> Conductor:
    """This process's, made on first use because Ironic forks after import.

    Only code that Ironic calls asks for it. The rest is handed it.
    """
    if warning := releases.untested():
        LOG.warning('%s', warning)
    clock = clocks.Clock()
    size = cfg.CONF.conductor.workers_pool_size
    return Conductor(clock, workqueue.ThreadedQueue(clock, size))

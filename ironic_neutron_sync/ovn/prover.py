"""The one thread that reads OVN for all of a process's waits."""

from collections.abc import Callable, Sequence
import functools
import logging
import threading
import time

from ironic_neutron_sync import conf
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.ovn import database
from ironic_neutron_sync.ovn import engine
from ironic_neutron_sync.ovn import reader

LOG = logging.getLogger(__name__)

#: Seconds between two listings of Neutron's agents. Neutron increments on
#: the first that comes half of its agent_down_time after the last.
LISTING_INTERVAL = 5.0


class Prover:
    """It has a thread and connections only while something is watched.

    ``on_error`` is called on that thread, with the reason, for each read or
    increment that fails, however many members were tried and nodes wait.
    """

    def __init__(
        self,
        settings: conf.Ovn,
        list_agents: Callable[[], object],
        on_error: Callable[[str], object] | None = None,
    ) -> None:
        """Raise BadSetting for an address that can never work."""
        self._read_only = settings.barrier == conf.BarrierUse.READ_ONLY
        self._list_agents = list_agents
        self._on_error = on_error
        self._logged = ''
        self._reader = reader.Reader(settings)
        self._engine = engine.ProofEngine(settings.agent_down_time)
        self._listing = threading.Lock()
        self._news = threading.Event()
        # The lock guards the two attributes below it.
        self._lock = threading.Lock()
        self._watches: set[engine.ProofRequest] = set()
        self._running = False

    def watch(
        self,
        port_ids: Sequence[str],
        options: frozenset[holds.DhcpOption],
        on_read: Callable[[engine.Findings], object],
    ) -> Callable[[], None]:
        """Report on ports after every read, until the result is called.

        ``options`` must have been written to Neutron. ``on_read`` runs on the
        prover's thread, so it must not block. A call that was about to be
        made can still follow the cancellation.
        """
        watch = engine.ProofRequest(port_ids, options, on_read)
        with self._lock:
            if not self._running:
                _start(self._run, 'neutron-sync-ovn')
                self._running = True
            self._watches.add(watch)
        self._news.set()
        return functools.partial(self._cancel, watch)

    def _cancel(self, watch: engine.ProofRequest) -> None:
        with self._lock:
            self._watches.discard(watch)

    def _run(self) -> None:
        while watches := self._current():
            if cause := self._attempt(watches):
                self._report_failure(watches, cause)
            # The first part is not cut short, so that many new watches share
            # a read.
            pause = self._engine.pause()
            time.sleep(engine.QUICKEST)
            if self._news.wait(pause - engine.QUICKEST):
                self._engine.hurry()

    def _current(self) -> list[engine.ProofRequest]:
        with self._lock:
            self._news.clear()
            if not self._watches:
                self._reader.close()
                self._engine.rest(time.monotonic())
                self._logged = ''
                self._running = False
            return list(self._watches)

    def _attempt(self, watches: list[engine.ProofRequest]) -> str:
        """Return why the step failed, if it did."""
        try:
            self._step(watches)
        except database.DatabaseUnavailable as exc:
            return str(exc)
        except Exception as exc:
            # Every wait depends on this thread, so it must go on.
            LOG.exception('Reading OVN failed')
            self._reader.close()
            return f"OVN's answer was not understood ({exc!r})"
        return ''

    def _step(self, watches: list[engine.ProofRequest]) -> None:
        began = time.monotonic()
        seen = self._reader.read({p for w in watches for p in w.barriers})
        self._engine.readable()
        if not self._engine.refusal:
            self._logged = ''
        for watch in watches:
            now = time.monotonic()
            self._report(watch, self._engine.judge(watch, seen, began, now))
        if not self._engine.wants_increment(watches, seen, time.monotonic()):
            return
        # This also comes before a listing, which makes Neutron increment.
        behind = self._reader.one_behind(seen.counters.nb_cfg)
        if not self._engine.may_increment(
            behind, time.monotonic(), time.time()
        ):
            return
        if not self._read_only:
            self._increment(seen.counters.nb_cfg)
        elif self._listing.acquire(blocking=False):
            self._start_listing()

    def _increment(self, seen: int) -> None:
        try:
            self._reader.increment(seen)
        except database.DatabaseUnavailable as exc:
            self._engine.refusal = str(exc)
        else:
            self._engine.refusal = ''
            return self._engine.hurry()
        self._record_error(self._engine.refusal)

    def _start_listing(self) -> None:
        try:
            _start(self._ask_neutron, 'neutron-sync-ovn-agents')
        except RuntimeError:
            self._listing.release()
            raise

    def _ask_neutron(self) -> None:
        """On a thread of its own, as Neutron may take long to answer."""
        try:
            self._list_agents()
            self._engine.refusal = ''
        except client.RequestFailed as exc:
            self._engine.refusal = (
                "Neutron's agents could not be listed, which is what makes "
                f"Neutron increment OVN's nb_cfg ({exc})"
            )
        finally:
            self._news.set()
            time.sleep(LISTING_INTERVAL)
            self._listing.release()

    def _report_failure(
        self, watches: list[engine.ProofRequest], cause: str
    ) -> None:
        self._record_error(cause)
        for watch in watches:
            self._report(watch, self._engine.unreadable(watch, cause))

    def _record_error(self, cause: str) -> None:
        """Each failure is counted, but one that lasts is logged only once.

        Inside an ``except`` block, oslo.log would append the cause again.
        """
        if cause != self._logged:
            self._logged = cause
            LOG.warning('%s. Trying again while nodes wait.', cause)
        try:
            if self._on_error:
                self._on_error(cause)
        except Exception:
            LOG.exception('A failure to reach OVN could not be reported')

    def _report(
        self, watch: engine.ProofRequest, findings: engine.Findings
    ) -> None:
        with self._lock:
            if watch not in self._watches:
                return
        try:
            watch.on_read(findings)
        except Exception:
            LOG.exception('A wait failed to take what was read from OVN')


def _start(work: Callable[[], None], name: str) -> None:
    threading.Thread(target=work, name=name, daemon=True).start()

"""Repeat a request in place, for as long as that may cure its failure."""

from collections.abc import Callable, Iterable, Iterator
import contextlib
import contextvars
import threading
from typing import TypeVar

from ironic.common import exception
from ironic.common import states
from oslo_log import log
import tenacity

from ironic_neutron_sync import conf
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import conductor as conductors
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.compat import seams

LOG = log.getLogger(__name__)

_T = TypeVar('_T')

# In any other state, the caller is an API request, an undeploy or an abort.
WORKING = (
    states.DEPLOYING,
    states.CLEANING,
    states.INSPECTING,
    states.RESCUING,
    states.UNRESCUING,
    states.SERVICING,
)
_PAUSE = tenacity.wait_exponential(max=8) + tenacity.wait_random(0, 0.5)

# Ironic's clean-up lies between our handling of a failure and our hooks.
_failing = contextvars.ContextVar('failing', default=False)


class Refused(exception.NetworkError):
    """Neutron refused the requests for some NICs, and the operation fails."""

    def __init__(
        self, text: str, nics: Iterable[str] = (), **kwargs: object
    ) -> None:
        super().__init__(text, **kwargs)
        self.nics = frozenset(nics)


@contextlib.contextmanager
def withdrawn() -> Iterator[None]:
    """Have every request on this thread tried once."""
    token = _failing.set(True)
    try:
        yield
    finally:
        _failing.reset(token)


class Patience:
    """Make one on the hook's own thread, where a clean-up can be told.

    An outage is borne for the node's timeout, and an HTTP 500 for its
    ``bind_retries``. A clean-up has no patience: it must not be held up, and
    what it leaves is cleared before the next boot.
    """

    def __init__(
        self, conductor: conductors.Conductor, task: protocols.Task
    ) -> None:
        self._conductor = conductor
        self._node = task.node
        self._seconds, self.retries = 0.0, 0
        if (
            task.node.provision_state in WORKING
            # An API request that only looks, at a node that is at work.
            and not task.shared
            and not _failing.get()
            and not seams.handling_error()
        ):
            self._adopt_settings()

    @property
    def granted(self) -> bool:
        """Whether an outage is borne at all."""
        return self._seconds > 0

    def call(
        self,
        what: str,
        work: Callable[[], _T],
        *,
        bind: bool = False,
        at_least: int = 1,
        needless: threading.Event | None = None,
        hurried: bool = False,
    ) -> _T:
        """Run ``work``, which has to be safe to repeat.

        :param what: the subject of "... failed", for history.
        :param bind: leave an HTTP 500 to the caller, whose Hold can mend it.
        :param at_least: how many tries an outage gets, however long they take.
        :param needless: set once the node can do without the result.
        :param hurried: give an outage no more tries than ``at_least``.
        """
        clock = self._conductor.clock
        give_up = clock.monotonic() + self._seconds
        failures: list[client.RequestFailed] = []
        spare = needless or threading.Event()

        def worth_repeating(exc: BaseException) -> bool:
            if (failure := seams.neutron_failure(exc)) is None:
                return False
            failures.append(failure)
            if failure.transient and len(failures) < at_least:
                return True
            if spare.is_set():
                return False
            if failure.transient:
                return not hurried and clock.monotonic() < give_up
            refusals = sum(not failure.transient for failure in failures)
            return is_refusal(exc) and not bind and refusals <= self.retries

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(worth_repeating),
            stop=lambda _: self._conductor.stopping,
            wait=_PAUSE,
            sleep=lambda seconds: clock.wait(spare, seconds),
            before_sleep=lambda _: self._tell(what, failures),
            reraise=True,
        )
        try:
            return retrying(work)
        except Exception as exc:
            last = seams.neutron_failure(exc)
            if last is None or len(failures) == 1:
                raise
            if not (last.transient or (is_refusal(exc) and not bind)):
                raise
            raise exception.NetworkError(
                f'{what} failed: {str(last).rstrip(".")}. Tried '
                f'{len(failures)} times'
            ) from last

    def _adopt_settings(self) -> None:
        # A bad setting is reported by the validation.
        with contextlib.suppress(exception.InvalidParameterValue):
            settings = self._conductor.settings_for(self._node)
            if settings.mode is not conf.Mode.OFF:
                self._seconds = settings.timeout
                self.retries = settings.bind_retries

    def _tell(self, what: str, failures: list[client.RequestFailed]) -> None:
        last = failures[-1]
        text = f'{what} failed on try {len(failures)} ({last}). Trying again.'
        # A long outage would push all else out of the node's history.
        if last.transient and len(failures) > self.retries + 1:
            LOG.warning('Node %s: %s', self._node.uuid, text)
        else:
            telemetry.note(self._node, text)


def is_refusal(exc: BaseException) -> bool:
    """Whether Neutron answered 500, as it does when a switch fails it."""
    failure = seams.neutron_failure(exc)
    return failure is not None and failure.status == 500


def is_outage(exc: BaseException | None) -> bool:
    failure = seams.neutron_failure(exc)
    return failure is not None and failure.transient

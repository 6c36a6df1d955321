"""Repeat a request in place, for as long as that may cure its failure."""

from collections.abc import Callable, Iterable, Iterator
import contextlib
import contextvars
import datetime
import threading
from typing import TypeVar

from ironic.common import exception
from ironic.common import states
from oslo_config import cfg
from oslo_log import log
import tenacity

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin import workers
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


class Retrier:
    """The deadline for all of a hook's requests, which runs from its creation.

    Create it on the hook's thread: it checks whether an error handler called
    the hook. An outage is borne for the node's timeout, and an HTTP 500 for
    its ``bind_retries``, if a worker can be spared. A clean-up has no
    patience: it must not be held up, and what it leaves is cleared before the
    next boot.
    """

    def __init__(
        self, conductor: process.Conductor, task: protocols.Task
    ) -> None:
        self._conductor = conductor
        self._node = task.node
        self._began = conductor.clock.monotonic()
        self._seconds, self.retries = 0.0, 0
        #: The outage that has outlasted the deadline.
        self._outlasted: client.RequestFailed | None = None
        if (
            task.node.provision_state in WORKING
            # An API request that only looks, at a node that is at work.
            and not task.shared
            and not _failing.get()
            and not seams.handling_error()
        ):
            self._adopt_settings()

    @property
    def spent(self) -> float:
        return self._conductor.clock.monotonic() - self._began

    def limit(self, seconds: float) -> None:
        """Bring the deadline forward to that of a Hold which began earlier."""
        self._seconds = min(self._seconds, seconds)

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
        :param bind: leave to the caller what its Hold can mend.
        :param at_least: how many tries an outage gets, however long they take.
        :param needless: set once the node can do without the result.
        :param hurried: give an outage no more tries than ``at_least``.
        """
        if self._outlasted:
            raise exception.NetworkError(
                f'{what} was not tried, as the time is up'
            ) from self._outlasted
        clock = self._conductor.clock
        failures: list[client.RequestFailed] = []
        spare = needless or threading.Event()

        def worth_repeating(exc: BaseException) -> bool:
            if (failure := seams.neutron_failure(exc)) is None:
                return False
            failures.append(failure)
            if bind and is_mendable(exc):
                return False
            if failure.transient and len(failures) < at_least:
                return True
            if spare.is_set() or (failure.transient and hurried):
                return False
            if failure.transient:
                if 0 < self._seconds <= self.spent:
                    self._outlasted = failure
                return self.spent < self._seconds and keep_worker()
            refusals = sum(not failure.transient for failure in failures)
            curable = is_refusal(exc) and refusals <= self.retries
            return curable and keep_worker()

        def keep_worker() -> bool:
            if take_place():
                return True
            text = f'{what} failed, and is not repeated: {workers.FULL}.'
            telemetry.note(self._node, text)
            return False

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(worth_repeating),
            stop=lambda _: self._conductor.stopping,
            wait=_PAUSE,
            sleep=lambda seconds: clock.wait(spare, seconds),
            before_sleep=lambda _: self._tell(what, failures),
            reraise=True,
        )
        try:
            with self._conductor.workers.place(self._node.uuid) as take_place:
                return retrying(work)
        except Exception as exc:
            last = seams.neutron_failure(exc)
            if last is None or len(failures) == 1:
                raise
            if bind and is_mendable(exc):
                raise
            if not (last.transient or is_refusal(exc)):
                raise
            raise exception.NetworkError(
                f'{what} failed: {str(last).rstrip(".")}. Tried '
                f'{len(failures)} times'
            ) from last

    def _adopt_settings(self) -> None:
        # A bad setting is reported by the validation.
        with contextlib.suppress(exception.InvalidParameterValue):
            settings = self._conductor.settings_for(self._node)
            if settings.mode is not holds.Mode.OFF:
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


def stock_tries() -> int:
    """How often ``[neutron]`` has Ironic's own client try in an outage."""
    options = cfg.CONF.neutron
    return 1 + max(
        options.connect_retries or 0, options.status_code_retries or 0
    )


def is_refusal(exc: BaseException) -> bool:
    """Whether Neutron answered 500, as it does when a switch fails it."""
    failure = seams.neutron_failure(exc)
    return failure is not None and failure.status == 500


def is_mendable(exc: BaseException) -> bool:
    """Whether a bind failed in a way that a parked node can wait out."""
    failure = seams.neutron_failure(exc)
    return is_refusal(exc) or bool(failure and failure.not_before)


def after_failure(
    before: needs.Tries,
    exc: BaseException,
    now: datetime.datetime,
    owed: bool = True,
) -> needs.Tries:
    """A port's tries, once a request to bind it has failed.

    :param owed: False if a read can tell whether an unanswered one worked.
    """
    failure = seams.neutron_failure(exc)
    text = explain.plain(failure or exc, 300)
    if failure and failure.not_before:
        return before.held_back(failure.not_before, text)
    if failure and failure.transient:
        return before.unanswered(now, text, owed)
    return before.refused(now, text, final=not is_refusal(exc))


def is_outage(exc: BaseException | None) -> bool:
    failure = seams.neutron_failure(exc)
    return failure is not None and failure.transient

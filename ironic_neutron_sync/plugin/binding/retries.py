"""The one way to repeat a request in place, while that may cure it."""

from collections.abc import Callable
import datetime
import threading
from typing import TypeVar

from ironic.common import exception
from ironic.common import states
from oslo_config import cfg
from oslo_log import log
import tenacity

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.neutron import client
from ironic_neutron_sync.plugin import failures
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin import workers
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols

LOG = log.getLogger(__name__)

_T = TypeVar('_T')

# Requests are repeated only in these states. In any other, the caller is an
# API request, an undeploy or an abort.
WORKING = (
    states.DEPLOYING,
    states.CLEANING,
    states.INSPECTING,
    states.RESCUING,
    states.UNRESCUING,
    states.SERVICING,
)
_PAUSE = tenacity.wait_exponential(max=8) + tenacity.wait_random(0, 0.5)


class Retrier:
    """The deadline for all of a hook's requests, which runs from its creation.

    An outage is borne for the node's timeout, and an HTTP 500 for its
    ``bind_retries``, if a worker can be spared. A clean-up after a failure
    repeats nothing: it must not be held up, and what it leaves is cleared
    before the next boot.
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
            and not patches.is_cleaning_up(task)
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
        patient: bool = False,
    ) -> _T:
        """Run ``work``, which has to be safe to repeat.

        :param what: the subject of "... failed", for history.
        :param bind: leave to the caller what its Hold can mend.
        :param at_least: how many tries an outage gets, however long they take.
        :param needless: set once the node can do without the result.
        :param hurried: give an outage no more tries than ``at_least``.
        :param patient: try a failing switch until the deadline.
        """
        if self._outlasted:
            raise exception.NetworkError(
                f'{what} was not tried, as the time is up'
            ) from self._outlasted
        clock = self._conductor.clock
        failed: list[failures.Classified] = []
        spare = needless or threading.Event()

        def worth_repeating(exc: BaseException) -> bool:
            if (failure := failures.classify(exc)).request is None:
                return False
            failed.append(failure)
            if bind and failure.mendable:
                return False
            if failure.passes and len(failed) < at_least:
                return True
            if spare.is_set() or (failure.passes and hurried):
                return False
            if failure.passes:
                if 0 < self._seconds <= self.spent:
                    self._outlasted = failure.request
                return self.spent < self._seconds and keep_worker()
            in_time = self.spent + decide.PATIENT_GAP < self._seconds
            allowed = not used_up() or (patient and in_time)
            return failure.mendable and allowed and keep_worker()

        def used_up() -> bool:
            return sum(not each.passes for each in failed) > self.retries

        def keep_worker() -> bool:
            if take_place():
                return True
            text = f'{what} failed, and is not repeated: {workers.FULL}.'
            telemetry.note(self._node, text)
            return False

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(worth_repeating),
            stop=lambda _: self._conductor.stopping,
            wait=lambda state: (
                decide.PATIENT_GAP if used_up() else _PAUSE(state)
            ),
            sleep=lambda seconds: clock.wait(spare, seconds),
            before_sleep=lambda _: self._tell(what, failed),
            reraise=True,
        )
        try:
            with self._conductor.workers.place(self._node.uuid) as take_place:
                return retrying(work)
        except Exception as exc:
            last = failures.classify(exc)
            repeated = len(failed) > 1 and (last.passes or last.mendable)
            if not repeated or (bind and last.mendable):
                raise
            raise exception.NetworkError(
                f'{what} failed: {str(last.request).rstrip(".")}. Tried '
                f'{len(failed)} times'
            ) from last.request

    def require(
        self, what: str, work: Callable[[], _T], at_least: int = 1
    ) -> _T:
        """As ``call``, but any failed request raises Ironic's NetworkError."""
        try:
            return self.call(what, work, at_least=at_least)
        except client.RequestFailed as exc:
            raise exception.NetworkError(f'{what} failed: {exc}') from exc

    def _adopt_settings(self) -> None:
        settings = self._conductor.settings_for(self._node)
        if settings.mode is not holds.Mode.OFF:
            self._seconds = settings.timeout
            self.retries = settings.bind_retries

    def _tell(self, what: str, failed: list[failures.Classified]) -> None:
        last, count = failed[-1], len(failed)
        text = f'{what} failed on try {count} ({last.text}). Trying again.'
        # A long outage would push all else out of the node's history.
        if count > self.retries + 1:
            LOG.warning('Node %s: %s', self._node.uuid, text)
        else:
            telemetry.note(self._node, text)


def stock_tries() -> int:
    """How often ``[neutron]`` has Ironic's own client try in an outage."""
    options = cfg.CONF.neutron
    return 1 + max(
        options.connect_retries or 0, options.status_code_retries or 0
    )


def after_failure(
    before: needs.Tries,
    exc: BaseException,
    now: datetime.datetime,
    owed: bool = True,
) -> needs.Tries:
    """A port's tries, once a request to bind it has failed.

    :param owed: False if a read can tell whether an unanswered one worked.
    """
    failure = failures.classify(exc)
    if failure.request and failure.request.not_before:
        return before.held_back(failure.request.not_before, failure.text)
    if failure.passes:
        return before.unanswered(now, failure.text, owed)
    return before.refused(now, failure.text, final=not failure.mendable)

"""Take a parked node on, or fail it. The caller holds its lock."""

from collections.abc import Callable
import contextlib
import functools

from ironic.common import exception
from ironic.common import states
from ironic.conductor import utils
from oslo_log import log

from ironic_neutron_sync.model import decide
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import record
from ironic_neutron_sync.plugin import telemetry
from ironic_neutron_sync.plugin import tenant_view
from ironic_neutron_sync.plugin.binding import occupancy
from ironic_neutron_sync.plugin.binding import retries
from ironic_neutron_sync.plugin.compat import patches
from ironic_neutron_sync.plugin.compat import protocols
from ironic_neutron_sync.plugin.holds import failing
from ironic_neutron_sync.plugin.holds import operations
from ironic_neutron_sync.plugin.holds import outcome
from ironic_neutron_sync.waiter import feeds

LOG = log.getLogger(__name__)


class Resumption:
    def __init__(
        self,
        conductor: process.Conductor,
        task: protocols.Task,
        operation: operations.Operation,
    ) -> None:
        self._conductor = conductor
        self._task = task
        self._operation = operation

    def follow(
        self,
        observer: feeds.Observer,
        decision: decide.Ready | decide.Failed | None,
    ) -> None:
        """Act on a decision; with none, go on because the mode is off."""
        self._unparked(functools.partial(self._follow, observer, decision))

    def start_over(self, owner: str) -> None:
        def prepare_again() -> None:
            telemetry.note(
                self._task.node,
                f'Conductor {owner}, which holds the boot files, went away. '
                'Preparing the boot again.',
            )
            self._operation.start_over(self._task)

        self._unparked(prepare_again)

    def refuse(self, reason: str) -> None:
        """Fail the node whatever its mode, as it cannot go on."""
        telemetry.failure(self._task.node, reason)
        self._unparked(lambda: outcome.Failure(reason))

    def _unparked(self, work: Callable[[], outcome.Failure | None]) -> None:
        task = self._task
        task.context.ensure_thread_contain_context()
        # One write removes the Hold and leaves the waiting state, so a node
        # is resumed once. If that write fails, the node is still parked.
        record.drop(task.node)
        self._operation.resume(task)
        try:
            failure = work()
        except exception.IronicException as exc:
            # Ironic's own words, or ours that already suit their reader.
            failure = outcome.Failure(str(exc), short=str(exc))
        except Exception as exc:  # Or the node would stay in a working state.
            LOG.exception('Node %s could not be resumed.', task.node.uuid)
            failure = outcome.Failure(
                'Unexpected error after waiting for Neutron. '
                f'{type(exc).__name__}: {exc}'
            )
        if failure and task.node.provision_state == self._operation.working:
            reason = tenant_view.text(task.node, failure.text, failure.short)
            try:
                failing.shut(
                    self._conductor, task, self._operation.phase, failure
                )
            finally:
                with retries.withdrawn():
                    self._operation.fail(task, reason)

    def _follow(
        self,
        observer: feeds.Observer,
        decision: decide.Ready | decide.Failed | None,
    ) -> outcome.Failure | None:
        node, hold = self._task.node, observer.hold
        if node.maintenance:
            raise exception.NodeInMaintenance(op=hold.phase, node=node.uuid)
        keeps_off = self._operation.keeps_off
        if keeps_off and node.power_state == states.POWER_ON:
            self._disturbed()
        result: outcome.Outcome
        if decision is None:
            outcome.interrupted(self._conductor, self._task, observer)
            result = outcome.switched_off(node, hold)
        else:
            result = outcome.conclude(
                self._conductor, self._task, observer, decision
            )
        if isinstance(result, outcome.Failure):
            return result
        occupancy.passed(self._task, hold.phase)
        # A power-on by other means than Ironic shows only at the BMC.
        check = patches.if_found_on(self._task, self._disturbed)
        with check if keeps_off else contextlib.nullcontext():
            self._operation.go_on(self._task, hold)
        return None

    def _disturbed(self) -> None:
        utils.node_power_action(self._task, states.POWER_OFF)
        failure = outcome.Failure(
            'The node was powered on while it waited for its '
            f'{self._operation.phase} ports, so it may have booted without '
            'its network. It was powered off again.'
        )
        if outcome.by_mode(self._conductor, self._task.node, failure):
            raise failure.exception(self._task.node)

"""One conductor process, with its threads replaced by ``step``."""

from concurrent import futures
import functools
import math

import futurist
from ironic import objects
from ironic.conductor import manager
from ironic.conductor import task_manager
from oslo_config import cfg

from ironic_neutron_sync.neutron import reader
from ironic_neutron_sync.plugin import process
from ironic_neutron_sync.plugin import workqueue
from ironic_neutron_sync.waiter import engine

_RETRIED = ('wait call-back', 'clean wait', 'rescue wait')


class Pool:
    """Ironic's workers."""

    def __init__(self):
        self.jobs = []
        self.refusing = False

    def submit(self, function, *args, **kwargs):
        if self.refusing:
            raise futurist.RejectedSubmission
        future = futures.Future()
        self.jobs.append(
            (future, functools.partial(function, *args, **kwargs))
        )
        return future

    def run_one(self):
        future, job = self.jobs.pop(0)
        try:
            future.set_result(job())
        except Exception as exc:  # noqa: BLE001 (as any executor does)
            future.set_exception(exc)


class Waiter(engine.Engine):
    poll_interval = None

    @property
    def pending(self):
        return len(self.schedule)


class Plugin(process.Conductor):
    def __init__(self, clock, queue, ovn):
        self._ovn = ovn
        super().__init__(clock, queue)

    def _new_prover(self, settings):
        return self._ovn

    @functools.cached_property
    def _waiter(self):
        read = functools.partial(
            reader.read, self.neutron(10), clock=self.clock.monotonic
        )
        interval = self.settings.poll_interval
        return Waiter(read, self.clock.monotonic, interval, draw=lambda: 0)


class Manager(manager.ConductorManager):
    def _init_executors(self, total_workers, reserved_percentage):
        self._executor, self._reserved_executor = Pool(), None


class Process:
    def __init__(self, host, clock, workers, ovn):
        self.host = host
        self.manager = Manager(host, 'conductors')
        self.plugin = Plugin(clock, workqueue.Queue(clock, workers), ovn)
        self.periodic_due = clock.seconds
        #: While set, the plugin's queue starts nothing.
        self.busy = False
        self._clock = clock

    @property
    def pool(self):
        return self.manager._executor

    def start(self, context):
        self.manager.prepare_host()
        self.manager.init_host(
            context, start_consoles=False, start_allocations=False
        )
        self.pool.jobs.clear()  # The endless loops: periodics and keepalive.

    def check_timeouts(self, context):
        for name in 'deploy', 'cleanwait', 'rescuewait', 'servicewait':
            getattr(self.manager, f'_check_{name}_timeouts')(context)
        self.manager._check_inspect_wait_timeouts(context)
        if not cfg.CONF.pxe.boot_retry_timeout:
            return
        # Its periodic task took its filters from the options at import.
        for node in objects.Node.list(context):
            with task_manager.acquire(context, node.id, shared=True) as task:
                if node.provision_state in _RETRIED:
                    task.driver.boot._check_boot_status(task)

    def run_job(self):
        """Run one job if any is due; return the seconds until the next."""
        if self.pool.jobs:
            self.pool.run_one()
            return 0
        if self.busy:
            return math.inf
        if taken := self.plugin.queue.take():
            taken[1]()
            self.plugin.queue.done(taken[0])
            return 0
        return self.plugin.queue.next_start() - self._clock.seconds

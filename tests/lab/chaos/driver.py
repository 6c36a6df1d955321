"""Take one node through its lives, as an operator and Nova would."""

from collections.abc import Callable, Iterator
import contextlib
import functools
import itertools
import time

from ironic_neutron_sync.lab.hardware import nodes
from tests import lab as labs
from tests.lab.chaos import client
from tests.lab.chaos import facts
from tests.lab.chaos import plan
from tests.lab.chaos import states

#: A node's tenants take turns on these.
TENANT_NETWORKS = ('tenant', 'other-tenant')

_Kind = plan.Kind
_ERASE = [{'interface': 'deploy', 'step': 'erase_devices_metadata'}]
_ON_AN_INSTANCE = (_Kind.ATTACH, _Kind.DETACH, _Kind.REBUILD)
_TRIES = 8


class Driver:
    def __init__(
        self,
        lab: labs.Lab,
        watch: states.Watch,
        machine: plan.Machine,
        done: Callable[[facts.Operation], object],
    ) -> None:
        self.machine = machine
        self.node = lab.enroll(
            [labs.Nic(), labs.Nic(pxe_enabled=machine.pxe_nics == 2)],
            state='enroll',
            automated_clean=machine.automated_clean,
            deploy_interface='ramdisk' if machine.ramdisk_deploy else 'direct',
        )
        self._lab = lab
        self._client = client.Client(lab, watch, self.node)
        self._now = states.read(lab)[self.node.id]
        self._done = done
        self._vifs: list[str] = []
        self._network = ''
        # An operation has failed, and no boot has followed its clean-up.
        self._untidy = False

    def live(self, until: float) -> None:
        """From that monotonic time on, only an undeploy is begun."""
        # A tenant's ports outlast the next tenant's turn, so that nobody but
        # the conductor can unbind them in time.
        earlier: list[str] = []
        networks = itertools.cycle(TENANT_NETWORKS)
        with contextlib.suppress(client.Stuck):
            for life in self.machine.lives:
                if time.monotonic() > until:
                    return
                self._network, self._vifs = next(networks), []
                for kind in life.operations:
                    owed = kind is _Kind.UNDEPLOY and self._vifs
                    if owed or time.monotonic() <= until:
                        self._see_through(kind, life)
                for vif in earlier:
                    self._client.delete(vif)
                earlier = self._vifs

    def close(self) -> None:
        """Give a node the next boot, by which its leftovers must be gone."""
        if self._untidy:
            with contextlib.suppress(client.Stuck):
                self._perform(_Kind.CLEAN, self.machine.lives[-1])

    def _see_through(self, kind: plan.Kind, life: plan.Life) -> None:
        """Repeat what fails, except that a broken instance is given up."""
        if kind in _ON_AN_INSTANCE and self._now.state != 'active':
            return
        for _ in range(_TRIES):
            failed = self._perform(kind, life).failed
            if failed in (None, 'deploy failed'):
                return
            if failed == 'clean failed':
                kind = _Kind.CLEAN
        raise client.Stuck

    def _perform(self, kind: plan.Kind, life: plan.Life) -> facts.Operation:
        with self._recorded(kind) as operation:
            if kind is _Kind.ATTACH:
                self._vifs.append(self._client.attach(self._network, 1))
                operation.vifs = (self._vifs[-1],)
            elif kind is _Kind.DETACH:
                operation.vifs = (self._vifs.pop(),)
                self._client.detach(operation.vifs[0])
            else:
                self._provision(operation, life)
        if kind is _Kind.DETACH:
            self._client.delete(operation.vifs[0])
        return operation

    @contextlib.contextmanager
    def _recorded(self, kind: plan.Kind) -> Iterator[facts.Operation]:
        operation = facts.Operation(
            node=self.node.id,
            kind=kind,
            boots=self.machine.boots(kind),
            began=time.time(),
        )
        self._client.refusals = operation.refusals
        try:
            yield operation
        except client.Stuck as stuck:
            operation.stuck, operation.error = True, str(stuck)
        operation.ended = time.time()
        self._done(operation)
        if operation.stuck:
            self._untidy = False
            raise client.Stuck
        if operation.failed or operation.boots:
            self._untidy = bool(operation.failed)

    def _provision(self, operation: facts.Operation, life: plan.Life) -> None:
        start, verb, goal = self._route(operation.kind)
        if start:
            self._move_to(start)
        if operation.kind is _Kind.DEPLOY:
            for nic in range(life.vifs):
                self._vifs.append(self._client.attach(self._network, nic))
        operation.vifs = tuple(self._vifs)
        self._ask(verb)
        if self._now.state != goal:
            operation.failed = self._now.state
            operation.error = self._now.error or nodes.last_failure(
                self._lab.cloud, self.node.id
            )

    def _route(self, kind: plan.Kind) -> tuple[str | None, str, str]:
        """The state to start from, the verb, and the state to end in."""
        if kind is _Kind.CLEAN and self.machine.automated_clean:
            return 'manageable', 'provide', 'available'
        return {
            _Kind.INSPECT: ('manageable', 'inspect', 'manageable'),
            _Kind.CLEAN: ('manageable', 'clean', 'manageable'),
            _Kind.DEPLOY: ('available', 'active', 'active'),
            _Kind.REBUILD: (None, 'rebuild', 'active'),
            _Kind.UNDEPLOY: (None, 'deleted', 'available'),
        }[kind]

    def _move_to(self, state: str) -> None:
        """These moves boot nothing, but a kill can still fail one."""
        for _ in range(_TRIES):
            if self._now.maintenance:
                self._client.end_maintenance()
            if self._now.state == state:
                return
            self._ask(
                'provide' if self._now.state == 'manageable' else 'manage'
            )
        raise client.Stuck(f'{self._now.state}: {self._now.error}')

    def _ask(self, verb: str) -> None:
        steps = {'clean_steps': _ERASE} if verb == 'clean' else {}
        request = functools.partial(self.node.provision, verb, **steps)
        self._now = self._client.provision(
            self._now, self.node.start_deploy if verb == 'active' else request
        )

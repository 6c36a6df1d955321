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
_STEPS = {
    'clean': {'clean_steps': _ERASE},
    'service': {
        'service_steps': [{'interface': 'deploy', 'step': 'lab_service'}]
    },
}
_ON_AN_INSTANCE = (_Kind.ATTACH, _Kind.DETACH, _Kind.REBUILD, _Kind.SERVICE)
_TRIES = 8
# A node's timeout in a mishap, which leaves time to repeat a request that
# timed out; and its timeout where it can only wait in vain.
_HURRIED = 2 * client.REQUEST_TIMEOUT
_IN_VAIN = 8
# Seconds for a late unplug to land, once the switch is told to go on.
_LANDING = 2.0


class Driver:
    def __init__(
        self,
        lab: labs.Lab,
        watch: states.Watch,
        machine: plan.Machine,
        number: int,
        done: Callable[[facts.Operation], object],
        rival: labs.Node | None = None,
    ) -> None:
        """:param rival: a live server, whose link the only NIC is to name."""
        self.machine = machine
        self._rival = rival
        self.node = lab.enroll(
            _miscabled(lab, rival) if rival else _nics(machine, number),
            state='enroll',
            automated_clean=machine.automated_clean,
            deploy_interface='ramdisk' if machine.ramdisk_deploy else 'direct',
        )
        self.connections: list[facts.Connection] = []
        self.own_ports: list[str] = []
        #: Its links are unsafe, so it gets no further boot.
        self.retired = False
        self._lab = lab
        self._watch = watch
        self._client = client.Client(lab, watch, self.node)
        self._now = states.read(lab)[self.node.id]
        self._done = done
        self._vifs: list[str] = []
        self._connected: dict[str, facts.Connection] = {}
        self._network = ''
        # An operation has failed, and no boot has followed its clean-up.
        self._untidy = False

    def live(self, until: float) -> None:
        """From that monotonic time on, only an undeploy is begun."""
        # A tenant's ports outlast the next tenant's turn, so that nobody but
        # the conductor can unbind them in time.
        earlier: list[str] = []
        networks = itertools.cycle(TENANT_NETWORKS)
        self._now = self._watch.next()[self.node.id]
        with contextlib.suppress(client.Stuck, client.HeldBack):
            if self.machine.left is plan.Left.MAC_HOLDER:
                self._retire(_IN_VAIN)
            for life in self.machine.lives:
                if time.monotonic() > until:
                    return
                self._network, self._vifs = next(networks), []
                self._live(life, until)
                for vif in earlier:
                    self._client.delete(vif)
                earlier = self._vifs

    def try_once(self) -> None:
        """Ask for the node's only operation, and leave it if that fails."""
        (life,) = self.machine.lives
        self._now = self._watch.next()[self.node.id]
        with contextlib.suppress(client.Stuck, client.HeldBack):
            self._perform(life.operations[0], life)

    def close(self) -> None:
        """Give a node the next boot, by which its leftovers must be gone."""
        if self._untidy and not self.retired:
            with contextlib.suppress(client.Stuck, client.HeldBack):
                self._perform(_Kind.CLEAN, self.machine.lives[-1])

    def _live(self, life: plan.Life, until: float) -> None:
        if life.own_port:
            self.own_ports.append(self._client.leave_bound(life.own_port))
        for index, kind in enumerate(life.operations):
            owed = kind is _Kind.UNDEPLOY and self._vifs
            if not owed and time.monotonic() > until:
                continue
            if life.mishap and index == len(life.operations) - 2:
                self._meet(life.mishap, kind, life)
            elif kind is _Kind.UNDEPLOY:
                with self._switches_away(life):
                    self._see_through(kind, life)
            else:
                self._see_through(kind, life)

    def _switches_away(self, life: plan.Life) -> contextlib.ExitStack:
        stack = contextlib.ExitStack()
        wired = self.node.nics[: len(self._vifs)]
        for nic, times in zip(wired, life.away, strict=False):
            if times:
                stack.enter_context(self._lab.switch.away(nic, times=times))
        return stack

    def _meet(
        self, mishap: plan.Mishap, kind: plan.Kind, life: plan.Life
    ) -> None:
        """Leave a request unanswered, and rebuild if the operation fails.

        A late unplug lands only after that, when it can do the most harm.
        """
        lab, node = self._lab, self.node
        self._retire(_HURRIED)
        began = time.time()
        with _unanswered(lab, node, mishap):
            if self._perform(kind, life).failed:
                self._retire(_IN_VAIN)
                self._perform(_Kind.REBUILD, life)
        self._watch.pause(_LANDING)
        struck = _struck(lab, node, mishap, began)
        lab.journal.write('mishap', node=node.id, mishap=mishap, struck=struck)

    def _retire(self, timeout: int) -> None:
        self.retired = True
        self._client.set_timeout(timeout)

    def _see_through(self, kind: plan.Kind, life: plan.Life) -> None:
        """Repeat what fails, except that a broken instance is given up."""
        if kind in _ON_AN_INSTANCE and self._now.state != 'active':
            return
        for earlier in range(_TRIES):
            # The gaps grow, so that one outage does not use up all tries.
            self._watch.pause(earlier**2)
            failed = self._perform(kind, life).failed
            if failed in (None, 'deploy failed', 'service failed'):
                return
            if failed == 'clean failed':
                if self.retired:
                    return
                kind = _Kind.CLEAN
        raise client.Stuck

    def _perform(self, kind: plan.Kind, life: plan.Life) -> facts.Operation:
        self._disconnect(kind)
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
        if self._now.state == 'active':
            self._connect()
        return operation

    def _connect(self) -> None:
        """From now on the server needs each VIF's link."""
        for vif, link in zip(self._vifs, self.node.links, strict=False):
            if vif not in self._connected:
                self._connected[vif] = connection = facts.Connection(
                    self.node.id, link, self._network, time.time()
                )
                self.connections.append(connection)

    def _disconnect(self, kind: plan.Kind) -> None:
        """An attach may take no link down, and a detach only its own."""
        ending = {_Kind.ATTACH: [], _Kind.DETACH: self._vifs[-1:]}
        for vif in ending.get(kind, self._vifs):
            if connection := self._connected.pop(vif, None):
                connection.ended = time.time()

    @contextlib.contextmanager
    def _recorded(self, kind: plan.Kind) -> Iterator[facts.Operation]:
        operation = facts.Operation(
            node=self.node.id,
            kind=kind,
            boots=self.machine.boots(kind),
            began=time.time(),
            # The cable of a miscabled NIC is not where its record says.
            links=() if self._rival else self.node.links,
            rival=self._rival.id if self._rival else None,
            may_fail=self.retired and kind is not _Kind.UNDEPLOY,
        )
        self._client.refusals = operation.refusals
        try:
            yield operation
        except client.Stuck as stuck:
            operation.stuck, operation.error = True, str(stuck)
        except client.HeldBack as held:
            operation.failed, operation.error = self._now.state, str(held)
        operation.ended = time.time()
        operation.held_back = client.blames_a_late_request(operation.error)
        self._done(operation)
        if operation.stuck:
            self._untidy = False
            raise client.Stuck
        if operation.held_back and not self.retired:
            self.retired = True
            raise client.HeldBack
        if operation.failed or operation.boots:
            self._untidy = bool(operation.failed)

    def _provision(self, operation: facts.Operation, life: plan.Life) -> None:
        start, verb, goal = self._route(operation.kind)
        if start:
            self._move_to(start)
        elif self._now.maintenance:
            self._client.end_maintenance()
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
            _Kind.SERVICE: (None, 'service', 'active'),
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
        steps = _STEPS.get(verb, {})
        request = functools.partial(self.node.provision, verb, **steps)
        self._now = self._client.provision(
            self._now, self.node.start_deploy if verb == 'active' else request
        )


def _nics(machine: plan.Machine, number: int) -> list[labs.Nic]:
    def fields(index: int) -> dict[str, object]:
        link = {
            'switch_id': f'02:00:00:00:01:{number:02x}',
            'switch_info': f'one-session-{number}',
            'port_id': f'Ethernet{index + 1}',
        }
        return {'local_link_connection': link} if machine.one_session else {}

    return [
        labs.Nic(pxe_enabled=index < machine.pxe_nics, fields=fields(index))
        for index in range(2)
    ]


def _miscabled(lab: labs.Lab, rival: labs.Node) -> list[labs.Nic]:
    link = lab.cloud.baremetal.get_port(rival.nics[0].id).local_link_connection
    return [labs.Nic(fields={'local_link_connection': link})]


def _unanswered(
    lab: labs.Lab, node: labs.Node, mishap: plan.Mishap
) -> contextlib.ExitStack:
    if mishap is plan.Mishap.LATE_UNPLUG:
        return lab.switch.late(node, action='unplug', times=1)
    return lab.faults.add(
        labs.Fault(
            status=504, served=True, method='POST', body=node.id, times=1
        )
    )


def _struck(
    lab: labs.Lab, node: labs.Node, mishap: plan.Mishap, since: float
) -> bool:
    """Whether the operation got as far as the request that was aimed at."""
    if mishap is plan.Mishap.GATEWAY_TIMEOUT:
        made = {'network': 'provisioning', 'change': 'create'}
        return bool(
            lab.journal.records('port', node=node, since=since, **made)
        )
    sessions = lab.journal.records('session', since=since, action='unplug')
    return any(each['link'] in node.links for each in sessions)

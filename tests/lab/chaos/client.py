"""Calls about one node, repeated when they are refused, as Nova does."""

from collections.abc import Callable
import contextlib
import time
from typing import TypeVar

import keystoneauth1.exceptions
import openstack.exceptions

from ironic_neutron_sync.lab.hardware import nodes
from tests import lab as labs
from tests.lab.chaos import facts
from tests.lab.chaos import plan
from tests.lab.chaos import states

T = TypeVar('T')

#: The name of every port that a tenant made.
VIF_NAME = 'vif'
#: [neutron_sync]timeout, which is far longer than any fault lasts.
TIMEOUT = 300
#: Seconds after which a node that has not moved is stuck.
PATIENCE = TIMEOUT + 30
#: [neutron]timeout, which is longer than Neutron is made to hang.
REQUEST_TIMEOUT = 30

_REPEAT_AFTER = 2.0
_ERRORS = (
    openstack.exceptions.SDKException,
    keystoneauth1.exceptions.ClientException,
)


class Stuck(Exception):
    """The node does not come to rest, or a call is refused without end."""


class HeldBack(Exception):
    """A link is unsafe for minutes, so there is no point in asking again."""


def blames_a_late_request(error: str) -> bool:
    return 'got no answer' in error or 'may still be unplugging' in error


class Client:
    def __init__(
        self, lab: labs.Lab, watch: states.Watch, node: labs.Node
    ) -> None:
        #: Where the refusals of the current operation are noted.
        self.refusals: list[facts.Refusal] = []
        self._lab = lab
        self._watch = watch
        self._node = node

    def rest(self) -> states.State:
        """Wait until Ironic has done with the node, for better or worse."""
        began = time.time()
        while not (now := self._state()).at_rest:
            if time.time() - max(began, now.since) > PATIENCE:
                raise Stuck(f'{now.state}, locked by {now.locked_by}')
        return now

    def provision(
        self, before: states.State, request: Callable[[], object]
    ) -> states.State:
        """Have a provision request accepted, and return where it led."""
        asked = False

        def ask() -> None:
            nonlocal asked
            # A conductor can be killed between accepting and answering.
            if not asked or self._state().since == before.since:
                asked = True
                request()

        self._repeat(ask)
        return self.rest()

    def end_maintenance(self) -> None:
        self._repeat(lambda: self._call('DELETE', '/maintenance'))

    def set_timeout(self, seconds: int) -> None:
        path = '/driver_info/neutron_sync_timeout'
        patch = [{'op': 'add', 'path': path, 'value': seconds}]
        self._persist(lambda: self._call('PATCH', '', patch))

    def leave_bound(self, port: plan.OwnPort) -> str:
        """Make a port that looks like a boot port, but for its device."""
        cloud, nic = self._lab.cloud, self._node.nics[port.nic]
        made = self._persist(
            lambda: self._node.create_vif(
                port.network, name=VIF_NAME, device_owner='baremetal:none'
            )
        )
        link = cloud.baremetal.get_port(nic.id).local_link_connection
        binding = {
            'binding_host_id': self._node.id,
            'binding_vnic_type': 'baremetal',
            'binding_profile': {'local_link_information': [link]},
            **({'mac_address': nic.mac} if port.has_mac else {}),
        }
        self._persist(lambda: cloud.network.update_port(made, **binding))
        return made

    def attach_in_place(self, network: str) -> str | None:
        """Attach a VIF to a link in use. None if it stays on record unwired.

        As Nova does, this deletes the port after a 400 and after no other.
        """
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            vif = self._persist(
                lambda: self._node.create_vif(network, name=VIF_NAME)
            )
            try:
                return self._once(self._node.attach_vif, vif)
            except openstack.exceptions.BadRequestException:
                self.delete(vif)
            except _ERRORS:
                pass
            if self._persist(lambda: self._call('GET', '/vifs'))['vifs']:
                return None
            self._watch.pause(_REPEAT_AFTER)
        raise Stuck(self.refusals[-1].error)

    def attach(self, network: str, nic: int) -> str:
        """Attach a new VIF. One that is refused is taken back and deleted."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            vif = self._persist(
                lambda: self._node.create_vif(network, name=VIF_NAME)
            )
            with contextlib.suppress(*_ERRORS):
                return self._once(
                    self._node.attach_vif, vif, nic=self._node.nics[nic]
                )
            self.detach(vif)
            self.delete(vif)
            if blames_a_late_request(error := self.refusals[-1].error):
                raise HeldBack(error)
            self._watch.pause(_REPEAT_AFTER)
        raise Stuck(self.refusals[-1].error)

    def detach(self, vif: str) -> None:
        def detach() -> None:
            # Ironic forgets a VIF before it unbinds it.
            if {'id': vif} in self._call('GET', '/vifs')['vifs']:
                self._call('DELETE', f'/vifs/{vif}')

        self._repeat(detach)

    def delete(self, vif: str) -> None:
        self._persist(lambda: self._lab.cloud.network.delete_port(vif))

    def _state(self) -> states.State:
        return self._watch.next()[self._node.id]

    def _call(
        self, method: str, path: str, body: object = None
    ) -> dict[str, list[object]]:
        path = f'/nodes/{self._node.id}{path}'
        return nodes.call(self._lab.cloud, method, path, body) or {}

    def _repeat(self, call: Callable[[], object]) -> None:
        self._persist(lambda: self._once(call))

    def _once(self, call: Callable[..., T], *args: object, **kw: object) -> T:
        """Call Ironic, and note a refusal. A busy lock is not one."""
        deadline = time.monotonic() + PATIENCE
        while True:
            began = time.time()
            try:
                return call(*args, **kw)
            except _ERRORS as error:
                locked = 'is locked by host' in str(error)
                if not locked or time.monotonic() > deadline:
                    refusal = facts.Refusal(began, time.time(), str(error))
                    self.refusals.append(refusal)
                    raise
            self._watch.pause(_REPEAT_AFTER)

    def _persist(self, call: Callable[[], T]) -> T:
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return call()
            except _ERRORS as error:
                if time.monotonic() > deadline:
                    raise Stuck(str(error)) from error
            self._watch.pause(_REPEAT_AFTER)

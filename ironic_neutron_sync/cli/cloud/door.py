"""The one way for a command's write to reach a Neutron port."""

from collections.abc import Mapping
import dataclasses
import datetime
from typing import Any
import uuid

from oslo_utils import timeutils

from ironic_neutron_sync.cli import failures
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import ports
from ironic_neutron_sync.neutron import client


class Objected(client.RequestFailed):
    """The policy objects to a write, so it was not sent."""

    def __init__(self, why: policy.Objection) -> None:
        # Any status shows that no request is left in doubt.
        super().__init__(f'not sent, as {why.reason}', 423)
        self.not_before = why.until


class CommandDoor:
    """Asks ``model/policy.py``, and sends what that allows."""

    def __init__(self, neutron: client.Client) -> None:
        self._neutron = neutron
        self._late: list[policy.Late] = []

    def objection(
        self, write: policy.Write, facts: policy.Facts
    ) -> policy.Objection | None:
        now = timeutils.utcnow(with_timezone=True)
        late = [e for e in (*facts.late, *self._late) if now < e.until]
        return policy.judge(write, dataclasses.replace(facts, late=late))

    def send(
        self,
        write: policy.Write,
        facts: policy.Facts,
        change: Mapping[str, Any] | None = None,
    ) -> None:
        """Raise RequestFailed; with 412 if the port is not as was judged."""
        if objection := self.objection(write, facts):
            raise Objected(objection)
        method = 'DELETE' if write.verb is policy.Verb.DELETE else 'PUT'
        until = timeutils.utcnow(with_timezone=True) + datetime.timedelta(
            seconds=policy.LONGEST_WRITE
        )
        try:
            self._neutron.request(
                method,
                f'/ports/{write.port.id}',
                json={'port': change} if change else None,
                headers={'If-Match': f'revision_number={write.port.revision}'},
                # No retry: the first try changes the revision, so a second
                # gets 412.
                **client.ONCE,
            )
        except client.RequestFailed as exc:
            if may_be_running(exc):
                self._late += policy.unanswered(write, until)
            raise


def may_be_running(error: client.RequestFailed) -> bool:
    """Whether we, or a proxy, stopped waiting for the request."""
    return error.timed_out or error.status == 502


def refusal(neutron: client.Client) -> str | None:
    """What to tell a user who may not change a port's binding."""
    try:
        if may_bind(neutron):
            return None
    except client.RequestFailed as exc:
        raise failures.of_service('Neutron', exc) from None
    return (
        'Neutron does not let these credentials bind or unbind a port. By '
        'default that takes the service role; admin is not enough. Give such '
        'a user with --neutron-cloud.'
    )


def may_bind(neutron: client.Client) -> bool:
    """Ask for a boot port on a network that does not exist.

    Neutron applies its policy first, and looks for the network before it
    stores anything or calls a mechanism driver. So "not found" means allowed.
    An answer that does not tell raises RequestFailed.
    """
    network = str(uuid.uuid4())
    port = {
        'network_id': network,
        # Name no project, so that Neutron creates no default security group.
        # It also makes an ordinary user get 400, where such a user would
        # otherwise get "not found" too.
        'project_id': '',
        'mac_address': '02:00:00:00:00:00',
        'device_owner': ports.BOOT_OWNER,
        'binding:host_id': str(uuid.uuid4()),
        'binding:vnic_type': 'baremetal',
        'binding:profile': {'local_link_information': []},
    }
    try:
        neutron.request('POST', '/ports', json={'port': port})
    except client.RequestFailed as exc:
        if exc.status == 404 and network in str(exc):
            return True
        if exc.status == 403 or (exc.status == 400 and 'project' in str(exc)):
            return False
        raise
    raise client.RequestFailed(
        'it accepted a port on a network that does not exist', transient=False
    )

"""What Ironic's API says of every node."""

from collections.abc import Mapping
import dataclasses
import datetime
from typing import Any

import openstack.connection

from ironic_neutron_sync import stored
from ironic_neutron_sync.lab import nodes

_FIELDS = (
    'uuid,provision_state,provision_updated_at,reservation,deploy_step,'
    'last_error'
)
_PAGE = 1000


@dataclasses.dataclass(frozen=True)
class State:
    state: str
    since: float = 0.0
    locked_by: str | None = None
    #: The phase whose gate is the current deploy step.
    gate: str | None = None
    error: str = ''

    @property
    def parked(self) -> bool:
        return self.state == 'wait call-back' and self.gate is not None

    @property
    def busy(self) -> bool:
        return self.state == 'wait call-back' or self.locked_by is not None


def read(cloud: openstack.connection.Connection) -> dict[str, State]:
    found: dict[str, State] = {}
    path = first = f'/nodes?fields={_FIELDS}&limit={_PAGE}'
    while True:
        page = nodes.call(cloud, 'GET', path)['nodes']
        found |= {node['uuid']: _state(node) for node in page}
        if len(page) < _PAGE:
            return found
        path = f'{first}&marker={page[-1]["uuid"]}'


def gate_reopened(cloud: openstack.connection.Connection, node: str) -> bool:
    """Ironic tells the BMC nothing if a node that is on is resumed again."""
    history = nodes.call(cloud, 'GET', f'/nodes/{node}/history')['history']
    return any(
        sum(f'{phase} ports ready' in entry['event'] for entry in history) > 1
        for phase in stored.GATES.values()
    )


def _state(node: Mapping[str, Any]) -> State:
    since = datetime.datetime.fromisoformat(node['provision_updated_at'])
    return State(
        node['provision_state'],
        since.timestamp(),
        node['reservation'],
        stored.gate_of(node['deploy_step']),
        node['last_error'] or '',
    )

"""A parked wait as it is kept in ``driver_internal_info['neutron_sync']``.

Every later release has to open what this one writes. To change the format,
raise ``VERSION``, keep reading the older ones and add a sample to the tests.
"""

from collections.abc import Mapping
import dataclasses
import datetime
import enum
from typing import Any

from ironic_neutron_sync import explain
from ironic_neutron_sync import rules

KEY = 'neutron_sync'
VERSION = 1


class Phase(enum.StrEnum):
    """The network that a node is being put on."""

    PROVISIONING = 'provisioning'
    CLEANING = 'cleaning'
    INSPECTION = 'inspection'
    RESCUING = 'rescuing'
    SERVICING = 'servicing'
    TENANT = 'tenant'

    @property
    def vif_key(self) -> str:
        """Where Ironic keeps the Neutron port's id in ``internal_info``."""
        return f'{self}_vif_port_id'


#: The deploy steps at which a node can be parked.
GATES = {
    'wait_for_provisioning_ports': Phase.PROVISIONING,
    'wait_for_tenant_ports': Phase.TENANT,
}


class Unreadable(ValueError):
    """The stored wait is missing, damaged or from a later release."""


@dataclasses.dataclass(frozen=True)
class StoredWait:
    attempt: str
    phase: Phase
    ports: tuple[rules.Expectation, ...]
    deadline: datetime.datetime

    def remaining(self, now: datetime.datetime) -> float:
        return max(0.0, (self.deadline - now).total_seconds())

    def dump(self) -> dict[str, Any]:
        return {
            'version': VERSION,
            'attempt': self.attempt,
            'phase': str(self.phase),
            'ports': [
                {
                    'id': port.port_id,
                    'host': port.host,
                    'need': str(port.need),
                    'skip': sorted(map(str, port.skip)),
                    'label': port.label,
                }
                for port in self.ports
            ],
            'deadline': self.deadline.isoformat(),
        }


def gate_of(deploy_step: Mapping[str, Any] | None) -> Phase | None:
    """The phase that a deploy step guards, if it is one of the gates."""
    if not deploy_step or deploy_step.get('interface') != 'network':
        return None
    return GATES.get(deploy_step.get('step', ''))


def load(driver_internal_info: Mapping[str, Any]) -> StoredWait:
    """Open a node's stored wait, or raise Unreadable."""
    where = f'The wait stored in driver_internal_info/{KEY}'
    try:
        data = driver_internal_info[KEY]
        if data['version'] == VERSION:
            return _load_format_1(data)
    except (AttributeError, KeyError, TypeError, ValueError) as exc:
        raise Unreadable(
            f'{where} is damaged ({explain.plain(repr(exc))}). Deploy again.'
        ) from None
    raise Unreadable(
        f'{where} has format {explain.plain(data["version"])}, and this '
        f'conductor reads format {VERSION}. Upgrade ironic-neutron-sync on '
        'every conductor, then deploy again.'
    )


def _load_format_1(data: Mapping[str, Any]) -> StoredWait:
    ports = tuple(
        rules.Expectation(
            port['id'],
            _text(port['host']),
            need=port['need'],
            skip=frozenset(map(rules.Cause, port['skip'])),
            label=str(port['label']),
        )
        for port in data['ports']
    )
    deadline = datetime.datetime.fromisoformat(data['deadline'])
    # With nothing to wait for, the gate would open without a read.
    if all(port.need is rules.Need.OPTIONAL for port in ports):
        raise ValueError('no port is needed')
    if deadline.tzinfo is None:
        raise ValueError('the deadline has no time zone')
    return StoredWait(
        _text(data['attempt']), Phase(data['phase']), ports, deadline
    )


def _text(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError(f'{value!r} is not a name')
    return value

"""What the plugin keeps in ``driver_internal_info``, above all the Hold.

Every later release has to open what this one writes. A reader ignores keys
that it does not know, so a key that must not be ignored needs either a new
``Proof`` or a new ``VERSION``. For the latter, keep reading the older formats
and add a sample to the tests.
"""

from collections.abc import Callable, Iterable, Mapping
import contextlib
import dataclasses
import datetime
import json
from typing import Any, TypeVar

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import isolation
from ironic_neutron_sync.model import links
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import serializing

KEY = 'neutron_sync'
VERSION = 2
#: Present while the node has an instance that the plugin saw deployed.
DEPLOYED = 'neutron_sync_deployed'
#: The requests that got no answer, and may yet change a link.
LATE = 'neutron_sync_late'
#: The links that may still be on a tenant's network; see ``isolation``.
TENANT_LINKS = 'neutron_sync_tenant_links'
#: The links that the node may bind during its operation, whoever names them.
HELD_LINKS = 'neutron_sync_held_links'
#: Present while the node may have boot ports that only prove a link.
PROOF_PORTS = 'neutron_sync_proof_ports'

_WHERE = f'The wait stored in driver_internal_info/{KEY}'
_LONGEST = 365 * 86400
_Json = Mapping[str, Any]
_T = TypeVar('_T')

# These keys are written only if they have another value than this. All other
# keys are required.
_OPTIONAL: _Json = {
    'began': None,
    'options': [],
    'left_out': [],
    'step': None,
    'moved': 0,
    'patient': False,
    'boot': None,
}
_REQUIRED = {f.name for f in dataclasses.fields(holds.Hold)} - _OPTIONAL.keys()
_OPTIONAL_IN_BINDING: _Json = {
    'switches': [],
    'goal': 'active',
    'kind': 'port',
    'subports': False,
    'drivers': [],
    'ovn': False,
    'stake': None,
}


class Unreadable(ValueError):
    """The stored Hold is missing, damaged or from a later release."""


def too_new(reason: str) -> Unreadable:
    return Unreadable(
        f'{_WHERE} {explain.plain(reason, 200)}. Upgrade ironic-neutron-sync '
        'on every conductor, then repeat the operation.'
    )


def dump(hold: holds.Hold) -> dict[str, Any]:
    data = _without(json.loads(serializing.converter.dumps(hold)), _OPTIONAL)
    return {
        **data,
        'version': VERSION,
        'proofs': sorted(map(str, hold.required_proofs)),
        'bindings': [
            _without(binding, _OPTIONAL_IN_BINDING)
            for binding in data['bindings']
        ],
    }


def load(
    driver_internal_info: _Json,
    state_since: datetime.datetime | None,
    conductor: Callable[[], str],
) -> holds.Hold:
    """Open a node's Hold, or raise Unreadable.

    Format 1 has no start and no owner, so the node's own record supplies them.

    :param state_since: when the node entered its provision state.
    :param conductor: returns the conductor that the node has affinity to.
    """
    try:
        data = driver_internal_info[KEY]
        if data['version'] == 1:
            data = _from_format_1(data, state_since, conductor())
        if data['version'] != VERSION:
            raise too_new(
                f'has format {data["version"]}, and this conductor reads up '
                f'to format {VERSION}'
            )
        return _from_format_2(data)
    except Unreadable:
        raise
    except serializing.DAMAGED as exc:
        fault = explain.plain(serializing.describe(exc))
        raise Unreadable(
            f'{_WHERE} is damaged ({fault}). Repeat the operation.'
        ) from None


def dump_list(entries: Iterable[object]) -> list[object]:
    return [serializing.converter.unstructure(entry) for entry in entries]


def load_late(driver_internal_info: _Json) -> list[policy.Late]:
    return _load_list(driver_internal_info, LATE, list[policy.Late])


def load_tenant_links(
    driver_internal_info: _Json,
) -> list[isolation.TenantLink]:
    kind = list[isolation.TenantLink]
    return _load_list(driver_internal_info, TENANT_LINKS, kind)


def load_held_links(driver_internal_info: _Json) -> list[links.Link]:
    return _load_list(driver_internal_info, HELD_LINKS, list[links.Link])


def _load_list(info: _Json, key: str, kind: type[list[_T]]) -> list[_T]:
    """A damaged list counts as empty, or it would block the node for good."""
    with contextlib.suppress(*serializing.DAMAGED):
        return serializing.converter.structure(info[key], kind)
    return []


def _without(data: _Json, defaults: _Json) -> dict[str, Any]:
    return {
        key: value
        for key, value in data.items()
        if key not in defaults or value != defaults[key]
    }


def _from_format_1(
    data: _Json, since: datetime.datetime | None, owner: str
) -> _Json:
    """Format 1 was written only for a node that was parked at a gate.

    It does not say which NIC a port is for, so it cannot be mended.
    """
    return {
        **data,
        'version': 2,
        'operation': f'{data["phase"]}-gate',
        'owner': owner,
        'stage': holds.Stage.PARKED,
        'bindings': [
            {
                **port,
                'nic': None,
                'port': port['id'],
                'host': port['host'] or '',
                'tries': {'count': 1},
            }
            for port in data['ports']
        ],
        'proofs': [proofs.Proof.PORT_STATUS],
        'since': since.isoformat() if since else data['deadline'],
        'grace': None,
        'delay': 0,
        'retries': None,
        'power': None,
        'dhcp': [],
    }


def _from_format_2(data: _Json) -> holds.Hold:
    if unknown := set(data['proofs']) - set(proofs.Proof):
        names = ', '.join(sorted(unknown))
        raise too_new(f'asks for a proof that this conductor lacks ({names})')
    hold = serializing.converter.structure(data, holds.Hold)
    if missing := _REQUIRED - data.keys():
        raise KeyError(min(missing))
    if hold.required_proofs != set(data['proofs']):
        raise ValueError("the proofs are not its ports'")
    if any(binding.host == '' for binding in hold.bindings):
        raise ValueError('a port has an empty host')
    for amount in hold.grace, hold.delay, hold.retries:
        if not 0 <= (amount or 0) <= _LONGEST:
            raise ValueError(f'{amount!r} is out of range')
    if hold.stage is holds.Stage.BOOTING and hold.boot is None:
        raise KeyError('boot')
    ports = hold.ports
    # With nothing to wait for, a gate would open without a read.
    if hold.stage is not holds.Stage.BINDING:
        if len(ports) < len(hold.bindings):
            raise ValueError('a port has no id')
        if all(
            binding.need is rules.Need.OPTIONAL and not binding.stake
            for binding in hold.bindings
        ):
            raise ValueError('no port is needed')
    return hold

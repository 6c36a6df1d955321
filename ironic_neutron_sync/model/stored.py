"""What the plugin keeps in ``driver_internal_info``, above all the Hold.

Every later release has to open what this one writes. A reader ignores keys
that it does not know, so a key that must not be ignored needs either a new
``Proof`` or a new ``VERSION``. For the latter, keep reading the older formats
and add a sample to the tests.
"""

from collections.abc import Iterable, Mapping
import contextlib
import dataclasses
import datetime
from typing import Any

from ironic_neutron_sync.model import explain
from ironic_neutron_sync.model import holds
from ironic_neutron_sync.model import kinds
from ironic_neutron_sync.model import needs
from ironic_neutron_sync.model import policy
from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules
from ironic_neutron_sync.model import tries

KEY = 'neutron_sync'
VERSION = 2
#: Present while the node has an instance that the plugin saw deployed.
DEPLOYED = 'neutron_sync_deployed'
#: The requests that got no answer, and may yet change a link.
LATE = 'neutron_sync_late'

_WHERE = f'The wait stored in driver_internal_info/{KEY}'
_LONGEST = 365 * 86400
_Json = Mapping[str, Any]


class Unreadable(ValueError):
    """The stored Hold is missing, damaged or from a later release."""


def too_new(reason: str) -> Unreadable:
    return Unreadable(
        f'{_WHERE} {explain.plain(reason, 200)}. Upgrade ironic-neutron-sync '
        'on every conductor, then repeat the operation.'
    )


def dump(hold: holds.Hold) -> dict[str, Any]:
    return {
        'version': VERSION,
        'attempt': hold.attempt,
        'operation': hold.operation,
        'owner': hold.owner,
        'phase': str(hold.phase),
        'stage': str(hold.stage),
        'bindings': [
            {
                'nic': binding.nic,
                'port': binding.port,
                'host': binding.host,
                'need': str(binding.need),
                'skip': sorted(map(str, binding.skip)),
                'label': binding.label,
                'tries': _dump_tries(binding.tries),
                **_if_set(
                    switches=list(binding.switches),
                    goal=binding.goal != rules.Goal.ACTIVE
                    and str(binding.goal),
                    kind=binding.kind != kinds.Kind.PORT and str(binding.kind),
                    subports=binding.subports,
                    drivers=sorted(binding.drivers),
                    ovn=binding.ovn,
                ),
            }
            for binding in hold.bindings
        ],
        'proofs': sorted(map(str, hold.proofs)),
        'since': hold.since and hold.since.isoformat(),
        'deadline': hold.deadline.isoformat(),
        'grace': hold.grace,
        'delay': hold.delay,
        'retries': hold.retries,
        'power': hold.power,
        'dhcp': sorted(map(list, hold.dhcp)),
        **_if_set(
            began=hold.began and hold.began.isoformat(),
            options=sorted(map(list, hold.options)),
            left_out=list(hold.left_out),
            step=hold.step,
        ),
    }


def _if_set(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value}


def _dump_tries(done: tries.Tries) -> dict[str, Any]:
    last = done.last and done.last.isoformat()
    return {**dataclasses.asdict(done), 'last': last}


def load(driver_internal_info: _Json) -> holds.Hold:
    """Open a node's Hold, or raise Unreadable."""
    try:
        return _checked(
            _from_format_2(_as_format_2(driver_internal_info[KEY]))
        )
    except Unreadable:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as exc:
        raise Unreadable(
            f'{_WHERE} is damaged ({explain.plain(repr(exc))}). Repeat the '
            'operation.'
        ) from None


def dump_late(requests: Iterable[policy.Late]) -> list[dict[str, Any]]:
    return [
        {**dataclasses.asdict(late), 'until': late.until.isoformat()}
        for late in requests
    ]


def load_late(driver_internal_info: _Json) -> list[policy.Late]:
    """A damaged list counts as empty, or it would block the node for good."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        return [
            policy.Late(dict(e['link']), e['network'], _time(e['until']))
            for e in driver_internal_info[LATE]
        ]
    return []


def _as_format_2(data: _Json) -> _Json:
    if data['version'] == VERSION:
        return data
    if data['version'] != 1:
        raise too_new(
            f'has format {data["version"]}, and this conductor reads up to '
            f'format {VERSION}'
        )
    # Format 1 was written only for a node that was parked at a gate. It does
    # not say which NIC a port is for, so it cannot be mended.
    once = _dump_tries(tries.Tries(count=1))
    return {
        **data,
        'operation': f'{data["phase"]}-gate',
        'owner': None,
        'stage': holds.Stage.PARKED,
        'bindings': [
            {**port, 'nic': None, 'port': port['id'], 'tries': once}
            for port in data['ports']
        ],
        'proofs': [proofs.Proof.PORT_STATUS],
        'since': None,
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
    hold = holds.Hold(
        attempt=_text(data['attempt']),
        operation=_text(data['operation']),
        owner=data['owner'] and _text(data['owner']),
        phase=needs.Phase(data['phase']),
        stage=holds.Stage(data['stage']),
        bindings=tuple(map(_binding, data['bindings'])),
        began=_time(data['began']) if 'began' in data else None,
        since=None if data['since'] is None else _time(data['since']),
        deadline=_time(data['deadline']),
        grace=None if data['grace'] is None else _seconds(data['grace']),
        delay=_seconds(data['delay']),
        retries=None if data['retries'] is None else _count(data['retries']),
        power=data['power'] and _text(data['power']),
        dhcp=_options(data['dhcp']),
        options=_options(data.get('options', ())),
        left_out=tuple(map(_text, data.get('left_out', ()))),
        step=_text(data['step']) if 'step' in data else None,
    )
    if hold.proofs != set(data['proofs']):
        raise ValueError("the proofs are not its ports'")
    return hold


def _options(data: Iterable[Any]) -> frozenset[holds.DhcpOption]:
    return frozenset((name, value, ip) for name, value, ip in data)


def _binding(data: _Json) -> needs.Binding:
    return needs.Binding(
        nic=data['nic'],
        port=data['port'],
        host=None if data['host'] is None else _text(data['host']),
        need=rules.Need(data['need']),
        skip=frozenset(map(rules.Cause, data['skip'])),
        label=str(data['label']),
        switches=tuple(map(_text, data.get('switches', ()))),
        tries=_tries(data['tries']),
        goal=rules.Goal(data.get('goal', rules.Goal.ACTIVE)),
        kind=kinds.Kind(data.get('kind', kinds.Kind.PORT)),
        subports=bool(data.get('subports')),
        drivers=frozenset(map(_text, data.get('drivers', ()))),
        ovn=bool(data.get('ovn')),
    )


def _tries(data: _Json) -> tries.Tries:
    return tries.Tries(
        count=_count(data['count']),
        lost=_count(data['lost']),
        nudges=_count(data['nudges']),
        last=None if data['last'] is None else _time(data['last']),
        owed=bool(data['owed']),
        final=bool(data['final']),
        failure=str(data['failure']),
    )


def _checked(hold: holds.Hold) -> holds.Hold:
    """With nothing to wait for, a gate would open without a read."""
    ports = hold.ports
    if hold.stage is not holds.Stage.BINDING:
        if len(ports) < len(hold.bindings):
            raise ValueError('a port has no id')
        if all(port.need is rules.Need.OPTIONAL for port in ports):
            raise ValueError('no port is needed')
    return hold


def _text(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError(f'{value!r} is not a name')
    return value


def _count(value: object) -> int:
    if not isinstance(value, int) or value < 0:
        raise ValueError(f'{value!r} is not a count')
    return value


def _time(text: str) -> datetime.datetime:
    time = datetime.datetime.fromisoformat(text)
    if time.tzinfo is None:
        raise ValueError(f'{text} has no time zone')
    return time


def _seconds(value: float) -> float:
    if not 0 <= value <= _LONGEST:
        raise ValueError(f'{value!r} is not a number of seconds')
    return float(value)

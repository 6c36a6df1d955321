"""The switch's attempts and Neutron's answers that fail, all the while."""

import collections
from collections.abc import Iterable
import dataclasses

from ironic_neutron_sync.lab import journal
from ironic_neutron_sync.lab.hardware import flakes
from tests import lab as labs

#: The default of bind_retries. One more would be reason enough to fail.
IN_A_ROW = 3

_SWITCH: dict[flakes.Kind, float] = {
    'raise': 0.1,
    'refuse': 0.03,
    'error': 0.03,
    'lose': 0.02,
}
_NEUTRON = (
    labs.Fault(drop=True, served=True, rate=0.012),
    labs.Fault(drop=True, rate=0.008),
    # After a 504 to a write a link is unsafe for minutes, so the plan aims
    # those at nodes that it can spare.
    labs.Fault(status=504, served=True, method='GET', rate=0.005),
    labs.Fault(status=503, rate=0.005),
)


def begin(lab: labs.Lab, seed: int) -> None:
    for kind, rate in _SWITCH.items():
        lab.switch.flake(
            None, kind, times=None, rate=rate, seed=seed, in_a_row=IN_A_ROW
        )
    for index, fault in enumerate(_NEUTRON):
        own_seed = seed * len(_NEUTRON) + index
        lab.faults.add(dataclasses.replace(fault, seed=own_seed))


def end(lab: labs.Lab) -> None:
    lab.switch.reset()
    lab.faults.clear()


def counts(records: Iterable[journal.LabRecord]) -> dict[str, int]:
    found = collections.Counter[str]()
    for record in records:
        if record.kind == 'attempt':
            found['switch attempts'] += 1
            if record['flake']:
                found[f'switch attempts: {record["flake"]}'] += 1
        elif record.kind == 'session':
            found['switch sessions'] += 1
            if record['refused']:
                found[f'switch sessions: {record["refused"]}'] += 1
        elif record.kind == 'mishap':
            found[f'mishaps: {record["mishap"]}'] += record['struck']
        elif record.kind == 'request':
            found['Neutron requests'] += 1
            if record['faulted']:
                # Only a request that Neutron worked on has taken any time.
                fate = 'answer lost' if record['seconds'] else 'not served'
                found[f'Neutron requests: {fate}'] += 1
    return dict(sorted(found.items()))

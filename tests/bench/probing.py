"""The driving process's side of ``probe``."""

from collections.abc import Iterable, Sequence
import time
from typing import Any

from ironic_neutron_sync.lab.services import site
from tests import lab as labs
from tests.bench import boots
from tests.bench import figures

OPTIONS: dict[str, dict[str, object]] = {
    'api': {'middleware': 'neutron-sync,lab-probe'}
}
#: The ``[api]`` options for a lab without the plugin.
ALONE: dict[str, object] = {'middleware': 'lab-probe'}
#: For ``link_probe`` instead.
LINK_OPTIONS = {'api': {'middleware': 'neutron-sync,lab-link-probe'}}

_LOOKS = 9
_BETWEEN_LOOKS = 0.5


def ask(lab: labs.Lab, question: str) -> Any:
    with site.http_session() as session:
        url = f'{lab.ironic_url}/lab-probe/{question}'
        answer = session.get(url, timeout=60)
    answer.raise_for_status()
    return answer.json()


def watch(lab: labs.Lab) -> list[figures.Samples]:
    """Look several times at the conductor's locks, workers and threads."""
    looks: list[figures.Samples] = []
    for _ in range(_LOOKS):
        time.sleep(_BETWEEN_LOOKS)
        states = boots.states(lab)
        looks.append(
            {
                'locks': [node for node in states if states[node][1]],
                'threads': ask(lab, 'threads'),
                **ask(lab, 'workers'),
            }
        )
    return looks


def held(looks: Sequence[figures.Samples]) -> dict[str, Any]:
    """What was there at every look, unlike what a nudge or a task borrows."""

    def throughout(key: str) -> list[Any]:
        return sorted(_common(look[key] for look in looks))

    in_pools = min(look['in_pools'] for look in looks)
    return {
        'locks': len(throughout('locks')),
        'most_locks': max(len(look['locks']) for look in looks),
        'workers': in_pools + len(throughout('jobs')),
        'threads': throughout('threads'),
    }


def held_row(theirs: figures.Samples, ours: figures.Samples) -> figures.Row:
    return figures.Row(
        measure='Workers and locks that they hold',
        stock=f'{theirs["workers"]} and {theirs["locks"]}',
        ours=f'{ours["workers"]} and {ours["locks"]}',
        target='none',
        met=ours['workers'] <= 0 and ours['locks'] == 0,
    )


def _common(groups: Iterable[Iterable[Any]]) -> set[Any]:
    return set.intersection(*map(set, groups))


def periodic_task(lab: labs.Lab) -> list[figures.Samples]:
    return [ask(lab, 'periodic') for _ in range(_LOOKS)]


def periodic_row(
    samples: list[figures.Samples], parked: int, noun: str = 'nodes'
) -> figures.Row:
    seconds = figures.duration(figures.median(samples, 'seconds'))
    statements = figures.median(samples, 'statements')
    return figures.Row(
        measure=f'Cost: the periodic task, {parked} {noun} parked',
        ours=f'{seconds}, {statements:g} SQL',
    )

"""The driving process's side of ``probe``."""

import time
from typing import Any

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import site
from ironic_neutron_sync.lab.bench import figures

OPTIONS: dict[str, dict[str, object]] = {
    'api': {'middleware': 'neutron-sync,lab-probe'}
}

_LOOKS = 9


def ask(lab: labs.Lab, question: str) -> Any:
    with site.http_session() as session:
        url = f'{lab.ironic_url}/lab-probe/{question}'
        answer = session.get(url, timeout=60)
    answer.raise_for_status()
    return answer.json()


def workers_held(lab: labs.Lab) -> int:
    """The fewest seen busy, as periodic tasks borrow workers briefly."""
    seen = []
    for _ in range(_LOOKS):
        time.sleep(0.1)
        seen.append(int(ask(lab, 'workers')))
    return min(seen)


def periodic_task(lab: labs.Lab) -> list[figures.Samples]:
    return [ask(lab, 'periodic') for _ in range(_LOOKS)]


def periodic_row(samples: list[figures.Samples], parked: int) -> figures.Row:
    seconds = figures.duration(figures.median(samples, 'seconds'))
    statements = figures.median(samples, 'statements')
    return figures.Row(
        measure=f'Cost: the periodic task, {parked} nodes parked',
        ours=f'{seconds}, {statements:g} SQL',
    )

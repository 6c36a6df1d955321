"""Run measures one after the other, and keep what they find."""

from collections.abc import Callable, Iterable, Sequence
import contextlib
import dataclasses
import datetime
import functools
import json
import pathlib
import time
from typing import Any, Protocol

import keystoneauth1.exceptions
import openstack.exceptions

from tests import lab as labs
from tests.bench import boots_watched
from tests.bench import commands
from tests.bench import costs
from tests.bench import events
from tests.bench import failures
from tests.bench import figures
from tests.bench import flaky_switch
from tests.bench import generic_switch
from tests.bench import hand_over
from tests.bench import host
from tests.bench import idle
from tests.bench import link_guard
from tests.bench import load
from tests.bench import middleware
from tests.bench import outage
from tests.bench import outage_cleanings
from tests.bench import parked
from tests.bench import parked_cleanings
from tests.bench import production
from tests.bench import runs


class Measure(Protocol):
    TITLE: str

    def measure(self, run: runs.Run) -> figures.Samples: ...

    def rows(self, samples: figures.Samples) -> list[figures.Row]: ...


#: Those that share a setup are neighbours.
MEASURES: dict[str, Measure] = {
    'production': production,
    'generic-switch': generic_switch,
    'events': events,
    'parked': parked,
    'parked-cleanings': parked_cleanings,
    'boots-watched': boots_watched,
    'flaky-switch': flaky_switch,
    'outage': outage,
    'outage-cleanings': outage_cleanings,
    'load': load,
    'failures': failures,
    'commands': commands,
    'idle': idle,
    'middleware': middleware,
    'costs': costs,
    'link-guard': link_guard,
    'hand-over': hand_over,
}


@dataclasses.dataclass(frozen=True)
class Result:
    seconds: float
    rows: list[figures.Row]
    samples: figures.Samples | None = None
    #: Why the measure could not be taken.
    error: str | None = None


def choose(names: Iterable[str]) -> list[str]:
    """The measures named, in running order; all of them if none is."""
    wanted = {name.strip().lower().replace('_', '-') for name in names}
    if unknown := wanted - MEASURES.keys():
        raise ValueError(
            f'There is no measure {min(unknown)!r}. Choose from '
            f'{", ".join(MEASURES)}.'
        )
    return [name for name in MEASURES if name in wanted or not wanted]


def execute(
    names: Sequence[str],
    sizes: runs.Sizes,
    path: pathlib.Path,
    show: Callable[[str, str], object],
) -> dict[str, Result]:
    """Write ``path`` after each measure, so that an interruption keeps it."""
    heading = {
        'started': datetime.datetime.now(datetime.timezone.utc).isoformat(),
        'sizes': dataclasses.asdict(sizes),
        **host.describe(),
    }
    results: dict[str, Result] = {}
    with contextlib.closing(runs.Run(sizes)) as run:
        for number, name in enumerate(names, 1):
            stage = f'[{number}/{len(names)}] {MEASURES[name].TITLE}'
            run.note = functools.partial(show, stage)
            run.note('')
            results[name] = _take(MEASURES[name], run)
            _save(path, heading, results)
    return results


def _take(measure: Measure, run: runs.Run) -> Result:
    started = time.monotonic()
    try:
        samples = measure.measure(run)
    except (
        labs.LabError,
        openstack.exceptions.SDKException,
        keystoneauth1.exceptions.ClientException,
        OSError,
    ) as error:
        run.close()
        row = figures.Row(measure=measure.TITLE, ours='not taken', met=False)
        return Result(time.monotonic() - started, [row], error=str(error))
    return Result(time.monotonic() - started, measure.rows(samples), samples)


def _save(
    path: pathlib.Path, heading: dict[str, Any], results: dict[str, Result]
) -> None:
    measures = {
        name: {'method': MEASURES[name].__doc__, **dataclasses.asdict(result)}
        for name, result in results.items()
    }
    text = json.dumps({**heading, 'measures': measures}, indent=1)
    path.write_text(f'{text}\n', encoding='utf-8')

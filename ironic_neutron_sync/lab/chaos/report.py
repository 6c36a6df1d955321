"""The counts of a chaos run, as tables."""

import collections
from collections.abc import Mapping, Sequence

from rich import console as rich_console
from rich import table as rich_table

from ironic_neutron_sync import explain
from ironic_neutron_sync.lab.chaos import plan
from ironic_neutron_sync.lab.chaos import states
from ironic_neutron_sync.lab.chaos import verdict


def faults(
    console: rich_console.Console,
    strikes: Sequence[verdict.Strike],
    events: Mapping[str, int],
) -> None:
    rows = []
    for outage in plan.Outage:
        hits = [len(each.parked) for each in strikes if each.outage is outage]
        rows.append((outage, len(hits), sum(map(bool, hits)), sum(hits)))
    heads = ('Outage', 'Times', 'Times on parked nodes', 'Parked nodes hit')
    console.print(_table(heads, rows))
    console.print(_table(('Events', 'Count'), list(events.items())))


def deploys(
    console: rich_console.Console,
    outcomes: Mapping[str, verdict.Outcome],
    final: Mapping[str, states.State],
) -> None:
    counts = collections.Counter(outcomes.values())
    rows = [
        (f'violation: {each}' if each.violation else each, counts[each])
        for each in verdict.Outcome
    ]
    console.print(
        _table(('Deploys', 'Count'), [*rows, ('all', len(outcomes))])
    )
    for node, outcome in outcomes.items():
        if outcome is not verdict.Outcome.DEPLOYED:
            error = explain.plain(final[node].error, 500)
            line = f'{node}: {outcome} ({final[node].state}) {error}'
            console.print(line, soft_wrap=True)


def _table(
    heads: Sequence[str], rows: Sequence[Sequence[object]]
) -> rich_table.Table:
    first, *numbers = heads
    table = rich_table.Table(
        first, *(rich_table.Column(n, justify='right') for n in numbers)
    )
    for row in rows:
        table.add_row(*map(str, row))
    return table

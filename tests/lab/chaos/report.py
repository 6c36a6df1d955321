"""The counts of a chaos run, as tables."""

import collections
from collections.abc import Mapping, Sequence
import textwrap

from rich import console as rich_console
from rich import table as rich_table

from tests.lab.chaos import facts
from tests.lab.chaos import leftovers
from tests.lab.chaos import links
from tests.lab.chaos import plan
from tests.lab.chaos import verdict

_LEFT = 'Port {id} is left with MAC {mac_address} on network {network_id}.'


def faults(
    console: rich_console.Console,
    strikes: Sequence[facts.Strike],
    flakes: Mapping[str, int],
    events: Mapping[str, int],
) -> None:
    rows = []
    for outage in plan.Outage:
        hits = [len(each.parked) for each in strikes if each.outage is outage]
        rows.append((outage, len(hits), sum(map(bool, hits)), sum(hits)))
    heads = ('Outage', 'Times', 'Times on parked nodes', 'Parked nodes hit')
    console.print(_table(heads, rows))
    console.print(_table(('Flakes', 'Count'), list(flakes.items())))
    console.print(_table(('Events', 'Count'), list(events.items())))


def judgement(console: rich_console.Console, run: facts.Facts) -> int:
    """Return the number of violations."""
    outcomes = verdict.outcomes(run)
    strays, left = verdict.stray_power_ons(run), verdict.ports_left(run)
    cuts, deleted = (
        list(links.Links(run).cuts()),
        verdict.own_ports_deleted(run),
    )
    inherited = verdict.inherited_vlans(run)
    of_bystanders = sum(bool(cut.connection.bystander) for cut in cuts)
    _kinds(console, outcomes)
    _stakes(console, run)
    counts = collections.Counter(outcomes.values())
    rows = [
        (f'violation: {each}' if each.violation else each, counts[each])
        for each in verdict.Outcome
    ]
    rows += [
        ('all', len(outcomes)),
        ('violation: power-ons outside any operation', len(strays)),
        ('violation: ports left at the end', len(left)),
        ("violation: boots on an earlier tenant's VLAN", len(inherited)),
        ("violation: bystanders' links changed", of_bystanders),
        (
            'violation: links of active nodes unwired',
            len(cuts) - of_bystanders,
        ),
        ("violation: tenants' own ports deleted", len(deleted)),
        ('apart: boots on a kept VLAN', verdict.boots_on_a_kept_vlan(run)),
    ]
    console.print(_table(('Outcome', 'Count'), rows))
    lines = [
        *(_line(*each) for each in outcomes.items() if each[1].violation),
        *(f'{each.node}: powered on at {each.time:.1f}' for each in strays),
        *(_LEFT.format_map(port) for port in left),
        *map(_inherited, inherited),
        *map(_cut, cuts),
        *(f"Port {port}, a tenant's own, was deleted." for port in deleted),
    ]
    for line in lines:
        console.print(line, soft_wrap=True)
    return len(lines)


def repairs(console: rich_console.Console, act: leftovers.Outcome) -> int:
    """Return the number of violations."""
    rows = [*act.counts.items(), ('violations', len(act.violations))]
    console.print(_table(('Audit', 'Count'), rows))
    for line in act.violations:
        console.print(line, soft_wrap=True)
    return len(act.violations)


def _kinds(
    console: rich_console.Console,
    outcomes: Mapping[facts.Operation, verdict.Outcome],
) -> None:
    rows = []
    for kind in plan.Kind:
        found = [v for each, v in outcomes.items() if each.kind is kind]
        apart = [found.count(o) for o in verdict.Outcome if not o.violation]
        rows.append((kind, len(found), *apart, len(found) - sum(apart)))
    heads = ('All', 'Done', 'Again', 'Killed', 'Once', 'Held', 'Violations')
    console.print(_table(('Operation', *heads), rows))


def _stakes(console: rich_console.Console, run: facts.Facts) -> None:
    kinds = collections.Counter(each.bystander for each in run.connections)
    rows = [
        *(
            (f'links of {each} bystanders', kinds[each])
            for each in plan.Server
        ),
        ('links of active nodes', kinds[None]),
        ("ports that name a bystander's link", len(run.left_behind)),
        ("tenants' own ports", len(run.own_ports)),
        ('miscabled enrolments', sum(bool(o.rival) for o in run.operations)),
        (
            "tenants' VLANs that an undeploy left",
            links.Links(run).missed_in_undeploys(),
        ),
    ]
    console.print(_table(('At stake', 'Count'), rows))


def _inherited(boot: links.Inherited) -> str:
    vlans = ', '.join(f'{k} on {v}' for k, v in boot.vlans.items())
    return (
        f'{boot.operation.node}: {boot.operation.kind}: powered on at '
        f'{boot.time:.1f} with {vlans}.'
    )


def _cut(cut: links.Cut) -> str:
    needed = cut.connection
    return (
        f'{needed.node} ({needed.bystander or "active"}): {needed.link} '
        f'carried {cut.carried or "no VLAN"} instead of {needed.network} '
        f'from {cut.time:.1f}, by port {cut.port}.'
    )


def _line(operation: facts.Operation, outcome: verdict.Outcome) -> str:
    errors = [operation.error, *(each.error for each in operation.refusals)]
    said = textwrap.shorten(' '.join(dict.fromkeys(errors)), 400)
    return (
        f'{operation.node}: {operation.kind} from {operation.began:.1f} to '
        f'{operation.ended:.1f}: {outcome}. {said}'
    )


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

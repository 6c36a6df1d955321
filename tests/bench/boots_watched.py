"""What it costs to watch many boots that stay silent.

An Ironic with the plugin and one without each deploy one-port nodes (200 in a
full run), whose boots are all lost. Half are direct deploys, which wait for
their agent. Half are ramdisk deploys, which stock calls ``active``, and whose
scripts the plugin looks at twice a second. The options are the defaults, so no
boot is repeated yet.

Both are then left alone for the same window, which in a full run is a minute
and so includes a probe of ``http_url``. CPU time is that of Ironic's
processes. Workers and locks are then counted as in ``parked``. Requests are
all those in Neutron's journal, from the start of the window to the last look.

A boot counts as watched if the node then stores it, with its script unread,
and has been powered on once. At the end the instances fetch their scripts, and
each must turn ``active``.
"""

from collections.abc import Sequence
import contextlib
import time
from typing import Any

from ironic_neutron_sync.lab.hardware.nodes import call
from ironic_neutron_sync.model import stored
from tests import lab as labs
from tests.bench import boots
from tests.bench import figures
from tests.bench import idle
from tests.bench import probing
from tests.bench import runs

TITLE = 'Many boots watched'

_WINDOWS = 4


def measure(run: runs.Run) -> figures.Samples:
    count = run.sizes.parked_nodes
    limit = {'conductor': {boots.DEPLOY.limit: 2 * count}}
    with (
        run.lab(limit | {'api': probing.ALONE}, plugin=False) as theirs,
        run.lab(limit | probing.OPTIONS) as ours,
    ):
        both = {'stock': theirs, 'ours': ours}
        before = {w: probing.held(probing.watch(x)) for w, x in both.items()}
        _lose_boots(run, theirs, boots.STOCK)
        instances = _lose_boots(run, ours, boots.OURS)
        run.note('Leaving both alone')
        start = time.time()
        found = idle.leave_alone(both, _WINDOWS * run.sizes.window)
        for who, lab in both.items():
            held = probing.held(probing.watch(lab))
            found[who] |= held | {
                'workers': held['workers'] - before[who]['workers'],
                'requests': len(lab.journal.records('request', since=start)),
            }
        watched = _watched(ours)
        run.note('Letting the instances boot')
        return found | {
            'nodes': count,
            'watched': watched,
            'instances': len(instances),
            'active': _let_boot(ours, instances),
        }


def _lose_boots(
    run: runs.Run, lab: labs.Lab, interface: str
) -> list[labs.Node]:
    """Return the nodes of the ramdisk deploys."""
    count = run.sizes.parked_nodes
    instances = boots.enroll(
        run, lab, count // 2, interface, deploy_interface='ramdisk'
    )
    nodes = instances + boots.enroll(run, lab, count - count // 2, interface)
    for index, node in enumerate(nodes):
        run.note(f'Starting node {index + 1} of {count}')
        if index >= boots.IN_FLIGHT:
            _await_bind(lab, nodes[index - boots.IN_FLIGHT])
        lab.machine(node).lose_boots()
        boots.request(node)
    lab.wait_until(
        lambda: len(lab.journal.records('script')) >= count,
        'every boot',
        timeout=boots.TIMEOUT,
    )
    lab.wait_until(
        lambda: not any(locked for _, locked in boots.states(lab).values()),
        'every lock to be released',
    )
    boots.settle(lab)
    return instances


def _await_bind(lab: labs.Lab, node: labs.Node) -> None:
    node.wait_until(
        lambda: lab.journal.records('bind', node=node, links=node.links),
        'its bind',
    )


def _watched(lab: labs.Lab) -> int:
    def is_watched(node: dict[str, Any]) -> bool:
        hold = node['driver_internal_info'].get(stored.KEY, {})
        ons = lab.journal.records('power', node=node['uuid'], state='on')
        return hold.get('boot', {}).get('script') == 'unread' and len(ons) == 1

    path = '/nodes?fields=uuid,driver_internal_info'
    return sum(map(is_watched, call(lab.cloud, 'GET', path)['nodes']))


def _let_boot(lab: labs.Lab, nodes: Sequence[labs.Node]) -> int:
    for node in nodes:
        lab.machine(node).boot_from_network()
    # Nodes that stay behind are a result, not an error.
    with contextlib.suppress(labs.LabError):
        for node in nodes:
            node.wait_for('active')
    states = boots.states(lab)
    return sum(states[node.id][0] == 'active' for node in nodes)


def rows(samples: figures.Samples) -> list[figures.Row]:
    count, theirs, ours = samples['nodes'], samples['stock'], samples['ours']
    return [
        figures.Row(
            measure=f'{count} silent boots: watched',
            ours=str(samples['watched']),
            target='all',
            met=samples['watched'] == count,
        ),
        probing.held_row(theirs, ours),
        figures.Row(
            measure='Neutron requests meanwhile',
            stock=str(theirs['requests']),
            ours=str(ours['requests']),
            target='0',
            met=ours['requests'] == 0,
        ),
        figures.Row(
            measure="Ironic's share of a core meanwhile",
            stock=f'{theirs["cpu"] / theirs["window"]:.1%}',
            ours=f'{ours["cpu"] / ours["window"]:.1%}',
        ),
        figures.Row(
            measure=f'Of {samples["instances"]} instances, active once booted',
            ours=str(samples['active']),
            target='all',
            met=samples['active'] == samples['instances'],
        ),
    ]

"""Deploys through a switch that often fails, and binds that never can work.

The real networking-generic-switch drives a fake device that answers at once,
but drops 20% of its sessions. Each draw is independent, and fixed by a seed
that is new for each run, since one seed would give one result for ever.
One-NIC nodes (200 in a full run) each get one ``direct`` deploy with the
plugin's default options, up to 12 at a time. That takes two binds: the
provisioning port's and the VIF's.

A deploy succeeds if that one request takes the node to ``active``, with one
boot on the provisioning network and then one on the tenant's, each while
Neutron had its port ACTIVE. Any other end is a failure, as is none within 5
minutes. Stock then gets the same treatment on the same services. It deploys
fewer nodes (30), which is enough to show a share of failures that large.

Before that, four deploys of ours that cannot work run side by side. The boot
port or the VIF meets a device that drops every session, or a switch that
Neutron does not know. The time runs from the request to ``deploy failed``,
with the node unlocked and a message that names its MAC. The VIFs are those of
``ramdisk`` deploys, which begin with that bind.
"""

from collections.abc import Iterable, Iterator
import itertools
import random
import time
from typing import Any

from tests import lab as labs
from tests.bench import boots
from tests.bench import figures
from tests.bench import runs
from tests.lab import generic_devices

TITLE = 'A flaky switch'

_SHARE = 0.2
_AT_ONCE = 12
_PERCENT_WANTED = 99
_SECONDS_TO_FAIL = 15
_DEPLOYS = {'boot port': 'direct', 'VIF': 'ramdisk'}


def measure(run: runs.Run) -> figures.Samples:
    seed = random.randrange(2**32)
    with run.lab(generic_switches=1) as lab:
        devices = generic_devices.Devices(lab.site.root)
        boots.warm_up(run, lab, boots.OURS)
        run.note('Deploying nodes that cannot be bound')
        hopeless = _hopeless(lab, devices)
        devices.repair()
        devices.fail_at_random(_SHARE, seed)
        return {
            'share': _SHARE,
            'seed': seed,
            'hopeless': hopeless,
            'ours': _deploys(run, lab, boots.OURS, run.sizes.flaky_nodes),
            'stock': _deploys(run, lab, boots.STOCK, run.sizes.flaky_stock),
        }


def _hopeless(
    lab: labs.Lab, devices: generic_devices.Devices
) -> dict[str, float]:
    cases = {}
    for port, interface in _DEPLOYS.items():
        dead = lab.enroll(deploy_interface=interface)
        devices.fail_plugs(dead)
        cases[dead] = f'{port}, dead switch'
        unknown = {'switch_id': '02:00:00:00:00:99', 'port_id': interface}
        stray = labs.Nic(fields={'local_link_connection': unknown})
        miswired = lab.enroll([stray], deploy_interface=interface)
        cases[miswired] = f'{port}, unknown switch'
    for node in cases:
        node.attach_vif()
    seconds = {}
    for node, _, took in _deploy(lab, cases, 0.1):
        if lab.power_ons(node) or node.nics[0].mac not in (
            node.get().last_error or ''
        ):
            raise labs.LabError(f'Expected a failed bind. {node.describe()}')
        seconds[cases[node]] = took
    return seconds


def _deploys(
    run: runs.Run, lab: labs.Lab, interface: str, count: int
) -> dict[str, Any]:
    start = time.time()
    ends = {}
    for node, state, _ in _deploy(lab, _enroll(lab, interface, count), 1.0):
        ends[node] = state
        run.note(f'{interface}: {len(ends)} of {count} deploys have ended')
    networks: dict[str | None, list[str]] = {node.id: [] for node in ends}
    for boot in lab.power_ons():
        network = 'early' if boot.early else boot.ports[0]['network']
        networks.get(boot.node, []).append(network)
    attempts = lab.journal.records('device', since=start)
    return {
        'deploys': count,
        'seconds': time.time() - start,
        'attempts': len(attempts),
        'failed_attempts': sum(each['failed'] for each in attempts),
        'failures': [
            {
                'state': ends[node],
                'boots': networks[node.id],
                'last_error': node.get().last_error,
            }
            for node in ends
            if ends[node] != 'active'
            or networks[node.id] != ['provisioning', 'tenant']
        ],
    }


def _enroll(lab: labs.Lab, interface: str, count: int) -> Iterator[labs.Node]:
    """Each node as it is wanted, so that others deploy meanwhile."""
    for _ in range(count):
        node = lab.enroll(network_interface=interface)
        node.attach_vif()
        yield node


def _deploy(
    lab: labs.Lab, nodes: Iterable[labs.Node], pause: float
) -> Iterator[tuple[labs.Node, str, float]]:
    """Each node as its deploy ends, with its state and the seconds taken."""
    queue = iter(nodes)
    sent: dict[labs.Node, float] = {}
    while True:
        for node in itertools.islice(queue, _AT_ONCE - len(sent)):
            sent[node] = boots.request(node)
        if not sent:
            return
        time.sleep(pause)
        lab.site.check()
        listed = boots.states(lab)
        now = time.time()
        for node, since in list(sent.items()):
            state, locked = listed[node.id]
            ended = state in ('active', 'deploy failed') and not locked
            if ended or now - since > boots.TIMEOUT:
                del sent[node]
                yield node, state, now - since


def rows(samples: figures.Samples) -> list[figures.Row]:
    theirs, ours = samples['stock'], samples['ours']
    succeeded = ours['deploys'] - len(ours['failures'])
    slowest = max(samples['hopeless'].values())
    return [
        figures.Row(
            measure='Deploys that succeed, '
            f'{samples["share"]:.0%} of switch sessions dropped',
            stock=_successes(theirs),
            ours=_successes(ours),
            target=f'{_PERCENT_WANTED}%',
            met=100 * succeeded >= _PERCENT_WANTED * ours['deploys'],
        ),
        figures.Row(
            measure='Switch sessions that were in fact dropped',
            stock=f'{theirs["failed_attempts"]} of {theirs["attempts"]}',
            ours=f'{ours["failed_attempts"]} of {ours["attempts"]}',
        ),
        figures.Row(
            measure='Request to failure, a bind that cannot work (worst)',
            ours=figures.duration(slowest),
            target=figures.duration(_SECONDS_TO_FAIL),
            met=slowest <= _SECONDS_TO_FAIL,
        ),
    ]


def _successes(side: figures.Samples) -> str:
    count = side['deploys']
    succeeded = count - len(side['failures'])
    return f'{succeeded} of {count} ({succeeded / count:.1%})'

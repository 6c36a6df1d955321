"""Last ACTIVE to power-on, with Neutron's events.

From Neutron's commit of a node's last ACTIVE until the BMC is told to power
on, behind a 2.5 s switch. ``poll_interval`` is 30 s, so only an event, or the
quick reads that follow one, can open the gate. One deploy runs at a time,
begun only when Neutron has no event held back. The figures are for the
provisioning gate, and the one-port nodes go on to the tenant gate. ``stock``
says how stock runs.
"""

import statistics

from tests import lab as labs
from tests.bench import boots
from tests.bench import figures
from tests.bench import runs
from tests.bench import stock

TITLE = 'Last ACTIVE to power-on, with events'


def measure(run: runs.Run) -> figures.Samples:
    theirs = [s for s in run.once(stock.deploys) if s['delay'] == runs.SWITCH]
    ours, tenant = [], []
    options = {'neutron_sync': {'poll_interval': 30}}
    with run.lab(options, switch_delay=runs.SWITCH) as lab:
        boots.warm_up(run, lab, boots.OURS)
        nodes = [
            node
            for nics in (1, 4)
            for node in boots.enroll(
                run, lab, run.sizes.samples, boots.OURS, nics=nics
            )
        ]
        for number, node in enumerate(nodes, 1):
            run.note(f'Deploy {number} of {len(nodes)}')
            setting = {'ports': len(node.nics), 'delay': runs.SWITCH}
            ours.append({**setting, **boots.alone(lab, node)})
            if len(node.nics) == 1:
                tenant.append(_tenant_lag(lab, node))
    return {'stock': theirs, 'ours': ours, 'tenant': tenant}


def _tenant_lag(lab: labs.Lab, node: labs.Node) -> float:
    lab.machine(node).resume_agent()
    node.wait_until(
        lambda: lab.journal.records('power', node=node, state='on')[1:],
        'its second power-on',
    )
    boot = lab.power_ons(node)[1]
    return boot.time - max(port.time for port in boot.ports)


def rows(samples: figures.Samples) -> list[figures.Row]:
    theirs, ours = (
        {
            n: figures.median(stock.select(samples[who], n), 'lag')
            for n in (1, 4)
        }
        for who in ('stock', 'ours')
    )
    factor = theirs[1] / ours[1]
    tenant = statistics.median(samples['tenant'])
    worst = max(sample['lag'] for sample in samples['ours'])
    return [
        figures.Row(
            measure='Last ACTIVE to power-on, events, 1 port',
            stock=figures.duration(theirs[1]),
            ours=f'{figures.duration(ours[1])} ({figures.times(factor)})',
            target='150 ms, and 50x less',
            met=ours[1] <= 0.15 and factor >= 50,
        ),
        figures.Row(
            measure='The same at the tenant gate',
            ours=figures.duration(tenant),
            target='150 ms',
            met=tenant <= 0.15,
        ),
        figures.Row(
            measure='Last ACTIVE to power-on, events, 4 ports',
            stock=figures.duration(theirs[4]),
            ours=figures.duration(ours[4]),
            target='300 ms',
            met=ours[4] <= 0.3,
        ),
        figures.Row(
            measure=f'The slowest of those {len(samples["ours"])} deploys',
            ours=figures.duration(worst),
            target='1 s',
            met=worst <= 1,
        ),
    ]

"""Request to power-on, over a sweep of switch delays.

From just before the deploy request is sent until the BMC is told to power on,
for a node with one tenant VIF and 4 PXE NICs, each on a switch of its own.
Ours runs with default options and events, one deploy at a time on a quiet
cloud; ``stock`` says how stock runs.

Each figure is a median. The sweep shows stock at its best (9 s, just
inside its 10 s period) as well as at its worst. That period is
``[agent]neutron_agent_status_retry_interval``, so stock is also run with it
set to 1 s.
"""

from tests.bench import boots
from tests.bench import figures
from tests.bench import runs
from tests.bench import stock

TITLE = 'Request to power-on'


def measure(run: runs.Run) -> figures.Samples:
    theirs = [s for s in run.once(stock.deploys) if s['ports'] == 4]
    delays = run.sizes.delays * run.sizes.repeats
    ours: list[figures.Samples] = []
    with run.lab() as lab:
        boots.warm_up(run, lab, boots.OURS)
        nodes = boots.enroll(run, lab, len(delays), boots.OURS, nics=4)
        for node, delay in zip(nodes, delays, strict=True):
            run.note(
                f'Deploy {len(ours) + 1} of {len(nodes)}, {delay:g} s switch'
            )
            lab.switch.set(node, delay=delay)
            ours.append({'ports': 4, 'delay': delay, **boots.alone(lab, node)})
    return {'stock': theirs, 'ours': ours, 'tuned': _tuned_stock(run)}


def _tuned_stock(run: runs.Run) -> list[figures.Samples]:
    options = {'agent': {'neutron_agent_status_retry_interval': 1}}
    with run.lab(options, plugin=False, switch_delay=runs.SWITCH) as lab:
        boots.warm_up(run, lab, boots.STOCK)
        nodes = boots.enroll(run, lab, run.sizes.repeats, boots.STOCK, nics=4)
        run.note('Stock is deploying, at 1 s a look')
        return [boots.alone(lab, node) for node in nodes]


def sweep(samples: figures.Samples, who: str) -> dict[float, float]:
    """The median time to power-on by switch delay."""
    return {
        delay: figures.median(
            stock.select(samples[who], 4, delay), 'to_power_on'
        )
        for delay in sorted({sample['delay'] for sample in samples[who]})
    }


def rows(samples: figures.Samples) -> list[figures.Row]:
    theirs = sweep(samples, 'stock')
    found = []
    for delay, ours in sweep(samples, 'ours').items():
        factor = theirs[delay] / ours
        judged = delay == runs.SWITCH
        found.append(
            figures.Row(
                measure=f'Request to power-on, 4 ports, {delay:g} s switch',
                stock=figures.duration(theirs[delay]),
                ours=f'{figures.duration(ours)} ({figures.times(factor)})',
                target='10x sooner' if judged else '-',
                met=factor >= 10 if judged else None,
            )
        )
    tuned = figures.median(samples['tuned'], 'to_power_on')
    ours = sweep(samples, 'ours')[runs.SWITCH]
    found.append(
        figures.Row(
            measure=f'{runs.SWITCH:g} s switch, with stock polling at 1 s',
            stock=figures.duration(tuned),
            ours=f'{figures.duration(ours)} ({figures.times(tuned / ours)})',
        )
    )
    return found

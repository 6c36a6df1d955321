"""Request to power-on with a driver that works inside the bind request.

The real networking-generic-switch drives 4 fake devices, one for each of the
node's 4 PXE NICs. A device takes 2.5 s over a set of commands, as the
simulated switch does, which stands for an SSH login and a few commands. The
lab lets go of its database lock while a device works, so devices overlap as
they would on a real database. Stock and ours take turns, one deploy at a time
on a quiet cloud. Each figure is a median.
"""

from tests.bench import boots
from tests.bench import figures
from tests.bench import runs

TITLE = 'Request to power-on with networking-generic-switch'


def measure(run: runs.Run) -> figures.Samples:
    repeats = run.sizes.repeats
    interfaces = {'stock': boots.STOCK, 'ours': boots.OURS}
    samples: dict[str, list[figures.Samples]] = {'stock': [], 'ours': []}
    with run.lab(generic_switches=4, switch_delay=runs.SWITCH) as lab:
        nodes = {}
        for who, interface in interfaces.items():
            boots.warm_up(run, lab, interface)
            nodes[who] = boots.enroll(run, lab, repeats, interface, nics=4)
        for index in range(repeats):
            for who in interfaces:
                run.note(f'Deploy {index + 1} of {repeats}, {who}')
                samples[who].append(boots.alone(lab, nodes[who][index]))
    return samples


def rows(samples: figures.Samples) -> list[figures.Row]:
    theirs = figures.median(samples['stock'], 'to_power_on')
    ours = figures.median(samples['ours'], 'to_power_on')
    return [
        figures.Row(
            measure='Request to power-on, 4 generic switches',
            stock=figures.duration(theirs),
            ours=f'{figures.duration(ours)} ({figures.times(theirs / ours)})',
            target='2.5x sooner',
            met=theirs / ours >= 2.5,
        )
    ]

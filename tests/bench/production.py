"""Whole operations, with Ironic's pauses as it ships, beside their floor.

Ironic leaves 5 s between two commands to one BMC, and syncs power states every
120 s. The real networking-generic-switch drives 4 fake devices, which take
10 s over a session (in a full run). A node has 1 NIC or 4, each on a device of
its own, with PXE and, for a deploy, a VIF. The time runs from the request to
``active`` or ``available``. The simulated server boots in a second, and writes
and erases nothing, so all of that time is Ironic's, Neutron's and the
switch's. With the plugin, a ramdisk deploy is ``active`` only once its script
is read. The simulated server reads it at the power-on, so a real one adds its
self-test to that figure, but boots no later. The time to each power-on shows
when a guest boots, and is compared too.

Three labs run at once: one with the plugin at its defaults, one without it,
and one without it whose nodes have the ``noop`` network interface and no DHCP
provider. The floor is the time on ``noop``, plus one session for each change
of wiring that has to follow another: 3 in a deploy (plug, unplug, plug), 2 in
a cleaning and 1 in a ramdisk deploy. It is the same for 4 NICs, as their
devices can work at once. It allows nothing for Neutron. It can be beaten, by
up to 5 s a session, where the switch works during a pause of the BMC's.

The operations mostly sleep, so they overlap. They start a few seconds apart,
the three sides by turns, each once its BMC has had its pause. ``busy`` is the
share of the machine's CPU time that was in use meanwhile. Each figure is a
median, and 2% of stock's time is allowed for noise. Every sample has its
timeline of IPMI commands, requests, switch sessions and agent commands. From
that, its time is divided into ``switch``, while any of its devices is in a
session; ``pauses``, while it only waits for its next turn at the BMC; and the
``rest``, in which Ironic, Neutron and the agent work.
"""

import collections
import contextlib
import dataclasses
import itertools
import math
import statistics
import time

import psutil

from ironic_neutron_sync.lab import settings
from tests import lab as labs
from tests.bench import boots
from tests.bench import figures
from tests.bench import runs
from tests.bench import trials

TITLE = 'The production profile'

_SIDES = {'stock': boots.STOCK, 'ours': boots.OURS, 'noop': 'noop'}
_NICS = (1, 4)
_NOISE = 1.02
_OVER_FLOOR = 1.1

_AS_SHIPPED: settings.Options = {
    'ipmi': {'min_command_interval': None},
    'agent': {'post_deploy_get_power_state_retry_interval': None},
    'conductor': {'sync_power_state_interval': None},
}
# Ironic's Neutron DHCP provider fails a node that has no Neutron port.
_NO_DHCP: settings.Options = {'dhcp': {'dhcp_provider': 'none'}}


def measure(run: runs.Run) -> figures.Samples:
    with contextlib.ExitStack() as stack:
        clouds = {who: stack.enter_context(_lab(run, who)) for who in _SIDES}
        plan = _enroll(run, clouds)
        psutil.cpu_percent()
        _carry_out(run, [trial for _, trial in plan])
        busy = psutil.cpu_percent() / 100
        return {
            'switch': run.sizes.production_switch,
            'busy': busy,
            **{
                side: [trial.sample() for who, trial in plan if who == side]
                for side in _SIDES
            },
        }


def _lab(run: runs.Run, who: str) -> labs.Lab:
    return run.lab(
        settings.merged(_AS_SHIPPED, _NO_DHCP if who == 'noop' else {}),
        plugin=who == 'ours',
        generic_switches=max(_NICS),
        switch_delay=run.sizes.production_switch,
    )


def _enroll(
    run: runs.Run, clouds: dict[str, labs.Lab]
) -> list[tuple[str, trials.Trial]]:
    """In rounds, each with its longest first, so that the last ends soon."""
    cases: list[tuple[trials.Kind, int, str]] = []
    sides = collections.deque(_SIDES)
    for _ in range(run.sizes.repeats):
        cases += itertools.product(trials.KINDS, reversed(_NICS), sides)
        # Or one side would always share the CPU with the same neighbours.
        sides.rotate()
    plan = []
    for number, (kind, nics, who) in enumerate(cases, 1):
        run.note(f'Enrolling node {number} of {len(cases)}')
        plan.append((who, trials.Trial(clouds[who], kind, nics, _SIDES[who])))
    for number, (_, trial) in enumerate(plan, 1):
        run.note(f'Preparing node {number} of {len(cases)}')
        trial.prepare()
    return plan


def _carry_out(run: runs.Run, plan: list[trials.Trial]) -> None:
    for number, trial in enumerate(plan, 1):
        run.note(f'Starting operation {number} of {len(plan)}')
        trial.start()
        time.sleep(run.sizes.production_stagger)
    for number, trial in enumerate(plan, 1):
        run.note(f'Waiting for operation {number} of {len(plan)}')
        trial.await_end()


@dataclasses.dataclass(frozen=True)
class Case:
    samples: figures.Samples
    kind: trials.Kind
    nics: int

    def __str__(self) -> str:
        nics = '1 NIC' if self.nics == 1 else f'{self.nics} NICs'
        return f'{self.kind.name}, {nics}'

    def median(self, who: str, key: str = 'seconds') -> float:
        return figures.median(self._chosen(who), key)

    def power_ons(self, who: str) -> list[float]:
        """The median time to the first, and to any second."""
        times = (sample['power_ons'] for sample in self._chosen(who))
        return [statistics.median(each) for each in zip(*times, strict=True)]

    def _chosen(self, who: str) -> list[figures.Samples]:
        return [
            sample
            for sample in self.samples[who]
            if (sample['kind'], sample['nics']) == (self.kind.name, self.nics)
        ]


def all_cases(samples: figures.Samples) -> list[Case]:
    return [
        Case(samples, kind, nics) for kind in trials.KINDS for nics in _NICS
    ]


def rows(samples: figures.Samples) -> list[figures.Row]:
    cases = all_cases(samples)
    return [
        *(row(case) for case in cases for row in (_by_stock, _by_floor)),
        *map(_power_ons, cases),
        *map(_shares, cases),
        _commands(cases),
        figures.Row(
            measure='CPU in use meanwhile, by all three labs',
            ours=f'{samples["busy"]:.0%}',
        ),
    ]


def _by_stock(case: Case) -> figures.Row:
    theirs, ours = case.median('stock'), case.median('ours')
    return figures.Row(
        measure=f'Production: {case}',
        stock=figures.duration(theirs),
        ours=f'{figures.duration(ours)} ({theirs / ours:.2f}x)',
        target='no slower',
        met=ours <= theirs * _NOISE,
    )


def _by_floor(case: Case) -> figures.Row:
    noop, switch = case.median('noop'), case.samples['switch']
    floor = noop + case.kind.sessions * switch
    over = case.median('ours') / floor
    return figures.Row(
        measure=f'Over its floor of {figures.duration(floor)} '
        f'({figures.duration(noop)} + {case.kind.sessions} x {switch:g} s)',
        stock=_rounded_up(case.median('stock') / floor),
        ours=_rounded_up(over),
        target=f'{_OVER_FLOOR}x',
        met=over <= _OVER_FLOOR,
    )


def _power_ons(case: Case) -> figures.Row:
    theirs, ours = case.power_ons('stock'), case.power_ons('ours')
    return figures.Row(
        measure=f'To each power-on: {case}',
        stock=', '.join(map(figures.duration, theirs)),
        ours=', '.join(map(figures.duration, ours)),
        target='no later',
        met=all(a <= b * _NOISE for a, b in zip(ours, theirs, strict=True)),
    )


def _shares(case: Case) -> figures.Row:
    keys = 'switch', 'pauses', 'rest'
    theirs, ours = (
        ' + '.join(f'{case.median(who, key):.1f}' for key in keys) + ' s'
        for who in ('stock', 'ours')
    )
    return figures.Row(
        measure=f'Switch + BMC pauses + rest: {case}', stock=theirs, ours=ours
    )


def _commands(cases: list[Case]) -> figures.Row:
    theirs, ours = (
        [case.median(who, 'ipmi_commands') for case in cases]
        for who in ('stock', 'ours')
    )
    return figures.Row(
        measure='IPMI commands of each of these',
        stock=' '.join(f'{count:g}' for count in theirs),
        ours=' '.join(f'{count:g}' for count in ours),
        target='no more',
        met=all(a <= b for a, b in zip(ours, theirs, strict=True)),
    )


def _rounded_up(factor: float) -> str:
    """So that a miss never reads as the target."""
    # Rounded first, as 1.1 * 100 is a little over 110.
    return f'{math.ceil(round(factor * 100, 6)) / 100:.2f}x'

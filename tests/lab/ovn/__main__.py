"""The long runs on real OVN: ``./run ovn --trials`` and ``--bench``."""

import argparse
import collections
import pathlib
import sys

import rich
import rich.table

from tests import lab as labs
from tests.lab.ovn import bench
from tests.lab.ovn import trials

#: Whether each has stock interfaces, and its barrier.
_CONTENDERS = {
    'stock': (True, None),
    'off': (False, None),
    'on': (False, 'increment'),
}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog='./run ovn')
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        '--trials',
        nargs='*',
        choices=list(_CONTENDERS),
        help='boot 30 nodes under faults with stock Ironic, and with the '
        'proof off and on, or with those named',
    )
    what.add_argument(
        '--bench', action='store_true', help='measure what the proof costs'
    )
    parser.add_argument(
        '--quick', action='store_true', help='benchmark with few nodes'
    )
    parser.add_argument('--directory', type=pathlib.Path, help='keep the lab')
    return parser.parse_args()


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _count(lab: labs.Lab, contenders: list[str]) -> bool:
    right = {name: collections.Counter() for name in contenders}
    for name in contenders:
        stock, barrier = _CONTENDERS[name]
        lab.ovn.set_barrier(barrier)
        for batch in trials.BATCHES:
            for trial, offer in trials.run(lab, batch, stock=stock):
                age = 'New' if trial.way in trials.NEW else 'Existing'
                for row in batch.title, f'{age} ports', 'All':
                    right[name][row] += trials.is_right(offer)
            _say(f'{name}, {batch.title}: {right[name][batch.title]} right')
    sizes = {batch.title: len(batch.ways) for batch in trials.BATCHES}
    sizes['New ports'] = sum(batch.new for batch in trials.BATCHES)
    sizes['Existing ports'] = sum(batch.existing for batch in trials.BATCHES)
    sizes['All'] = sizes['New ports'] + sizes['Existing ports']
    table = rich.table.Table('Right boot file', 'Trials', *contenders)
    for row, size in sizes.items():
        table.add_row(row, str(size), *(str(c[row]) for c in right.values()))
    rich.print(table)
    return 'on' not in right or right['on']['All'] == sizes['All']


def _bench(lab: labs.Lab, quick: bool) -> bool:
    rows = bench.measure(lab, *((2, 10) if quick else (15, 100)))
    table = rich.table.Table('Measure', 'Proof off', 'On', 'Target', 'Met')
    for row in rows:
        met = {True: 'yes', False: 'NO', None: '-'}[row.met]
        table.add_row(row.measure, row.stock, row.ours, row.target, met)
    rich.print(table)
    return all(row.met is not False for row in rows)


def main() -> int:
    args = _parse()
    settings = labs.Settings(
        ovn_gateways=1,
        thrifty=not args.bench,
        ironic=trials.OPTIONS,
        directory=args.directory,
    )
    try:
        with labs.Lab(settings, _say) as lab:
            lab.ovn.start_firmware()
            if args.bench:
                return not _bench(lab, args.quick)
            return not _count(lab, args.trials or list(_CONTENDERS))
    except labs.LabError as error:
        _say(str(error))
        return 2


if __name__ == '__main__':
    sys.exit(main())

"""Draw the production profile: each operation's time, stock beside ours."""

import pathlib

import matplotlib.figure

from tests.bench import figures
from tests.bench import production

#: For each side: its name, its colour, and its bar's offset from the label.
_SIDES = {
    'stock': ('stock neutron', '#d55e00', -0.2),
    'ours': ('neutron-sync', '#0072b2', 0.2),
}


def draw(samples: figures.Samples, path: pathlib.Path) -> None:
    cases = production.all_cases(samples)
    figure = matplotlib.figure.Figure(figsize=(8, 4), layout='constrained')
    axes = figure.add_subplot()
    for who, (name, colour, offset) in _SIDES.items():
        bars = axes.barh(
            [index + offset for index in range(len(cases))],
            [case.median(who) for case in cases],
            height=0.4,
            color=colour,
            label=name,
        )
        axes.bar_label(bars, fmt='%.1f', padding=3)
    axes.set_yticks(range(len(cases)), [str(case) for case in cases])
    axes.invert_yaxis()
    axes.set(title=production.TITLE, xlabel='Seconds (medians)')
    axes.spines[['top', 'right']].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=130)

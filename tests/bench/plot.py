"""Draw the switch-delay sweep, and every sample of the lag after ACTIVE."""

from collections.abc import Mapping
import pathlib
import statistics

from matplotlib import axes as mpl_axes
from matplotlib import figure as mpl_figure

from tests.bench import figures
from tests.bench import power_on
from tests.bench import stock

_COLOURS = {'stock': '#d55e00', 'ours': '#0072b2'}
_NAMES = {'stock': 'stock neutron', 'ours': 'neutron-sync'}

_Lags = list[tuple[str, str, list[float]]]


def draw(samples: Mapping[str, figures.Samples], path: pathlib.Path) -> bool:
    """False if none of the measures that are drawn was taken."""
    sweep, lags = samples.get('power-on'), _lags(samples)
    count = bool(sweep) + bool(lags)
    if not count:
        return False
    figure = mpl_figure.Figure(figsize=(5.5 * count, 4), layout='constrained')
    if sweep:
        _draw_sweep(figure.add_subplot(1, count, 1), sweep)
    if lags:
        _draw_lags(figure.add_subplot(1, count, count), lags)
    for axes in figure.axes:
        axes.spines[['top', 'right']].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    figure.savefig(path, dpi=130)
    return True


def _draw_sweep(axes: mpl_axes.Axes, samples: figures.Samples) -> None:
    for who, colour in _COLOURS.items():
        medians = power_on.sweep(samples, who)
        # No line, as stock's time rises in steps between the delays taken.
        offset = -0.2 if who == 'stock' else 0.2
        bars = axes.bar(
            [index + offset for index in range(len(medians))],
            list(medians.values()),
            width=0.4,
            color=colour,
            label=_NAMES[who],
        )
        axes.bar_label(bars, fmt='%.1f')
        axes.set_xticks(range(len(medians)), [f'{d:g}' for d in medians])
    axes.set(
        title='Request to power-on, 4 ports (medians, instant BMC)',
        xlabel='Seconds that the switch takes over a port',
        ylabel='Seconds',
    )
    axes.margins(y=0.2)
    axes.legend(frameon=False, loc='upper left', ncols=2)


def _lags(samples: Mapping[str, figures.Samples]) -> _Lags:
    found: _Lags = []
    if events := samples.get('events'):
        for who, name in (('stock', 'stock'), ('ours', 'events')):
            for ports, size in ((1, '1 port'), (4, '4 ports')):
                lags = [s['lag'] for s in stock.select(events[who], ports)]
                found.append((f'{name}, {size}', who, lags))
    if polling := samples.get('polling'):
        found.append(('polling, 1 port', 'ours', polling['ours']))
    return found


def _draw_lags(axes: mpl_axes.Axes, lags: _Lags) -> None:
    for row, (_, who, values) in enumerate(lags):
        middle = statistics.median(values)
        axes.scatter(values, [row] * len(values), c=_COLOURS[who], alpha=0.4)
        axes.text(middle, row - 0.2, figures.duration(middle), ha='center')
    axes.set_yticks(range(len(lags)), [name for name, _, _ in lags])
    axes.set(
        title='Last ACTIVE to power-on (instant BMC)',
        xlabel='Seconds; all samples, labelled with medians',
        xscale='log',
        ylim=(len(lags) - 0.5, -0.7),
    )
    axes.margins(x=0.15)
    axes.xaxis.set_major_formatter('{x:g}')

"""Draw a deploy in 79 columns, legibly with or without colour."""

import collections
import itertools

from rich import text

from ironic_neutron_sync.lab.demo import story

WIDTH = 79

BIND, WIRING, ACTIVE, EVENT, FAILED, IDLE, POWER = '├─●◆✗·▲'
#: For a terminal that cannot show those.
ASCII = str.maketrans('├─●◆✗·▲', '|-o*x.^')

_STYLES = {
    BIND: 'cyan',
    WIRING: 'cyan',
    ACTIVE: 'green',
    EVENT: 'magenta',
    FAILED: 'bold red',
    IDLE: 'yellow',
    POWER: 'bold yellow',
}
_LABEL = 16
_FIGURE = 7
_CHART = WIDTH - _LABEL - 3 * _FIGURE


def legend() -> text.Text:
    meanings = {
        BIND: 'bind',
        ACTIVE: 'ACTIVE',
        EVENT: 'event sent',
        IDLE: 'ready but still off',
        POWER: 'power-on',
        FAILED: 'failed',
    }
    return text.Text('  ').join(
        text.Text.assemble((mark, _STYLES[mark]), f' {meaning}')
        for mark, meaning in meanings.items()
    )


def draw(deploy: story.Deploy, span: float) -> list[text.Text]:
    """One line for each port and each power-on, over ``span`` seconds."""
    scale = (_CHART - 1) / max(span, 1.0)
    ports: dict[str, list[str]] = collections.defaultdict(list)
    lines = [(boot.at, _boot(boot, scale)) for boot in deploy.boots]
    for port in deploy.bindings:
        known = ports[port.network]
        if port.port not in known:
            known.append(port.port)
        label = f'{port.network} {known.index(port.port) + 1}'
        lines.append((port.bind, _port(label, port, scale, deploy.seconds)))
    lines.sort(key=lambda line: line[0])
    return [_axis(scale), *(line for _, line in lines)]


def _axis(scale: float) -> text.Text:
    steps = (m * 10**power for power in itertools.count() for m in (1, 2, 5))
    step = next(step for step in steps if step * scale >= 6)
    ticks = ''
    for second in itertools.count(0, step):
        longer = ticks.ljust(round(second * scale)) + f'{second}s'
        if len(longer) > _CHART:
            break
        ticks = longer
    heads = ''.join(f'{h:>{_FIGURE}}' for h in ('bind', 'ACTIVE', 'event'))
    return text.Text(f'{"":{_LABEL}}{ticks:{_CHART}}{heads}', style='dim')


def _port(
    label: str, port: story.PortTimes, scale: float, end: float
) -> text.Text:
    cells = _stretch(
        WIRING, port.bind, port.active or port.failed or end, scale
    )
    # Where marks share a cell, the later one in this list shows.
    for at, mark in (
        (port.bind, BIND),
        (port.event, EVENT),
        (port.active, ACTIVE),
        (port.failed, FAILED),
    ):
        if at is not None:
            cells[round(at * scale)] = mark
    figures = (
        _figure(port.bind),
        'failed' if port.failed and not port.active else _figure(port.active),
        _figure(port.event),
    )
    tail = ''.join(f'{figure:>{_FIGURE}}' for figure in figures)
    return _line(text.Text(label), cells, text.Text(tail))


def _boot(boot: story.DemoBoot, scale: float) -> text.Text:
    cells = _stretch(IDLE, boot.at - (boot.lag or 0), boot.at, scale)
    cells[round(boot.at * scale)] = POWER
    if boot.lag is None:
        tail = text.Text('BEFORE ACTIVE', style='bold red')
    elif boot.lost:
        tail = text.Text('boot lost', style='bold red')
    else:
        tail = text.Text(f'{boot.lag:.2f} s after ACTIVE', style='bold')
    tail.align('right', 3 * _FIGURE)
    return _line(text.Text(f'on at {boot.at:.2f} s', 'bold'), cells, tail)


def _stretch(
    mark: str, start: float, end: float, scale: float
) -> dict[int, str]:
    return dict.fromkeys(range(round(start * scale), round(end * scale)), mark)


def _figure(seconds: float | None) -> str:
    return '-' if seconds is None else f'{seconds:.2f}'


def _line(
    label: text.Text, cells: dict[int, str], tail: text.Text
) -> text.Text:
    label.align('left', _LABEL)
    marks = (cells.get(column, ' ') for column in range(_CHART))
    return text.Text.assemble(
        label, *((mark, _STYLES.get(mark, '')) for mark in marks), tail
    )

"""Tell the demo's story on a terminal or into a pipe."""

from collections.abc import Iterator
import textwrap

from rich import text
import rich.console

from ironic_neutron_sync.lab.demo import story
from ironic_neutron_sync.lab.demo import timeline
from ironic_neutron_sync.model import explain


def show(told: story.Story, console: rich.console.Console) -> None:
    for line in _lines(told):
        if console.options.ascii_only:
            line.plain = line.plain.translate(timeline.ASCII)
        console.print(line, soft_wrap=True)


def _lines(told: story.Story) -> Iterator[text.Text]:
    scenes = {
        '1. A node with 4 NICs and the stock neutron interface': told.stock,
        '2. The same node with neutron-sync': told.ours,
        '3. neutron-sync, when the switch drops a session': told.mended,
        '4. Stock, when a ramdisk deploy loses its boot': told.lost,
        f'5. The same with neutron-sync and a boot_timeout of '
        f'{story.BOOT_TIMEOUT} s': told.recovered,
        '6. neutron-sync, when a port fails to bind': told.broken,
    }
    span = max(deploy.seconds for deploy in scenes.values())
    yield text.Text()
    yield _prose(
        'Ironic and Neutron are real. The machines are simulated, and so is '
        f'a switch that takes {told.switch_delay:g} s over a port. '
        "Ironic's 5 s pause between IPMI commands is turned off. Times "
        'are seconds since the deploy request.'
    )
    yield text.Text()
    yield timeline.legend()
    for title, deploy in scenes.items():
        yield text.Text()
        yield _heading(title, deploy.state)
        yield from timeline.draw(deploy, span)
        if not deploy.boots:
            yield text.Text('never powered on', style='bold')
        elif deploy.boots[-1].lost:
            yield text.Text('never booted', style='bold')
        for note in deploy.notes:
            yield text.Text()
            yield _prose(f'history: {explain.plain(note, 2000)}', indent='  ')
        # For the one that is meant to fail, "explain" has the same words.
        if deploy.last_error and deploy is not told.broken:
            yield text.Text()
            error = explain.plain(deploy.last_error, 2000)
            yield _prose(f'last_error: {error}', indent='  ')
    yield text.Text()
    title = f'7. ironic-neutron-sync explain {told.explained.node}'
    yield text.Text(title, style='bold underline')
    for line in told.explained.lines:
        style = '' if line.startswith(' ') else 'bold'
        yield text.Text(f'  {explain.plain(line, 2000)}', style=style)
    yield text.Text()
    yield from _verdict(told)


def _heading(title: str, state: str) -> text.Text:
    return text.Text.assemble(
        (title, 'bold underline'),
        (state.rjust(timeline.WIDTH - len(title)), 'dim'),
    )


def _verdict(told: story.Story) -> Iterator[text.Text]:
    if breaches := told.breaches():
        yield text.Text('neutron-sync FAILED.', style='bold red')
        for breach in breaches:
            yield _prose(breach, indent='  ')
        return
    if told.stock.boots:
        stock, ours = told.stock.boots[0].at, told.ours.boots[0].at
        yield _prose(
            f'First power-on: {stock:.1f} s with stock, {ours:.1f} s with '
            f'neutron-sync ({stock / ours:.1f}x sooner).'
        )
    yield text.Text(
        'With neutron-sync, no node was powered on before its ports were '
        'ACTIVE,\nand the node that lost its boot was booted again.',
        style='bold green',
    )


def _prose(words: str, indent: str = '') -> text.Text:
    return text.Text(
        textwrap.fill(
            words,
            timeline.WIDTH,
            initial_indent=indent,
            subsequent_indent=indent,
            break_on_hyphens=False,
        )
    )

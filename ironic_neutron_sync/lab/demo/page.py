"""Tell the demo's story on a terminal or into a pipe."""

from collections.abc import Iterator
import textwrap

from rich import console as rich_console
from rich import text

from ironic_neutron_sync import explain
from ironic_neutron_sync.lab.demo import story as stories
from ironic_neutron_sync.lab.demo import timeline


def show(story: stories.Story, console: rich_console.Console) -> None:
    for line in _lines(story):
        if console.options.ascii_only:
            line.plain = line.plain.translate(timeline.ASCII)
        console.print(line, soft_wrap=True)


def _lines(story: stories.Story) -> Iterator[text.Text]:
    span = max(story.stock.seconds, story.ours.seconds, story.broken.seconds)
    yield text.Text()
    yield _prose(
        'Ironic and Neutron are real. The machines are simulated, and so is '
        f'a switch that takes {story.switch_delay:g} s over a port. Times '
        'are seconds since the deploy request.'
    )
    yield text.Text()
    yield timeline.legend()
    for title, deploy in (
        ('1. A node with 4 NICs and the stock neutron interface', story.stock),
        ('2. The same node with neutron-sync', story.ours),
        ('3. neutron-sync, when a port fails to bind', story.broken),
    ):
        yield text.Text()
        yield _heading(title, deploy.state)
        yield from timeline.draw(deploy, span)
        if not deploy.boots:
            yield text.Text('never powered on', style='bold')
        if deploy.last_error:
            yield text.Text()
            error = explain.plain(deploy.last_error, 2000)
            yield _prose(f'last_error: {error}', indent='  ')
    yield text.Text()
    yield from _verdict(story)


def _heading(title: str, state: str) -> text.Text:
    return text.Text.assemble(
        (title, 'bold underline'),
        (state.rjust(timeline.WIDTH - len(title)), 'dim'),
    )


def _verdict(story: stories.Story) -> Iterator[text.Text]:
    if breaches := story.breaches():
        yield text.Text('neutron-sync FAILED.', style='bold red')
        for breach in breaches:
            yield _prose(breach, indent='  ')
        return
    if story.stock.boots:
        stock, ours = story.stock.boots[0].at, story.ours.boots[0].at
        yield _prose(
            f'First power-on: {stock:.1f} s with stock, {ours:.1f} s with '
            f'neutron-sync ({stock / ours:.1f}x sooner).'
        )
    yield text.Text(
        'With neutron-sync, no node was powered on before its ports were '
        'ACTIVE.',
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

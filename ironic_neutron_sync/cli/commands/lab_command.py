"""What a program that runs the lab needs: the demo, or the benchmark."""

from collections.abc import Callable, Iterator
import contextlib
import importlib.util
import time

import rich.console
import rich.progress

from ironic_neutron_sync.cli import failures

# Importing the lab succeeds without these, as they run in other processes.
_EXTRA = ('ironic', 'neutron', 'cheroot')


def require_extra() -> None:
    missing = [name for name in _EXTRA if not importlib.util.find_spec(name)]
    if missing:
        raise failures.CommandError(
            'This command runs a real Ironic and a real Neutron, and cannot '
            f'find {", ".join(missing)}. In a new virtual environment, from a '
            "clone:\n  pip install '.[lab]'"
        )


@contextlib.contextmanager
def progress() -> Iterator[Callable[..., None]]:
    """Yield ``show(stage, detail='')``, which writes to standard error.

    Each stage leaves one line. Details are shown only on a terminal.
    """
    console = rich.console.Console(stderr=True, markup=False, highlight=False)
    started = time.monotonic()
    spinner = rich.progress.Progress(
        rich.progress.SpinnerColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn('{task.description}', markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        # Drawing competes with what is being timed.
        refresh_per_second=4,
    )
    task = spinner.add_task('')
    latest = ''

    def show(stage: str, detail: str = '') -> None:
        nonlocal latest
        if stage != latest:
            latest = stage
            minutes, seconds = divmod(int(time.monotonic() - started), 60)
            console.print(
                f'{minutes:2}:{seconds:02}  {stage}',
                style='dim',
                soft_wrap=True,
            )
        spinner.update(task, description=detail)

    with spinner:
        yield show

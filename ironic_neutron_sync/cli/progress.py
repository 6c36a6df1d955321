"""Show on a terminal that a command is at work."""

from collections.abc import Callable, Iterator
import contextlib
import logging
import sys

from rich import console
from rich import text

Say = Callable[[str], None]


@contextlib.contextmanager
def shown(first: str = '') -> Iterator[Say]:
    """A spinner with a line of text. A pipe gets nothing."""
    stream = sys.stderr
    if not stream.isatty():
        yield lambda message: None
        return
    with (
        console.Console(file=stream).status(text.Text(first)) as status,
        contextlib.ExitStack() as undo,
    ):
        # rich has replaced sys.stderr, to print above the spinner.
        for handler in logging.getLogger().handlers:
            if type(handler) is logging.StreamHandler:
                undo.callback(handler.setStream, handler.stream)
                handler.setStream(sys.stderr)
        yield lambda message: status.update(text.Text(message))

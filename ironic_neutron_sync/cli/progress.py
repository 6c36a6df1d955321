"""Show on standard error that a command is at work."""

from collections.abc import Callable, Iterator
import contextlib
import logging
import sys
import time

from rich import console
from rich import text

from ironic_neutron_sync.model import explain

LOG = logging.getLogger(__name__)

Say = Callable[[str], None]

# Seconds between two lines in a pipe.
_EVERY = 30.0


def quiet(message: str) -> None:
    """A ``Say`` that shows nothing."""


@contextlib.contextmanager
def shown(first: str = '') -> Iterator[Say]:
    """A spinner with a line of text. A pipe gets a line now and then."""
    stream = sys.stderr
    if not stream.isatty():
        yield _now_and_then()
        return
    with (
        console.Console(file=stream).status(text.Text(first)) as status,
        contextlib.ExitStack() as undo,
    ):
        # Log to rich's own sys.stderr, which prints above the spinner.
        for handler in logging.getLogger().handlers:
            if type(handler) is logging.StreamHandler:
                undo.callback(handler.setStream, handler.stream)
                handler.setStream(sys.stderr)
        yield lambda message: status.update(
            text.Text(explain.plain(message, 200))
        )


def _now_and_then() -> Say:
    last = time.monotonic()

    def say(message: str) -> None:
        nonlocal last
        if (now := time.monotonic()) - last >= _EVERY:
            last = now
            LOG.info('%s', message)

    return say

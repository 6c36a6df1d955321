"""One thread at a time in Neutron, which counts on locks SQLite lacks."""

from collections.abc import Iterator
import contextlib
import threading

from oslo_config import cfg

_LOCK = threading.Lock()
_THREAD = threading.local()


@contextlib.contextmanager
def taken() -> Iterator[None]:
    if not cfg.CONF.database.connection.startswith('sqlite'):
        yield
        return
    with _LOCK:
        _THREAD.has_turn = True
        try:
            yield
        finally:
            _THREAD.has_turn = False


@contextlib.contextmanager
def given_up() -> Iterator[None]:
    """Let others in. Safe only outside a database transaction."""
    with contextlib.ExitStack() as stack:
        if getattr(_THREAD, 'has_turn', False):
            _LOCK.release()
            stack.callback(_LOCK.acquire)
        yield

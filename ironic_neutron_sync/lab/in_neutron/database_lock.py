"""Let one thread at a time into Neutron, as SQLite has no row locks."""

from collections.abc import Iterator
import contextlib
import threading

from oslo_config import cfg

_LOCK = threading.Lock()
_THREAD = threading.local()


@contextlib.contextmanager
def held() -> Iterator[None]:
    if not cfg.CONF.database.connection.startswith('sqlite'):
        yield
        return
    with _LOCK:
        _THREAD.holds_lock = True
        try:
            yield
        finally:
            _THREAD.holds_lock = False


@contextlib.contextmanager
def released() -> Iterator[None]:
    """Let others in. Safe only outside a database transaction."""
    with contextlib.ExitStack() as stack:
        if getattr(_THREAD, 'holds_lock', False):
            _LOCK.release()
            stack.callback(_LOCK.acquire)
        yield

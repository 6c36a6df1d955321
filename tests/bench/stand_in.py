"""Run a stand-in for a service."""

from collections.abc import Iterator
import contextlib
import pathlib
import sys
import tempfile

from ironic_neutron_sync.lab.services import site


@contextlib.contextmanager
def served(module: str) -> Iterator[str]:
    """Run a stand-in server as a process of its own, and yield its URL."""
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(tempfile.TemporaryDirectory())
        where = site.Site(pathlib.Path(root), stack)
        tests = pathlib.Path(__file__).resolve().parents[1]
        (where.directory('python') / 'tests').symlink_to(tests)
        url = where.url('stand-in')
        where.service(
            'stand-in',
            sys.executable,
            '-m',
            module,
            str(where.port('stand-in')),
            ready=lambda: site.answers(url),
        ).start()
        yield url

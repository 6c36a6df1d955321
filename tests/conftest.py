import re
import signal
import sys

import hypothesis
import pytest

# A shell starts a background job with SIGINT ignored. The commands that the
# tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Their helpers assert too, and a failure should show the values.
pytest.register_assert_rewrite('tests.functional', 'tests.netboot')

hypothesis.settings.register_profile(
    'seeded', derandomize=True, database=None, deadline=None, max_examples=300
)
hypothesis.settings.load_profile('seeded')


def pytest_addoption(parser):
    parser.addoption(
        '--short', action='store_true', help='leave out the tests marked long'
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption('short'):
        long = [item for item in items if item.get_closest_marker('long')]
        config.hook.pytest_deselected(items=long)
        items[:] = [item for item in items if item not in long]


_QUICK_TIERS = ('tests/unit/', 'tests/plugin/')
_LOOPBACK = re.compile(r'|localhost|::1|127(\.\d+){3}')
#: While a quick test runs, the other hosts that it has tried to reach.
_watching = []


def _keep_to_loopback(event, arguments):
    if not (_watching and event.startswith('socket.')):
        return
    if event in ('socket.getaddrinfo', 'socket.gethostbyname'):
        host = arguments[0]
    elif event in ('socket.connect', 'socket.sendto') and isinstance(
        arguments[1], tuple
    ):
        host = arguments[1][0]
    else:
        return
    if not _LOOPBACK.fullmatch(host or ''):
        _watching[-1].append(host)
        raise OSError(f'A test tried to reach {host}.')


sys.addaudithook(_keep_to_loopback)


@pytest.fixture(autouse=True)
def loopback_only(request):
    """Fail a quick test that looks up, or connects to, any other host."""
    reached = []
    if request.node.nodeid.startswith(_QUICK_TIERS):
        _watching.append(reached)
    yield
    _watching.clear()
    assert reached == []
